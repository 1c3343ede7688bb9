"""A trial that keeps the frame clock. The clock is a fake, so the host's speed plays no part."""

from pathlib import Path

import pytest

from noma_emulator import run
from noma_emulator.trials import rig
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.outcome import TrialError
from noma_emulator.trials.runner import trial
from noma_emulator.trials.twins import Twins
from noma_host.errors import InputError
from noma_tools.boards.view import show_trial
from noma_tools.reports import report
from tests.conftest import NAPPER
from tests.support.pages import read_csv
from tests.support.wired_board import assert_same, at_frame, ctrl_c_at

pytest_plugins = ["tests.support.board_fixtures"]
pytestmark = pytest.mark.usefixtures("new_board")

TIMED = {"frame_ms": 125, "frames": 100}


class World:
    """Time passes only in a sleep, in the frames in which the wire is `cut`, and by `work_s`."""

    def __init__(self):
        self.now, self.frame, self.cut, self.work_s = 0.0, 0, (), {}

    def monotonic(self):
        self.now += (self.frame in self.cut) / 1024
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def wire(self, line):
        return [] if self.frame in self.cut else [line]


@pytest.fixture
def world(monkeypatch):
    world, step = World(), Twins.step

    def stepping(twins):
        world.frame = twins.batch.frame
        world.now += world.work_s.get(world.frame, 0)
        step(twins)
        world.frame = None

    monkeypatch.setattr("noma_emulator.trials.clock.time", world)
    monkeypatch.setattr(Twins, "step", stepping)
    return world


def frames_sent(device):
    return {
        int(row["frame"]) for row in read_csv(Path("trace.csv")) if int(row["device"]) == device
    }


def test_with_no_late_answer_it_keeps_the_clock_and_equals_the_run(world):
    Path("cell.toml").write_text("frame_ms = 125\nframes = 100\nruns = 2\nreal_time = true")
    done = trial("cell.toml", virtual_boards=2, per_board=2)
    assert_same(done.result, run(runs=2, **TIMED))
    assert world.now == pytest.approx(2 * 98 * 0.125)  # Frame 1 of each run starts the clock.
    assert [(board["frames"], board["late_frames"]) for board in done.boards] == [(200, 0)] * 2
    assert done.summary["pace_notes"] == []


@pytest.mark.parametrize("way", ["up", "down"])
def test_a_late_answer_is_a_missed_frame_for_that_board_alone(world, new_board, way):
    world.cut, board = range(20, 23), new_board()
    setattr(board, way, world.wire)
    settings = {"agent": "aloha", "p": 1, "trace": "trace.csv", "out": "out", **TIMED}
    done = trial(port=board.plug().port, real_time=True, **settings)
    assert frames_sent(0) == set(range(100)) - {20, 21, 22}
    assert frames_sent(1) == set(range(100))
    [health] = done.boards
    assert (health["frames"], health["late_frames"], health["twin_mismatches"]) == (100, 3, 0)
    assert health["worst_round_trip_ms"] > health["round_trip_ms"]
    assert world.now == pytest.approx(98 * 0.125)
    assert "missed 3 frames of 125 ms" in report("out").read_text(encoding="utf-8")


@pytest.mark.parametrize("cut", [range(20, 24), range(20, 70), range(97, 100)])
@pytest.mark.parametrize(
    "cell",
    [
        {"agent": "ucb", "replace_rate": 0.05},
        {"agent": NAPPER, "traffic": "bernoulli", "arrival_rate": 0.3},
    ],
)
def test_a_board_that_is_behind_stays_in_step_with_its_twins(world, new_board, cell, cut):
    world.cut, board = cut, new_board()
    board.up = world.wire
    [health] = trial(port=board.plug().port, per_board=2, real_time=True, **cell, **TIMED).boards
    assert (health["late_frames"], health["twin_mismatches"]) == (len(cut), 0)
    assert (health["frames"] < 100) == (len(cut) == 50)  # That far behind, it skips some.


def test_a_board_that_reboots_misses_frames_and_is_restored(world, new_board):
    board = new_board()
    board.down = at_frame(30, lambda line: board.reboot() or [line])
    [health] = trial(port=board.plug().port, real_time=True, **TIMED).boards
    assert (health["resets"], health["late_frames"], health["twin_mismatches"]) == (1, 1, 0)


def test_a_late_wrong_answer_is_a_mismatch_in_its_own_frame(world, new_board, monkeypatch):
    world.cut, board = range(20, 23), new_board()
    board.up, asked = world.wire, rig.Remote.step

    def step(remote, kind, fields, rows):
        frame = world.frame
        return [value + (frame == 20) for value in (yield from asked(remote, kind, fields, rows))]

    monkeypatch.setattr(rig.Remote, "step", step)
    with pytest.raises(TrialError, match="in frame 20:"):
        trial(port=board.plug().port, real_time=True, **TIMED)


def test_a_silent_board_ends_the_trial_or_its_twins_stand_in(world, new_board):
    world.cut, board = range(20, 10_000), new_board()
    board.up = world.wire
    settings = {"port": board.plug().port, "frame_ms": 125, "real_time": True, "silence_s": 0.2}
    with pytest.raises(TrialError, match="has been silent"):
        trial(**settings)
    world.frame = None
    [health] = trial(keep_going=True, frames=200, **settings).boards
    assert health["late_frames"] > 0
    assert health["late_frames"] + health["lost_frames"] == 180


def test_it_resumes_in_real_time_to_the_same_result(world, new_board):
    world.cut, board = (20, 21, 60), new_board()
    board.up = world.wire
    whole = trial(port=board.plug().port, real_time=True, **TIMED)
    board.down = ctrl_c_at(40)
    with pytest.raises(TrialError, match="interrupted"):
        trial(port=board.port, real_time=True, out="out", **TIMED)
    resumed = trial(out="out", resume=True)
    assert resumed.boards[0]["late_frames"] == 3
    assert_same(resumed.result, whole.result)


def test_a_slow_host_is_named_and_no_board_is_blamed(world, capsys):
    world.work_s = {10: 0.15, 20: 0.5, 21: 0.5}  # The first leaves over half of the frame.
    done = trial(virtual_boards=1, real_time=True, **TIMED)
    assert (done.summary["host_late_frames"], done.boards[0]["late_frames"]) == (2, 0)
    show_trial(lambda watch: done, lambda summary: None, as_json=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "0 late frames, and a worst round trip of" in printed
    assert "could not keep up in 2 of the frames" in printed


def test_a_frame_rate_that_is_not_reached_gets_word(world):
    world.work_s = dict.fromkeys(range(2000), 1 / 43)
    [note] = trial(virtual_boards=1, frames=2000, frame_rate=1000).summary["pace_notes"]
    assert "frame_rate is 1,000, but the trial kept only 43 frames a second" in note
    assert trial(virtual_boards=1, frames=50, frame_rate=40).summary["pace_notes"] == []


@pytest.mark.parametrize(
    ("start", "settings", "cause"),
    [
        (trial, {}, "set frame_ms"),
        (trial, {"frame_ms": 10, "frame_rate": 5}, "Leave out frame_rate"),
        (granted_trial, {}, "for `noma trial`"),
    ],
)
def test_real_time_without_one_frame_clock_is_refused(start, settings, cause):
    with pytest.raises(InputError, match=cause):
        start(virtual_boards=1, real_time=True, **settings)
