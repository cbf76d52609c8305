"""Report files: which format a name asks for, and writing them."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from auditcli.core.errors import InputError
from auditcli.core.files import atomic_write, resolved

if TYPE_CHECKING:
    from auditcli.core.results import Report

FORMATS = {
    ".html": "html",
    ".json": "data",
    ".xml": "junit",
    ".md": "markdown",
    ".prom": "prometheus",
    ".csv": "findings",
}
"""The module in this package whose `render` yields each format's text. It is imported only when needed."""


@dataclass(frozen=True)
class NoVerdict:
    """What stands in for a report while a run lasts, and after one that failed."""

    reason: str


def extension(path: Path, offered: Collection[str] = FORMATS) -> str:
    if path.suffix.lower() not in offered:
        remedy = f"End its name in one of {', '.join(offered)}"
        raise InputError("the extension names no format of this report", remedy, str(path))
    return path.suffix.lower()


def render(report: "Report | NoVerdict", path: Path) -> Iterable[str]:
    """The text for a file of this name, in pieces, since a list of all findings can be huge."""
    module = import_module(f"auditcli.report.{FORMATS[extension(path)]}")
    named = {"name": path.stem} if extension(path) == ".prom" else {}
    pieces: Iterable[str] = module.render(report, **named)
    return pieces


def write(contents: Iterable[tuple[Path, Iterable[str]]]) -> None:
    """Replace each file whole, and none before all have been rendered."""
    with ExitStack() as stack:
        for path, pieces in contents:
            # Replacing a link would leave the old report where the link pointed.
            target = resolved(path) if path.is_symlink() else path
            stream = stack.enter_context(atomic_write(target, overwrite=True))
            stream.writelines(piece.encode(errors="backslashreplace") for piece in pieces)
            stream.flush()
