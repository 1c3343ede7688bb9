import math

import pytest

from noma_tools.bench.baseline import numpy_ucb
from noma_tools.bench.suites import SUITES
from noma_tools.bench.timing import Bench


def test_the_baseline_does_the_whole_job():
    # The reference figure for ucb in tests/emulator/aloha/test_paper.py.
    assert numpy_ucb(300, 5000) == pytest.approx(1.075, rel=0.03)


@pytest.mark.parametrize("suite", SUITES)
def test_each_suite_gives_figures(suite, tmp_path):
    found = list(SUITES[suite](Bench(tmp_path, scale=0.001, repeats=0, outlasts=0)))
    assert len({(each.name, each.unit) for each in found}) == len(found) > 1
    assert all(0 < each.value < math.inf for each in found)
    if suite == "options":
        assert all(each.ratio == found[0].value / each.value for each in found[1:])


@pytest.mark.parametrize(("set_up", "rate"), [(0, 1), (10, 200 / 210), (500, 1000 / 1500)])
def test_a_shrunk_job_grows_until_its_set_up_is_a_small_part(monkeypatch, tmp_path, set_up, rate):
    monkeypatch.setattr(Bench, "seconds", lambda _, job: job())  # A unit takes a second.
    assert Bench(tmp_path, 0.05, 1).rate(lambda units: set_up + units, 1000) == rate


def test_the_command_prints_a_suite_as_json(noma):
    found = noma.json("bench", "pettingzoo", "--quick")["pettingzoo"]
    assert [each["unit"] for each in found] == ["frames/s", "frames/s"]


def test_an_unknown_suite_is_refused(noma):
    assert "Did you mean 'agents'" in noma("bench", "agent", status=2).stderr
