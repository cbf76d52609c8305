"""A power study as JSON, and the sentences and tables that its text and HTML share."""

from decimal import Decimal
from typing import Any

import msgspec

from auditcli.core.study import Estimate, Horizon, Study
from auditcli.core.text import counted, number
from auditcli.core.version import __version__
from auditcli.report.data import as_json

SCHEMA = "auditcli.power/1"


def to_json(study: Study) -> str:
    data = msgspec.to_builtins(study, builtin_types=[Decimal], enc_hook=str)
    return as_json({"schema": SCHEMA, "version": __version__, **data})


def headline(study: Study) -> str:
    """How often the audit was wrong, and how long it took."""
    regimes, delta = study.regimes, study.parameters["delta"]
    wrong = max(regime.false_certification.estimate or 0 for regime in regimes)
    errors = (
        f"Up to {_percent(wrong)}% of runs certified falsely" if wrong else "No run certified falsely"
    ) + f" (delta allows {number(100 * delta)}%)."
    medians = [regime.median_stopping_time.estimate for regime in regimes]
    known = sorted(int(median) for median in medians if median)
    if not known:
        return f"{errors} Most runs had no verdict after {counted(study.rounds, 'round')}."
    span = counted(known[-1], "round") if known[0] == known[-1] else f"{known[0]:,} to {known[-1]:,} rounds"
    slow = [number(regime.strength) for regime, median in zip(regimes, medians, strict=True) if not median]
    but = f", but over {study.rounds:,} at strength {', '.join(slow)}" if slow else ""
    return f"{errors} The median verdict took {span}{but}."


def figures(study: Study) -> dict[str, Any]:
    """What was studied, and tables of what was found at each strength."""
    rules = study.parameters
    return {
        **study.scenario,
        "unfairness": study.unfairness,
        "runs": f"{study.runs:,} of {counted(study.rounds, 'round')} at each strength, seed {study.seed}",
        "audit": f"{rules['metric']}{' per round' * rules['per_round']} at least {number(rules['threshold'])}"
        + (f" less {number(rules['slack'])}" if rules["slack"] else "")
        + f", by the {rules['method']} method",
        "rounds_to_a_verdict": [
            {
                "strength": regime.strength,
                "true_average": _figure(regime.truth),
                "margin": float(f"{regime.margin:+.2g}"),
                "median_stopping_time": rounds(regime.median_stopping_time, study.rounds),
            }
            for regime in study.regimes
        ],
        "first_verdict_by_round": [
            _verdicts(regime.strength, horizon) for regime in study.regimes for horizon in regime.horizons
        ],
        "verdict_of_one_audit_at_the_end": [
            _verdicts(regime.strength, regime.single_audit) for regime in study.regimes
        ],
        "errors_in_any_round": [
            {
                "strength": regime.strength,
                "false_certification": share(regime.false_certification),
                "false_rejection": share(regime.false_rejection),
                "interval_misses": share(regime.interval_misses),
            }
            for regime in study.regimes
        ],
    }


def notes(study: Study) -> list[str]:
    found = []
    for field, words in (
        ("out_of_range", "the metric left --range, after which no verdict is possible; widen it"),
        ("reversed", "the other verdict followed the first, as the true average moved"),
    ):
        if most := max(getattr(regime, field).estimate for regime in study.regimes):
            found.append(f"In up to {_percent(most)}% of runs {words}.")
    brackets = "Brackets hold 95% intervals for Monte Carlo error, which more --runs would narrow."
    meaning = "A verdict is false if the true average up to its own round was on the other side."
    return [*found, *study.notes, meaning, brackets]


def share(figure: Estimate) -> str:
    lower, upper = (round(100 * (end or 0), 1) for end in (figure.lower, figure.upper))
    return f"{_percent(figure.estimate or 0)}% ({lower:g}-{upper:g})"


def rounds(figure: Estimate, last: int) -> str:
    """A median stopping time, of which only a lower bound is known if the runs ended first."""
    if figure.estimate is None:
        return f"over {last:,}"
    upper = f"{figure.upper:,.0f}" if figure.upper else f"over {last:,}"
    return f"{figure.estimate:,.0f} ({figure.lower or 1:,.0f} to {upper})"


def _verdicts(strength: float, horizon: Horizon) -> dict[str, Any]:
    shares = {name: share(getattr(horizon, name)) for name in ("certify", "reject", "inconclusive")}
    return {"strength": strength, "round": horizon.round, **shares}


def _figure(figure: Estimate) -> str:
    shown = [number(each) for each in (figure.estimate, figure.lower, figure.upper) if each is not None]
    return shown[0] + (f" ({shown[1]} to {shown[2]})" if shown[1:] else "")


def _percent(fraction: float) -> str:
    """With one decimal, or with enough to tell a rare event from none and a near certainty from all."""
    digits = 1 if fraction in (0, 1) or 0.001 <= fraction <= 0.999 else 3
    return f"{100 * fraction:.{digits}f}".rstrip("0").rstrip(".")
