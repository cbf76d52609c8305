"""Phrases for messages, and the one rule that keeps other people's text harmless."""

from collections.abc import Iterable
from itertools import islice

_LONGEST_QUOTE = 80


def printable(text: str) -> str:
    """Spell out escape codes, line breaks and bidirectional controls, so that they cannot act."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quote(text: str) -> str:
    """Show a value from a file inside a sentence, shortened if it is long."""
    short = text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
    return f"'{printable(short)}'"


def listing(values: Iterable[str], most: int = 12) -> str:
    """Quote the first few values, and say so if there are more."""
    first = list(islice(values, most + 1))
    shown = ", ".join(map(quote, first[:most])) or "none"
    return f"{shown} and more" if len(first) > most else shown


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def fold(name: str) -> str:
    """The form in which column names are compared: letter case, padding and `_` for a space do not count."""
    return "_".join(name.casefold().split())


def numbers(*values: float) -> list[str]:
    """Spell numbers with four digits, or as many more as it takes to tell different ones apart."""
    for digits in range(4, 18):
        spelled = [
            f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"
            for value in values
        ]
        if len(set(spelled)) >= len(set(values)):
            break
    return spelled


def number(value: float) -> str:
    return numbers(value)[0]
