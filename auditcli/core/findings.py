"""Findings, and the collector that counts them all while keeping memory flat."""

import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

import msgspec

KEPT = 1000


@dataclass(frozen=True)
class Finding:
    """One fact that stands against a certificate. `kind` is a stable name, such as `underpaid`."""

    kind: str
    message: str
    round: int | None = None
    file: str | None = None
    line: int | None = None
    agent: str | None = None
    amount: Decimal | None = None


class Findings:
    """The exact count of each kind and the first `KEPT` findings. With `keep_all`, the rest go to disk."""

    def __init__(self, keep_all: bool = False) -> None:
        self.kinds: Counter[str] = Counter()
        self.first: list[Finding] = []
        self._rest = tempfile.TemporaryFile() if keep_all else None  # noqa: SIM115 - lives as long as self
        if self._rest:
            weakref.finalize(self, self._rest.close)

    @property
    def count(self) -> int:
        return self.kinds.total()

    def add(self, finding: Finding) -> None:
        self.extend({finding.kind: 1}, [finding])

    def extend(self, counts: Mapping[str, int], findings: Iterable[Finding]) -> None:
        """Record `counts` of each kind. Pass a generator in log order: only those to be kept are built."""
        self.kinds += Counter({kind: int(count) for kind, count in counts.items()})
        pending = iter(findings)
        self.first.extend(islice(pending, KEPT - len(self.first)))
        if self._rest:
            self._rest.writelines(msgspec.json.encode(finding) + b"\n" for finding in pending)

    def __iter__(self) -> Iterator[Finding]:
        """Every finding that was kept, which with `keep_all` is every one."""
        yield from self.first
        if self._rest:
            self._rest.seek(0)
            yield from map(msgspec.json.Decoder(Finding).decode, self._rest)
