"""examples/radio_loop.py itself, on fake boards."""

import json
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest

from noma_emulator import load_scenario, run
from tests.support import fake_sensor
from tests.support.fake_sensor import Board, airtime_ms
from tests.support.sensor_cell import EXAMPLE, SCENARIO, load_example, play_cell

pytest_plugins = ["tests.support.board_fixtures"]

HOUR, DAY = 3600, 86_400  # In frames.
CHIPS = ["pico", "esp32"]


@pytest.fixture
def play(tmp_path):
    def play(frames, constants=None, **changes):
        board = Board(frames, **changes)
        return board.play(lambda: load_example(board, tmp_path / "state", **constants or {}))

    return play


def test_the_frame_has_room_for_loras_airtimes():
    # By hand: 25.25 and 55.25 symbols of 1.024 ms.
    assert [airtime_ms(1), airtime_ms(20)] == pytest.approx([25.856, 56.576])
    example = load_example(Board(0), None)
    allowed = np.array([example.BEACON_MS, example.PACKET_MS, example.ACK_MS])
    assert all(allowed >= [airtime_ms(2), airtime_ms(20), airtime_ms(12)])
    assert example.slot_ms(example.SLOTS) + example.ACK_MS < example.FRAME_MS - example.READ_MS


def test_a_crowd_of_copies_gets_the_delivery_and_energy_of_the_scenario(tmp_path):
    crowd = {"devices": 160, "frames": "40 min"}
    result, boards = run(SCENARIO, **crowd), play_cell(load_scenario(SCENARIO, **crowd), tmp_path)
    summary = result.summary()
    assert summary["losses"]["collision"] > 0.2
    assert summary["delivery_ratio"] < 1
    assert [len(board.readings) for board in boards] == result.offered[0].tolist()
    assert [len(board.delivered) for board in boards] == result.delivered[0].tolist()
    assert sum(len(board.sends) for board in boards) == summary["transmissions"]
    energies_uj = np.array([board.energy_uj() for board in boards])
    assert energies_uj.sum() == pytest.approx(result.energy_uj.sum(), rel=0.015)
    assert energies_uj == pytest.approx(result.energy_uj[0], rel=0.04)


def test_the_radio_is_off_while_it_backs_off(play):
    board = play(HOUR, is_acked=lambda *_: False)
    assert len(board.sends) < HOUR / 5
    assert board.spent_ms["listen"] < 100 * len(board.sends)  # A beacon and the ACKs take 72 ms.


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("period", [60, 900])
def test_early_wakings_bring_no_more_sends_or_saves(play, chip, period):
    constants = {"PERIOD": period, "FRAMES_PER_SAVE": 1000}
    shares = iter([0, 0, 0.5, 0, 0.1, 0.9] * 10_000)
    board = play(HOUR - 1, constants, chip=chip, slept_ms=lambda ms: ms * next(shares))
    assert [send[0] for send in board.sends] == list(range(0, HOUR, period))
    assert 1 <= len(board.saves) <= 3


def test_a_light_sleep_that_never_sleeps_keeps_the_period(play):
    board = play(170, chip="pico", slept_ms=lambda ms: 0)
    assert ([send[0] for send in board.sends], board.saves) == ([0, 60, 120], [])


@pytest.mark.parametrize("chip", CHIPS)
def test_it_saves_once_a_day_and_keeps_time_as_its_counters_wrap(play, chip):
    board = play(2 * DAY + 30, {"PERIOD": 900}, chip=chip, first_tick=2**30 - 5000, ppm=-100)
    assert [send[0] for send in board.sends] == list(range(0, 2 * DAY + 30, 900))
    assert len(board.saves) == 2
    assert board.boots == (193 if chip == "esp32" else 1)


@pytest.mark.parametrize("ppm", [-10_000, 10_000])
def test_a_poor_clock_meets_its_frames(play, ppm):
    board = play(HOUR - 100, {"PERIOD": 900, "DRIFT_PPM": 11_000}, ppm=ppm)
    assert [send[0] for send in board.sends] == [0, 900, 1800, 2700]


@pytest.mark.parametrize("fault", [{"ppm": -10_000}, {"ppm": 10_000}, {"read_ms": 2500}])
def test_a_worse_clock_or_slower_reading_than_it_allows_for_loses_nothing(play, fault):
    assert play(HOUR - 100, {"PERIOD": 900}, **fault).acked == [0, 1, 2, 3]


def test_deep_sleep_keeps_the_queue_and_all_that_it_learned(play):
    cell = {"constants": {"PERIOD": 900}, "is_acked": lambda frame, slot, dbm: frame % 5 == slot}
    cell["beacon"] = lambda frame: None if 5000 < frame < 9000 else frame
    pico, esp32 = (play(5 * HOUR, chip=chip, **cell) for chip in CHIPS)
    assert esp32.boots > 20
    assert esp32.sends == pico.sends


def test_readings_go_out_again_after_36_without_an_ack(play):
    board = play(HOUR, is_acked=lambda frame, *_: frame >= 36 * 60)
    assert set(board.acked) >= set(range(37, 60))


def test_it_recovers_from_a_day_without_an_ack(play):
    board = play(DAY + 6 * HOUR, is_acked=lambda frame, *_: frame >= DAY)
    assert set(board.acked) >= set(range(29 * 60, 30 * 60))


@pytest.mark.parametrize("chip", CHIPS)
def test_it_searches_sparingly_for_a_station_that_is_off_and_then_restarts(play, chip):
    def beacon(frame):
        return frame if frame < 590 else None if frame < 2 * HOUR else frame - 2 * HOUR

    board = play(3 * HOUR - 1, chip=chip, beacon=beacon)
    assert board.spent_ms["listen"] < 0.01 * board.end_ms
    assert board.acked[:18] == list(range(18))  # Ten before, and a queue of eight.
    assert set(board.acked) >= set(range(126, 180))  # A pause is at most five readings.
    assert all(55_000 < b - a < 65_000 for a, b in pairwise(board.readings))


@pytest.mark.parametrize("chip", CHIPS)
def test_after_a_reset_it_goes_on_from_its_last_save(play, chip):
    cell = {"chip": chip, "is_acked": lambda frame, slot, dbm: dbm == 0}
    fresh = play(600, **cell)
    board = play(HOUR + 630, {"FRAMES_PER_SAVE": 600}, reset_at=(HOUR + 30) * 1000, **cell)
    after = [send for send in board.sends if send[0] >= HOUR + 30]
    assert board.boots == 2
    assert len(set(board.acked) & set(range(61, 71))) == 10
    assert len(after) < len(fresh.sends)


ON_MICROPYTHON = """
import json, sys
from fake_sensor import Board
board = sys.modules["time"] = sys.modules["machine"] = Board(3500, chip=sys.argv[1])
board.first_tick = 2**30 - 5000
board.beacon = lambda frame: None if 800 < frame < 2000 else frame
def load_example():
    sys.modules.pop("radio_loop", None)
    example = __import__("radio_loop")
    example.PERIOD = example.FRAMES_PER_SAVE = 900
    return example
board.play(load_example)
print(json.dumps([board.acked, board.boots > 1]))
"""


@pytest.mark.parametrize("chip", CHIPS)
def test_it_runs_on_micropython(micropython, flashed, tmp_path, chip):
    shutil.copytree(flashed, tmp_path, dirs_exist_ok=True)
    for file in (EXAMPLE, fake_sensor.__file__):
        shutil.copy(file, tmp_path)
    command = [micropython, "-c", ON_MICROPYTHON, chip]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout) == [[0, 1, 2, 3], chip == "esp32"]
    assert (tmp_path / "agent.state").exists()
