import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from noma_firmware import fixed, rng, values

SMALL = st.integers(-(10**9), 10**9)
WORD = st.integers(1, 2**30 - 1)


@given(SMALL, st.integers(-(2**15), 2**15))
def test_times_is_the_product_rounded_down(value, factor):
    assert fixed.times(value, factor) == value * factor // 2**15


@given(WORD)
def test_isqrt_and_log_agree_with_the_math_module(value):
    assert fixed.isqrt(value) == math.isqrt(value)
    assert fixed.log_q15(value) / 2**15 == pytest.approx(math.log(value), abs=0.001)


@given(WORD, WORD, st.integers(1, 2**20))
def test_below_scales_thirty_random_bits(x, y, n):
    assert rng.below([x, y], n) == rng.draw([x, y]) * n >> 30


def test_the_generator_has_the_full_period():
    def step(bits):
        state = [bits & (2**30 - 1), bits >> 30]
        rng.draw(state)
        return state[0] | state[1] << 30

    def apply(matrix, bits):
        result = 0
        for position, column in enumerate(matrix):
            result ^= column * (bits >> position & 1)
        return result

    squares = [[step(1 << position) for position in range(60)]]
    for _ in range(59):
        squares.append([apply(squares[-1], column) for column in squares[-1]])

    def after(steps):
        bits = 1
        for position, matrix in enumerate(squares):
            bits = apply(matrix, bits) if steps >> position & 1 else bits
        return bits

    period = 2**60 - 1
    assert after(period) == 1
    assert all(after(period // p) != 1 for p in (3, 5, 7, 11, 13, 31, 41, 61, 151, 331, 1321))


def test_successive_draws_are_uniform_and_independent():
    state, counts = [12345, 6789], [0] * 13**3
    for _ in range(40_000):
        counts[sum(rng.below(state, 13) * 13**i for i in range(3))] += 1
    assert stats.chisquare(counts).pvalue > 0.001


def test_argmax_picks_each_tied_action_equally_often():
    dice = random.Random(0)
    state = [dice.getrandbits(30), dice.getrandbits(30), 7, 7, 0, 7, -3, 2, 7]
    picks = [values.argmax(state, [2, 3], 2, 2, 0) for _ in range(8000)]
    assert set(picks) == {0, 1, 3, 6}
    assert stats.chisquare([picks.count(action) for action in set(picks)]).pvalue > 0.001
