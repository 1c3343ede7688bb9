"""What `share` achieves in a cell.

A bound lies a margin short of what docs/share.md or docs/agents.md reports on another seed, or
comes from another agent's result.
"""

import pytest

from noma_emulator import run
from noma_firmware import Agent


def result(agent="share", **cell):
    return run(agent=agent, seed=11, jobs=1, **cell)


def test_it_serves_most_of_the_papers_cell_at_a_high_throughput():
    shared = result(runs=64)
    assert shared.users_per_slot.mean() > 5.0
    assert shared.throughput.mean() > 0.98


def test_with_96_devices_it_serves_half_as_many_again_as_the_papers_agents():
    served = {
        agent: result(agent, devices=96, runs=6).users_per_slot.mean()
        for agent in ("share", "q1", "q2", "ucb")
    }
    assert served.pop("share") > 1.5 * max(served.values())


@pytest.mark.parametrize(("target", "devices"), [(0.02, 96), (0.2, 12)])
def test_more_devices_reach_a_rate_when_it_is_their_target(target, devices):
    cell = {"devices": devices, "success_threshold": target, "runs": 16}
    served = 4 * result(target=target, **cell).users_per_slot.mean()
    assert served > 0.75 * devices
    assert served > 4 * result(**cell).users_per_slot.mean()


def test_it_still_shares_when_acks_are_lost():
    assert result(ack_loss=0.2, runs=16).users_per_slot.mean() > 4.8


def test_it_recovers_when_half_the_devices_are_replaced():
    event = {"frame": 5000, "replace": 0.5}
    (recovery,) = result(frames=9000, runs=32, event=[event]).recoveries()
    assert recovery["recovery_frames"] <= 2000


def test_its_state_fits_64_bytes_in_the_largest_cell():
    assert len(Agent("share", slots=15_625, levels=64).state) <= 16


def test_its_seats_keep_their_phase_over_frames_without_a_packet():
    agent = Agent("share", seed=1)
    while not agent.choose():
        agent.learn(False)
    seat = agent.action
    agent.learn(True)
    agent.wait(4 + 5 * 1_000_000)  # The default cycle is 5 frames.
    agent.choose()
    assert agent.action in (seat, seat + 1)  # Now and then it tries the level above.
