"""One cron job, run again and again while its log lives through everything that can happen to it."""

import json
import subprocess
import time

import pytest

from tests.log.producer import START, Producer
from tests.reports import EXTENSIONS, report_options, verdict_in
from tests.support import COMMAND, run

PLAN = """
[log]
paths = ["pay.jsonl"]
key = "{key}"
max_age = "26h"

[[check]]
check = "check-ll"
floor = 5
"""
VERDICTS = {0: "certify", 2: None, 3: "inconclusive", 4: "reject"}
HOUR = 3600


class Job:
    def __init__(self, folder):
        self.folder, self.log, self.state = folder, folder / "pay.jsonl", folder / "state.json"
        (folder / "plan.toml").write_text(PLAN.format(key=Producer().key))
        self.command = ["audit", folder / "plan.toml", "--state", self.state]

    def ends_in(self, code, *more):
        """Run once. Every report must agree with the exit code."""
        outcome = run(*self.command, *report_options(self.folder), *more)
        assert outcome.code == code, outcome.out + outcome.err
        for extension in EXTENSIONS[:-1] if VERDICTS[code] else EXTENSIONS:  # findings have no verdict
            assert verdict_in(self.folder / f"report{extension}") == VERDICTS[code]
        return json.loads((self.folder / "report.json").read_text())

    @property
    def remembered(self):
        return json.loads(self.state.read_text())["head"]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def kinds(report):
    return [finding["kind"] for finding in report["checks"][0]["findings"]]


def test_the_life_of_a_cron_job(job, monkeypatch):
    clock = [START / 1000 + HOUR]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    operator = Producer().extend(10)
    operator.write(job.log)

    assert "--init-state" in job.ends_in(2)["reason"]
    assert job.ends_in(0, "--init-state")["log"]["rounds"] == 10
    assert job.remembered == operator.head()

    operator.extend(10).write(job.log)  # growth
    assert job.ends_in(0)["log"]["rounds"] == 20
    assert job.remembered == operator.head()

    operator.extend(2).write(job.log)  # a half-written line
    job.log.write_bytes(job.log.read_bytes()[:-40])
    assert job.ends_in(3)["log"]["integrity"] == "incomplete"
    assert job.remembered == operator.head(21)
    operator.write(job.log)
    job.ends_in(0)

    operator.write(job.log, slice(16))  # cut back to an earlier signature
    assert "cut back" in job.ends_in(4)["reason"]
    assert job.remembered == operator.head()

    rewritten = Producer().extend(5).extend(25, state="busy")  # the same key, a longer and valid log
    rewritten.write(job.log)
    assert run("verify-chain", job.log, "--key", operator.key).code == 0
    assert kinds(job.ends_in(4)) == ["pin-mismatch"]
    assert job.remembered == operator.head()

    operator.write(job.log)
    job.ends_in(0)
    clock[0] += 26 * HOUR  # gone stale
    assert kinds(job.ends_in(3)) == ["stale"]
    clock[0] -= 26 * HOUR

    job.ends_in(0)
    job.log.unlink()  # missing
    assert "no such file" in job.ends_in(2)["reason"]

    operator.write(job.log)
    job.ends_in(0)
    damaged = job.state.read_bytes()[:-20]
    job.state.write_bytes(damaged)
    assert "damaged" in job.ends_in(2, "--init-state")["reason"]
    assert job.state.read_bytes() == damaged


def test_overlapping_runs_leave_the_newest_head(job):
    operator = Producer().extend(30)
    logs = [operator.write(job.folder / f"{end}.jsonl", slice(end + 1)) for end in (30, 10, 20)]
    options = ["--key", operator.key, "--state", job.state, "--init-state"]
    runs = [
        subprocess.Popen([COMMAND, "verify-chain", log, *options], stdout=subprocess.DEVNULL) for log in logs
    ]
    codes = [each.wait() for each in runs]
    assert codes[0] == 0
    assert job.remembered == operator.head(30)
