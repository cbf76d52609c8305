"""A progress bar on stderr, for work that turns out to be long, and only on a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from auditcli.core.progress import Progress, silent

_PATIENCE = 0.5  # seconds


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    started = time.monotonic()
    bar: Any = None

    def advance(share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - started > _PATIENCE:
            import rich.console
            import rich.progress

            # Redrawn from here and not by a thread, since worker processes may yet be forked.
            terminal = rich.console.Console(stderr=True)
            bar = stack.enter_context(
                rich.progress.Progress(console=terminal, transient=True, auto_refresh=False)
            )
            bar.add_task(title, total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=share, refresh=True)

    with ExitStack() as stack:
        yield advance
