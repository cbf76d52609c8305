"""Which files of a folder make up a log, and files that can be read only once."""

import lzma

import pytest

from tests.log.producer import Producer
from tests.support import run, run_installed

LOG = Producer().extend(4).add([{"agent": "a", "outcome": 0, "payment": -1}])
KEY = "--key", LOG.key


@pytest.fixture
def folder(tmp_path):
    LOG.write(tmp_path / "first.jsonl", slice(5))
    LOG.write(tmp_path / "last.jsonl", slice(5, None))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "pack"), [("last.json", bytes), ("last.jsonl.1", bytes), ("last.jsonl.xz", lzma.compress)]
)
def test_a_segment_is_not_left_out_for_its_name(folder, name, pack):
    (folder / name).write_bytes(pack((folder / "last.jsonl").read_bytes()))
    (folder / "last.jsonl").unlink()
    outcome = run("check-ll", folder, *KEY)
    assert outcome.code == 2
    assert f"{name}, which would be left out" in outcome.err


def test_other_files_may_lie_beside_the_segments(folder):
    assert run("log", "keygen", folder / "last.jsonl").code == 0
    (folder / "last.jsonl.unsigned-6-00000000").write_bytes(LOG.lines[-1] + b"\n")
    (folder / "README.md").write_text('Round 0 says "format": "auditcli/1".\n')
    kept = "--state", folder / "state.json", "--init-state", "--report", folder / "report.json"
    assert [run("verify-chain", folder, *KEY, *kept).code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("before", "between", "name"),
    [
        (["check-ll"], ["--evidence"], "proof.jsonl"),
        (["log", "convert"], [], "all.parquet"),
        (["log", "export"], [], "rows.csv"),
    ],
)
def test_nothing_is_written_where_the_next_audit_would_take_it_for_a_segment(folder, before, between, name):
    assert run(*before, folder, *between, folder / name, *KEY).code == 2
    assert run("verify-chain", folder, *KEY).code == 0


def test_a_side_file_may_be_a_pipe_though_an_unsorted_table_is_read_twice(tmp_path):
    (tmp_path / "pay.csv").write_text("round,agent,payment\n2,a,1\n1,b,1\n")
    command = "cs-fairness", tmp_path / "pay.csv", "--threshold", 0.5, "--format", "json"
    outcome = run_installed(*command, "--roster", "/dev/stdin", input="agent\na\nb\nc\n")
    assert outcome.check["figures"]["agents"] == 3


def test_standard_input_cannot_be_given_twice():
    outcome = run_installed("check-ll", "-", "-", input="agent,payment\na,1\n")
    assert (outcome.code, "given twice" in outcome.err) == (2, True)
