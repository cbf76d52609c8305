"""Sees to it that no earlier report outlives a failed run, and that no report takes the place of an input.

This works on the words of the command line before they are parsed, since parsing may be what fails. So it
takes every other word, and every value in a plan, for the name of a possible input.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from auditcli.core.errors import InputError
from auditcli.report import files

RUNNING = "The audit has started and not finished. It is still running, or it was killed."

_OWN = re.compile(
    rb'\{\s*"schema": "auditcli\.(report|power)/|check,kind,round,file,line,agent,amount,message\r?\n'
    rb'|# Audit: |# HELP auditcli_|<.*(name="auditcli"|content="auditcli )',
    re.DOTALL,
)
"""How each format of report starts."""
_DATA = {
    ".csv": re.compile(rb".*[\r\n]\s*\S", re.DOTALL),
    ".json": re.compile(rb'(?!.*"verdict").*"\s*:', re.DOTALL),
}
"""How a table, a log or a state starts, under the two extensions that they share with reports."""
_PLAN_VALUE = re.compile(r"""#.*|"([^"\n]*)"?|'([^'\n]*)'?|=[ \t\[]*([^\s"'\[\],]+)""")
"""Finds the values of a plan, even of one that is not valid TOML."""
_START = 1 << 16  # bytes


def void_reports(arguments: Sequence[str], reason: str) -> None:
    """Replace each report that is named with "no verdict". One that cannot be does not spare the others."""
    asked, misspelled, others = _sort_words(arguments)
    if not (asked or misspelled):
        return
    inputs = [*map(Path, others), *_planned(arguments[0], others), Path("/dev/stdin")]
    errors = []
    for path in [*asked, *misspelled]:
        try:
            if path in asked or _is_report(path):
                _void(path, inputs, reason)
        except (InputError, OSError) as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _void(path: Path, inputs: Sequence[Path], reason: str) -> None:
    extension, own = files.extension(path), _is_report(path)
    if any(_same(path, other) for other in inputs):
        if own and extension != ".csv":  # of no use as an input, whatever was meant
            replace_with_no_verdict(path, reason)
        cause = "the file is an input or another output of this run, so it cannot be a report"
        raise InputError(cause, "Give --report another name", str(path))
    if path.exists() and not path.is_file():
        raise InputError("this is not a regular file", "Give --report the name of one", str(path))
    if not own and extension in _DATA and _DATA[extension].match(_start(path)):
        cause = "the file holds data and not a report, so it is not overwritten"
        raise InputError(cause, "Give --report another name, or remove the file", str(path))
    if own or not read_as_data(path, inputs):  # else the command decides, when it knows its inputs
        replace_with_no_verdict(path, reason)


def replace_with_no_verdict(path: Path, reason: str) -> None:
    try:
        files.write([(path, files.render(files.NoVerdict(reason), path))])
    except BaseException:
        with suppress(OSError):  # on a full disk or in a closed folder, it can still be emptied
            if _is_report(path):
                os.truncate(path, 0)
        raise


def read_as_data(path: Path, logs: Sequence[Path]) -> bool:
    """Whether a report would lie in one of these folders, under a name that makes it part of the log."""
    spellings = [each for each in (path, Path(os.path.realpath(path))) if each.suffix.lower() == ".csv"]
    return any(_same(each.parent, folder) for each in spellings for folder in logs)


def _sort_words(arguments: Sequence[str]) -> tuple[list[Path], list[Path], list[str]]:
    """The values of `--report`, those of a near miss such as `--reprot`, and all other words."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    asked, misspelled, others = [], [], []
    for before, word in zip(["", *words], words, strict=False):
        if before == "--report":
            asked.append(Path(word))
        elif before.startswith("-") and get_close_matches(before.lower(), ["--report"], cutoff=0.8):
            misspelled.append(Path(word))
        elif word:
            others.append(word)
    return asked, misspelled, others


def _planned(command: str, words: Sequence[str]) -> Iterator[Path]:
    """What a plan among these words may name."""
    named = [path for path in map(Path, words) if os.path.isfile(path)]  # noqa: PTH113 - never raises
    for position, plan in enumerate(named):
        if (plan.suffix.lower() == ".toml" or (command == "audit" and position == 0)) and os.access(
            plan, os.R_OK
        ):
            values = _PLAN_VALUE.findall(_start(plan, 1 << 20).decode(errors="replace"))
            yield from (plan.parent / value for value in set(map("".join, values)) if value)


def _is_report(path: Path) -> bool:
    return bool(_OWN.match(_start(path, 1024)))


def _start(path: Path, size: int = _START) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(size)


def _same(first: Path, second: Path) -> bool:
    """Whether two names lead to one file, or would once it exists."""
    with suppress(OSError, ValueError):
        return os.path.realpath(first) == os.path.realpath(second) or first.samefile(second)
    return False
