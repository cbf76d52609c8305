"""Every finding, as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterator

from auditcli.core.results import Report
from auditcli.core.text import printable
from auditcli.report.files import NoVerdict

COLUMNS = ("check", "kind", "round", "file", "line", "agent", "amount", "message")


class _Echo:
    """A file whose `write`, and so a CSV writer's `writerow`, returns the line."""

    def write(self, line: str) -> str:
        return line


def render(report: Report | NoVerdict) -> Iterator[str]:
    line = csv.writer(_Echo()).writerow
    yield line(COLUMNS)
    if isinstance(report, NoVerdict):  # a header alone would read as "no findings"
        yield line(["", "no-verdict", "", "", "", "", "", _inert(report.reason)])
        return
    for check in report.checks:
        name = _inert(check.name)
        for each in check.findings:
            amount = "" if each.amount is None else f"{each.amount:f}"
            where = each.round, _inert(each.file), each.line
            yield line([name, each.kind, *where, _inert(each.agent), amount, _inert(each.message)])


def _inert(text: str | None) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    shown = printable(text or "")
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown
