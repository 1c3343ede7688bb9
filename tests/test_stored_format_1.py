"""What format 1 stored still opens. The samples under stored/ are never made again.

Every expected value was written by the release that made the sample.
"""

import os
import shutil
import tomllib
from functools import partial

import pytest

from noma_emulator import load_result, run, trial, urllc
from noma_emulator.results import store
from noma_host.errors import InputError
from noma_tools.summary import runs_text
from noma_tools.sweeps import load_sweep, sweep
from tests.conftest import ROOT
from tests.support import stored as support
from tests.support.stored import figures, saved


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / "format-1", tmp_path / "stored")


def assert_holds(found, expected, but=()):
    """Format 1's delays left out the lost packets."""
    support.assert_holds(found, expected, but=["delay_", *but])


TRIALS = ["trial-saturated", "trial-periodic", "trial-numpy-2.1"]
RUNS = ["run", "run-periodic", "run-numpy-2.1"]


@pytest.mark.parametrize("name", [*RUNS, *TRIALS, "trial", "trial-bernoulli"])
def test_a_result_opens_whole_and_can_be_saved_anew(stored, name):
    load_result(stored / name).save(stored / "anew")
    for folder in (name, "anew"):
        assert_holds(load_result(stored / folder).summary(), figures(saved(stored / name)))


@pytest.mark.parametrize("name", RUNS)
def test_a_runs_scenario_makes_it_again(stored, name):
    again = run(stored / name / "scenario.toml")
    unlike = ["jain"] * bool(again.offered.size)  # With queues, it is now of the delivered shares.
    assert_holds(again.summary(), figures(saved(stored / name)), but=unlike)
    assert (again.delays == load_result(stored / name).delays).all()


@pytest.mark.parametrize(("name", "devices"), [("sweep", [2, 4]), ("sweep-periodic", [3, 5] * 2)])
def test_a_sweep_opens_and_its_scenario_makes_it_again(stored, name, devices):
    rows = load_sweep(stored / name).rows()
    assert [row["devices"] for row in rows] == devices
    assert_holds(
        sweep(stored / "again", stored / name / "scenario.toml").rows(), rows, but=["jain"]
    )


def test_an_unfinished_sweep_opens_and_takes_no_points_of_another_format(stored):
    folder = stored / "sweep-periodic"
    min(folder.glob("points/*")).unlink()
    before = {path: path.read_bytes() for path in folder.rglob("?*.*")}
    with pytest.raises(InputError, match=r"in format 1.*cannot be mixed.*another folder"):
        sweep(folder, folder / "scenario.toml")
    assert {path: path.read_bytes() for path in folder.rglob("?*.*")} == before
    assert len(load_sweep(folder).rows()) == 3


@pytest.mark.parametrize("name", ["urllc", "urllc-numpy-2.1"])
def test_a_scheduled_run_opens_whole(stored, name):
    assert_holds(urllc.load_result(stored / name).summary(), figures(saved(stored / name)))


def test_a_trained_scheduler_is_scored_again(stored):
    expected = pytest.approx(saved(stored / "urllc")["mean_error"])
    assert urllc.run(trained=stored / "urllc").mean_error[0] == expected


def test_a_stopped_trial_knows_the_runs_that_were_planned(stored):
    assert runs_text(store.load(stored / "trial-saturated").summary) == "1 of 3 runs"


def test_a_trial_of_a_users_agent_resumes(stored):
    folder = stored / "trial"
    assert 0 < load_result(folder).frames < 20
    whole = run(folder / "scenario.toml")
    assert (trial(out=folder, resume=True).result.delivered == whole.delivered).all()


@pytest.mark.parametrize("name", TRIALS)
def test_a_trial_resumes_to_the_result_that_it_would_have_had(stored, name):
    trial(out=stored / name, resume=True)
    expected = figures(saved(stored / name, "if-never-stopped.json"))
    assert_holds(load_result(stored / name).summary(), expected)


def test_a_trial_and_a_sweep_go_on_after_the_firmware_has_changed(stored, noma, tmp_path):
    firmware = tmp_path / "later" / "noma_firmware"
    shutil.copytree(ROOT / "firmware" / "noma_firmware", firmware)
    paths = os.pathsep.join([str(firmware.parent), os.environ.get("PYTHONPATH", "")])
    later = partial(noma, env=os.environ | {"PYTHONPATH": paths})
    settings = {"agent": "ucb", "frames": 20, "vary": {"seed": [1, 2]}}
    rows, point = sweep(tmp_path / "out", **settings).rows(), min(tmp_path.glob("out/points/*"))
    again = "sweep", "--agent", "ucb", "--frames", 20, "--vary", "seed=1,2", "--out", "out"

    with (firmware / "rng.py").open("a") as file:
        file.write("# A comment.\n")
    later(*again)

    with (firmware / "agents" / "ucb.py").open("a") as file:
        file.write('SETTINGS += (("extra", 1, 0, 0, 1),)\ndef choose(state, settings): return 0\n')
    point.unlink()
    later(*later(*again, status=2).stderr.partition("as it was: noma")[2].split())
    assert load_sweep(tmp_path / "out").rows() == rows

    folder = stored / "trial-numpy-2.1"
    cell = tomllib.loads((folder / "checkpoint" / "scenario.toml").read_text())
    flags = [f"--{key}={cell[key]}" for key in ("agent", "devices", "frames", "runs", "seed")]
    later("trial", *flags, "--virtual-boards", 1, "--out", folder, "--resume")
    assert_holds(saved(folder), figures(saved(folder, "if-never-stopped.json")))


def test_a_trial_with_bernoulli_traffic_resumes_and_its_packets_add_up(stored):
    done = trial(out=stored / "trial-bernoulli", resume=True).summary
    packets = done["packets"]
    assert done["finished"]
    assert packets.pop("offered") == sum(packets.values()) > 0


def test_each_agents_saved_state_goes_on_as_it_would_have(stored):
    simplified = "hold", "share"  # They choose otherwise now. test_saving.py checks their words.
    support.assert_agents_go_on(stored, only_loading=simplified)
