"""What the auditor knows of a signed log from outside it, and how to spread its verification."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from auditcli.parameters.base import Option
from auditcli.parameters.workers import WorkerOptions


@dataclass(frozen=True, kw_only=True)
class TrustOptions(WorkerOptions):
    key: Annotated[str | None, Option("The operator's round-0 public key.", "HEX|FILE")] = None
    origin: Annotated[str | None, Option("The name that the log must have.", "NAME")] = None
    vrf_key: Annotated[
        tuple[str, ...], Option("An independent drawer's key; every draw must use one of these.", "HEX|FILE")
    ] = ()
    head: Annotated[str | None, Option("A head that the log must contain.", "ROUND:HASH")] = None
    state: Annotated[
        Path | None, Option("Your memory of the last head, which the log must extend.", "FILE")
    ] = None
    init_state: Annotated[bool, Option("Create the --state file if it does not exist.")] = False
    max_age: Annotated[str | None, Option("Do not certify if the head is older, such as 26h.", "AGE")] = None
