"""The product as a user gets it: installed outside the checkout, and run in an empty folder."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, shared
from tests.transcripts import check_page

pytestmark = pytest.mark.install


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (source,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", source], check=True)
    return folder / "venv/bin"


def test_the_tutorial_runs_as_written(programs, tmp_path):
    check_page(ROOT / "docs/tutorial.md", tmp_path, programs)
    assert "data:image/svg+xml" in (tmp_path / "report.html").read_text()


def test_known_answers_on_public_data(programs, tmp_path):
    def audit(*arguments):
        command = [programs / "auditcli", *arguments, "--format=json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout)[
            "checks"
        ][0]

    vendors = shared("data/vendor_payments.csv"), "--column=agent=VendorNum", "--column=payment=Amount"
    players = shared("data/baseball_salaries.csv"), "--column=agent=playerID", "--column=payment=salary"
    assert audit("check-ll", *vendors)["figures"]["shortfall"] == 2_676_116.83
    for table, rounds, expected in ((vendors, "Date", 0.011759), (players, "yearID", 0.218768)):
        figures = audit("cs-fairness", *table, f"--column=round={rounds}", "--threshold=0.5")["figures"]
        assert figures["current"] == pytest.approx(expected, abs=5e-7)
