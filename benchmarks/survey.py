"""Every other command, format and shape of log, at one size and at ten times that."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.targets import FAIRNESS, PLAN
from benchmarks.timing import AUDITCLI, timed

HEADER = ["Work", "Size", "Seconds", "Peak MB", "Seconds at 10 x", "Peak MB at 10 x"]
Case = tuple[str, int, str, Callable[[int], tuple]]
"""What is done, to how many of what, and the command line for a size."""


class Survey:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs

    def rows(self, cases: Iterator[Case]) -> Iterator[list[str]]:
        for work, size, noun, command in cases:
            timings = [
                timed(AUDITCLI, *command(count), repeats=1, codes=(0, 3, 4)) for count in (size, 10 * size)
            ]
            yield [
                work,
                f"{size:,} {noun}",
                *(cell for t in timings for cell in (f"{t.seconds:.2f}", f"{t.megabytes:.0f}")),
            ]

    def formats(self) -> Iterator[Case]:
        signed, payments = self.inputs.signed, self.inputs.payments
        for suffix in (".jsonl.gz", ".jsonl.zst", ".parquet"):
            converted: dict[int, Path] = {}

            def convert(rounds: int, suffix: str = suffix, converted: dict = converted) -> tuple:
                converted[rounds] = self.inputs.fresh(suffix)
                return "log", "convert", signed(rounds, 8)[0], converted[rounds], *signed(rounds, 8)[1:]

            yield f"log convert to {suffix}", 20_000, "rounds of 8", convert
            yield (
                f"check-ll, signed {suffix}",
                20_000,
                "rounds of 8",
                lambda n, done=converted: ("check-ll", done[n], *signed(n, 8)[1:]),
            )
        yield "check-ll, signed .jsonl", 20_000, "rounds of 8", lambda n: ("check-ll", *signed(n, 8))
        yield "check-ll, plain .csv.gz", 100_000, "rows", lambda n: ("check-ll", self._zipped(payments(n)))
        yield (
            "check-ll, plain .jsonl",
            20_000,
            "rounds of 8",
            lambda n: ("check-ll", self._exported(n, ".jsonl")),
        )

    def operator(self) -> Iterator[Case]:
        signed, fresh = self.inputs.signed, self.inputs.fresh
        timed(AUDITCLI, "log", "keygen", key := fresh(""), repeats=1)
        sealing = "--secret", f"{key}.key", "--origin", "example.com/bench"
        yield (
            "log seal",
            100_000,
            "rows",
            lambda n: ("log", "seal", self.inputs.payments(n), fresh(".jsonl"), *sealing),
        )
        yield (
            "log export to .csv",
            20_000,
            "rounds of 8",
            lambda n: ("log", "export", signed(n, 8)[0], fresh(".csv"), *signed(n, 8)[1:]),
        )
        proofs = {rounds: fresh(".jsonl") for rounds in (20_000, 200_000)}
        floor = "--floor", "1.01"
        yield (
            "check-ll `--evidence`",
            20_000,
            "rounds of 8",
            lambda n: ("check-ll", *signed(n, 8), *floor, "--evidence", proofs[n]),
        )
        yield (
            "verify-evidence",
            20_000,
            "rounds of 8",
            lambda n: ("verify-evidence", proofs[n], *signed(n, 8)[1:], *floor),
        )
        yield (
            "simulate market",
            2_000,
            "rounds",
            lambda n: ("simulate", "market", fresh(".jsonl"), "--rounds", n, "--seed", 1),
        )
        yield "power, 2,000 rounds", 20, "runs", lambda n: ("power", *FAIRNESS, "--runs", n, "--rounds", 2000)

    def metrics(self) -> Iterator[Case]:
        roster = self.inputs.table(agent=[f"w{number}" for number in range(100_000)])
        wide = "--range", "-1e6", "1e6"
        for options in (
            ("gini",),
            ("gini", "--per-round"),
            ("jain",),
            ("min-share",),
            ("group-ratio",),
            ("rawls", *wide),
            ("rawls-growth", *wide, "--roster", roster),
            ("variance", *wide),
            ("welfare", *wide),
        ):
            work = f"cs-fairness {options[0]}{' per round' * ('--per-round' in options)}, 100,000 agents"
            yield (
                work,
                100_000,
                "rows",
                lambda n, chosen=options: (
                    "cs-fairness",
                    self.inputs.payments(n, 100_000),
                    *FAIRNESS,
                    "--metric",
                    *chosen,
                ),
            )

    def reports(self) -> Iterator[Case]:
        def audit(rounds: int, suffix: str) -> tuple:
            log, _, key = self.inputs.signed(rounds, 8)
            (plan := self.inputs.fresh(".toml")).write_text(
                f'[log]\npaths = ["{log.name}"]\nkey = "{key.name}"\n'
                + PLAN.replace("floor = 1", "floor = 2")
            )
            return "audit", plan, "--report", self.inputs.fresh(suffix)

        for suffix in (".json", ".xml", ".md", ".prom", ".csv", ".html"):
            yield (
                f"audit, a tenth of rows at fault, {suffix} report",
                20_000,
                "rounds of 8",
                lambda n, kind=suffix: audit(n, kind),
            )

    def shapes(self) -> Iterator[Case]:
        signed = self.inputs.signed
        policy = "--policy", "uniform", "--range", 0, 20, "--threshold", 5
        yield (
            "cs-fairness, 10,000 rows a round",
            20,
            "rounds",
            lambda n: ("cs-fairness", *signed(n, 10_000), *FAIRNESS),
        )
        yield (
            "offpolicy, 1,000 contracts",
            2_000,
            "rounds",
            lambda n: ("offpolicy", *signed(n, contracts=1000), *policy),
        )
        yield (
            "offpolicy, a new state each round",
            100_000,
            "states",
            lambda n: ("offpolicy", *signed(n, states=n), *policy),
        )
        yield (
            "verify-chain, 10 rounds a segment",
            1_000,
            "segments",
            lambda n: ("verify-chain", self._segments(n), *signed(10 * n)[1:]),
        )

    def _zipped(self, path: Path) -> Path:
        with path.open("rb") as plain, gzip.open(zipped := self.inputs.fresh(".csv.gz"), "wb", 1) as stream:
            shutil.copyfileobj(plain, stream)
        return zipped

    def _exported(self, rounds: int, suffix: str) -> Path:
        log, *key = self.inputs.signed(rounds, 8)
        timed(AUDITCLI, "log", "export", log, table := self.inputs.fresh(suffix), *key, repeats=1)
        return table

    def _segments(self, count: int) -> Path:
        lines = self.inputs.signed(10 * count)[0].read_bytes().splitlines(keepends=True)
        (folder := self.inputs.fresh("")).mkdir()
        for first in range(0, len(lines), 10):
            (folder / f"{first}.jsonl").write_bytes(b"".join(lines[first : first + 10]))
        return folder


GROUPS = ["formats", "operator", "metrics", "reports", "shapes"]
