"""Writing the signed entries that prove violations, and confirming them without the rest of the log."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from auditcli.checks.check_ll import CheckLL
from auditcli.core.errors import InputError
from auditcli.core.files import atomic_write
from auditcli.core.findings import Finding, Findings
from auditcli.core.results import CheckResult, Integrity, LogSummary, Report, Verdict
from auditcli.core.scope import Scope
from auditcli.core.streams import InputFile
from auditcli.core.terms import Terms
from auditcli.core.text import counted
from auditcli.log.evidence import Excerpt, excerpt
from auditcli.log.keys import read_public_key
from auditcli.log.rules import Pins
from auditcli.parameters.check_ll import PayRules
from auditcli.parameters.evidence import EvidenceOptions
from auditcli.parameters.inputs import InputOptions, roles_of
from auditcli.pipeline.inputs import input_files
from auditcli.pipeline.selection import Selection

_NAME = "verify-evidence"
_ONLY_AN_EXCERPT = (
    "An excerpt shows what the key's holder signed in these rounds. It says nothing of other rounds, which "
    "may hold more violations or a payment that made up for these."
)


def write_evidence(files: Sequence[InputFile], head: str, rounds: Iterable[int], path: Path) -> None:
    """With no violating rounds, nothing is written.

    A file that exists is replaced only by one that begins with all of it: it may be a log, or the only proof
    left of a history that has since been rewritten.
    """
    violating = set(rounds)
    if not violating:
        return
    existed = path.is_file()
    with atomic_write(path, overwrite=existed) as stream, path.open("rb") if existed else io.BytesIO() as old:
        kept = not (existed and any(path.samefile(file.path) for file in files))
        for line in excerpt(files, head, violating):
            kept = kept and line.startswith(old.read(len(line)))
            stream.write(line)
        if not kept or old.read(1):
            cause = "violations were found, but this file holds something else, which is never overwritten"
            raise InputError(cause, "Give --evidence another name", str(path))


def verify_evidence(path: Path, rules: PayRules, options: EvidenceOptions, keep_all_findings: bool) -> Report:
    """Reject, with the violations or because the excerpt is broken; or else inconclusive."""
    pins = Pins(key=read_public_key(options.key, "--key").hex(), origin=options.origin)
    with input_files([path]) as files:
        if len(files) > 1:
            raise InputError("evidence is one file", "Name it, and not its folder", str(path))
        entries = Excerpt(files[0], pins)
        log = LogSummary(integrity=Integrity.BROKEN, files=(files[0].name,), rounds=0, rows=0, key=pins.key)
        if entries.terms is None:
            return _broken(log, entries)
        scope = _scope(files[0].name, entries.terms, options, keep_all_findings)
        chosen = InputOptions(where=options.where, since=options.since, until=options.until)
        selection, check = Selection(chosen, scope), CheckLL(rules, scope)
        rounds = rows = 0
        for batch in entries.batches(scope.used):
            rounds, rows = rounds + len(batch.rounds), rows + batch.row_count
            if len((kept := selection.apply(batch)).rounds):
                check.update(kept)
    if entries.terms is None:
        return _broken(log, entries)

    log = replace(log, integrity=Integrity.VERIFIED, rounds=rounds, rows=rows, head=entries.head)
    reason = f"The operator signed the {counted(rounds, 'round')} in this excerpt, under the terms shown."
    signed = CheckResult(verdict=Verdict.CERTIFY, reason=reason, name=_NAME, check=_NAME)
    result = replace(check.result(), name=rules.check, check=rules.check, parameters=rules.as_dict())
    if result.verdict is not Verdict.REJECT:
        reason = "The excerpt shows no violation of these rules, and an excerpt cannot certify a log."
        hint = "Give the rules of the audit that made it, such as its --floor."
        result = replace(result, verdict=Verdict.INCONCLUSIVE, reason=reason, notes=(hint,))
    return Report(
        log=replace(log, origin=entries.terms.origin, selection=selection.summary()),
        checks=(signed, result),
        notes=(_ONLY_AN_EXCERPT,),
        options={name: value for name, value in options.as_dict().items() if value},
    )


def _scope(name: str, terms: Terms, options: EvidenceOptions, keep_all_findings: bool) -> Scope:
    of_rounds = ("state", "contract") if terms.vrf else ("state",)
    scope = Scope(
        source=name,
        header=list(dict.fromkeys([*(column.name for column in terms.columns), *of_rounds])),
        terms=terms,
        roles=roles_of(options.column),
        keep_all_findings=keep_all_findings,
    )
    for role in scope.roles:
        scope.require(role)
    return scope


def _broken(log: LogSummary, entries: Excerpt) -> Report:
    findings = Findings()
    findings.add(Finding("broken", str(entries.fault), entries.round, log.files[0], entries.line))
    reason = f"The excerpt proves nothing against the operator, since at line {entries.line} {entries.fault}."
    result = CheckResult(verdict=Verdict.REJECT, reason=reason, findings=findings, name=_NAME, check=_NAME)
    return Report(log=log, checks=(result,))
