"""Runs the ```console blocks of a page: `$ ` starts a command, and the lines after it are expected output."""

import os
import re
import subprocess
from dataclasses import dataclass, field

_END = "--- end of command, exit"


@dataclass
class Step:
    command: str
    expected: list = field(default_factory=list)

    def is_unfinished(self):
        heredoc = re.search(r"<<'?(\w+)'?", self.command)
        return self.command.endswith(("\\", "|")) or (heredoc and heredoc[1] not in self.command.split("\n"))


def steps(page):
    found = []
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", page.read_text()):
        for line in block.splitlines():
            if found and found[-1].is_unfinished():
                found[-1].command += "\n" + line
            elif line.startswith("$ "):
                found.append(Step(line[2:]))
            else:
                found[-1].expected.append(line)
    return found


def check_page(page, folder, programs):
    """Run a page's commands in one shell in `folder`, with the commands in `programs` first on the path."""
    todo = steps(page)
    script = "".join(f'{step.command}\necho "{_END} $?"\n' for step in todo)
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout
    results = re.findall(f"(?s)(.*?){_END} (\\d+)\n", output)
    assert len(results) == len(todo), output
    for step, (printed, code) in zip(todo, results, strict=True):
        context = f"$ {step.command}\n{printed}"
        assert code == "0" or (step.expected and code in "234"), context
        position = 0
        for part in (part.strip() for line in step.expected for part in line.split("...")):
            position = printed.find(part, position)
            assert position >= 0, f"{part!r} is not in the output of\n{context}"
