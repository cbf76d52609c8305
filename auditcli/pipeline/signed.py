"""Verifies a signed log in one pass, while handing its rounds to whoever audits them."""

import time
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace

from auditcli.checks.verify_chain import Verification, VerifyChain
from auditcli.core.batch import Batch
from auditcli.core.errors import InputError, RunError, place
from auditcli.core.findings import Finding, Findings
from auditcli.core.progress import Progress, silent
from auditcli.core.results import CheckResult, Integrity, LogSummary
from auditcli.core.streams import InputFile
from auditcli.core.terms import Terms
from auditcli.core.text import counted
from auditcli.log import ecvrf
from auditcli.log.chunks import Fault, Outcome, Part, Task, guess_tip, verify_chunk
from auditcli.log.containers import Reader, in_order, is_signed
from auditcli.log.entries import RuleError, canonical, parse_entry, refuse_other_format
from auditcli.log.history import History
from auditcli.log.keys import read_public_key
from auditcli.log.rules import PinError, Pins, Tip, check_entry
from auditcli.log.state import State, StateFile
from auditcli.parameters.trust import Head, TrustOptions
from auditcli.pipeline.workers import ordered_map

CHUNK_BYTES = 1 << 20
CURVE_CHUNK_BYTES = 1 << 17
"""Where every round needs curve arithmetic, small tasks keep all workers busy to the end."""
_LEAST_CHUNKS_FOR_WORKERS = 3


class SignedLog:
    """Read `terms`, exhaust `batches` or `lines` once, then `conclude`. Until then nothing read may count."""

    def __init__(
        self, files: Sequence[InputFile], options: TrustOptions, *, keep_all_findings: bool = False
    ) -> None:
        if options.key is None:
            remedy = "Give the operator's public key to --key, from a source other than the log"
            raise InputError("a signed log cannot be verified without its key", remedy, files[0].name)
        self._options = options
        self._pins = Pins(
            key=read_public_key(options.key, "--key").hex(),
            origin=options.origin,
            vrf_keys=frozenset(read_public_key(key, "--vrf-key").hex() for key in options.vrf_key),
        )
        self._state_file = StateFile(options.state, options.init_state) if options.state else None
        self._state = self._state_file.read() if self._state_file else None
        self._files = in_order(files)
        self._names = tuple(file.name for file in self._files)
        self._check = VerifyChain(options, Findings(keep_all_findings))
        self._reader = Reader(self._files)
        self._history: History | None = None
        self._fault: Fault | None = None
        self._rows = 0
        self._start = self._open()
        self._finished = self._start is None
        self.terms: Terms | None = self._start.terms if self._start else None
        """Round 0's terms, or None if that round does not verify."""

    def batches(self, columns: Collection[str], progress: Progress = silent) -> Generator[Batch, None, None]:
        """The rounds after 0 that a good signature covers. Closing it frees workers and the state file."""
        with closing(self._parts(frozenset(columns), False, progress)) as parts:
            yield from (batch for batch, _ in parts if len(batch.rounds))

    def lines(self, progress: Progress = silent) -> Generator[bytes, None, None]:
        """The same entries, and round 0, as blocks of canonical lines."""
        with closing(self._parts(frozenset(), True, progress)) as parts:
            yield from (b"\n".join(lines) + b"\n" for _, lines in parts)

    def conclude(self) -> tuple[LogSummary, CheckResult]:
        assert self._finished, "the log has not been read to its end"
        history, terms = self._history, self.terms
        head = history.head if history else None
        fault = self._finding(self._fault) if self._fault else None
        unfinished = None if fault else self._unfinished()
        verification = Verification(
            fault=fault,
            unfinished=unfinished,
            head_round=head.round if head else None,
            head_time=head.time if head else None,
            signatures=history.signatures if history else 0,
            amendments=history.amendments if history else 0,
            suite=terms.vrf.suite if terms and terms.vrf else None,
            remembered_round=self._known_heads()["--state"].round if self._state and head else None,
            skipped=self._pins.vouched > 0,
        )
        summary = LogSummary(
            integrity=Integrity.BROKEN
            if fault
            else Integrity.INCOMPLETE
            if unfinished
            else Integrity.VERIFIED,
            files=self._names,
            rounds=head.round if head else 0,
            rows=self._rows,
            origin=terms.origin if terms else None,
            head=str(Head(head.round, head.hash)) if head else None,
            key=self._pins.key,
        )
        return summary, self._check.result(verification, time.time())

    def _open(self) -> Tip | None:
        """Verify round 0, and give the tip before it. If there is none, the log's fate is settled."""
        with closing(self._reader.chunks(1)) as chunks:
            chunk = next(chunks, None)
        if chunk is None:
            self._settle(self._ending(-1) or self._without_entries())
            return None
        where, line = next(chunk.lines())
        try:
            refuse_other_format(line)
            entry = parse_entry(line)
            start = Tip.before(entry, self._pins)
            check_entry(start, entry, canonical(entry), self._pins)
        except (RuleError, InputError) as error:
            plain = isinstance(error, RuleError) and not is_signed(self._files[0])
            self._settle(Fault(_unsigned() if plain else error, 0, where))
            return None
        for file in self._files:
            if file.packing() == "parquet":
                from auditcli.log.parquet import check_row_types

                check_row_types(file, start.terms.columns)
        return start

    def _without_entries(self) -> Fault | None:
        torn = self._reader.torn
        if torn is None:
            raise InputError("the log is empty", "Give a log that has at least round 0", self._names[0])
        return Fault(_unsigned(), 0, self._reader.place) if torn and b"{" not in torn[:4] else None

    def _parts(
        self, columns: frozenset[str], keep_lines: bool, progress: Progress
    ) -> Generator[tuple[Batch, list[bytes]], None, None]:
        if self._start is None:
            return
        with self._state_file.locked() if self._state_file else nullcontext():
            state_at_opening = self._state
            self._state = self._state_file.read() if self._state_file else None
            self._pin_heads()
            with closing(self._verify(self._start, columns, keep_lines, progress)) as parts:
                for part in parts:
                    batch = replace(part.batch.keep_rounds(part.batch.rounds > 0), files=self._names)
                    self._rows += batch.row_count
                    self._check.update(batch)
                    yield batch, part.lines
            if self._fault and self._fault.round <= self._pins.vouched:
                # The remembered head is not there, so it vouches for nothing: find the true first fault.
                self._pins = replace(self._pins, vouched=0)
                self._rows = sum(
                    p.batch.row_count for p in self._verify(self._start, frozenset(), False, progress)
                )
            if (
                self._fault
                and isinstance(self._fault.error, _CutBackError)
                and self._state != state_at_opening
            ):
                raise RunError(
                    "another run moved the state past the segments that this run was given; run again"
                )
            self._settle(self._fault)
            head = self._history.head if self._history else None
            if self._state_file and head and not self._fault:
                self._state_file.write(State.of(Head(head.round, head.hash), self._pins))
        self._finished = True

    def _known_heads(self) -> dict[str, Head]:
        given = {"--state": self._state.head if self._state else None, "--head": self._options.head}
        return {source: Head.parse(head) for source, head in given.items() if head is not None}

    def _pin_heads(self) -> None:
        heads: dict[int, dict[str, str]] = {}
        for source, head in self._known_heads().items():
            heads.setdefault(head.round, {})[source] = head.hash
        vouched = (
            Head.parse(self._state.head).round if self._state and self._state.vouches_for(self._pins) else 0
        )
        self._pins = replace(self._pins, heads=heads, vouched=vouched)

    def _verify(
        self, start: Tip, columns: frozenset[str], keep_lines: bool, progress: Progress
    ) -> Generator[Part, None, None]:
        """One pass. Each chunk is verified from a guessed tip, which `History` then confirms or corrects."""
        self._reader, self._history = Reader(self._files), History(start)
        curves = start.terms.vrf is not None and start.terms.vrf.suite == ecvrf.SUITE
        started: deque[tuple[Task, float]] = deque()

        def tasks() -> Iterator[Task]:
            tip = start
            for chunk in chunks:
                task = Task(chunk.data, chunk.places, tip, self._pins, columns, keep_lines)
                started.append((task, chunk.share))
                yield task
                tip = guess_tip(tip, chunk.data)

        def outcomes() -> Iterator[tuple[Task, Outcome]]:
            for outcome in mapped:
                task, share = started.popleft()
                progress(share)
                yield task, outcome

        size = CURVE_CHUNK_BYTES if curves and not self._pins.vouched else CHUNK_BYTES
        with (
            closing(self._reader.chunks(size)) as chunks,
            closing(
                ordered_map(verify_chunk, tasks(), self._options, least=_LEAST_CHUNKS_FOR_WORKERS)
            ) as mapped,
        ):
            yield from self._history.covered(outcomes())
        self._fault = self._history.fault or self._ending(self._history.tip.round)

    def _ending(self, last_round: int) -> Fault | None:
        """What is wrong, if anything, with a log whose lines end after `last_round`."""
        error = self._reader.error
        for source, head in self._known_heads().items():
            if head.round > last_round:
                cause = f"it is missing, though {source} knows round {head.round}, so the log was cut back"
                error = error or _CutBackError(cause)
        return Fault(error, last_round + 1, self._reader.place) if error else None

    def _settle(self, fault: Fault | None) -> None:
        """Record the first fault. One that is an `InputError` leaves no verdict."""
        if fault and isinstance(error := fault.error, InputError):
            raise InputError(
                error.cause, error.remedy, error.place or place(*self._reader.locate(fault.place))
            )
        self._fault = fault

    def _finding(self, fault: Fault) -> Finding:
        kind = "pin-mismatch" if isinstance(fault.error, PinError) else "broken"
        return Finding(kind, str(fault.error), fault.round, *self._reader.locate(fault.place))

    def _unfinished(self) -> Finding | None:
        history = self._history
        if history and history.head and (unsigned := history.tip.round - history.head.round):
            message = f"the log ends with {counted(unsigned, 'round')} that no signature covers"
            return Finding("unsigned-tail", message, history.head.round + 1)
        if self._reader.torn is not None:
            number = history.tip.round + 1 if history else 0
            return Finding(
                "torn-line", "the log's end is cut short", number, *self._reader.locate(self._reader.place)
            )
        return None


class _CutBackError(PinError):
    """The log ends before a head that is known."""


def _unsigned() -> RuleError:
    return RuleError("the file is not a signed log, though --key calls for one")
