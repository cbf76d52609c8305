"""Simulated inputs of any size and shape, made afresh from a seed."""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from auditcli.core.terms import ColumnTerms, Contract
from auditcli.simulation.signing import round_time, simulated_log

CHAIN, ECVRF = "sha256-chain", "ecvrf-edwards25519-sha512-tai"
COLUMNS = [
    ColumnTerms(name="agent"),
    ColumnTerms(name="group"),
    ColumnTerms(name="outcome", decimals=2),
    ColumnTerms(name="payment", decimals=2),
]


class Inputs:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.rng = np.random.default_rng(seed)
        self.signed, self.payments = cache(self._signed), cache(self._payments)

    def fresh(self, suffix: str) -> Path:
        return self.folder / f"{time.monotonic_ns()}{suffix}"

    def table(self, suffix: str = ".csv", **columns: object) -> Path:
        path, table = self.fresh(suffix), pa.table(columns)
        if suffix == ".parquet":
            pyarrow.parquet.write_table(table, path)
        else:
            with pa.output_stream(path) as stream:
                pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(quoting_style="none"))
        return path

    def names(self, prefix: str, codes: np.ndarray) -> pa.Array:
        return pa.array([f"{prefix}{code}" for code in range(codes.max() + 1)]).take(codes)

    def _payments(self, rows: int, agents: int = 1000, suffix: str = ".csv") -> Path:
        """One row a round."""
        agent, cents = self.rng.integers(agents, size=rows), self.rng.integers(100, 5000, size=rows)
        return self.table(
            suffix,
            round=np.arange(1, rows + 1),
            agent=self.names("w", agent),
            group=self.names("g", agent % 4),
            outcome=cents / 50,
            payment=cents / 100,
        )

    def _signed(
        self,
        rounds: int,
        rows: int = 1,
        suite: str = CHAIN,
        sign_every: int = 1000,
        contracts: int = 4,
        states: int = 5,
    ) -> tuple[Path, str, Path]:
        """A signed log, as the arguments that name it and its key."""
        path, weights = self.fresh(".jsonl"), [1000] * contracts
        terms = [Contract(id=f"c{number}", floor=100, share=500_000) for number in range(contracts)]
        pool = self.rows(max(10_007, 2 * rows))
        with simulated_log(
            path,
            seed=self.seed,
            origin="example.com/bench",
            columns=COLUMNS,
            contracts=terms,
            suite=suite,
            sign_every=sign_every,
        ) as log:
            for number in range(1, rounds + 1):
                log.draw(weights, f"s{number % states}")
                first = number * rows % (len(pool) - rows)
                log.commit(pool[first : first + rows], time=round_time(number))
        return path, "--key", Path(f"{path}.pub")

    def rows(self, count: int) -> list[dict]:
        agents, outcomes = (
            self.rng.integers(100, size=count).tolist(),
            self.rng.integers(2000, size=count).tolist(),
        )
        return [
            {
                "agent": f"w{agent}",
                "group": f"g{agent % 2}",
                "outcome": outcome,
                "payment": 100 + outcome // 2,
            }
            for agent, outcome in zip(agents, outcomes, strict=True)
        ]

    def bandit(self, rounds: int) -> dict[str, np.ndarray]:
        """10 contracts and 5 states, which explain most of the reward. The target policy is uniform."""
        weights, means = self.rng.integers(1, 20, (5, 10)), self.rng.uniform(0.1, 0.9, (5, 10))
        state = self.rng.integers(5, size=rounds)
        chances = (weights / weights.sum(axis=1, keepdims=True))[state]
        contract = (chances.cumsum(axis=1)[:, :-1] <= self.rng.random((rounds, 1))).sum(axis=1)
        return {
            "state": state,
            "contract": contract,
            "propensity": chances[np.arange(rounds), contract],
            "target": np.full(rounds, 0.1),
            "outcome": (means[state, contract] + self.rng.uniform(-0.05, 0.05, rounds)).round(4),
        }

    def signed_bandit(self, rounds: int) -> tuple[tuple[Path, str, Path], Path]:
        """The same kind of decisions, drawn and signed, and as a table for a peer."""
        weights, means = self.rng.integers(1, 20, (5, 10)), self.rng.integers(1000, 9000, (5, 10))
        path, propensities, rewards = self.fresh(".jsonl"), [], []
        terms = [Contract(id=str(number)) for number in range(10)]
        columns = [ColumnTerms(name="outcome", decimals=4)]
        with simulated_log(
            path, seed=self.seed, origin="example.com/bench", columns=columns, contracts=terms, suite=CHAIN
        ) as log:
            for number, state in enumerate(self.rng.integers(5, size=rounds).tolist(), 1):
                contract = int(log.draw(weights[state].tolist(), str(state)).contract)
                reward = int(means[state, contract] + self.rng.integers(-500, 501))
                log.commit([{"outcome": reward}], time=round_time(number))
                propensities.append(weights[state, contract] / weights[state].sum())
                rewards.append(reward / 10_000)
        table = self.table(propensity=propensities, outcome=rewards, target=np.full(rounds, 0.1))
        return (path, "--key", Path(f"{path}.pub")), table

    def scores(self, rows: int, groups: int) -> Path:
        group = self.names("g", self.rng.integers(groups, size=rows))
        return self.table(group=group, outcome=(self.rng.random(rows) < 0.3).astype(np.int64))
