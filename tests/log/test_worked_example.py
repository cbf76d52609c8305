"""The log that docs/log-format.md takes apart. To write it anew: python -m tests.log.test_worked_example"""

from tests.log.producer import Producer
from tests.support import SAMPLES

PATH = SAMPLES / "worked_example.jsonl"


def worked_example():
    columns = [{"name": "agent"}, {"name": "payment", "decimals": 2}]
    log = Producer(columns=columns, contracts=[{"id": "low", "floor": 500}, {"id": "high", "floor": 800}])
    log.add([{"agent": "w1", "payment": 850}], weights=[3, 1], sign=False)
    return log.add([{"agent": "w2", "payment": 900}], weights=[3, 1])


def test_the_sample_is_what_the_independent_producer_writes():
    assert PATH.read_bytes().splitlines() == worked_example().lines


if __name__ == "__main__":
    worked_example().write(PATH)
