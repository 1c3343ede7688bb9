import numpy as np
import pytest
from pettingzoo import test as conformance

from noma_emulator import load_scenario
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.pettingzoo import parallel_env
from noma_host.errors import InputError

CHANGING = {
    "traffic": "bernoulli",
    "arrival_rate": 0.2,
    "ack_loss": 0.1,
    "event": [{"frame": 20, "replace": 0.5, "join": 2}],
}


@pytest.mark.parametrize("settings", [{}, CHANGING])
def test_it_passes_pettingzoos_api_and_seed_tests(settings):
    conformance.parallel_api_test(parallel_env(frames=60, **settings), num_cycles=100)
    conformance.parallel_seed_test(lambda: parallel_env(frames=60, **settings))


@pytest.mark.parametrize("settings", [{}, CHANGING])
def test_the_fleets_actions_meet_the_same_channel_in_it(settings):
    env = parallel_env(frames=100, mu=0.5, **settings)
    batch = Batch(load_scenario(frames=100, seed=9, **settings))
    seen, _ = env.reset(seed=9)
    while env.agents:
        batch.open()
        assert [each[2] for each in seen.values()] == (batch.lengths() > 0).tolist()
        batch.choose()
        batch.close()
        actions, acks = map(batch.awake.by_index, (batch.awake.actions, batch.radio.acks))
        seen, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        assert list(rewards.values()) == (1.5 * acks - 0.5 * np.sign(actions)).tolist()
    assert env.result().summary() == collect(batch).summary()


@pytest.mark.parametrize("action", [13, -1, 0.5])
def test_an_invalid_action_is_refused(action):
    env = parallel_env(devices=1)
    env.reset()
    with pytest.raises(InputError, match="from 0 to 12"):
        env.step({"device_0": action})
