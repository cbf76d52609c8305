"""Where a report goes."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from auditcli.parameters.base import Option, Parameters

if TYPE_CHECKING:
    from rich.console import Console

    from auditcli.core.results import Report


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Parameters):
    format: Annotated[Literal["text", "json"], Option("What standard output gets.")] = "text"


def deliver(report: "Report", output: OutputOptions) -> int:
    """Print the report, and return the exit code of its verdict."""
    if output.format == "json":
        from auditcli.report.data import as_data, as_json

        print_bytes(as_json(as_data(report)).encode())
    else:
        from auditcli.report.text import print_text

        with console() as terminal:
            print_text(report, terminal)
    return report.verdict.exit_code


@contextmanager
def console() -> Iterator["Console"]:
    """A console whose output goes to stdout at the end, in one piece."""
    from rich.console import Console

    buffer = io.TextIOWrapper(io.BytesIO(), sys.stdout.encoding, "backslashreplace")
    styled = sys.stdout.isatty()
    yield Console(
        file=buffer, force_terminal=styled, color_system=None if os.environ.get("NO_COLOR") else "auto"
    )
    buffer.seek(0)
    print_bytes(buffer.buffer.read())


def print_bytes(content: bytes) -> None:
    """Write to stdout. A reader that has gone away, such as `head`, does not change the verdict."""
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
