import itertools

import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.analysis import success_probabilities
from noma_emulator.ceiling import best_assignment, ceiling
from noma_host.errors import TooLargeError
from tests.support.float_model import POWERS, chance_of_decoding


@pytest.mark.parametrize("levels", [1, 3, 4])
def test_the_closed_form_for_mixed_strategies_agrees_with_the_emulator(levels):
    random, actions, runs, frames = np.random.default_rng(levels), 1 + 2 * levels, 500, 2000
    strategies, gains = random.dirichlet(np.ones(actions), 5), [900, 150, 60, 20, 5]
    scenario = load_scenario(devices=5, slots=2, levels=levels, frames=frames)
    batch = Batch(scenario, range(runs), agents=False)
    chosen = np.hstack([random.choice(actions, (frames, runs), p=row) for row in strategies])
    for frame in range(frames):
        batch.open()
        batch.population.mean_gains[:] = np.repeat(gains, runs)
        batch.act(chosen[frame])
        batch.close()
    expected = (strategies * success_probabilities(strategies, gains, scenario.powers)).sum(axis=1)
    measured = batch.timeline.delivered.reshape(5, runs).mean(axis=1) / frames
    assert measured == pytest.approx(expected, abs=0.002)


def test_the_closed_form_for_pure_strategies_is_the_recursion():
    chances = success_probabilities(np.eye(4)[1:], [60, 25, 8])
    means = dict(enumerate(np.multiply(POWERS, [60, 25, 8])))
    assert np.diag(chances[:, 1:]) == pytest.approx(
        [chance_of_decoding(i, means) for i in range(3)]
    )


def test_a_sum_with_too_many_terms_is_refused():
    with pytest.raises(TooLargeError):
        success_probabilities(np.full((1000, 13), 1 / 13), np.ones(1000))


def test_annealing_finds_the_best_of_all_assignments_in_a_small_cell():
    gains = [1.5, 200, 9, 40, 3]

    def value(actions):
        total = 0
        for slot in range(2):
            here = [
                ((a - 1) % 3, g)
                for a, g in zip(actions, gains, strict=True)
                if (a - 1) // 3 == slot
            ]
            means = {level: POWERS[level] * gain for level, gain in here}
            if len(means) < len(here):
                return 0
            total += sum(chance_of_decoding(level, means) for level in means)
        return total / 2

    found, actions = best_assignment(gains, slots=2)
    assert found == pytest.approx(max(map(value, itertools.product(range(7), repeat=5))), rel=1e-3)
    assert found == pytest.approx(value(actions.tolist()))


@pytest.mark.parametrize(("devices", "reference"), [(24, 1.66), (1000, 2.84)])
def test_the_ceiling_is_near_the_reference(devices, reference):
    # A separate floating-point program found these for the best fixed assignment on 4 slots.
    assert ceiling(run(devices=devices, runs=100, frames=1)).mean() == pytest.approx(
        reference, rel=0.03
    )


@pytest.mark.parametrize(
    "setting",
    [
        *({"fading": "none"}, {"traffic": "periodic"}, {"slot_spread_db": 3}),
        *({"receiver": "strongest-first"}, {"power_control": "inversion"}),
    ],
)
def test_there_is_no_ceiling_where_the_closed_form_does_not_hold(setting):
    assert len(ceiling(run(frames=1, **setting))) == 0


@pytest.mark.parametrize(("slots", "levels", "runs"), [(56, 64, 0), (2, 64, 1), (4, 3, 5)])
def test_the_ceiling_covers_as_many_runs_as_its_work_allows(monkeypatch, slots, levels, runs):
    monkeypatch.setattr("noma_emulator.ceiling.best_assignment", lambda *cell: (1.0, None))
    assert len(ceiling(run(slots=slots, levels=levels, runs=5, frames=1))) == runs
