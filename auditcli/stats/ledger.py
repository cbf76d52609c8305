"""Summaries of everyone's wealth after each round, at nearly constant cost per payment.

Sums are kept in exact integers and become floats only at the end. In floats, a huge payment and its
reversal would leave an error behind that could make unequal wealth look equal.
"""

import numpy as np

from auditcli.core import money
from auditcli.core.arrays import Floats, Ints, Units
from auditcli.stats.sweeps import ByKey, pair_distances, prefix_sums


class Stretch:
    """Some rounds of payments, as `wealth_metrics.Summaries` at the end of each round.

    Payment `i` gives `amounts[i]` to `parties[i]` in round `rounds[i]` of `round_count`; rounds ascend.
    Parties and groups are numbered in order of first appearance. A party that has no `opening` wealth joins
    at its first payment, with the `endowment`. `groups` gives the group of every party, new ones included.
    """

    def __init__(
        self,
        opening: Units,
        endowment: int,
        groups: Ints,
        *,
        parties: Ints,
        amounts: Units,
        rounds: Ints,
        round_count: int,
    ) -> None:
        self._opening, self._groups = opening, groups
        self._rounds, self._round_count = rounds, round_count
        self._ends = np.searchsorted(rounds, np.arange(round_count), side="right")
        self._accounts = ByKey(parties)
        firsts = self._accounts.firsts
        self._joins = np.zeros(len(parties), np.int64)
        self._joins[firsts[parties[firsts] >= len(opening)]] = 1
        self._changes = money.add(amounts, money.multiply(self._joins, endowment))
        start = np.concatenate((opening, np.zeros(self._joins.sum(), np.int64)))
        self._after = self._accounts.balances(start, self._changes)
        self._before = self._after - self._changes
        self.closing: Units = start.astype(np.result_type(start, self._after))
        self.closing[parties[self._accounts.lasts]] = self._after[self._accounts.lasts]

    def count(self) -> Floats:
        return _floats(self.exact_count())

    def total(self) -> Floats:
        return _floats(self.exact_total())

    def exact_count(self) -> Ints:
        return self._running(len(self._opening), self._joins)

    def exact_total(self) -> Units:
        return self._running(money.total(self._opening), self._changes)

    def least(self) -> Floats:
        return _floats(self._accounts.least(self._opening, self._after, self._rounds, self._round_count, 0))

    def distances(self) -> Floats:
        points = np.column_stack((self._before, self._after)).ravel()
        signs = np.column_stack((self._joins - 1, np.ones_like(self._joins))).ravel()
        return _floats(pair_distances(self._opening, points, signs)[2 * self._ends])

    def spread(self) -> Floats:
        growth = money.multiply(self._changes, money.add(self._after, self._before))
        squares = self._running(money.total(money.multiply(self._opening, self._opening)), growth)
        total = self.exact_total()
        return _floats(money.add(money.multiply(squares, self.exact_count()), -money.multiply(total, total)))

    def group_means(self) -> tuple[Floats, Floats]:
        known, all_groups = self._groups[: len(self._opening)], self._groups.max(initial=-1) + 1
        sizes, sums = (
            np.bincount(known, minlength=all_groups),
            money.totals_by(known, self._opening, all_groups),
        )
        existing = np.count_nonzero(sizes)
        accounts = ByKey(self._groups[self._accounts.keys])
        means = _floats(accounts.balances(sums, self._changes) / accounts.balances(sizes, self._joins))
        opening = _floats(sums[:existing] / sizes[:existing])
        lowest = accounts.least(opening, means, self._rounds, self._round_count, 0)
        highest = -accounts.least(-opening, -means, self._rounds, self._round_count, 0)
        seen = np.maximum.accumulate(np.concatenate(([existing], accounts.keys + 1)))[self._ends]
        return np.where(seen > 1, lowest, 0.0), highest

    def _running(self, start: int, changes: Units) -> Units:
        return money.add(prefix_sums(changes)[self._ends], start)


def _floats(values: Units) -> Floats:
    return values.astype(np.float64)
