"""The figures that a sweep keeps, by its traffic."""

import pytest
from scipy import stats

from noma_emulator import run
from noma_tools.sweeps import sweep
from noma_tools.sweeps.summary import print_sweep
from tests.support.pages import read_csv

QUEUED = {"agent": "aloha", "traffic": "bernoulli", "arrival_rate": 0.02, "frames": 300, "runs": 4}


def test_a_queued_point_has_its_runs_figures_and_paired_shares(tmp_path):
    cell = QUEUED | {"deadline": 20, "frame_ms": 10}
    variants = [{"label": "shy", "p": 0.1}, {"label": "bold", "p": 0.5}]
    row = sweep(tmp_path, variant=variants, **cell).rows()[1]
    shy, bold = (run(p=p, **cell) for p in (0.1, 0.5))
    summary = bold.summary()
    for key in ("on_time", "delivery_ratio", "throughput", "energy_per_packet_uj"):
        assert row[key] == summary[key]
        assert [row[f"{key}_low"], row[f"{key}_high"]] == summary[f"{key}_interval"]
    assert row["delay_p50_s"] == summary["delay_s"]["p50"]
    assert row["battery_years"] == summary["battery_years"]["median"]
    assert row["worst_5_percent_on_time"] == summary["worst_5_percent"]["on_time"]
    paired = stats.ttest_rel(bold.on_time, shy.on_time).confidence_interval()
    assert (row["on_time_diff_low"], row["on_time_diff_high"]) == pytest.approx(paired)


def test_a_delay_that_is_not_reached_is_infinite_in_the_table(tmp_path):
    [row] = sweep(tmp_path, vary={"p": [0]}, **QUEUED).rows()
    [written] = read_csv(tmp_path / "results.csv")
    assert (row["delay_p50"], written["delay_p50"]) == (None, "inf")
    assert "on_time" not in written


def test_an_interval_stops_at_what_is_possible(tmp_path):
    [row] = sweep(tmp_path, agent="aloha", vary={"devices": [3]}, frames=5, runs=2).rows()
    assert row["throughput"] - row["throughput_ci95"] < row["throughput_low"] == 0
    [row] = sweep(tmp_path / "two", agent="aloha", vary={"devices": [2]}, frames=200, runs=2).rows()
    assert row["jain"] + row["jain_ci95"] > row["jain_high"] == 1


def test_a_queued_sweeps_table_leads_with_its_packets_and_marks_camps(tmp_path, capsys):
    result = sweep(tmp_path, vary={"p": [0, 0.3]}, **QUEUED)
    camps = {"camps": "delivery_ratio", "low_camp_runs": 1, "low_camp_mean": 0.1}
    result.finished()[1][1]["figures"] |= camps | {"high_camp_runs": 3, "high_camp_mean": 0.9}
    print_sweep(result)
    text = capsys.readouterr().out
    for part in ("not delivered", "not reached", ") *", "At p = 0.3: 1 run at 10.0% and 3 runs"):
        assert part in text
    assert "users" not in text
