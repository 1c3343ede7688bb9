from collections import Counter

import numpy as np
import pytest
import supersuit
from pettingzoo import test as conformance
from pettingzoo.utils import parallel_to_aec

from noma_emulator import decode, load_result, load_scenario, run
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.pettingzoo import parallel_env
from noma_host.errors import InputError
from noma_tools.reports import report
from tests.support.copies import COPIERS

CHANGING = {
    "traffic": "bernoulli",
    "arrival_rate": 0.2,
    "ack_loss": 0.1,
    "event": [{"frame": 20, "replace": 0.5, "join": 2}],
}
MIXED = {
    "group": [
        {"devices": 5, "traffic": "periodic", "period": 7, "retry_limit": 2, "deadline": 5},
        {"devices": 6, "leave_rate": 0.02, "join_rate": 0.1, "replace_rate": 0.02},
    ],
    "event": [{"frame": 30, "leave": 1, "group": "ucb_2"}],
    "warmup": 15,
    "receiver": "strongest-first",
    "fading_correlation": 0.9,
}
INVERTING = {"power_control": "inversion", "warmup": 10, "replace_rate": 0.05}
CELLS = [{}, CHANGING, MIXED, INVERTING]


def play(env, frames, seed=0):
    """Return all that random actions meet in some frames."""
    random, met = np.random.default_rng(seed), []
    for _ in range(frames):
        actions = random.integers(13, size=len(env.agents))
        seen, *rest = env.step(dict(zip(env.agents, actions, strict=True)))
        met.append([[each.tolist() for each in seen.values()], *rest, env.state().tolist()])
    return met


def figures(result):
    summary = result.summary()
    for group in summary.get("groups", ()):
        del group["name"], group["agent"]
    return summary | {"scenario": None}


def places(env, **seed):
    env.reset(**seed)
    return env.result().mean_gains.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("settings", [{}, CHANGING])
def test_it_passes_pettingzoos_api_seed_and_state_tests(settings):
    def make():
        return parallel_env(frames=60, **settings)

    conformance.parallel_api_test(make(), num_cycles=100)
    conformance.parallel_seed_test(make)
    conformance.state_test(parallel_to_aec(make()), make())


@pytest.mark.parametrize("settings", CELLS)
def test_the_fleets_actions_meet_the_same_channel_in_it(settings):
    env = parallel_env(frames=100, mu=0.5, **settings)
    batch = Batch(load_scenario(frames=100, seed=9, **settings))
    seen, _ = env.reset(seed=9)
    last = np.zeros((len(seen), 2))
    while env.agents:
        batch.open()
        last[batch.newcomers] = 0
        assert np.array_equal([*seen.values()], np.c_[last, batch.lengths() > 0])
        assert env.state()[:, 2].tolist() == batch.lengths().tolist()
        batch.choose()
        batch.close()
        actions, acks = map(batch.awake.by_index, (batch.awake.actions, batch.radio.acks))
        seen, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        assert list(rewards.values()) == (1.5 * acks - 0.5 * np.sign(actions)).tolist()
        last = np.c_[actions, acks]
    assert figures(env.result()) == figures(collect(batch))


@pytest.mark.parametrize("receiver", ["levels", "strongest-first"])
def test_infos_give_each_device_the_receivers_verdict(receiver):
    env = parallel_env(devices=10, frames=30, fading="none", receiver=receiver)
    env.reset(seed=2)
    gains = env.result().mean_gains[0]
    assert env.state()[:, 4] == pytest.approx(10 * np.log10(gains), rel=1e-6)
    for seen, _, _, _, infos, _ in play(env, 30):
        verdicts = decode([each[0] for each in seen], gains, receiver=receiver)
        assert [info["outcome"] for info in infos.values()] == verdicts


def test_infos_tell_a_lost_ack_and_a_withheld_packet_from_the_receivers_losses():
    env = parallel_env(frames=200, power_control="inversion", ack_loss=0.3)
    env.reset(seed=1)
    told = Counter(info["outcome"] for step in play(env, 200) for info in step[4].values())
    decoded, *losses = env.result().outcomes.sum(axis=(0, 1, 2))
    assert [told["collision"], told["too_weak"], told["blocked"]] == losses
    assert told["decoded"] + told["ack_lost"] == decoded
    assert told["ack_lost"] / decoded == pytest.approx(0.3, abs=0.07)
    assert told["withheld"] > 0


def test_it_renders_the_last_frame_as_text():
    env = parallel_env(devices=3, frames=9, render_mode="ansi")
    env.reset()
    env.step({"device_0": 5, "device_1": 0, "device_2": 5})
    lines = [f"slot 1, level 1: device_{device} collision" for device in (0, 2)]
    assert env.render().splitlines() == ["after 1 of 9 frames", *lines]
    with pytest.raises(InputError, match="render_mode 'rgb_array'"):
        parallel_env(render_mode="rgb_array")


@pytest.mark.parametrize("action", [13, -1, 0.5])
def test_an_invalid_action_is_refused(action):
    env = parallel_env(devices=1)
    env.reset()
    with pytest.raises(InputError, match="from 0 to 12"):
        env.step({"device_0": action})


@pytest.mark.parametrize("copied", COPIERS)
@pytest.mark.parametrize("settings", CELLS[1:])
def test_a_copy_goes_on_as_the_original_would(copied, settings):
    env = parallel_env(frames=50, **settings)
    env.reset(seed=4)
    play(env, 20)
    twin = copied(env)
    assert play(twin, 30, 1) == play(env, 30, 1)
    assert twin.result().summary() == env.result().summary()
    assert places(twin) == places(env)


@pytest.mark.parametrize("copied", COPIERS)
def test_unseeded_copies_differ(copied):
    env = parallel_env(frames=5)
    assert places(copied(env)) != places(copied(env))


def test_a_seed_gives_the_runs_of_that_seed_in_turn():
    first, second = ([each] for each in run(frames=5, runs=2, seed=7).mean_gains.tolist())
    for env, seed in (parallel_env(frames=5), {"seed": 7}), (parallel_env(frames=5, seed=7), {}):
        assert [places(env, **seed), places(env)] == [first, second]
        assert env.result().scenario["agent"] == "a policy (on run 1 of the seed)"


@pytest.mark.parametrize(
    "wrap",
    [
        *(supersuit.frame_stack_v1, supersuit.frame_stack_v2, supersuit.flatten_v0),
        *(supersuit.agent_indicator_v0, supersuit.black_death_v3),
    ],
)
def test_supersuits_wrappers_play_an_episode_within_their_spaces(wrap):
    env = wrap(parallel_env(devices=4, frames=25, **CHANGING))
    env.reset(seed=1)
    while env.agents:
        seen, *_ = env.step({agent: env.action_space(agent).sample() for agent in env.agents})
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in seen)
    assert env.unwrapped.result().frames == 25


@pytest.mark.parametrize("settings", [{"runs": 3}, MIXED])
def test_a_policys_result_says_so_and_its_scenario_asks_for_an_agent(tmp_path, settings):
    env = parallel_env(frames=40, **settings)
    env.reset(seed=3)
    play(env, 40)
    env.result("PPO").save(tmp_path)
    assert load_result(tmp_path).scenario["runs"] == 1
    texts = [(tmp_path / name).read_text() for name in ("result.json", "scenario.toml")]
    assert all("a policy (PPO)" in text and "ucb" not in text for text in texts)
    with pytest.raises(InputError, match=r"came from a policy \(PPO\).*--agent NAME"):
        run(tmp_path / "scenario.toml")
    other = run(tmp_path / "scenario.toml", agent="ucb")
    assert other.distances.tolist() == env.result().distances.tolist()
    if "group" not in settings:
        page = report(tmp_path).read_text()
        assert "Run of a policy (PPO)" in page
        assert "--out again" not in page
