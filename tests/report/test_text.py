import os

import pytest
from rich.cells import cell_len

from tests.support import run, run_installed


@pytest.fixture
def fair(tmp_path):
    path = tmp_path / "fair.csv"
    path.write_text("round,agent,payment\n" + "".join(f"{n},a,1\n{n},b,3\n" for n in range(500)))
    return path


def test_the_verdict_leads_and_hostile_text_stays_text(tmp_path):
    agents = ["[/x]", "[bold]:smile:", "\x1b[2J", "\u202eevil", "two\nlines", "配達" * 90]
    path = tmp_path / "pay.csv"
    path.write_text("agent,payment\n" + "".join(f'"{agent}",-1\n' for agent in agents))
    text = run("check-ll", path).out
    assert text.startswith("REJECT  6 of 6 rows")
    assert all(shown in text for shown in ["[/x]", "[bold]:smile:", r"\x1b[2J", r"\u202eevil", r"two\nlines"])
    assert all(line.isprintable() and cell_len(line) <= 80 for line in text.split("\n"))


@pytest.mark.parametrize(("threshold", "order"), [(0.5, "│[●]"), (0.9, "[●]│"), (0.745, "[│●]")])
def test_the_drawing_puts_the_threshold_on_the_right_side(fair, threshold, order):
    axis = next(
        line for line in run("cs-fairness", fair, "--threshold", threshold).out.splitlines() if "●" in line
    )
    assert "".join(mark for mark in axis if mark in "[●]│") == order


def test_an_ascii_terminal_gets_ascii(fair):
    outcome = run_installed(
        "cs-fairness", fair, "--threshold", 0.5, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )
    assert outcome.code == 0
    assert "--|--" in outcome.out
