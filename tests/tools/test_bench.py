import pytest

from noma_tools.bench.baseline import numpy_ucb


def test_the_baseline_does_the_whole_job():
    assert numpy_ucb(300, 5000) == pytest.approx(1.075, rel=0.03)


def test_each_ratio_is_of_two_timings_of_one_run(noma):
    plain, *others = noma.json("bench", "options", "--quick")["options"]
    assert len(others) > 10
    assert [each["ratio"] for each in others] == [plain["value"] / each["value"] for each in others]


def test_an_unknown_suite_is_refused(noma):
    assert "Did you mean 'agents'" in noma("bench", "agent", status=2).stderr
