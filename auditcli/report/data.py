"""The report as data, in the schema `auditcli.report/1`, and as strict JSON."""

from dataclasses import fields
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import msgspec

from auditcli.core.results import CheckResult, Report
from auditcli.core.version import __version__

SCHEMA = "auditcli.report/1"


def as_data(report: Report) -> dict[str, Any]:
    """Dicts, lists and scalars. Money stays `Decimal`."""
    data = {
        "schema": SCHEMA,
        "version": __version__,
        "verdict": report.verdict,
        "reason": report.deciding.reason,
        "log": report.log,
        "plan_sha256": report.plan_sha256,
        "notes": report.notes,
        "checks": [_check(check) for check in report.checks],
    }
    plain: dict[str, Any] = msgspec.to_builtins(data, builtin_types=[Decimal], enc_hook=_scalar)
    return plain


def as_json(data: dict[str, Any]) -> str:
    """Money is written as an exact number, and a float that is not finite as null."""
    return msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(data)).decode() + "\n"


def _check(check: CheckResult) -> dict[str, Any]:
    data = {"name": check.name, "check": check.check}
    data |= {each.name: getattr(check, each.name) for each in fields(check) if each.name != "findings"}
    return {**data, "finding_count": check.findings.count, "findings": check.findings.first}


def _scalar(value: Any) -> Any:
    """Paths, and numpy's scalars and arrays."""
    return str(value) if isinstance(value, PurePath) else value.tolist()
