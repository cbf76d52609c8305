import pytest

from tests.support import run_json

THREE = "a,b,c\n0.35,0.35,0.30\n0.35,0.30,0.35\n0.30,0.35,0.35\n"


@pytest.fixture
def design(tmp_path):
    def command(*options, prohibited=THREE, **files):
        for name, text in {"prohibited": prohibited, **files}.items():
            (tmp_path / f"{name}.csv").write_text(text)
            options += (f"--{name}", tmp_path / f"{name}.csv")
        return run_json("license-design", *options)

    return command


@pytest.mark.parametrize(
    ("payouts", "code", "worst", "kinds"),
    [
        ("20,0,20", 0, 14, []),
        ("14,14,14", 0, 14, []),
        ("40,0,0", 0, 14, []),
        ("40.000001,0,0", 4, 14.00000035, ["disobedient"] * 2),
        ("41,-2,-2", 4, 13.05, ["out-of-bounds"] * 2),
    ],
)
def test_obedience(design, payouts, code, worst, kinds):
    outcome = design("--fee", 14, payouts=f"a,b,c\n{payouts}\n")
    assert outcome.code == code and outcome.report["log"] is None
    assert outcome.check["figures"]["worst_expected_payout"] == pytest.approx(worst, abs=1e-10)
    assert [finding["kind"] for finding in outcome.check["findings"]] == kinds


def test_a_payout_above_the_cap_is_rejected_and_a_low_cap_pointed_out(design):
    outcome = design("--cap", 2, payouts="a,b,c\n2.5,0,0\n")
    assert outcome.code == 4 and "cap" in outcome.check["reason"] and "2.72" in outcome.check["notes"][0]


def test_the_best_licence_is_obedient_when_proposed(design):
    declared = "c,b,a\n0.2,0.3,0.5\n"
    best = design(declared=declared)
    assert best.code == 0 and best.check["figures"]["expected_payout"] == pytest.approx(0.5 / 0.35)
    payouts = ",".join(f"{row['payout']:.17f}" for row in best.check["figures"]["payouts"])
    again = design(declared=declared, payouts=f"a,b,c\n{payouts}\n")
    assert again.code == 0 and again.check["figures"]["expected_payout"] == pytest.approx(0.5 / 0.35)


def test_a_mixture_is_rejected_and_shown(design):
    outcome = design(declared="a,b,c\n0.333333,0.333333,0.333333\n")
    assert outcome.code == 4
    assert [row["weight"] for row in outcome.check["figures"]["mixture"]] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "--payouts or --declared is needed"),
        ({"declared": "a,b,c\n0.5,0.3,0.1\n"}, "line 2: the probabilities sum to 0.9, not to 1"),
        ({"declared": "a,b,c\n0.6,0.5,-0.1\n"}, "the probability of 'c' is -0.1"),
        ({"declared": "a,b,c\n0.5,,0.5\n"}, "no value for 'b'"),
        ({"declared": "a,b,d\n0.5,0,0.5\n"}, "only one of the files has 'c', 'd'"),
        ({"declared": THREE}, "holds 3 rows"),
        ({"payouts": "a,b,c\n1,x,1\n"}, "'x' in column 'b'"),
        ({"payouts": "a,b\n1,1\n", "prohibited": "a,b\n"}, "holds 0 distributions"),
        ({"payouts": "a,b\n1,1\n", "prohibited": "a,b\n" + "1,0\n" * 1001}, "limit of 1,000"),
        (
            {"payouts": "a,b\n1,1\n", "prohibited": "a,b\n1,0\n0.5,0.6\n"},
            "line 3: the probabilities sum to 1.1",
        ),
    ],
)
def test_bad_input_names_its_cause(design, files, words):
    outcome = design(**files)
    assert outcome.code == 2 and words in outcome.err
