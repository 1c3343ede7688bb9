import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noma_emulator import load_scenario, run
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.results import measures

ALONE = {"agent": "aloha", "devices": 1, "slots": 1, "powers": [1], "fading": "none"}
TRAFFIC = st.sampled_from(
    [
        {"traffic": "bernoulli", "arrival_rate": 0.3},
        {"traffic": "periodic", "period": 7},
        {"traffic": "alarm", "alarm_rate": 0.1, "arrival_rate": 0.01},
    ]
)


@settings(max_examples=40)
@given(TRAFFIC, st.integers(1, 5), st.none() | st.integers(0, 3), st.floats(0, 1), st.booleans())
def test_each_packet_is_counted_exactly_once(traffic, queue, retries, ack_loss, churn):
    rates = {"replace_rate": 0.01, "leave_rate": 0.01, "join_rate": 0.05} if churn else {}
    limits = {"queue": queue, "retry_limit": retries, "ack_loss": ack_loss}
    result = run(agent="aloha", frames=300, runs=2, **traffic, **limits, **rates)
    packets = result.summary()["packets"]
    assert packets.pop("offered") == sum(packets.values()) > 0
    assert min(packets.values()) >= 0
    assert result.delays.sum() == packets["delivered"]
    assert packets["queued"] <= 2 * 24 * queue


def test_bernoulli_arrivals_come_at_their_rate():
    packets = run(traffic="bernoulli", arrival_rate=0.2).summary()["packets"]
    assert packets["offered"] == pytest.approx(0.2 * 24 * 5000, rel=0.02)


def test_a_periodic_packet_on_a_perfect_channel_is_delivered_at_once():
    summary = run(**ALONE, p=1, traffic="periodic", period=10, frames=50_000).summary()
    assert summary["packets"]["offered"] == 5000
    assert summary["delivery_ratio"] == 1
    assert summary["delay_frames"] == {"p50": 1, "p90": 1, "p99": 1}
    assert summary["age_of_information_frames"] == pytest.approx(5.5, abs=0.01)
    assert summary["energy_per_packet_uj"] == 1100 + 50 + 9 * 1


def test_delay_is_geometric_when_each_try_succeeds_with_a_fixed_chance():
    summary = run(**ALONE, p=0.25, traffic="periodic", period=100, frames=2e6).summary()
    # The least d with 1 - 0.75^d above 0.5, 0.9 and 0.99 is 2.4, 8.004 and 16.008, rounded up.
    assert summary["delay_frames"]["p50"] == 3
    assert summary["delay_frames"]["p90"] in (8, 9)
    assert summary["delay_frames"]["p99"] in (16, 17)


def test_a_packet_is_sent_once_more_than_the_retry_limit():
    cell = ALONE | {"p": 1, "threshold_db": 200, "traffic": "periodic", "period": 10}
    summary = run(**cell, retry_limit=2, frames=1000).summary()
    assert summary["packets"]["dropped_retry_limit"] in (99, 100)
    assert 297 <= summary["transmissions"] <= 300


def test_a_lost_ack_causes_a_repeat_that_is_not_delivered_twice():
    cell = ALONE | {"p": 1, "traffic": "periodic", "period": 50, "frames": 200_000}
    summary = run(**cell, ack_loss=0.5).summary()
    assert summary["packets"]["delivered"] == 4000
    assert summary["transmissions"] == pytest.approx(8000, rel=0.04)


def test_an_alarm_wakes_its_share_of_the_devices_in_one_frame():
    batch = Batch(load_scenario(devices=2000, traffic="alarm", alarm_frames=30, alarm_share=0.4))
    batch.advance(30)
    assert collect(batch).summary()["packets"]["offered"] == 0
    batch.advance(31)
    assert collect(batch).summary()["packets"]["offered"] == pytest.approx(800, abs=70)


def test_with_nothing_to_send_only_wait_runs(tmp_path):
    (tmp_path / "count.py").write_text(
        "def state_words(settings): return 5\n"
        "def reset(state, settings): pass\n"
        "def choose(state, settings):\n    state[2] += 1\n    return 1\n"
        "def learn(state, settings, ack): state[3] += 1\n"
        "def wait(state, settings): state[4] += 1\n"
    )
    cell = ALONE | {"agent": tmp_path / "count.py", "traffic": "periodic", "period": 4}
    batch = Batch(load_scenario(**cell))
    batch.advance(400)
    assert batch.row(0)[2:].tolist() == [100, 100, 300]


@given(st.integers(1, 2_000_000_000))
def test_a_delay_comes_back_from_its_bin_within_a_fifth_of_a_percent(delay):
    counts = np.zeros(measures.DELAY_BINS, np.int64)
    counts[measures.delay_bin(delay)] = 1
    assert 0.998 * delay <= measures.delay_percentile(counts, 50) <= delay
