"""What a signed log declares about itself. Fields stand in canonical (alphabetical) order."""

from typing import Annotated

import msgspec

FORMAT = "auditcli/1"
SHARE_SCALE = 1_000_000
LARGEST = 2**53 - 1
"""The greatest magnitude of a number in a log."""

Integer = Annotated[int, msgspec.Meta(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, msgspec.Meta(ge=0, le=LARGEST)]


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A JSON object of the log: an unknown field is an error, and a null is left out."""


class ColumnTerms(Record, frozen=True, kw_only=True):
    """With `decimals`, values are integer counts of 10^-decimals. Without, they are text."""

    decimals: int | None = None
    name: str


class Contract(Record, frozen=True, kw_only=True):
    """A promise of `max(0, min(cap, floor + share * outcome // SHARE_SCALE))`, in units of `payment`."""

    cap: int | None = None
    floor: int | None = None
    id: str
    share: int | None = None

    @property
    def promises(self) -> bool:
        return self.floor is not None or self.share is not None


class Vrf(Record, frozen=True, kw_only=True):
    key: str
    suite: str


class Terms(Record, frozen=True, kw_only=True):
    columns: tuple[ColumnTerms, ...]
    contracts: tuple[Contract, ...] | None = None
    format: str
    key: str
    origin: str
    vrf: Vrf | None = None

    def is_numeric(self, column: str) -> bool:
        return any(each.name == column and each.decimals is not None for each in self.columns)
