"""What format 2 stored still opens. The samples under stored/ are never made again.

Every expected value was written by the release that made the sample.
"""

import shutil

import pytest

from noma_emulator import granted_trial, load_result, run, trial, urllc
from noma_tools.reports import report
from noma_tools.sweeps import load_sweep, sweep
from tests.conftest import ROOT
from tests.support.stored import assert_agents_go_on, assert_holds, figures, saved


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / "format-2", tmp_path / "stored")


@pytest.mark.parametrize("name", ["run", "run-queued"])
def test_a_run_opens_whole_and_its_scenario_makes_it_again(stored, name):
    opened, again = load_result(stored / name), run(stored / name / "scenario.toml")
    for result in (opened, again):
        assert_holds(result.summary(), figures(saved(stored / name)))
    assert opened.states.size
    assert opened.states == pytest.approx(again.states)


def test_a_sweep_opens_and_its_scenario_makes_it_again(stored):
    rows = load_sweep(stored / "sweep").rows()
    assert [row["devices"] for row in rows] == [2, 4]
    assert_holds(sweep(stored / "again", stored / "sweep" / "scenario.toml").rows(), rows)


def test_a_scheduled_run_opens_and_its_scheduler_is_scored_again(stored):
    expected = figures(saved(stored / "urllc"))
    assert_holds(urllc.load_result(stored / "urllc").summary(), expected)
    assert urllc.run(trained=stored / "urllc").mean_error[0] == pytest.approx(
        expected["mean_error"]
    )


@pytest.mark.parametrize(("name", "resume"), [("trial", trial), ("trial-granted", granted_trial)])
def test_a_trial_resumes_to_the_result_that_it_would_have_had(stored, name, resume):
    assert not saved(stored / name)["finished"]
    expected = saved(stored / name, "if-never-stopped.json")
    assert_holds(resume(out=stored / name, resume=True).summary, expected)


def test_the_answers_of_searches_are_reported(stored):
    devices = saved(stored / "capacity", "capacity.json")["result"]["devices"]
    assert f"{devices} devices" in report(stored / "capacity").read_text(encoding="utf-8")
    best = saved(stored / "tune", "tune.json")["result"]["best"]["p"]
    assert f"p={best}" in report(stored / "tune").read_text(encoding="utf-8")


def test_each_agents_saved_state_goes_on_as_it_would_have(stored):
    assert_agents_go_on(stored)
