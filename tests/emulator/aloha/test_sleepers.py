"""Devices that sleep are skipped, and nothing else shows it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noma_emulator import load_scenario, run
from noma_emulator.aloha.frame import batch as batches
from noma_emulator.aloha.frame.batch import Batch
from tests.conftest import NAPPER
from tests.support import plain_cell
from tests.support.wired_board import assert_same


@st.composite
def cells(draw):
    period = draw(st.integers(1, 40))
    return {
        "agent": draw(st.sampled_from(["hold", "aloha", "share", NAPPER])),
        "devices": draw(st.integers(1, 12)),
        "slots": draw(st.integers(1, 3)),
        "seed": draw(st.integers(0, 99)),
        "traffic": "periodic",
        "period": period,
        "jitter": draw(st.integers(0, period)),
        "queue": draw(st.integers(1, 4)),
        "retry_limit": draw(st.none() | st.integers(0, 3)),
        "deadline": draw(st.none() | st.integers(1, 30)),
        "warmup": draw(st.sampled_from([0, 70])),
        "ack_loss": draw(st.sampled_from([0, 0.3])),
        "receiver": draw(st.sampled_from(["levels", "strongest-first"])),
        "wake_uj": 7,
        "beacon_uj": 20,
    } | draw(st.sampled_from([{}, {"power_control": "inversion", "powers": [0.6, 1.1, 2.3]}]))


@settings(max_examples=60)
@given(cells())
def test_every_count_is_that_of_a_cell_that_visits_each_device_in_each_frame(cell):
    if cell["receiver"] == "strongest-first":  # Under inversion, its ties may fall either way.
        cell.pop("power_control", None)
    scenario = load_scenario(frames=200, **cell)
    result, (devices, delays) = run(scenario), plain_cell.play(scenario)
    summary = result.summary()

    def each(name):
        return [counts[name] for counts in devices]

    for name in ("offered", "delivered", "energy_uj"):
        assert summary["per_device"][name] == pytest.approx(each(name))
    assert (result.judged[0].tolist(), result.in_time[0].tolist()) == (
        each("judged"),
        each("on_time"),
    )
    for name in ("dropped_queue_full", "dropped_retry_limit"):
        assert summary["packets"][name] == sum(each(name))
    assert result.age_sums.sum() == sum(each("age"))
    if delays:
        assert summary["energy_per_packet_uj"] == pytest.approx(
            sum(each("energy_uj")) / len(delays)
        )
    for percent in (50, 90, 99):
        rank = math.ceil(sum(each("offered")) * percent / 100)
        expected = sorted(delays)[rank - 1] if 0 < rank <= len(delays) else None
        assert summary["delay_frames"][f"p{percent}"] == expected


@pytest.mark.parametrize("fading", [{}, {"fading": "rician", "fading_correlation": 0.8}])
def test_a_saturated_fleet_is_the_same_on_vectors_and_from_the_calendar(monkeypatch, fading):
    cell = {"agent": "hold", "devices": 60, "frames": 1500, "runs": 2, "beacon_uj": 3, **fading}
    cell |= {"replace_rate": 0.001, "event": [{"frame": 700, "leave": 9}]}
    assert not Batch(load_scenario(**cell)).awake.any_listed
    steady = run(**cell)
    monkeypatch.setattr(batches, "_DEVICES_FOR_AN_ACTION", 0)
    assert Batch(load_scenario(**cell)).awake.any_listed
    assert_same(run(**cell), steady)


def test_a_frame_visits_only_those_who_are_due_and_empty_frames_are_skipped():
    cell = {"agent": "aloha", "p": 1, "traffic": "periodic", "edge_snr_db": 100}
    batch = Batch(load_scenario(devices=50, period=100_000, frames=300_000, **cell))
    played = visits = 0
    while batch.frame < 300_000:
        batch.play(300_000)
        played, visits = played + 1, visits + batch.awake.span[0]
    assert visits == 50 + 150  # To place each device, and then for each of its packets.
    assert played < 300_000 / 500


@pytest.mark.parametrize(
    "traffic",
    [
        {"traffic": "bernoulli", "arrival_rate": 0.004, "replace_rate": 0.001},
        {"traffic": "alarm", "alarm_rate": 0.01, "leave_rate": 0.001, "join_rate": 0.01},
        {"traffic": "beta", "burst_frames": 900},
        {"traffic": "periodic", "period": 300, "jitter": 200},
    ],
    ids=lambda traffic: traffic["traffic"],
)
def test_agents_meet_the_same_packets_and_a_short_run_is_a_prefix(traffic, tmp_path):
    cell = {"devices": 40, "fading_correlation": 0.5, **traffic}
    long = run(agent="hold", frames=9000, trace=tmp_path / "long", **cell)
    run(agent="hold", frames=700, trace=tmp_path / "short", **cell)
    short = (tmp_path / "short").read_text()
    assert short.count("\n") > 20
    assert (tmp_path / "long").read_text().startswith(short)
    other = run(agent="aloha", frames=9000, runs=3, **cell)
    assert (other.offered[0] == long.offered[0]).all()
    assert (other.distances[0] == long.distances[0]).all()


def test_a_fleet_larger_than_the_cache_and_longer_than_the_wheel_loses_no_packet():
    cell = {"agent": "aloha", "p": 1, "traffic": "periodic", "slots": 50}
    result = run(devices=300_000, period=2_000_000, frames=4_000_000, **cell)
    assert np.all(result.offered == 2)


def test_a_late_join_is_no_device():
    cell = {"agent": "aloha", "devices": 4, "frames": 1000}
    late, plain = run(**cell, event=[{"frame": 9000, "join": 12}]).summary(), run(**cell).summary()
    assert (late["jain"], late["success_rates"]) == (plain["jain"], plain["success_rates"])
