"""A fleet gives the same result on vectors, one device at a time, and on several threads."""

from pathlib import Path

import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_emulator.agents.file import AgentFile, built_in_names, find_agent
from noma_emulator.aloha.frame import batch as batches
from noma_emulator.aloha.frame.batch import Batch, TooHastyError
from noma_emulator.aloha.frame.steps import Build, fit_for_vectors

THOMPSON = Path(__file__).parents[3] / "examples" / "thompson.py"
WIDE = """
def state_words(settings):
    return 3
def reset(state, settings):
    pass
def choose(state, settings):
    state[2] += 1
    return state[2] * 9_000_001 * 2 % 13
def learn(state, settings, ack):
    pass
"""


def rows_after(scenario, **ways):
    batch = Batch(scenario, range(scenario.runs), **ways)
    batch.advance(scenario.frames)
    return [fleet.in_lanes for fleet in batch.fleets], [f.rows().tolist() for f in batch.fleets]


@pytest.mark.parametrize("name", built_in_names())
def test_each_of_our_agents_suits_vectors_as_a_users_file(name):
    assert fit_for_vectors(Build(AgentFile("own.py", find_agent(name).source), 16, False, (4, 3)))


def test_a_users_agent_learns_the_same_on_vectors():
    scenario = load_scenario(agent=THOMPSON, devices=21, frames=300, replace_rate=0.01)
    (quick, rows), (slow, expected) = (rows_after(scenario, hasty=each) for each in (True, False))
    assert (quick, slow, rows) == ([True], [False], expected)


def test_an_agent_that_needs_more_than_32_bits_still_runs_rightly():
    scenario = load_scenario(agent=AgentFile("wide.py", WIDE), frames=250)
    with pytest.raises(TooHastyError):
        rows_after(scenario, hasty=True)
    expected = [frame * 18_000_002 % 13 for frame in range(1, 251)]
    assert np.abs(run(scenario).choices[:, 0]).tolist() == expected


def test_searches_of_long_tables_at_each_devices_own_place_stay_off_vectors():
    cells = [(agent, slots) for agent in ("q2", "ucb") for slots in (7, 30)]
    batches = (Batch(load_scenario(agent=agent, slots=slots)) for agent, slots in cells)
    assert [batch.fleets[0].in_lanes for batch in batches] == [True, False, True, True]


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(batches, "_DEVICES_FOR_A_THREAD", 20)
    groups = [{"devices": 70}, {"devices": 5, "traffic": "periodic"}, {"devices": 45, "mu": 0.5}]
    scenario = load_scenario(group=groups, frames=200, slots=4)
    assert [len(fleet.learn) for fleet in Batch(scenario, threads=3).fleets] == [3, 1, 2]
    assert rows_after(scenario, threads=3) == rows_after(scenario)
    assert run(scenario, jobs=3).summary() == run(scenario, jobs=1).summary()
