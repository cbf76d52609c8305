import json
import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pytest

import auditcli
from tests.reports import read_json, read_rows, verdict_in
from tests.support import ROOT, SAMPLES, run_json

PAYMENTS = SAMPLES / "payments.csv"


def test_every_export_resolves():
    assert {name for names in auditcli._HOMES.values() for name in names} | {"__version__"} == {
        *dir(auditcli)
    }
    assert all(getattr(auditcli, name) for name in auditcli.__all__)
    assert not hasattr(auditcli, "run_checks")


def test_a_check_gives_what_its_command_prints():
    printed = run_json("check-ll", PAYMENTS, "--floor", "3.10", "--where", "group=north").report
    by_name = auditcli.run_check("check-ll", str(PAYMENTS), floor="3.10", where={"group": "north"})
    by_rules = auditcli.run_check(auditcli.PayRules(floor=Decimal("3.10")), [PAYMENTS], where="group=north")
    assert json.loads(auditcli.to_json(by_name)) == json.loads(auditcli.to_json(by_rules)) == printed
    assert by_name.verdict is auditcli.Verdict.REJECT


def test_an_arrow_table_gives_what_its_file_does():
    options = {"threshold": 0.5, "column": {"round": "date"}}
    in_memory = auditcli.run_check("cs-fairness", pyarrow.csv.read_csv(PAYMENTS), **options)
    assert (
        in_memory.checks[0].interval
        == auditcli.run_check("cs-fairness", PAYMENTS, **options).checks[0].interval
    )


def test_a_key_is_never_ignored():
    with pytest.raises(auditcli.InputError, match="--key"):
        auditcli.run_check("check-ll", pa.table({"payment": [1]}), key="ab" * 32)


def test_a_plan_on_its_own_log_and_on_a_table(tmp_path):
    (tmp_path / "pay.csv").write_text("payment\n5\n")
    (tmp_path / "plan.toml").write_text(
        "[log]\npaths = 'pay.csv'\n[[check]]\ncheck = 'check-ll'\nfloor = 4\n"
    )
    assert auditcli.run_plan(tmp_path / "plan.toml").verdict == "certify"
    report = auditcli.run_plan(tmp_path / "plan.toml", pa.table({"payment": [3]}))
    auditcli.write_report(report, tmp_path / "report.json")
    assert read_json(tmp_path / "report.json")["checks"][0]["figures"]["shortfall"] == 1


def test_a_list_of_findings_is_never_cut_short(tmp_path):
    table = pa.table({"payment": [-1] * 1500})
    with pytest.raises(auditcli.InputError, match="all_findings"):
        auditcli.write_report(auditcli.run_check("check-ll", table), tmp_path / "findings.csv")
    auditcli.write_report(auditcli.run_check("check-ll", table, all_findings=True), tmp_path / "findings.csv")
    assert len(read_rows(tmp_path / "findings.csv")) == 1500


def test_a_mistyped_option_names_the_nearest():
    with pytest.raises(auditcli.InputError, match=r"'flor'.*'floor'"):
        auditcli.run_check("check-ll", PAYMENTS, flor=5)


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sample_logs").symlink_to(SAMPLES)
    examples = re.findall("```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    exec("".join(examples), {})
    assert verdict_in(tmp_path / "report.html") == "certify"


def test_none_does_not_remove_a_plans_key(tmp_path):
    (tmp_path / "plan.toml").write_text(f"[log]\nkey = '{'ab' * 32}'\n[[check]]\ncheck = 'check-ll'\n")
    assert auditcli.run_plan(tmp_path / "plan.toml", PAYMENTS, key=None).verdict == "reject"


def test_a_filter_without_values_is_not_ignored():
    with pytest.raises(auditcli.InputError, match="no values"):
        auditcli.run_check("check-ll", PAYMENTS, where={"agent": []})


def test_paths_may_come_from_a_glob_and_rows_from_a_reader():
    assert auditcli.run_check("check-ll", SAMPLES.glob("payments.csv")).log.rows == 270
    assert auditcli.run_check("check-ll", pyarrow.csv.open_csv(PAYMENTS)).log.rows == 270


def test_a_report_stays_as_private_as_its_owner_made_it(tmp_path):
    (path := tmp_path / "report.json").touch(0o600)
    auditcli.write_report(auditcli.run_check("check-ll", PAYMENTS), path)
    assert path.stat().st_mode & 0o777 == 0o600
