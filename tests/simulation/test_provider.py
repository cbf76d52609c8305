import pytest

from tests.support import SAMPLES, run, run_json


@pytest.fixture
def audit(tmp_path):
    def command(simulation, *options):
        log = tmp_path / "provider.jsonl"
        assert run("simulate", "provider", log, *simulation).code == 0
        outcome = run_json("license", log, "--key", f"{log}.pub", *options)
        assert outcome.report["log"]["integrity"] == "verified"
        return outcome

    return command


@pytest.mark.parametrize(("paired", "rows"), [((), 1000), (("--paired",), 2000)])
def test_groups_have_the_rates_asked_for(audit, paired, rows):
    outcome = audit(("--rate", "x=0.1", "--rate", "y=0.5", *paired), "--rule", "parity", "--threshold", 0.6)
    groups = outcome.check["figures"]["groups"]
    assert outcome.code == 0 and [(row["group"], row["count"]) for row in groups] == [
        ("x", rows),
        ("y", rows),
    ]
    assert [row["mean"] for row in groups] == pytest.approx([0.1, 0.5], abs=0.04)


def test_a_mix_has_the_mean_of_its_models_and_earns_nothing(audit):
    models = SAMPLES / "prohibited.csv"
    figures = audit(("--mix", models), "--rule", "credal", "--prohibited", models).check["figures"]
    assert [row["share"] for row in figures["labels"]] == pytest.approx([1 / 3] * 3, abs=0.03)
    assert not figures["recovers_fee"]


@pytest.mark.parametrize("fault", ["blank-group", "blank-outcome"])
def test_a_fault_is_found(audit, fault):
    outcome = audit(("--rounds", 400, "--fault", fault), "--rule", "parity", "--threshold", 0.5)
    assert outcome.code == 3
    assert [(each["kind"], each["round"]) for each in outcome.check["findings"]] == [("missing", 200)]


def test_the_seed_fixes_the_bytes(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run("simulate", "provider", tmp_path / f"{name}.jsonl", "--rounds", 20, "--seed", seed)
    first, second, third = ((tmp_path / f"{name}.jsonl").read_bytes() for name in "abc")
    assert first == second != third


@pytest.mark.parametrize(
    "options", ["--rate a=2", "--rate a=0 --rate a=1", "--rate a", "--mix m.csv --paired"]
)
def test_bad_options_write_nothing(tmp_path, options):
    assert run("simulate", "provider", tmp_path / "out.jsonl", *options.split()).code == 2
    assert not list(tmp_path.iterdir())
