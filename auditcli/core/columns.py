"""A column of rows, seen as text, as exact amounts or as floats."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from auditcli.core import money
from auditcli.core.arrays import Bools, Floats, Ints, Units
from auditcli.core.text import listing, quote

BLANK = -1
"""The code of a blank label."""
_VALUES_SHOWN = 12


class Column(Protocol):
    """Values that are read only when a check asks for them. One that cannot be read is an `InputError`."""

    def take(self, rows: Ints | slice) -> "Column": ...

    def labels(self) -> "Labels": ...

    def amounts(self) -> "Amounts":
        """Exact values. A column has the same `decimals` in every batch of a run."""

    def floats(self) -> Floats:
        """Finite values, and NaN for a blank."""


@dataclass(frozen=True)
class Labels:
    """Text, as positions in a list of distinct names. A name need not be in use."""

    codes: Ints
    names: Sequence[str]

    @classmethod
    def of(cls, values: Sequence[str | None]) -> "Labels":
        """Encode Python strings. None, and text that is only white space, is blank."""
        names = [name for name in dict.fromkeys(values) if name and not name.isspace()]
        index: dict[str | None, int] = dict.fromkeys(values, BLANK)
        index.update(zip(names, range(len(names)), strict=True))
        return cls(np.fromiter(map(index.__getitem__, values), np.int64, len(values)), names)

    @property
    def present(self) -> Bools:
        return self.codes >= 0

    def at(self, row: int) -> str | None:
        code = int(self.codes[row])
        return None if code == BLANK else self.names[code]

    def among(self, wanted: Collection[str]) -> Bools:
        """Which rows hold one of the wanted names."""
        return np.array([*(name in wanted for name in self.names), False])[self.codes]

    def in_use(self) -> Ints:
        """The codes that occur, in order of first appearance."""
        rows = len(self.codes)
        first = np.full(len(self.names) + 1, rows)
        np.minimum.at(first, self.codes, np.arange(rows))
        used = np.flatnonzero(first[:-1] < rows)
        return used[np.argsort(first[used])]

    def take(self, rows: Ints | slice) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def labels(self) -> "Labels":
        return self

    def amounts(self) -> "Amounts":
        raise TypeError("a text column has no amounts; ask the Scope for it with numeric=True")

    def floats(self) -> Floats:
        return self.amounts().floats()


@dataclass(frozen=True)
class Amounts:
    """Exact numbers, each a count of 10^-decimals. A blank has 0 units."""

    units: Units
    decimals: int
    present: Bools

    def rescaled(self, decimals: int) -> Units:
        """The units at a precision no coarser than the column's own."""
        return money.multiply(self.units, 10 ** (decimals - self.decimals))

    def take(self, rows: Ints | slice) -> "Amounts":
        return Amounts(self.units[rows], self.decimals, self.present[rows])

    def labels(self) -> Labels:
        distinct, codes = np.unique(self.units, return_inverse=True)
        names = [money.shortest(money.to_decimal(units, self.decimals)) for units in distinct.tolist()]
        return Labels(np.where(self.present, codes, BLANK), names)

    def amounts(self) -> "Amounts":
        return self

    def floats(self) -> Floats:
        values = np.asarray(self.units / 10**self.decimals, np.float64)
        return np.where(self.present, values, np.nan)


class Vocabulary:
    """Codes that hold across batches, given in order of first appearance."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.index = {name: code for code, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[str]:
        return list(self.index)

    def encode(self, labels: Labels) -> Ints:
        """The lasting code of each row, or `BLANK`. New names are added."""
        index, names, used = self.index, labels.names, labels.in_use()
        lasting = np.full(len(names) + 1, BLANK)
        lasting[used] = [index.setdefault(names[code], len(index)) for code in used.tolist()]
        return lasting[labels.codes]


class Sought:
    """Values that the auditor named. One that no row holds is probably mistyped, so a few others are kept."""

    def __init__(self, column: str, values: Collection[str]) -> None:
        self._column, self._values = column, set(values)
        self._unmet = set(values)
        self._seen: list[str] = []

    def matches(self, labels: Labels) -> Bools:
        """Which rows hold one of the values."""
        if self._unmet:
            names = [labels.names[code] for code in labels.in_use().tolist()]
            self._unmet.difference_update(names)
            self._seen = list(islice(dict.fromkeys(self._seen + names), _VALUES_SHOWN + 1))
        return labels.among(self._values)

    def unmatched(self) -> str | None:
        """Words for a value that none of the rows held. None too if they held no value at all."""
        if not (self._unmet and self._seen):
            return None
        value, seen = quote(min(self._unmet)), listing(self._seen, _VALUES_SHOWN)
        return f"{value} matches no row of column {quote(self._column)}, whose values are {seen}"
