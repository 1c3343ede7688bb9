"""What `hold` achieves in a cell.

A bound lies a margin short of what docs/hold.md or docs/agents.md reports on another seed, or comes
from a closed form or another agent's result.
"""

import numpy as np
import pytest

from noma_emulator import run
from noma_firmware import Agent


def throughput(agent="hold", **cell):
    return run(agent=agent, seed=11, jobs=1, **cell).throughput.mean()


@pytest.mark.parametrize(
    ("devices", "slots", "runs", "least"),
    [(24, 4, 64, 1.45), (96, 4, 32, 1.9), (1000, 4, 4, 2.0), (6000, 1000, 1, 1.5)],
)
def test_it_reaches_its_throughput_from_a_cold_start(devices, slots, runs, least):
    assert throughput(devices=devices, slots=slots, runs=runs) > least


@pytest.mark.parametrize(
    "cell",
    [
        {"devices": 3, "slots": 3, "edge_snr_db": 20, "runs": 16},
        {"devices": 5, "slots": 3, "edge_snr_db": -17, "runs": 128},
        {"devices": 18, "slots": 3, "levels": 8, "runs": 8},
        {"devices": 18, "slots": 3, "levels": 1, "runs": 8},
        {"devices": 24, "ack_loss": 0.3, "runs": 8},
    ],
    ids=["quiet", "noisy", "eight levels", "one level", "lost ACKs"],
)
def test_it_keeps_up_with_the_papers_agents(cell):
    assert throughput(**cell) > max(throughput(agent, **cell) for agent in ("q2", "ucb"))


def test_a_lone_device_at_the_edge_lowers_its_standard_and_keeps_the_top_level():
    cell = {"devices": 1, "slots": 1, "path_loss_exponent": 0, "runs": 16}
    rayleigh_at_top = np.exp(-(10**-0.3) / 0.8)
    result = run(agent="hold", seed=11, jobs=1, **cell)
    assert np.median(result.curve[:, 50:].mean(axis=1)) == pytest.approx(rayleigh_at_top, rel=0.03)


@pytest.mark.parametrize("frame", [5000, 500_000])
def test_it_recovers_within_2000_frames_when_half_the_devices_are_replaced(frame):
    event = {"frame": frame, "replace": 0.5}
    result = run(agent="hold", devices=48, frames=frame + 4000, runs=8, seed=11, event=[event])
    (recovery,) = result.recoveries()
    assert recovery["throughput_before"] > 1.7
    assert recovery["recovery_frames"] <= 2000


def test_a_device_that_never_hears_an_ack_falls_almost_silent_but_keeps_trying():
    agent, sent = Agent("hold", seed=1), []
    for frame in range(100_000):
        if agent.choose():
            sent.append(frame)
        agent.learn(False)
    assert 2 <= sum(frame > 10_000 for frame in sent) <= 20


def test_its_state_fits_64_bytes_in_the_largest_cell():
    assert len(Agent("hold", slots=15_625, levels=64).state) <= 16
