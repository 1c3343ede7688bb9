"""Churn, jammers and mixed fleets."""

import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.results import measures


def test_replacing_half_the_devices_gives_them_new_places_and_a_fresh_start():
    batch = Batch(load_scenario(event=[{"frame": 100, "replace": 0.5}]))
    batch.advance(100)
    before = batch.population.distances.copy()
    batch.advance(110)
    moved = batch.population.distances != before
    assert moved.sum() == 12
    ages = np.array([batch.row(device)[3] for device in range(24)])
    assert (ages == np.where(moved, 10, 110)).all()


def test_devices_join_and_leave_at_their_frames():
    events = [{"frame": 10, "join": 6}, {"frame": 20, "leave": 25}]
    batch, senders = Batch(load_scenario(agent="bap-ql", event=events)), []
    for frame in range(30):
        batch.advance(frame + 1)
        senders.append(len(batch.sends().indices))
    assert senders == [24] * 10 + [30] * 10 + [5] * 10


def test_leaving_and_joining_at_a_rate_settles_at_the_balance():
    result = run(agent="aloha", devices=200, leave_rate=0.03, join_rate=0.01)
    assert result.device_frames.sum() / (200 * 5000) == pytest.approx(0.25, abs=0.015)


def test_a_jammer_silences_its_slot_for_its_share_of_its_frames():
    cell = {"agent": "aloha", "p": 1, "devices": 1, "slots": 2, "powers": [1], "fading": "none"}
    jammer = {"slots": 1, "power_db": 150, "duty": 0.5, "start": 20_000, "stop": 40_000}
    curve = run(**cell, frames=100_000, jammer=[jammer]).curve[0]
    assert (curve[:20] == 0.5).all()
    assert (curve[40:] == 0.5).all()
    assert curve[20:40].mean() == pytest.approx(0.375, abs=0.005)


def test_recovery_is_the_time_until_90_percent_is_back_for_good():
    marks = np.array([0, 500, *range(1000, 1500, 50)])
    rates = [9, 10, 2, 9.5, 2, 8, 9.1, 9.1, 9.1, 9.1, 9.1]
    packets = np.cumsum([0, *(np.diff(marks) * rates)])
    assert measures.recovery(marks, packets, 1000, 1450) == (10, 200)
    assert measures.recovery(marks, packets, 1000, 1200) == (10, None)


def test_recovery_does_not_depend_on_the_windows_of_the_curve():
    cell = {"agent": "share", "runs": 20, "event": [{"frame": 330, "replace": 0.5}]}
    short, long = (run(frames=frames, **cell).recoveries() for frames in (1300, 3000))
    assert short == long
    assert short[0]["recovery_frames"] in range(50, 1000, 50)


def test_recovery_is_reported_for_each_change():
    jammer = {"slots": [0, 1, 2, 3], "power_db": 150, "start": 1000, "stop": 2000}
    events = [{"frame": 4000, "replace": 1}]
    result = run(agent="aloha", runs=200, jammer=[jammer], event=events)
    taken = [(each["frame"], each["recovery_frames"]) for each in result.recoveries()]
    assert taken == [(1000, None), (2000, 0), (4000, 0)]


def test_splitting_a_fleet_into_like_groups_changes_nothing():
    split = run(frames=500, group=[{"devices": 10}, {"devices": 14}])
    assert (split.delivered == run(frames=500).delivered).all()
    groups = split.summary()["groups"]
    assert groups[0]["throughput"] == pytest.approx(split.success_rates[0, :10].sum() / 4)
    assert [group["name"] for group in groups] == ["ucb_1", "ucb_2"]


def test_each_group_has_its_own_agent_settings_traffic_and_placement():
    silent = {"agent": "aloha", "p": 0, "devices": 5, "inner_radius": 0.9, "traffic": "periodic"}
    result = run(frames=1000, group=[silent, {"agent": "q2", "devices": 6, "outer_radius": 0.3}])
    quiet, busy = result.summary()["groups"]
    assert (quiet["transmissions"], quiet["packets"]["offered"], quiet["starved"]) == (0, 50, 5)
    assert busy["throughput"] > 0.3
    assert "packets" not in busy
    assert result.distances[0, :5].min() > 0.9
    assert result.distances[0, 5:].max() < 0.3
