"""A confidence sequence that gains nothing from the order of a table's rows.

Guesses that follow a table sorted by outcome err to one side. That is too little to certify, but enough to
lift the mean e-value above 1, and so the mean licence above the fee. Here each stake's wealth is capped at
what it would be had every guess been the final mean, less the `stake^2 variance / 2` that such hindsight is
worth. That is the same in any order. Less wealth is always valid, and in a random order the cap seldom binds.
"""

import numpy as np

from auditcli.core.arrays import Floats
from auditcli.stats.engine import STAKES, Evidence
from auditcli.stats.guesses import MeanGuess
from auditcli.stats.sequence import ConfidenceSequence, Tally

_STEPS = 512
_LEVELS = np.linspace(0, 1, _STEPS + 1)


class AnyOrderSequence:
    def __init__(self) -> None:
        self._sequence = ConfidenceSequence(MeanGuess())
        self._masses = np.zeros(len(_LEVELS))

    def update(self, scores: Floats) -> None:
        """Each score is also split between the two levels around it, which can only lower the cap."""
        self._sequence.update(scores)
        positions = scores * _STEPS
        below = np.minimum(positions.astype(np.int64), _STEPS - 1)
        rest = positions - below
        self._masses += np.bincount(below, 1 - rest, len(_LEVELS)) + np.bincount(
            below + 1, rest, len(_LEVELS)
        )

    @property
    def tally(self) -> Tally:
        tally, used = self._sequence.tally, self._masses > 0
        errors, masses = STAKES[:, None] * (_LEVELS[used] - tally.mean), self._masses[used]
        hindsight = errors**2 @ masses / (2 * np.maximum(tally.count, 1))

        def capped(side: Evidence, errors: Floats, total: Floats) -> Evidence:
            cap = np.log1p(errors) @ masses + STAKES * total - hindsight
            return Evidence(np.minimum(side.log_wealth, cap), side.count)

        return Tally(
            tally.total,
            capped(tally.lower_side, errors, tally.total),
            capped(tally.upper_side, -errors, tally.count - tally.total),
        )
