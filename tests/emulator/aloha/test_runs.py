import json
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from noma_emulator import load_result, load_scenario, run
from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_host.errors import InputError
from tests.support.float_model import meets_both_conditions
from tests.support.pages import read_csv

BUSY = {
    "frames": 600,
    "fading": "rician",
    "fading_correlation": 0.8,
    "ack_loss": 0.1,
    "group": [
        {"agent": "ucb", "devices": 9, "replace_rate": 0.002},
        {"agent": "aloha", "devices": 7, "traffic": "alarm", "alarm_rate": 0.05, "retry_limit": 2},
    ],
    "event": [{"frame": 200, "replace": 0.5}, {"frame": 300, "join": 3, "group": "aloha"}],
    "jammer": [{"slots": [1], "duty": 0.5}],
}


def read_trace(path):
    return [{key: json.loads(cell) for key, cell in row.items()} for row in read_csv(path)]


def test_a_run_does_not_depend_on_the_jobs_or_on_the_other_runs():
    together, split, alone = (run(**BUSY, runs=r, jobs=j) for r, j in ((7, 1), (7, 3), (1, 1)))
    assert together.summary() == split.summary()
    assert (together.delivered[0] == alone.delivered[0]).all()
    assert len({tuple(row) for row in together.delivered}) == 7


def test_another_seed_gives_another_result():
    assert run(frames=200, seed=1).summary()["curve"] != run(frames=200, seed=2).summary()["curve"]


def test_all_agents_meet_the_same_places_and_fades(tmp_path):
    gains = []
    for agent in ("ucb", "bap-ql"):
        run(agent=agent, frames=50, trace=tmp_path / agent)
        gains.append({(r["frame"], r["device"]): r["gain"] for r in read_trace(tmp_path / agent)})
    assert gains[0].items() <= gains[1].items()
    assert len(gains[0]) > 500


def test_every_figure_can_be_worked_out_again_from_the_trace(tmp_path):
    result = run(frames=400, runs=3, success_threshold=0.05, trace=tmp_path / "trace.csv")
    rows, acks, alone, energy = read_trace(tmp_path / "trace.csv"), np.zeros((400, 24)), 0, 0
    for frame in range(400):
        now = [row for row in rows if row["frame"] == frame]
        choices, gains = [(r["slot"], r["level"]) for r in now], [r["gain"] for r in now]
        for n, row in enumerate(now):
            assert row["ack"] == meets_both_conditions(n, choices, gains)
            acks[frame, row["device"]] = row["ack"]
            alone += choices.count(choices[n]) == 1
            energy += [140, 260, 900][row["level"]] + 50 - 1
    rates = acks.mean(axis=0)
    assert result.success_rates[0] == pytest.approx(rates)
    assert result.throughput[0] == pytest.approx(rates.sum() / 4)
    assert result.users_per_slot[0] == (rates > 0.05).sum() / 4
    assert result.jain[0] == pytest.approx(rates.sum() ** 2 / (24 * (rates**2).sum()))
    assert result.starved[0] == (rates < rates.mean() / 10).sum()
    assert result.non_colliding[0] == pytest.approx(alone / 400)
    assert result.curve[0] == pytest.approx(acks.reshape(100, -1).sum(axis=1) / 16)
    assert result.users_curve[0, 49] == (acks[:200].mean(axis=0) > 0.05).sum() / 4
    assert ((result.choices > 0) == acks[result.sample_frames]).all()
    first = run(frames=400).summary()
    assert first["energy_per_packet_uj"] == pytest.approx((energy + 400 * 24) / acks.sum())
    assert sum(first["losses"].values()) == pytest.approx(1 - acks.sum() / len(rows))


def test_the_interval_is_students_and_null_for_one_run():
    result = run(frames=300, runs=5)
    _, high = stats.ttest_1samp(result.throughput, 0).confidence_interval()
    assert result.summary()["throughput_ci95"] == pytest.approx(high - result.throughput.mean())
    assert run(frames=300).summary()["throughput_ci95"] is None


@pytest.mark.parametrize(("frames", "windows"), [(1, 1), (99, 99), (250, 100)])
def test_a_short_or_uneven_run_has_a_whole_curve(frames, windows):
    result = run(frames=frames)
    assert result.curve.shape == (1, windows)
    assert result.curve[0] @ np.diff(result.window_edges) == pytest.approx(
        result.delivered.sum() / 4
    )


def test_memory_does_not_grow_with_the_frames():
    peaks = []
    for frames in (1000, 1000, 300_000):
        tracemalloc.start()
        run(frames=frames)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_short_runs_of_many_groups_keep_only_the_delays_that_they_can_have():
    cell = {"agent": "aloha", "traffic": "bernoulli", "group": [{"devices": 3}] * 10, "frames": 10}
    run(**cell)
    tracemalloc.start()
    run(**cell, runs=100, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 10 * 1024 * 8  # Less than the exact bins alone, for each run and group.


def test_a_restored_batch_goes_on_as_if_it_had_never_stopped():
    scenario = load_scenario(**BUSY)
    first, second = Batch(scenario), Batch(scenario)
    first.advance(250)
    second.restore(first.checkpoint())
    while second.frame < scenario.frames:
        second.open()
        second.choose()
        second.close()
    assert collect(second).summary() == run(scenario).summary()


def test_a_saved_result_opens_whole_and_its_scenario_makes_it_again(tmp_path):
    result = run(**BUSY, runs=3)
    result.save(tmp_path)
    opened = load_result(tmp_path)
    assert opened.summary() == result.summary()
    assert opened.files == result.files
    assert "def argmax" in opened.files["noma_firmware/values.py"]
    assert (opened.holders == result.holders).all()
    assert run(tmp_path / "scenario.toml").summary() == result.summary()


def test_saving_never_destroys_an_earlier_result_or_trace(tmp_path):
    run(frames=100, trace=tmp_path / "trace.csv").save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("?*.*")}
    with pytest.raises(InputError, match="already holds"):
        run(frames=200).save(tmp_path)
    with pytest.raises(InputError, match="already exists"):
        run(trace=tmp_path / "trace.csv")
    assert {path: path.read_bytes() for path in tmp_path.rglob("?*.*")} == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("result.json", '{"format": 99, "version": "9.0"}', "Upgrade"),
        ("result.json", "{", "is damaged: Expecting"),
        ("arrays.npz", "PK", "is damaged: "),
    ],
)
def test_a_damaged_or_newer_result_is_named_as_such(tmp_path, name, text, message):
    run(frames=100).save(tmp_path)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_result(tmp_path)
