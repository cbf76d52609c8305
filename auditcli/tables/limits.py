"""What the reader refuses, so that no file can exhaust memory or time."""

from auditcli.core.errors import InputError

LONGEST_LINE = 4 << 20
MOST_COLUMNS = 16_384
MOST_DIGITS = 38
"""On each side of the decimal point."""
MOST_EXPANSION = 200
FREE_EXPANSION = 32 << 20
"""Up to this many bytes, a compressed file may expand by any factor."""


def check_expansion(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        cause = f"the file expands to over {MOST_EXPANSION} times its size, the limit for compressed tables"
        raise InputError(cause, "If you trust it, unpack it to plain CSV first", name)


def check_columns(count: int, where: str) -> None:
    if count > MOST_COLUMNS:
        cause = f"there are over {MOST_COLUMNS:,} columns, the limit for a table"
        raise InputError(cause, "Export only the columns that the audit needs", where)
