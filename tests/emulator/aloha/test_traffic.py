import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from noma_emulator import InputError, load_scenario, run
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
    assert batch.current_row(0)[2:].tolist() == [100, 100, 300]


@given(st.integers(1, 2_000_000_000))
def test_a_delay_comes_back_from_its_bin_within_a_fifth_of_a_percent(delay):
    assert 0.998 * delay <= measures.delay_of(measures.delay_bin(delay)) <= delay


def arrival_frames(tmp_path, **cell):
    """Each device's frames with a new packet, in a cell where a packet is sent once, at once."""
    run(agent="aloha", p=1, retry_limit=0, trace=tmp_path / "trace.csv", **cell)
    frames, devices = np.loadtxt(tmp_path / "trace.csv", delimiter=",", skiprows=1).T[:2]
    return frames[np.argsort(devices, kind="stable")], np.sort(devices)


def test_the_gaps_between_bernoulli_arrivals_are_geometric(tmp_path):
    frames, _ = arrival_frames(
        tmp_path, devices=1, traffic="bernoulli", arrival_rate=0.3, frames=5e4
    )
    counts = np.bincount(np.diff(frames).astype(int))[1:8]
    assert counts / len(frames) == pytest.approx(0.3 * 0.7 ** np.arange(7), abs=0.01)


@pytest.mark.parametrize(("rate", "packets"), [(0, 0), (1e-300, 0), (1, 24 * 50)])
def test_a_rate_may_be_at_either_end(rate, packets):
    assert run(traffic="bernoulli", arrival_rate=rate, frames=50).offered.sum() == packets


def test_a_beta_burst_brings_each_device_one_packet_at_a_beta_3_4_time(tmp_path):
    frames, devices = arrival_frames(tmp_path, devices=5000, traffic="beta", burst_frames=4000)
    assert devices.tolist() == list(range(5000))
    assert stats.kstest((frames + 0.5) / 4000, stats.beta(3, 4).cdf).pvalue > 0.001


def test_jitter_strays_evenly_both_ways_from_the_period_and_does_not_add_up(tmp_path):
    cell = {"traffic": "periodic", "period": 20, "jitter": 3}
    frames, _ = arrival_frames(tmp_path, devices=1, frames=140_000, **cell)
    strays = (frames - 20 * np.arange(len(frames))).astype(int)
    assert np.bincount(strays - strays.min()) == pytest.approx([1000] * 7, rel=0.1)


def test_random_alarms_come_at_their_rate_for_the_whole_cell(tmp_path):
    cell = {"traffic": "alarm", "alarm_rate": 0.01, "alarm_share": 1}
    first, second = arrival_frames(tmp_path, devices=2, frames=200_000, **cell)[0].reshape(2, -1)
    assert (first == second).all()
    assert len(first) == pytest.approx(2000, abs=3 * 2000**0.5)


def test_with_frame_ms_times_and_rates_are_turned_into_frames():
    scenario = load_scenario(
        frame_ms=10,
        frames="1 h 30 min",
        warmup="2.5S",
        traffic="alarm",
        arrival_rate="1 / 2 h",
        alarm_frames=["1 min", 7],
        deadline="29 ms",
        replace_rate="3 per day",
        event=[{"frame": "16 ms", "leave": 1}],
        jammer=[{"slots": 0, "start": "1 s", "stop": "1e1 seconds"}],
    )
    [group], [jammer] = scenario.groups, scenario.jammers
    assert (scenario.frames, scenario.warmup, scenario.events[0].frame) == (540_000, 250, 2)
    assert (group.alarm_frames, group.deadline) == ((6000, 7), 2)  # A deadline is never put off.
    assert (group.arrival_rate, group.replace_rate) == (1 / 720_000, 3 / 8_640_000)
    assert (jammer.start, jammer.stop) == (100, 1000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frames": "2 h", "frame_ms": None}, "frames = '2 h': .*Set frame_ms"),
        ({"frames": "2 m"}, "frames = '2 m': .*The units are"),
        ({"frames": "1,5 s"}, "frames = '1,5 s'"),
        ({"frames": "-1 s"}, "frames = '-1 s'"),
        ({"frames": "3 ms"}, "less than a frame of 10 ms"),
        ({"frames": "9 years"}, "less than or equal to 2000000000"),
        ({"frame_ms": 0}, "frame_ms = 0"),
        ({"deadline": 5}, "deadline needs traffic"),
        ({"traffic": "periodic", "deadline": 0}, "deadline = 0"),
        ({"traffic": "periodic", "deadline": "1 min"}, "still be open for every packet"),
        ({"traffic": "periodic", "retry_limit": "1 s"}, "retry_limit = '1 s'"),
        ({"traffic": "periodic", "jitter": 101}, "above period = 100"),
        ({"traffic": "bernoulli", "arrival_rate": "2 h"}, 'a rate such as "1 / 2 h"'),
        ({"traffic": "bernoulli", "arrival_rate": "1 / 0 s"}, "a rate such as"),
        ({"traffic": "bernoulli", "arrival_rate": "200 / s"}, "more than one in a frame"),
        ({"warmup": 1e30}, "far too large"),
        ({"traffic": "replay", "arrivals": 3}, "arrivals = 3: it must name a file"),
        ({"warmup": "50 s"}, "leaves none of 5000"),
        ({"battery_wh": 1, "frame_ms": None}, "battery_wh needs frame_ms"),
        ({"power_limit": 2}, "needs power_control = inversion"),
    ],
)
def test_a_bad_time_or_deadline_is_refused_with_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        load_scenario(**{"frame_ms": 10} | settings)


def test_an_agents_setting_hides_a_newer_key_of_its_name(tmp_path):
    (tmp_path / "old.py").write_text(
        "SETTINGS = (('warmup', 1, 3, 0, 9999), ('jitter', 1, 1, 0, 9999))\n"
        "def state_words(settings): return 2\n"
        "def reset(state, settings): pass\n"
        "def choose(state, settings): return int(settings[2] == 9000)\n"
        "def learn(state, settings, ack): pass\n"
    )
    cell = ALONE | {"agent": tmp_path / "old.py", "traffic": "periodic", "period": 10}
    run(**cell, warmup=9000, jitter=500).save(tmp_path / "out")
    assert run(tmp_path / "out" / "scenario.toml").delivered.sum() == 500
