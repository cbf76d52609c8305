"""How a plain table is spelled, for the cases that its content does not settle."""

from dataclasses import dataclass
from typing import Annotated

from auditcli.parameters.base import Option, Parameters


@dataclass(frozen=True, kw_only=True)
class TableOptions(Parameters):
    encoding: Annotated[str, Option("The text encoding of plain tables, such as cp1252.", "NAME")] = "utf-8"
