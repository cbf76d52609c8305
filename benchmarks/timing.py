"""Times a command, start-up included, and takes the peak memory of its largest process."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

AUDITCLI = Path(sys.executable).with_name("auditcli")

# A child inherits the peak memory of the process that starts it, so a small one stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    out: str

    @property
    def check(self) -> dict:
        return json.loads(self.out)["checks"][-1]


def timed(*command: object, repeats: int = 3, codes: tuple[int, ...] = (0,)) -> Timing:
    """The fastest of a few runs, or of one if it is slow. A run that ends with another code is no result."""
    runs = []
    while len(runs) < repeats and sum(run.seconds for run in runs) < 10:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launcher, capture_output=True, text=True, check=True)
        seconds, kilobytes, code = done.stderr.split()[-3:]
        if int(code) not in codes:
            raise RuntimeError(f"{' '.join(map(str, command))} exited {code}:\n{done.stdout}{done.stderr}")
        runs.append(Timing(float(seconds), int(kilobytes) / 1024, done.stdout))
    return min(runs, key=lambda run: run.seconds)


def audit(*arguments: object, repeats: int = 3) -> Timing:
    """An audit that reached a verdict on all of its input."""
    timing = timed(AUDITCLI, *arguments, "--format", "json", repeats=repeats, codes=(0, 3, 4))
    log = json.loads(timing.out)["log"]
    if log and log["integrity"] not in ("verified", "unsigned"):
        raise RuntimeError(f"the benchmark's log is {log['integrity']}")
    return timing


def unit() -> float:
    """V: the seconds that one Ed25519 verification takes through PyNaCl.

    A slow moment here would flatter every figure, so this is the best of many short samples.
    """
    from nacl.signing import SigningKey

    key = SigningKey.generate()
    signed, verify = key.sign(bytes(300)), key.verify_key.verify
    best = float("inf")
    for _ in range(1000):
        start = time.perf_counter()
        for _ in range(100):
            verify(signed)
        best = min(best, (time.perf_counter() - start) / 100)
    return best
