"""The paper's cell against closed forms and floating-point models.

A reference figure is the mean of 300 runs of a separate floating-point program, written from the
paper's equations, for 24 devices on 4 slots. For `ucb` the paper itself prints 1.029.
"""

import math

import pytest

from noma_emulator import run
from tests.support import float_model


@pytest.mark.parametrize(
    ("agent", "throughput", "users"),
    [("q1", 0.72, 2.22), ("q2", 0.835, 2.08), ("ucb", 1.075, 2.12)],
)
def test_the_papers_cell_is_within_3_percent_of_the_reference(agent, throughput, users):
    result = run(agent=agent, runs=1000)
    assert result.throughput.mean() == pytest.approx(throughput, rel=0.03)
    assert result.users_per_slot.mean() == pytest.approx(users, rel=0.03)


@pytest.mark.parametrize("agent", ["q1", "q2", "ucb"])
@pytest.mark.parametrize(
    ("cell", "own"),
    [
        ({"devices": 7, "slots": 2, "edge_snr_db": 10}, {}),
        ({"devices": 30, "slots": 3, "edge_snr_db": -8}, {"alpha": 0.25, "gamma": 0.3, "mu": 0.05}),
    ],
)
def test_other_cells_agree_with_the_floating_point_model(agent, cell, own):
    runs = 6000 // cell["devices"]
    result = run(agent=agent, runs=runs, frames=800, **cell, **own)
    rates = float_model.success_rates(agent, result.mean_gains, cell["slots"], 800, **own)
    gaps = result.throughput - rates.sum(axis=1) / cell["slots"]
    standard_error = gaps.std() / math.sqrt(runs)
    assert abs(gaps.mean()) < 3 * standard_error < 0.15 * result.throughput.mean()


@pytest.mark.parametrize(("devices", "p"), [(10, 0.1), (50, 0.05), (3, 0.9)])
def test_one_level_without_fading_is_slotted_aloha(devices, p):
    cell = {"slots": 1, "powers": [1], "fading": "none", "devices": devices}
    result = run(agent="aloha", p=p, runs=20, **cell)
    assert result.throughput.mean() == pytest.approx(
        devices * p * (1 - p) ** (devices - 1), abs=0.005
    )
    assert result.non_colliding == pytest.approx(result.throughput)


@pytest.mark.parametrize(("p", "throughput"), [(1, 0.154), (0.35, 0.347)])
def test_random_actions_give_the_reference_throughput(p, throughput):
    assert run(agent="aloha", p=p, runs=400).throughput.mean() == pytest.approx(
        throughput, rel=0.03
    )
