import numpy as np
import pytest

from noma_emulator import urllc
from noma_emulator.urllc import plan, tail
from tests.conftest import ROOT


@pytest.mark.parametrize("scheduler", ["balanced", "greedy", "bound"])
def test_the_percentiles_are_those_of_the_trace_or_at_most_a_bin_above(tmp_path, scheduler):
    result = urllc.run(scheduler=scheduler, frames=1100, trace=tmp_path / "trace.csv")
    errors = np.genfromtxt(tmp_path / "trace.csv", delimiter=",", names=True)["error"]
    summary = result.summary()
    assert summary["share_above_1e-5"] == (errors > 1e-5).mean()
    levels, shares = tail.exceeding(result.error_counts)
    assert shares == pytest.approx([(errors >= level).mean() for level in levels])
    for name, error in summary["error_percentiles"].items():
        exact = np.percentile(errors, float(name[1:]) - 1e-9, method="inverted_cdf")
        assert error == 0 if exact < 1e-30 else exact <= error <= exact * 1.016


def test_the_percentiles_pool_all_runs_however_they_are_batched(monkeypatch):
    apart = urllc.run(frames=30, runs=5, jobs=1)
    monkeypatch.setattr(plan, "_MOST_BATCHES", 2)
    together = urllc.run(frames=30, runs=5, jobs=1)
    assert apart.error_counts.sum() == 5 * 30 * 20
    assert together.error_counts.tolist() == apart.error_counts.tolist()
    assert together.mean_error.tolist() == apart.mean_error.tolist()


def test_a_result_of_format_1_has_no_tail():
    summary = urllc.load_result(ROOT / "tests/stored/format-1/urllc").summary()
    assert {summary["share_above_1e-5"], *summary["error_percentiles"].values()} == {None}
