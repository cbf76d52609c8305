"""How long work says how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]
"""Called now and then with the share of the work that is done, from 0 to 1."""


def silent(share: float) -> None:
    """The progress of work that nobody watches."""
