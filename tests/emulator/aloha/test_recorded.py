"""The state rows that a result holds, and their names."""

import numpy as np
import pytest

from noma_emulator import load_result, load_scenario, run
from noma_emulator.aloha.frame.batch import Batch
from noma_host.errors import InputError

NAMED = """
def state_words(settings):
    return 3
def reset(state, settings):
    pass
def choose(state, settings):
    return 0
def learn(state, settings, ack):
    state[2] += 1
def name_words(state, settings):
    return {}
"""


@pytest.mark.parametrize("traffic", ["saturated", "periodic"])
def test_it_holds_the_first_runs_rows_and_changes_no_figure(traffic):
    cell = {"traffic": traffic, "frames": 300, "runs": 4}
    result, batch = run(**cell, record_devices=[5, 2], jobs=2), Batch(load_scenario(**cell))
    batch.advance(150)
    assert result.state_frames[49] == 150
    assert result.words_of(2)["row"][49].tolist() == batch.current_row(2).tolist()
    assert np.array_equal(result.delivered, run(**cell).delivered)


@pytest.mark.parametrize("agent", ["ucb", "q1", "q2", "bap-ql"])
def test_a_lone_device_learns_that_an_ack_is_worth_about_1(agent):
    cell = {"devices": 1, "fading": "none", "edge_snr_db": 60, "frames": 1000}
    values = run(agent=agent, **cell, record_devices=0).words_of(0)["value"]
    assert values.shape == (100, 12 if agent == "bap-ql" else 13)
    assert 0.95 < values[-1].max() < 1.06  # A reward of 1, over 1 - gamma with gamma up to 0.05.


def test_a_gradient_agents_probabilities_add_up_to_1():
    words = run(agent="gradient-eps", frames=200, record_devices=3).words_of(3)
    assert np.all(words["probability"].sum(axis=1) == 1)


def test_a_saved_result_has_them_and_an_empty_place_has_none(tmp_path):
    events = [{"frame": 50, "join": 1}]
    run(frames=100, event=events, record_devices=24, out=tmp_path / "out")
    result = load_result(tmp_path / "out")
    tries = result.words_of(24)["tries"].sum(axis=1)
    assert np.isnan(tries[:50]).all()
    assert tries[50:].tolist() == list(range(1, 51))
    with pytest.raises(InputError, match="device 3 was not recorded"):
        result.words_of(3)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("[1]", "must return a dict"),
        ('{"a": "text"}', "must return a dict"),
        ('{"a": state[9]}', "line 11: IndexError"),
        ('{"a": [0] * state[2]}', "the same names and sizes"),
    ],
)
def test_names_that_make_no_sense_are_refused(tmp_path, answer, message):
    (path := tmp_path / "named.py").write_text(NAMED.replace("{}", answer))
    with pytest.raises(InputError, match=message):
        run(agent=path, frames=5, record_devices=0)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"record_devices": 24}, "devices are 0 to 23"),
        ({"record_devices": 0, "agent": "q1", "slots": 100, "devices": 1}, "Record fewer"),
    ],
)
def test_what_cannot_be_recorded_is_refused(cell, message):
    with pytest.raises(InputError, match=message):
        run(**cell)
