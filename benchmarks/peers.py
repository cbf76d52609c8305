"""Runs one peer on a benchmark's input. It lives in the peers' own environment, without auditcli."""

import json
import sys
import time

import numpy as np


def confseq(path: str) -> dict:
    from confseq.conjmix_bounded import conjmix_empbern_twosided_cs

    # It halves alpha twice, so 0.1 is a two-sided 0.05.
    lower, upper = conjmix_empbern_twosided_cs(np.load(path), v_opt=1, alpha=0.1)
    return {"width": float(upper[-1] - lower[-1])}


def vw_estimators(path: str) -> dict:
    import pandas
    from estimators.bandits.cs import Interval

    table = pandas.read_csv(path, usecols=["propensity", "outcome", "target"])
    columns = table["propensity"].tolist(), table["outcome"].tolist(), table["target"].tolist()
    start, interval = time.perf_counter(), Interval()
    for propensity, reward, target in zip(*columns, strict=True):
        interval.add_example(propensity, reward, target)
    lower, upper = interval.get(0.05)
    return {"width": upper - lower, "seconds": time.perf_counter() - start}


def fairlearn(path: str) -> dict:
    import pandas
    from fairlearn.metrics import demographic_parity_difference

    table = pandas.read_csv(path)
    start = time.perf_counter()
    gap = demographic_parity_difference(table["outcome"], table["outcome"], sensitive_features=table["group"])
    return {"gap": float(gap), "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    peers = {"confseq": confseq, "vw-estimators": vw_estimators, "fairlearn": fairlearn}
    print(json.dumps(peers[sys.argv[1]](sys.argv[2])))
