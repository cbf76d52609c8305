import base64
import hashlib
import html
import math
import re
import shlex
from decimal import Decimal

import pytest

from auditcli.core.results import CheckResult, Interval, Point, Verdict
from auditcli.report.plots import charts_of
from tests.log.producer import Producer
from tests.reports import Page, read_json
from tests.support import SAMPLES, run, run_json


def audited(folder, *line):
    run(*line, "--report", folder / "report.html", "--report", folder / "report.json")
    return Page((folder / "report.html").read_text("utf-8")), read_json(folder / "report.json")


def basis(page):
    return re.search("What was verified(.*)What was taken on trust(.*)How to rerun", page.text, re.S).groups()


def rerun(folder):
    markup = re.search('class="command">(.*?)</p>', (folder / "report.html").read_text("utf-8"))[1]
    return run_json(*shlex.split(html.unescape(re.sub("<.*?>", "", markup)))[1:]).report


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return audited(tmp_path_factory.mktemp("sample"), "audit", SAMPLES / "plan.toml")


def test_the_page_is_self_contained(sample):
    page, _ = sample
    attributes = [pair for _, found in page.elements for pair in found.items()]
    assert all(value.startswith(("data:", "#")) for name, value in attributes if name in ("src", "href"))
    assert not [name for name, _ in attributes if name == "style" or name.startswith("on")]
    assert "script" not in page.tags
    assert not re.search(r"url\(|@import", page.style)
    (policy,) = (found["content"] for _, found in page.elements if "http-equiv" in found)
    digest = base64.b64encode(hashlib.sha256(page.style.encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; img-src data:; style-src 'sha256-{digest}';")


def test_the_page_has_the_verdicts_the_pins_and_the_plots(sample):
    page, report = sample
    pins = [report["log"]["head"], report["log"]["key"], report["plan_sha256"]]
    for fact in pins + [check["reason"] for check in report["checks"]]:
        assert fact in page.text
    assert {"The interval over time", "Wealth by group", "Lorenz curve", "The licence"} <= set(page.images)
    assert {"north", "south"} <= set(page.images["Wealth by group"])
    assert {"Fee", "15", "Cap", "250"} <= set(page.images["The licence"])


def test_the_frontier_has_plain_numbers_on_its_axes(tmp_path):
    test = "--penalty 100 --noise laplace --scale 0.05 --stake 1 --horizon 10"
    line = f"audit-design {test} --rounds 100000 --mechanisms 9 --lipschitz 1"
    page, report = audited(tmp_path, *line.split())
    labels = page.images["The audit frontier"]
    assert "0.05" in labels
    assert not [label for label in labels if "$" in label]
    assert rerun(tmp_path) == report


def test_the_rerun_command_gives_the_same_result_after_the_log_has_grown(tmp_path):
    operator, log = Producer().extend(40), tmp_path / "it's a log.jsonl"
    line = ["cs-fairness", operator.write(log), "--key", operator.key, "--threshold", "0.2", "--since", "3"]
    page, report = audited(tmp_path, *line, "--state", tmp_path / "state.json", "--init-state")
    assert "cut back" in basis(page)[1]
    operator.extend(10).write(log)
    assert rerun(tmp_path)["checks"][-1] == report["checks"][-1]

    page, _ = audited(tmp_path, *line, "--state", tmp_path / "state.json")
    assert "extends a head" in basis(page)[0]
    assert "cut back" not in basis(page)[1]


@pytest.mark.parametrize("until", ["25", "1000", "2200-01-01"])
def test_the_rerun_command_stops_where_the_audit_did(tmp_path, until):
    operator, log = Producer().extend(40), tmp_path / "log.jsonl"
    line = ["cs-fairness", operator.write(log), "--key", operator.key, "--threshold", "0.2", "--until", until]
    _, report = audited(tmp_path, *line)
    operator.extend(10).write(log)
    assert rerun(tmp_path)["checks"][-1] == report["checks"][-1]


def test_the_rerun_command_of_an_empty_window_runs(tmp_path):
    operator = Producer().extend(40)
    line = ["check-ll", operator.write(tmp_path / "log.jsonl"), "--key", operator.key, "--since", "100"]
    _, report = audited(tmp_path, *line)
    assert rerun(tmp_path)["checks"][-1] == report["checks"][-1]


def test_the_rerun_command_takes_no_other_tables_from_the_folder(tmp_path):
    (folder := tmp_path / "months").mkdir()
    for month in range(7):
        (folder / f"{month}.csv").write_text(f"payment\n{month - 1}\n")
    _, report = audited(tmp_path, "check-ll", *sorted(folder.iterdir())[1:])
    assert rerun(tmp_path) == report


def test_nothing_unverified_is_called_verified(tmp_path):
    table, _ = audited(tmp_path, "check-ll", SAMPLES / "payments.csv")
    key = next(SAMPLES.glob("tampered*.pub"))
    broken, _ = audited(tmp_path, "check-ll", SAMPLES / "tampered.jsonl", "--key", key)
    signed = ["--key", next(SAMPLES.glob("underpaying*.pub"))]
    run("check-ll", SAMPLES / "underpaying.jsonl", *signed, "--evidence", tmp_path / "evidence.jsonl")
    excerpt, report = audited(tmp_path, "verify-evidence", tmp_path / "evidence.jsonl", *signed)
    assert rerun(tmp_path)["checks"] == report["checks"]
    for page in (table, broken, excerpt):
        assert "Every signature" not in basis(page)[0]
    assert "every figure" in basis(table)[1]


@pytest.mark.parametrize(
    "points",
    [
        [Point(1, 0, 0.5, 1)],
        [Point(1, 0.5, 0.5, 0.5), Point(2, 0.5, 0.5, 0.5)],
        [Point(1, -math.inf, math.nan, math.inf), Point(10**15, 0, 1e300, math.inf)],
    ],
)
def test_odd_figures_still_plot(points):
    interval = Interval(statistic="x", lower=0, estimate=0.5, upper=1, delta=0.05, threshold=0.5)
    figures = {
        "license": 0.0,
        "fee": Decimal(1),
        "cap": Decimal("1e30"),
        "groups": [{"group": "a", "mean": None}],
    }
    check = CheckResult(
        verdict=Verdict.REJECT,
        reason="",
        check="license",
        interval=interval,
        trajectory=points,
        figures=figures,
    )
    assert [chart.title for chart in charts_of(check)][:2] == ["The interval over time", "The licence"]
