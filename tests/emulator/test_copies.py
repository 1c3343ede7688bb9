import numpy as np
import pytest

from noma_emulator import Trial, TrialError, load_scenario, run, urllc
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.trials.rig import StopError
from noma_firmware.agent import Agent
from noma_host.errors import InputError
from noma_host.jit.stages import Program, take_over
from tests.conftest import ROOT
from tests.support.copies import COPIERS

pytestmark = pytest.mark.parametrize("copied", COPIERS)


def test_what_holds_addresses_refuses_to_be_copied(copied):
    stage = Batch(load_scenario(frames=5)).population.forgetting
    for holder in stage, Program([stage]):
        with pytest.raises(TypeError, match="holds addresses"):
            copied(holder)
    with pytest.raises(InputError, match="another release"):
        take_over(Program([stage]).arrays(), [np.zeros(7)])


@pytest.mark.parametrize("settings", [{}, {"traffic": "bernoulli", "arrival_rate": 0.1}])
def test_a_batch_is_copied_between_two_phases(copied, settings):
    scenario = load_scenario(frames=60, **settings)
    batch = Batch(scenario)
    batch.advance(25)
    batch.open()
    for each in copied(batch), batch:
        each.choose()
        each.close()
        each.advance(60)
        assert collect(each).summary() == run(scenario).summary()


def test_scenarios_and_results_are_copied_whole(copied):
    for scenario, runner in (
        (load_scenario(ROOT / "examples/site.toml", frames=20, runs=1), run),
        (urllc.load_scenario(frames=20), urllc.run),
    ):
        result, twin = runner(scenario), copied(scenario)
        assert runner(twin, seed=scenario.seed).curve.tolist() == result.curve.tolist()
        assert copied(result).summary() == result.summary()


def test_a_failed_trial_is_copied_with_its_results(copied):
    result = run(frames=20)
    error = TrialError(StopError("Stopped."), Trial(result, {"faults": []}, None), None)
    twin = copied(error)
    assert (str(twin), twin.cause, twin.interrupted) == ("Stopped.", "Stopped.", True)
    assert twin.trial.result.summary() == result.summary()


@pytest.mark.parametrize("name", ["ucb", "hold"])
def test_an_agent_and_its_copy_choose_alike(copied, name):
    def play(agent):
        for frame in range(50):
            agent.choose()
            agent.learn(frame % 7 == 0)
            yield agent.action

    agent = Agent(name, seed=1)
    list(play(agent))
    assert list(play(copied(agent))) == list(play(agent))
