"""What a power study finds. Its text, JSON and HTML are all rendered from one `Study`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Estimate:
    """A figure measured over runs, with its 95% Monte Carlo interval. None is beyond what the runs show."""

    estimate: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True, kw_only=True)
class Horizon:
    """Where audits stand after a round. The shares add up to 1."""

    round: int
    certify: Estimate
    reject: Estimate
    inconclusive: Estimate


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The shares of first verdicts by many rounds, for plots."""

    rounds: list[int]
    certify: list[float]
    reject: list[float]


@dataclass(frozen=True, kw_only=True)
class Regime:
    """The runs at one strength of unfairness. Errors count in any round, even after the first verdict."""

    strength: float
    truth: Estimate
    """The deployment average in the last round, over runs."""
    margin: float
    """How far that lies above the threshold less the slack."""
    median_stopping_time: Estimate
    median_width: Estimate
    """Of the interval in the last round."""
    false_certification: Estimate
    false_rejection: Estimate
    interval_misses: Estimate
    reversed: Estimate
    """Runs that reach both verdicts. That need be no error, since the truth moves."""
    out_of_range: Estimate
    """Runs in which the metric leaves its declared range, which voids the audit."""
    horizons: tuple[Horizon, ...]
    """If each audit looks after every round, and stops at its first verdict."""
    single_audit: Horizon
    """If each looks only after the last round."""
    curve: Curve


@dataclass(frozen=True, kw_only=True)
class Study:
    scenario: Mapping[str, Any]
    """The market or the table, as scalars and lists of them."""
    parameters: Mapping[str, Any]
    """Those of the check."""
    unfairness: str
    runs: int
    rounds: int
    resamples: int
    seed: int
    regimes: tuple[Regime, ...]
    notes: tuple[str, ...]
