"""The figures of traffic with a queue, their intervals, and the two other radios."""

import math

import numpy as np
import pytest
from scipy import stats

from noma_emulator import load_scenario, run
from noma_emulator.results import intervals
from tests.support.float_model import THRESHOLD

EDGE = {"agent": "aloha", "path_loss_exponent": 0, "slots": 1}
"""Every device has the mean gain of the cell's edge."""


def test_a_collapsing_agent_does_not_show_better_delays_than_a_working_one():
    cell = {"agent": "aloha", "devices": 80, "traffic": "periodic", "period": 40, "retry_limit": 30}
    working, collapsing = (run(p=p, edge_snr_db=10, **cell).summary() for p in (0.2, 1))
    assert collapsing["delivery_ratio"] < 0.5 < 0.99 < working["delivery_ratio"]
    assert set(collapsing["delay_frames"].values()) == {None}
    assert None not in working["delay_frames"].values()


def test_on_time_is_the_geometric_chance_within_the_deadline_and_comes_in_seconds_too():
    cell = {"devices": 1, "powers": [1], "fading": "none", "traffic": "periodic", "runs": 4}
    summary = run(**EDGE, **cell, p=0.25, frame_ms=20, frames=5e5, deadline="60 ms").summary()
    low, high = summary["on_time_interval"]
    assert low < 1 - 0.75**3 < high < low + 0.05
    assert (summary["delay_frames"]["p50"], summary["delay_s"]["p50"]) == (3, 0.06)
    assert summary["delay_frames_interval"]["p50"] == [3, 3]
    assert summary["age_of_information_s"] == pytest.approx(
        0.02 * summary["age_of_information_frames"]
    )


def test_fairness_with_queues_is_of_each_devices_share_of_its_own_packets():
    groups = [{"devices": 1, "period": 10}, {"devices": 1, "period": 1000}]
    cell = {"agent": "aloha", "p": 1, "traffic": "periodic", "edge_snr_db": 60, "slots": 50}
    assert run(group=groups, **cell).summary()["jain"] == pytest.approx(1, abs=1e-4)


def test_the_worst_devices_and_the_rings_follow_the_rayleigh_chance_at_their_distance():
    cell = {"agent": "aloha", "p": 1, "devices": 2000, "slots": 3000, "powers": [1]}
    summary = run(**cell, traffic="periodic", period=200, frames=2e5, retry_limit=0).summary()
    assert len(summary["by_distance"]) == 10
    for ring in summary["by_distance"]:
        chance = math.exp(-THRESHOLD * ring["distance"] ** 3)
        assert ring["delivery_ratio"] == pytest.approx(chance, abs=0.015)
    # The outermost 5% of the disc lie at a mean distance of 0.987; luck adds to their loss.
    worst = math.exp(-THRESHOLD * 0.987**3)
    assert worst - 0.02 < summary["worst_5_percent"]["delivery_ratio"] < worst


def test_battery_life_is_the_battery_over_the_mean_power():
    cell = {"devices": 1, "p": 1, "powers": [1], "fading": "none", "traffic": "periodic"}
    costs = {"send_uj": 5000, "listen_uj": 400, "sleep_uj": 0.1, "wake_uj": 70, "beacon_uj": 300}
    clock = {"frame_ms": 100, "period": "1 min", "frames": "10 h", "battery_wh": 2}
    years = run(**EDGE, **cell, **costs, **clock).summary()["battery_years"]
    joules_a_minute = (5000 + 400 + 70 + 300 + 599 * 0.1) / 1e6
    assert years["median"] == pytest.approx(2 * 3600 / joules_a_minute / 60 / 24 / 365.25)


def test_a_warm_up_is_played_but_not_counted():
    whole, late = run(frames=1000), run(frames=1000, warmup=600)
    assert late.throughput == pytest.approx(whole.curve[:, 60:].mean())
    assert (late.curve == whole.curve).all()


def test_strongest_first_agrees_with_the_closed_form_for_two_packets():
    # With t > 1, a packet of mean SNR m passes over the other with the chance exp(-t/m) / (1 + t).
    # Both pass if the weaker, given that, is also above t: a factor of exp(-t (1 + t) / m).
    t, m = 10**0.3, 10
    first = 2 * math.exp(-t / m) / (1 + t)
    cell = {"devices": 2, "p": 1, "powers": [1], "threshold_db": 3, "edge_snr_db": 10}
    result = run(**EDGE, **cell, receiver="strongest-first", frames=2e5)
    assert result.throughput[0] == pytest.approx(
        first * (1 + math.exp(-t * (1 + t) / m)), abs=0.006
    )


def test_inversion_agrees_with_the_closed_form_for_one_level():
    # A device can reach 2 within a power of 1.6 if its gain is above 1.25. Then it is never weak.
    reach, cell = 0.4 * math.exp(-1.25), {"devices": 9, "p": 0.4, "powers": [2], "power_limit": 1.6}
    summary = run(**EDGE, **cell, power_control="inversion", frames=2e5).summary()
    assert summary["transmissions"] / 2e5 == pytest.approx(9 * reach, rel=0.01)
    assert summary["throughput"] == pytest.approx(9 * reach * (1 - reach) ** 8, rel=0.01)
    assert summary["losses"]["too_weak"] == 0


@pytest.mark.parametrize("threshold_db", [-3, 0, 10])
def test_by_default_inversion_has_chois_levels_which_all_decode_together(threshold_db):
    cell = {"power_control": "inversion", "threshold_db": threshold_db, "levels": 4}
    t = 10 ** (threshold_db / 10)
    assert load_scenario(**cell).powers == pytest.approx(t * (1 + t) ** np.arange(4), rel=0.004)
    outcomes = run(agent="aloha", devices=4, slots=1, p=1, edge_snr_db=90, **cell).outcomes
    assert outcomes[0, 0, 0, 0] > 0 == outcomes[0, 0, 0, 2]  # The lowest is never too weak.


def test_a_shares_interval_is_wilsons_for_independent_packets_and_stays_within_0_and_1():
    wilson = stats.binomtest(36_000, 40_000).proportion_ci(method="wilson")
    assert intervals.of_share([90] * 400, [100] * 400) == pytest.approx(list(wilson), abs=1e-4)
    low, high = intervals.of_share([100, 100, 3], [100] * 3)
    assert 0 < low < 0.2 < 0.9 < high < 1
    low, high = intervals.of_share([100] * 3, [100] * 3)
    assert 0.9 < low < high == 1


def test_the_intervals_cover_the_truth_about_95_times_in_100():
    random, shares, ratios = np.random.default_rng(0), 0, 0
    for _ in range(500):
        totals = random.integers(500, 1500, 12)
        hits = random.binomial(totals, random.beta(8, 2, 12))  # The mean share is 0.8.
        low, high = intervals.of_share(hits, totals)
        shares += low < 0.8 < high
        low, high = intervals.of_ratio(hits, totals)
        ratios += low < 0.8 < high
    assert 455 < min(shares, ratios) <= max(shares, ratios) < 492


def test_runs_in_two_camps_are_told_from_runs_that_only_spread():
    cell = {"agent": "aloha", "p": 0.5, "traffic": "bernoulli", "edge_snr_db": 10, "runs": 12}
    result = run(devices=200, arrival_rate=0.0093, frames=4000, warmup=3000, **cell)
    camps = result.summary()["camps"]
    assert camps["figure"] == "delivery_ratio"
    assert camps["means"][0] < 0.3 < 0.95 < camps["means"][1]
    spread = np.random.default_rng(0).normal(
        1.07, 0.14, (1000, 10)
    )  # As `ucb` in the paper's cell.
    assert sum(intervals.camps(runs) is not None for runs in spread) < 10
