import io
import json
import pickle
import sys
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erfc

from noma_emulator import urllc
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.urllc.loading import resolve
from noma_emulator.urllc.runner import simulate
from noma_firmware.packets import next_size
from noma_host.errors import InputError, NomaError

FIXED = ["greedy", "random", "balanced", "oma", "oma-weak", "oma-aware", "bound"]
BRIEF = {"episodes": 4, "steps": 50}


def error(**changes):
    return urllc.run(jobs=1, **changes).mean_error.mean()


def traced(**changes):
    """Return a result and its trace, as [frame, user] records."""
    scenario, text = resolve({}, changes, spare=BRIEF), io.StringIO()
    result = simulate(scenario, range(1), text, lambda work: None)
    header, *lines = text.getvalue().splitlines()
    rows = np.loadtxt(lines, [(name, float) for name in header.split(",")], delimiter=",")
    return result, rows.reshape(scenario.frames, scenario.users)


def recomputed(frame, name, blocklength):
    """Return each user's error from a frame of a trace, by the paper's equations."""
    errors = np.zeros(len(frame))
    for subchannel in set(frame["subchannel"]):
        users = frame[frame["subchannel"] == subchannel]
        users = users[np.argsort(users["gain"] * users["share"])]
        sinrs, symbols = users["gain"] * users["share"], blocklength
        shared = not name.startswith(("oma", "bound"))
        if shared:
            sinrs = sinrs / np.cumsum([1, *sinrs[:-1]])
        elif name != "bound":
            symbols = users["symbols"] if name == "oma-aware" else blocklength / len(users)
        spread = np.sqrt(symbols * -np.expm1(-2 * np.log1p(sinrs)))
        own = erfc((symbols * np.log1p(sinrs) - users["bits"] * np.log(2)) / spread / 2**0.5) / 2
        with np.errstate(divide="ignore"):
            passed_on = -np.expm1(np.cumsum(np.log1p(-own[::-1]))[::-1])
        errors[users["user"].astype(int)] = passed_on if shared else own
    return errors


@pytest.mark.parametrize("fading", ["flat", "independent"])
@pytest.mark.parametrize("name", [*FIXED, "sarsa"])
def test_each_error_can_be_recomputed_from_the_trace(name, fading):
    result, rows = traced(scheduler=name, fading=fading, frames=60, noise_dbm_hz=-160, **BRIEF)
    expected = [recomputed(frame, name, 100) for frame in rows]
    np.testing.assert_allclose(rows["error"], expected, rtol=1e-9, atol=1e-290)
    assert result.mean_error[0] == pytest.approx(rows["error"].mean(), rel=1e-12)


@pytest.mark.parametrize(
    ("name", "light", "heavy"),
    [
        ("random", 1.64e-2, 6.6e-2),
        ("balanced", 8.2e-3, 2.9e-2),
        ("oma-weak", 9.2e-3, 2.0e-2),
        ("oma", 2.3e-3, 4.2e-3),
        ("bound", 2.27e-4, 2.27e-4),
        ("greedy", 2.27e-4, 2.27e-4),
    ],
)
def test_a_fixed_scheduler_has_the_error_of_an_independent_model(name, light, heavy):
    found = [error(scheduler=name, load=load) for load in ("light", "heavy")]
    assert found == pytest.approx([light, heavy], rel=0.1)


@pytest.mark.parametrize(
    ("name", "reward", "expected"),
    [("q", "paper", 6.0e-2), ("sarsa", "minus-error", 4.6e-2), ("sarsa-lambda", "paper", 6.2e-2)],
)
def test_a_table_has_the_error_of_an_independent_model(name, reward, expected):
    assert error(scheduler=name, reward=reward, load="heavy") == pytest.approx(expected, rel=0.2)


def test_a_frozen_table_keeps_to_the_action_that_it_was_saved_with(tmp_path):
    cell = {"scheduler": "q", "users": 8, "subchannels": 2, "cluster_cap": 6, "epsilon": 0}
    weights = [0, 0, 1] * 5  # In every state, move a user from sub-channel 1 to 0.
    path = tmp_path / "table.json"
    path.write_text(json.dumps({"format": 1, "settings": cell, "weights": weights}))
    _, frozen = traced(trained=path, keep_learning=False, frames=400)
    assert (frozen["subchannel"][4:].sum(axis=1) <= 3).all()
    _, learning = traced(trained=path, frames=400)
    assert (learning["subchannel"][4:].sum(axis=1) > 3).any()


def test_the_repaired_network_ends_near_balanced_and_is_saved_whole(tmp_path):
    pytest.importorskip("jax")
    result = urllc.run(scheduler="deep-sarsa-lambda", episodes=150, frames=100_000)
    assert result.mean_error[0] < 1.2 * error(scheduler="balanced", frames=100_000)
    assert (result.training_loss > 0).all()
    result.save(tmp_path)
    assert error(trained=tmp_path) == result.mean_error[0]


@pytest.mark.parametrize("load", ["light", "heavy"])
def test_greedy_is_under_one_in_a_million_with_independent_fading(load):
    assert error(load=load, fading="independent", frames=100_000) < 1e-6


@st.composite
def cells(draw):
    subchannels, cap = draw(st.integers(1, 8)), draw(st.sampled_from([2, 3, 7, 64]))
    return {
        "subchannels": subchannels,
        "cluster_cap": cap,
        "users": draw(st.integers(2 * subchannels, cap * subchannels)),
        "blocklength": draw(st.sampled_from([1, 100, 10_000])),
        "max_bits": draw(st.sampled_from([20, 100, 100_000])),
        "noise_dbm_hz": draw(st.sampled_from([-250, -174, -150, 0])),
        "fading": draw(st.sampled_from(["flat", "independent"])),
        "seed": draw(st.integers(0, 99)),
    }


def assert_keeps_the_constraints(name, cell):
    _, rows = traced(scheduler=name, frames=3, **cell)
    blocklength = cell.get("blocklength", 100)
    for frame in rows:
        clusters = frame["subchannel"].astype(int)
        counts = np.bincount(clusters)
        assert len(counts) == cell["subchannels"]
        assert 2 <= counts.min() <= counts.max() <= cell["cluster_cap"]
        parts = frame["symbols"] / blocklength if name == "oma-aware" else frame["share"]
        assert (parts > 0).all()
        np.testing.assert_allclose(np.bincount(clusters, parts), 1, rtol=1e-12)
        # This holds only if the strongest received signal was decoded first.
        expected = recomputed(frame, name, blocklength)
        np.testing.assert_allclose(frame["error"], expected, rtol=1e-7, atol=1e-290)


@pytest.mark.parametrize("name", ["greedy", "oma-aware", "random", "balanced"])
@settings(max_examples=60)
@given(cell=cells())
def test_a_scheduler_keeps_every_constraint_in_any_cell(name, cell):
    assert_keeps_the_constraints(name, cell)


@pytest.mark.parametrize("name", ["greedy", "random"])
def test_a_thousand_users_are_scheduled_on_200_subchannels(name):
    cell = {"users": 1000, "subchannels": 200, "cluster_cap": 7, "fading": "independent"}
    assert_keeps_the_constraints(name, cell)


def test_the_largest_cell_plays_a_frame_or_is_refused():
    cell = {"users": 10_000, "subchannels": 1000, "cluster_cap": 64, "frames": 1}
    assert urllc.run(scheduler="bound", **cell).mean_error <= urllc.run(**cell).mean_error
    with pytest.raises(InputError, match="more than the limit of 10,000,000 values"):
        urllc.run(scheduler="q", **cell)


@pytest.mark.parametrize("fading", ["flat", "independent"])
def test_all_schedulers_meet_the_same_frames_and_none_beats_the_bound(fading):
    _, bound = traced(scheduler="bound", fading=fading, frames=100)
    for name in ("greedy", "oma", "oma-aware", "q"):
        _, rows = traced(scheduler=name, fading=fading, frames=100, **BRIEF)
        alike = (rows["subchannel"] == bound["subchannel"]) | (fading == "flat")
        assert alike.any()
        assert (rows["gain"] == bound["gain"])[alike].all()
        assert (rows["bits"] == bound["bits"]).all()
        assert (rows["error"] >= bound["error"] * (1 - 1e-9)).all()
    assert set(bound["bits"].ravel()) == set(range(20, 101))


@pytest.mark.parametrize("name", ["greedy", "random", "oma-aware", "sarsa-lambda"])
def test_stepping_gives_the_desktop_run_and_a_twin_draws_the_same_sizes(name):
    result, rows = traced(scheduler=name, frames=510, noise_dbm_hz=-150, **BRIEF)
    stepper = urllc.Stepper(resolve(result.scenario, {}))
    twin, lost = array("i", stepper.generators[3]), 0
    for frame in rows:
        sizes = stepper.packets()
        assert sizes[3] == next_size(twin, 20, 100)
        grants, outcomes = stepper.grant(sizes), stepper.decode()
        assert (grants.subchannels == frame["subchannel"]).all()
        assert (grants.shares == frame["share"]).all()
        assert (outcomes.errors == frame["error"]).all()
        lost += (~outcomes.acks).sum()
    stepped = stepper.result()
    assert (stepped.mean_error, stepped.sum_rate) == (result.mean_error, result.sum_rate)
    assert abs(lost - rows["error"].sum()) < 4 * np.sqrt(
        np.sum(rows["error"] * (1 - rows["error"]))
    )


def test_a_stepper_refuses_phases_out_of_turn_and_impossible_sizes():
    stepper = urllc.Stepper(urllc.load_scenario(frames=1))
    with pytest.raises(NomaError, match=r"call packets\(\) before decode"):
        stepper.decode()
    sizes = stepper.packets()
    with pytest.raises(InputError, match="20 whole numbers from 20 to 100"):
        stepper.grant(sizes + 100)
    stepper.grant()
    stepper.decode()
    with pytest.raises(NomaError, match="have been scored"):
        stepper.packets()


def test_runs_differ_from_each_other_but_not_with_the_jobs():
    one, two = (urllc.run(scheduler="q", runs=3, frames=700, jobs=j, **BRIEF) for j in (1, 2))
    assert len(set(one.mean_error)) == 3
    assert one.mean_error.tolist() == two.mean_error.tolist()
    assert one.training_reward.shape == (3, 4)
    np.testing.assert_allclose(one.training_reward, -one.training_error)
    np.testing.assert_allclose(one.curve.mean(axis=1), one.mean_error)


@pytest.mark.parametrize(
    "changes", [{}, {"as_published": True}, {"scheduler": "Q", "traffic": "static", "bits": 9}]
)
def test_a_scenario_survives_its_table_and_a_pickle(changes):
    scenario = urllc.load_scenario(**changes)
    assert resolve(scenario.as_table(), {}) == scenario
    assert fingerprint(pickle.loads(pickle.dumps(scenario))) == fingerprint(scenario)
    assert fingerprint(urllc.load_scenario(scenario, seed=1)) != fingerprint(scenario)


def test_an_overridden_preset_replaces_what_a_saved_scenario_spells_out():
    table = urllc.load_scenario(scheduler="deep-sarsa-lambda").as_saved()
    new = resolve(table, {"load": "heavy", "as_published": True})
    assert (new.users, new.cluster_cap, new.reward, new.hidden) == (25, 7, "paper", 500)
    assert (new.memory, new.epsilon_decay, new.final_learning_rate) == (500, 0, 1e-3)
    assert resolve(table, {"scheduler": "oma"}) == urllc.load_scenario(scheduler="oma")
    assert resolve(table, {"scheduler": "q"}) == urllc.load_scenario(scheduler="q")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"users": 26}, "hold 10 to 25"),
        ({"scheduler": "gready"}, "Did you mean 'greedy'"),
        ({"episodes": 5}, "episodes has no effect on greedy"),
        ({"bits": 50}, "needs traffic = static"),
        ({"min_bits": 101}, "above max_bits"),
        ({"scheduler": "q", "users": 800, "subchannels": 200}, "more than the limit"),
        ({"trained": "nowhere"}, "there is no nowhere"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        urllc.load_scenario(**changes)


def test_training_the_network_without_jax_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(InputError, match=r"pip install 'noma-aloha\[deep\]'"):
        urllc.run(scheduler="deep-sarsa-lambda")
