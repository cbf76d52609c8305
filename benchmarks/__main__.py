"""`python -m benchmarks [GROUP...]`: measure on inputs from a fresh seed, and print Markdown tables."""

import argparse
import os
import platform
import re
import secrets
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from benchmarks import survey, targets
from benchmarks.inputs import Inputs
from benchmarks.timing import unit

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Print each row as soon as it is measured, and return them all."""
    lines = []
    for cells in chain([header, ["---"] * len(header)], rows):
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
    print()
    return "\n".join(lines)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"of {', '.join(targets.GROUPS + survey.GROUPS)}; all if none"
    )
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers/bin/python", help="the peers' Python")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--write", action="store_true", help="measure all, and update docs/performance.md")
    options = parser.parse_args()
    everything = targets.GROUPS + survey.GROUPS
    if set(options.groups) - set(everything) or (options.write and options.groups):
        parser.error("name known groups, and none with --write")
    chosen, v = options.groups or everything, unit()
    machine = f"{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}."
    print(heading := f"{machine} V = {v * 1e6:.1f} µs. Seed {options.seed}.", end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), options.seed)
        measured, others = targets.Targets(inputs, v, options.peers), survey.Survey(inputs)
        rows = (row.cells() for name in targets.GROUPS if name in chosen for row in getattr(measured, name)())
        cases = (case for name in survey.GROUPS if name in chosen for case in getattr(others, name)())
        tables = {
            "targets": f"{heading}\n\n{table(targets.HEADER, rows)}",
            "survey": table(survey.HEADER, others.rows(cases)),
        }
    if options.write:
        page = PAGE.read_text()
        for name, text in tables.items():
            page = re.sub(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", f"\\g<1>{text}\n\\g<2>", page)
        PAGE.write_text(page)


if __name__ == "__main__":
    main()
