"""Paths and streams that cannot be used are bad input, and not an internal failure."""

import os

import pytest

from tests.support import SAMPLES, run, run_installed

AUDIT = "verify-chain", SAMPLES / "honest.jsonl", "--key", SAMPLES / "honest.jsonl.pub"
INIT = "log", "init", "--terms", "terms.toml", "--secret", "k.key"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.toml").write_text('origin = "example.com/test"\n[[columns]]\nname = "agent"\n')
    run("log", "keygen", "k")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        INIT,
        ("drawer", "--secret", "k.key", "--state"),
        (*AUDIT, "--report"),
    ],
)
def test_a_loop_of_links_is_refused(folder, command):
    (folder / "loop.json").symlink_to("loop.json")
    outcome = run(*command, "loop.json")
    assert outcome.code == 2
    assert "loop.json: its symbolic links form a loop" in outcome.err


def test_a_name_that_the_writer_cannot_note_leaves_nothing_behind(folder):
    before = set(folder.iterdir())
    outcome = run(*INIT, os.fsdecode(b"\xff.jsonl"))
    assert (outcome.code, set(folder.iterdir())) == (2, before)
    assert "name is not UTF-8" in outcome.err


def test_a_folder_is_no_state_for_a_drawer(folder):
    outcome = run_installed("drawer", "--secret", "k.key", "--state", folder, input="")
    assert outcome.code == 2
    assert "this is a folder" in outcome.err


@pytest.mark.parametrize("command", [("log", "record", "pay.jsonl"), ("drawer", "--state", "state")])
def test_requests_need_an_open_standard_input(command):
    run(*INIT, "pay.jsonl")
    outcome = run_installed(*command, "--secret", "k.key", preexec_fn=lambda: os.close(0))
    assert outcome.code == 2
    assert "standard input is closed" in outcome.err
