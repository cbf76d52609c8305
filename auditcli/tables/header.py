"""Which of the first rows of a text file or a sheet names the columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from auditcli.core.errors import InputError, place
from auditcli.core.text import counted, fold, quote
from auditcli.tables.cells import clean

SEARCHED_ROWS = 50
_NUMBER = re.compile(r"[-+]?[\d.,]+")

Row = tuple[int, Sequence[str]]
"""A line number, and the cells of the row that starts there."""


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    """Blank where a column has no name."""
    expected: int
    """How many of the names are among the hints."""
    above: list[str]
    """The first value of each row before it."""

    @property
    def names(self) -> list[str]:
        return [name for name in self.cells if name]

    def notes(self, file: str) -> list[str]:
        if not self.above:
            return []
        skipped = f"{counted(len(self.above), 'line')} above it, starting {quote(self.above[0])}"
        return [f"The header of {file} is on line {self.line}; skipped {skipped}."]


def is_empty(row: Sequence[str]) -> bool:
    return not clean("".join(row))


def has_number(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def find_header(rows: Sequence[Row], hints: Collection[str], line: int | None) -> Header | None:
    """The header among rows that are not empty, or None if there is none (on the given `line`).

    Titles are narrow, so the header is the first row over half as wide as the widest. An expected name
    overrules that, except in a later row that also holds a number, which is a record. The search ends at
    the first plausible header with a record below it, so that a second header cannot hide records.
    """
    if not rows:
        return None
    wanted = set(map(fold, hints))
    filled = [[name for name in map(clean, row) if name] for _, row in rows]
    expected = [len(wanted.intersection(map(fold, names))) for names in filled]
    widest = max(map(len, filled))
    wide = [2 * len(names) > widest for names in filled]
    first_wide = wide.index(True)

    def merit(index: int) -> tuple[int, bool]:
        if index > first_wide and has_number(filled[index]):
            return 0, False
        is_title = not wide[index] and expected[index] < 2 and any(expected[first_wide : first_wide + 1])
        return (0 if is_title else min(expected[index], 2)), wide[index]

    candidates = []
    for index, (start, _) in enumerate(rows):
        if line in (None, start):
            candidates.append(index)
            if wide[index] and expected[index] and any(map(has_number, filled[index + 1 : index + 2])):
                break
    if not candidates:
        return None
    best = max(candidates, key=merit)
    start, row = rows[best]
    return Header(start, list(map(clean, row)), expected[best], [names[0] for names in filled[:best]])


def no_header(file: str, line: int | None = None) -> InputError:
    if line:
        return InputError("no row starts on this line", "Give another to --header-line", place(file, line))
    return InputError("the file is empty", "Export it again, with column names and rows", file)
