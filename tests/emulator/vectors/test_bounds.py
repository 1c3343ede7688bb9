import operator as op
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noma_emulator.vectors.bounds import around, of_result

OPERATORS = [op.add, op.sub, op.mul, op.floordiv, op.mod, op.and_, op.or_, op.xor, min, max]
BOUNDS = st.lists(st.integers(-20, 20), min_size=2, max_size=2).map(around)


@pytest.mark.parametrize("operator", [*OPERATORS, op.lshift, op.rshift])
@given(BOUNDS, BOUNDS)
def test_no_result_is_outside_its_bounds(operator, left, right):
    low, high = of_result(operator, left, right)
    for a, b in product(*(range(each.low, each.high + 1) for each in (left, right))):
        is_refused = b < 0 if operator in (op.lshift, op.rshift) else False
        if not is_refused and (b or operator not in (op.floordiv, op.mod)):
            assert low <= operator(a, b) <= high
