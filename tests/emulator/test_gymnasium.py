import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from noma_emulator import urllc
from noma_emulator.gymnasium import ScheduledEnv
from noma_host.errors import InputError
from noma_tools.reports import report
from tests.support.copies import COPIERS

SEES = ["counts", "gains"]
MOVES = [(0, 0), *((giver, taker) for giver in range(5) for taker in range(5) if giver != taker)]


def play(env, frames):
    env.action_space.seed(1)
    steps = (env.step(env.action_space.sample()) for _ in range(frames))
    return [(seen.tolist(), reward, info["errors"].tolist()) for seen, reward, *_, info in steps]


def moved(counts, action):
    return counts - np.eye(5, dtype=int)[MOVES[action][0]] + np.eye(5, dtype=int)[MOVES[action][1]]


def stepped(**settings):
    stepper = urllc.Stepper(urllc.load_scenario(**settings))
    for _ in range(settings["frames"]):
        yield stepper.packets(), stepper.grant(), stepper.decode().errors


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sees", SEES)
def test_it_passes_gymnasiums_checker(sees):
    check_env(gymnasium.make("noma_emulator.gymnasium:NomaUrllc-v0", sees=sees).unwrapped)


def test_the_moves_of_random_give_its_errors_and_its_result():
    settings = {"frames": 520, "seed": 5, "load": "heavy", "fading": "independent"}
    env = ScheduledEnv(**settings)
    counts, info = env.reset()
    for _, grants, errors in stepped(scheduler="random", **settings):
        after = [moved(counts, action) for action in range(21)]
        assert info["action_mask"].tolist() == [2 <= min(c) <= max(c) <= 7 for c in after]
        action = [each.tolist() for each in after].index(np.bincount(grants.subchannels).tolist())
        counts, reward, _, over, info = env.step(action)
        assert info["errors"].tolist() == errors.tolist()
        assert reward == pytest.approx(-errors.mean())
    assert over
    assert env.result().mean_error == urllc.run(scheduler="random", **settings).mean_error


def test_wishing_for_greedys_schedule_gives_its_errors():
    settings = {"frames": 30, "seed": 2, "fading": "independent"}
    env = ScheduledEnv(sees="gains", **settings)
    seen, _ = env.reset()
    for bits, grants, errors in stepped(**settings):
        assert seen[:, -1].tolist() == bits.tolist()
        # A wish for power of -1 is 80 dB below one of 1.
        wishes = np.c_[np.eye(5)[grants.subchannels], 1 + 10 * np.log10(grants.shares) / 40]
        seen, *_, info = env.step(wishes)
        assert info["errors"] == pytest.approx(errors, rel=1e-6, abs=0)


def test_wishes_that_do_not_fit_give_a_feasible_schedule():
    env = ScheduledEnv(sees="gains", render_mode="ansi")
    env.reset()
    env.step(np.zeros(120))
    text = env.render()
    assert [text.count(f"sub-channel {s}:") for s in range(5)] == [5, 5, 5, 3, 2]
    assert text.count("share 0.2,") == 15


def test_a_masked_move_does_nothing_and_the_papers_reward_is_the_rate_unless_the_error_rose():
    env, last = ScheduledEnv(reward="paper", seed=1), np.inf
    counts, _ = env.reset()
    for _ in range(20):
        seen, reward, *_, info = env.step(env.action_masks().argmin())
        assert seen.tolist() == counts.tolist()
        assert reward == info["sum_rate"] * (info["mean_error"] <= last)
        last = info["mean_error"]


@pytest.mark.parametrize(
    ("sees", "action"),
    [("counts", 21), ("counts", -1), ("counts", 0.5), ("gains", [0]), ("gains", [np.nan] * 120)],
)
def test_an_invalid_action_is_refused(sees, action):
    env = ScheduledEnv(sees=sees)
    env.reset()
    with pytest.raises(InputError, match="an action is"):
        env.step(action)


@pytest.mark.parametrize("copied", COPIERS)
@pytest.mark.parametrize("sees", SEES)
def test_a_copy_goes_on_as_the_original_would_but_unseeded_ones_start_apart(copied, sees):
    env = ScheduledEnv(sees=sees, reward="paper", frames=30)
    fresh = copied(env)
    for each in env, fresh:
        each.reset()
    assert play(env, 10) != play(fresh, 10)
    twin = copied(env)
    assert play(twin, 20) == play(env, 20)
    assert twin.result().summary() == env.result().summary()
    with pytest.raises(InputError, match=r"call reset\(\)"):
        play(twin, 1)


def test_a_policys_result_says_so_and_its_scenario_asks_for_a_scheduler(tmp_path):
    env = ScheduledEnv(sees="gains", frames=20)
    env.reset(seed=3)
    play(env, 20)
    env.result("PPO").save(tmp_path)
    assert "Scheduled NOMA with a policy (PPO)" in report(tmp_path).read_text()
    assert urllc.load_result(tmp_path).summary()["decision_us"] is None
    with pytest.raises(InputError, match=r"came from a policy \(PPO\).*--scheduler NAME"):
        urllc.run(tmp_path / "scenario.toml")
    again = urllc.run(tmp_path / "scenario.toml", scheduler="oma")
    assert again.mean_error == urllc.run(scheduler="oma", frames=20, seed=3).mean_error
