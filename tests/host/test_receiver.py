import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noma_host.errors import InputError
from noma_host.jit.stages import Program
from noma_host.receiver import Receiver, decode
from tests.support.float_model import (
    POWERS,
    chance_of_decoding,
    meets_both_conditions,
    passes_strongest_first,
)


@given(st.data(), st.integers(1, 3), st.integers(1, 5), st.floats(-10, 10))
def test_it_decodes_exactly_the_packets_that_meet_both_conditions(data, slots, levels, db):
    powers = [3.1**level / 50 for level in range(levels)]
    device = st.tuples(st.integers(0, slots * levels), st.floats(-2, 5).map(lambda x: 10**x))
    actions, gains = zip(*data.draw(st.lists(device, min_size=1, max_size=8)), strict=True)
    choices = [divmod(action - 1, levels) if action else None for action in actions]
    expected = [
        bool(choice) and meets_both_conditions(n, choices, gains, powers, 10 ** (db / 10))
        for n, choice in enumerate(choices)
    ]
    assert [each == "decoded" for each in decode(actions, gains, slots, powers, db)] == expected


@pytest.mark.parametrize(
    ("actions", "gains", "outcomes"),
    [
        ([3, 3, 1], [50, 50, 50], ["collision", "collision", "blocked"]),
        ([3, 2, 0], [0.1, 50, 9], ["too_weak", "blocked", "idle"]),
        ([3, 1, 1], [50, 20, 20], ["decoded", "collision", "collision"]),
        ([3, 1, 1], [2, 40, 40], ["too_weak", "collision", "collision"]),
        ([3, 2, 1, 4], [50, 50, 50, 1], ["decoded", "decoded", "decoded", "too_weak"]),
    ],
)
def test_each_failure_has_one_cause(actions, gains, outcomes):
    assert decode(actions, gains) == outcomes


@pytest.mark.parametrize(("residue", "outcome"), [(0.08, "decoded"), (0.09, "too_weak")])
def test_imperfect_cancellation_leaves_a_share_of_the_decoded_power(residue, outcome):
    # 4 / (1 + 80 * residue) passes -3 dB at a residue of 0.0873.
    assert decode([3, 1], [100, 100], residue=residue) == ["decoded", outcome]


@pytest.mark.parametrize("mean_gains", [{0: 60, 1: 25, 2: 8}, {0: 30, 2: 3}, {1: 5}])
def test_under_rayleigh_fading_it_agrees_with_the_closed_form(mean_gains):
    runs, levels = 200_000, list(mean_gains)
    gains = np.random.default_rng(0).exponential(size=(len(levels), runs))
    gains *= np.array(list(mean_gains.values()))[:, None]
    actions = np.repeat(np.array(levels, np.uint32) + 1, runs)
    receiver = Receiver(
        span=np.array([len(actions), 0]),
        actions=actions,
        gains=gains.ravel(),
        run_of=np.tile(np.arange(runs, dtype=np.uint32), len(levels)),
        account_of=np.zeros_like(actions),
        **{"slots": 1, "runs": runs, "accounts": 1, "sparse": False},
        **{"powers": POWERS, "threshold_db": -3, "residue": 0, "rule": "levels"},
    )
    Program([receiver.listing, *receiver.decoding]).run(0, 1)
    means = {level: POWERS[level] * gain for level, gain in mean_gains.items()}
    expected = [chance_of_decoding(level, means) for level in levels]
    assert receiver.decoded.reshape(-1, runs).mean(axis=1) == pytest.approx(expected, abs=0.004)


@given(st.data(), st.integers(1, 12), st.floats(-15, 10), st.sampled_from([0, 0.03]))
def test_strongest_first_decodes_by_falling_power_until_one_fails(data, slots, db, residue):
    device = st.tuples(st.integers(0, slots * 3), st.floats(-2, 9).map(lambda x: 10**x))
    actions, gains = zip(*data.draw(st.lists(device, min_size=1, max_size=30)), strict=True)
    choices = [divmod(action - 1, 3) if action else None for action in actions]
    expected = [
        bool(choice) and passes_strongest_first(n, choices, gains, POWERS, 10 ** (db / 10), residue)
        for n, choice in enumerate(choices)
    ]
    found = decode(actions, gains, slots, POWERS, db, residue, "strongest-first")
    # Of two equal packets, either may be taken first.
    assert sorted(
        zip(actions, gains, (each == "decoded" for each in found), strict=True)
    ) == sorted(zip(actions, gains, expected, strict=True))


@pytest.mark.parametrize(
    ("actions", "gains", "outcomes"),
    [
        ([3, 3, 1], [1e9, 10, 0.1], ["decoded", "decoded", "too_weak"]),
        ([3, 3, 3, 3], [10, 11, 12, 13], ["blocked", "blocked", "blocked", "collision"]),
        ([1, 3], [100, 0.5], ["decoded", "too_weak"]),
    ],
)
def test_under_strongest_first_each_failure_has_one_cause(actions, gains, outcomes):
    assert decode(actions, gains, receiver="strongest-first") == outcomes


def test_an_action_outside_the_cell_is_refused():
    with pytest.raises(InputError, match="from 0 to 12"):
        decode([13], [1.0])
