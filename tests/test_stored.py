"""What earlier releases stored still opens. The samples under stored/ are never made again."""

import json
import shutil

import pytest

from noma_emulator import load_result, run, trial, urllc
from noma_tools.sweeps import load_sweep, sweep
from tests.conftest import ROOT


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests" / "stored").iterdir()))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / request.param, tmp_path / "stored")


def saved(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


def test_a_run_opens_whole_and_its_scenario_makes_it_again(stored):
    for result in (load_result(stored / "run"), run(stored / "run" / "scenario.toml")):
        for key in ("throughput", "curve", "success_rates", "distances", "losses"):
            assert result.summary()[key] == pytest.approx(saved(stored / "run")[key])


def test_a_sweep_opens_and_its_scenario_makes_it_again(stored):
    rows = load_sweep(stored / "sweep").rows()
    assert [row["devices"] for row in rows] == [2, 4]
    assert sweep(stored / "again", stored / "sweep" / "scenario.toml").rows() == [
        *map(pytest.approx, rows)
    ]


def test_a_scheduled_run_opens_and_its_scheduler_is_scored_again(stored):
    expected = pytest.approx(saved(stored / "urllc")["mean_error"])
    assert urllc.load_result(stored / "urllc").mean_error[0] == expected
    assert urllc.run(trained=stored / "urllc").mean_error[0] == expected


def test_an_interrupted_trial_opens_and_resumes(stored):
    folder = stored / "trial"
    assert 0 < load_result(folder).frames < 20
    whole = run(folder / "scenario.toml")
    assert (trial(out=folder, resume=True).result.delivered == whole.delivered).all()
