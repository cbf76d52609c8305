"""The table of commands, and the one place where outcomes become exit codes."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from auditcli.core.errors import InputError, RunError, place
from auditcli.core.text import printable
from auditcli.core.version import __version__
from auditcli.parameters.registry import CHECKS

INTERNAL_FAILURE = 1
BAD_INPUT = 2

COMMANDS = {
    "audit": "plan:audit",
    "verify-evidence": "evidence:verify_evidence",
    "power": "power:power",
    "drawer": "drawer:drawer",
}
"""Where in this package each command's function is, besides the checks. It is imported only when needed."""
GROUPS = {
    "log": (
        "Write, seal, convert and export signed logs.",
        {name: f"log:{name}" for name in ("keygen", "init", "amend", "record", "seal", "convert", "export")},
    ),
    "simulate": (
        "Write a signed log of a simulated platform.",
        {name: f"simulate_{name}:{name}" for name in ("market", "lottery", "provider")},
    ),
}


def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Audit a platform that pays people under adaptive, randomised contracts.

    Exit codes: 0 certify, 3 inconclusive, 4 reject. With no verdict: 2 for bad usage or input, 1 for an
    internal failure.
    """
    if version:
        typer.echo(f"auditcli {__version__}")
        raise typer.Exit


def _typer(**settings: Any) -> typer.Typer:
    # Plain help starts in half the time of rich's, and rich tracebacks would show variables, secrets among them.
    return typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, **settings)


def _load(name: str, target: str | None) -> Any:
    from auditcli.cli.checks import check_command
    from auditcli.cli.declare import declare

    function: Callable[..., int | None] = (
        resolve_name(f"auditcli.cli.{target}") if target else check_command(name)
    )
    app = _typer(add_completion=False)
    app.command(name)(declare(function))
    return typer.main.get_command(app)


def _lazy_group(targets: Mapping[str, str | None]) -> type[TyperGroup]:
    class LazyGroup(TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            return [*targets, *super().list_commands(ctx)]

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            if cmd_name in targets:
                return _load(cmd_name, targets[cmd_name])
            return super().get_command(ctx, cmd_name)

    return LazyGroup


def build() -> Any:
    app = _typer(cls=_lazy_group({**dict.fromkeys(CHECKS), **COMMANDS}), no_args_is_help=True)
    app.callback(invoke_without_command=True)(_root)
    for name, (summary, targets) in GROUPS.items():
        app.add_typer(_typer(cls=_lazy_group(targets), help=summary, no_args_is_help=True), name=name)
    return typer.main.get_command(app)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code. A failure is one message on stderr."""
    try:
        return int(build().main(list(arguments), prog_name="auditcli", standalone_mode=False) or 0)
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):
            print(message, file=sys.stderr)
            return BAD_INPUT
        return _fail(BAD_INPUT, f"{message} See --help.")
    except InputError as error:
        return _fail(BAD_INPUT, str(error))
    except OSError as error:
        where = place(error.filename) if error.filename else None
        return _fail(
            BAD_INPUT, str(InputError(error.strerror or str(error), "Fix that and run again", where))
        )
    except RunError as error:
        return _fail(INTERNAL_FAILURE, f"{error} There is no verdict.")
    except Exception as error:
        if os.environ.get("AUDITCLI_TRACEBACK"):
            raise
        advice = "There is no verdict. Set AUDITCLI_TRACEBACK=1 to see where it happened."
        return _fail(INTERNAL_FAILURE, f"internal failure ({type(error).__name__}: {error}). {advice}")


def _fail(code: int, message: str) -> int:
    print(f"auditcli: {printable(message)}", file=sys.stderr)
    return code


def main() -> None:
    # Arrays here are too small for threaded BLAS to pay, and starting its threads delays every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.exit(run(sys.argv[1:]))
