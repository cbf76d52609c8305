"""One pass over a log that feeds every check, and the report that comes of it."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auditcli.checks.base import Check
from auditcli.core.batch import Batch
from auditcli.core.errors import InputError, Reread
from auditcli.core.progress import Progress, silent
from auditcli.core.results import CheckResult, Integrity, LogSummary, Report, Verdict
from auditcli.core.scope import Scope
from auditcli.core.streams import InputFile
from auditcli.core.terms import Terms
from auditcli.parameters.base import CheckParameters, flag, pairs
from auditcli.parameters.inputs import ROLES, InputOptions, roles_of
from auditcli.parameters.registry import CHECKS, load
from auditcli.pipeline.inputs import input_files
from auditcli.pipeline.selection import Selection

if TYPE_CHECKING:
    from auditcli.tables.table import Table

_CHAIN = "verify-chain"
_ON_TRUST = "This is a plain table without signatures, so its figures are taken on trust."
_SIGNED_ONLY = ("origin", "vrf_key", "head", "state", "max_age")


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Named checks, and how to read the log that they run on."""

    checks: Sequence[tuple[str, CheckParameters]]
    options: InputOptions = field(default_factory=InputOptions)
    keep_all_findings: bool = False
    evidence: Path | None = None
    """Where to write the signed entries that prove `check-ll`'s violations."""
    progress: Progress = silent

    def run(self, paths: Sequence[Path]) -> Report:
        """Audit files or folders, or with no paths, run checks that need no log."""
        if not paths:
            return self._without_log()
        with input_files(paths) as files:
            from auditcli.log.containers import is_signed

            if self.options.key is not None or any(map(is_signed, files)):
                return self._signed(files)
            from auditcli.tables.table import Table

            hints = {*ROLES, *(name for names in roles_of(self.options.column).values() for name in names)}
            return self.run_table(Table(files, self.options, hints), tuple(file.name for file in files))

    def run_table(self, table: "Table", names: tuple[str, ...]) -> Report:
        self._refuse_signed_options(f"{names[0]} is a plain table")
        while True:
            with suppress(Reread):  # the table has learned better, and allows this only a few times
                reading = _Reading(self, self._scope(names[0], table.header))
                round_column = replace(reading.scope, used=set()).optional("round")
                reading.feed(table.batches(reading.scope.used, round_column, self.progress))
                break
        if unmatched := reading.selection.unmatched():
            raise InputError(unmatched, "Give --where one of them", names[0])
        log = LogSummary(integrity=Integrity.UNSIGNED, files=names, rounds=reading.rounds, rows=reading.rows)
        unsigned = CheckResult(
            verdict=Verdict.INCONCLUSIVE, reason="A plain table has no signatures to verify."
        )
        return Report(
            log=replace(log, selection=reading.selection.summary()),
            checks=reading.results(chain=unsigned),
            notes=(_ON_TRUST, *table.notes),
            options=self._given(),
        )

    def _signed(self, files: Sequence[InputFile]) -> Report:
        from auditcli.pipeline.signed import SignedLog

        log = SignedLog(files, self.options, keep_all_findings=self.keep_all_findings)
        reading = None
        if log.terms:
            if "round" in roles_of(self.options.column):
                raise InputError(
                    "a signed log numbers its own rounds", "Leave out --column round=...", files[0].name
                )
            declared = [column.name for column in log.terms.columns]
            of_rounds = ("state", "contract") if log.terms.vrf else ("state",)
            header = declared + [name for name in of_rounds if name not in declared]
            reading = _Reading(self, self._scope(files[0].name, header, log.terms))
            reading.feed(log.batches(reading.scope.used.intersection(declared), self.progress))
        summary, chain = log.conclude()
        name = next((name for name, rules in self.checks if rules.check == _CHAIN), _CHAIN)
        chain = replace(chain, name=name, check=_CHAIN)
        if reading is None or summary.integrity is Integrity.BROKEN:
            return Report(log=summary, checks=(chain,), options=self._given())

        doubt = reading.selection.unmatched()
        results = [_doubted(result, doubt) for result in reading.results()]
        if chain.verdict is not Verdict.CERTIFY:
            results = [_doubted(result, "the log itself is not certified") for result in results]
        if self.evidence and summary.head:
            from auditcli.pipeline.evidence import write_evidence

            write_evidence(files, summary.head, _violating_rounds(results), self.evidence)
        return Report(
            log=replace(summary, selection=reading.selection.summary()),
            checks=(chain, *results),
            options=self._given(),
        )

    def _without_log(self) -> Report:
        for name, rules in self.checks:
            if rules.log == "required":
                raise InputError(f"{name} needs a log", "Name a file or a folder of segments")
        self._refuse_signed_options("no log is given", "key", "column", "where", "since", "until")
        return Report(log=None, checks=_Reading(self, self._scope(None, ())).results())

    def _given(self) -> dict[str, Any]:
        unused = {**InputOptions().as_dict(), "jobs": self.options.jobs, "scheduler": self.options.scheduler}
        return {name: value for name, value in self.options.as_dict().items() if value != unused[name]}

    def _refuse_signed_options(self, but: str, *others: str) -> None:
        """An option that would do nothing must not look as if it had been honoured."""
        given = [flag(name) for name in (*_SIGNED_ONLY, *others) if getattr(self.options, name)]
        if self.evidence:
            given.append("--evidence")
        if given:
            raise InputError(
                f"{given[0]} cannot apply, since {but}", "Leave it out, or give a signed log and --key"
            )

    def _scope(self, source: str | None, header: Sequence[str], terms: Terms | None = None) -> Scope:
        scope = Scope(
            source=source,
            header=header,
            terms=terms,
            roles=roles_of(self.options.column),
            filtered=[name for name, _ in pairs(self.options.where, "--where", "NAME=VALUE")],
            keep_all_findings=self.keep_all_findings or self.evidence is not None,
            read_table=partial(_read_side_table, self.options),
        )
        for role in scope.roles:  # a mistyped column is an error even if no check asks for its role
            replace(scope, used=set(), intersections={}).require(role)
        return scope


class _Reading:
    """Fresh checks, and one reading of the log into them."""

    def __init__(self, audit: Audit, scope: Scope) -> None:
        self.scope = scope
        self.selection = Selection(audit.options, scope)
        self.rounds = self.rows = 0
        self._checks = [(name, rules, start_check(rules, scope)) for name, rules in audit.checks]

    def feed(self, batches: Generator[Batch, None, None]) -> None:
        with closing(batches):
            for batch in batches:
                self.rounds += len(batch.rounds)
                self.rows += batch.row_count
                kept = self.selection.apply(batch)
                for _, rules, check in self._checks:
                    if check and rules.log != "none" and len(kept.rounds):
                        check.update(kept)

    def results(self, chain: CheckResult | None = None) -> tuple[CheckResult, ...]:
        """Each check's result. `chain` stands for `verify-chain`, which without it is left out."""
        results = []
        for name, rules, check in self._checks:
            if result := check.result() if check else chain:
                if self.scope.source and rules.log != "none" and not self.selection.rounds:
                    result = _doubted(result, "there are no rounds to check")
                parameters = {**rules.as_dict(), **result.parameters}
                results.append(replace(result, name=name, check=rules.check, parameters=parameters))
        return tuple(results)


def start_check(rules: CheckParameters, scope: Scope) -> Check | None:
    """The check that these parameters describe. None for `verify-chain`, which the log itself answers."""
    runner = CHECKS[rules.check][1]
    return load("checks", rules.check, runner)(rules, scope) if runner else None


def _doubted(result: CheckResult, doubt: str | None) -> CheckResult:
    """Withhold a certificate. A rejection stands, since it rests on signed entries alone."""
    if doubt is None or result.verdict is Verdict.REJECT:
        return result
    reason = (
        f"{result.reason.removesuffix('.')}, but {doubt}."
        if result.verdict is Verdict.CERTIFY
        else result.reason
    )
    notes = result.notes if result.verdict is Verdict.CERTIFY else (*result.notes, f"Also, {doubt}.")
    return replace(result, verdict=Verdict.INCONCLUSIVE, reason=reason, notes=notes)


def _violating_rounds(results: Iterable[CheckResult]) -> list[int]:
    findings = (finding for result in results if result.check == "check-ll" for finding in result.findings)
    return sorted({finding.round for finding in findings if finding.round and finding.kind != "missing"})


def _read_side_table(options: InputOptions, path: Path) -> Batch:
    from auditcli.tables.table import read_whole

    return read_whole(path, options)
