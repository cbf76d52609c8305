from decimal import Decimal
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from auditcli.core import money

INT64 = st.integers(-(2**63) + 1, 2**63 - 1)


@given(st.lists(INT64, max_size=5), st.integers(-(2**70), 2**70))
def test_arithmetic_never_overflows(values, other):
    units = np.array(values, np.int64)
    assert money.multiply(units, other).tolist() == [value * other for value in values]
    assert money.add(units, other).tolist() == [value + other for value in values]
    assert money.total(units) == sum(values)


@given(st.integers(-(10**40), 10**40), st.integers(0, 30))
def test_decimals_are_exact_past_28_digits(units, decimals):
    amount = money.to_decimal(units, decimals)
    assert Fraction(amount) == Fraction(units, 10**decimals)
    assert money.to_units(Decimal(money.shortest(amount)), decimals) == units
