"""A trial gives the result of a plain run."""

from pathlib import Path
from random import Random

import psutil
import pytest

from noma_emulator import load_result, run, urllc
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.outcome import TrialError
from noma_emulator.trials.runner import trial
from noma_host.errors import InputError
from tests.conftest import MY_AGENT, NAPPER
from tests.support.wired_board import assert_same, at_frame, ctrl_c_at, hostile, is_frame

pytest_plugins = ["tests.support.board_fixtures"]
pytestmark = pytest.mark.usefixtures("new_board")

DRAFT = """from micropython import const
from noma_firmware.rng import below
ROW_TYPE = "d"
_MEAN = const(2)
def state_words(settings): return 3
def reset(state, settings): state[_MEAN] = 0.5
def choose(state, settings): return below(state, 13) if state[_MEAN] > 0.2 else 1
def learn(state, settings, ack): state[_MEAN] += 0.1 * (ack - state[_MEAN])
"""
BUSY_CELL = {
    "group": [
        {"agent": "ucb", "devices": 3, "replace_rate": 0.01},
        {"agent": "hold", "devices": 4, "traffic": "bernoulli", "arrival_rate": 0.2},
        {"agent": "q2", "devices": 9, "leave_rate": 0.01, "join_rate": 0.05},
    ],
    "event": [{"frame": 100, "replace": 0.5}],
    "ack_loss": 0.1,
    "frames": 300,
    "runs": 3,
}


def test_traffic_churn_groups_lost_acks_and_runs_are_as_in_a_run():
    done = trial(virtual_boards=2, per_board=5, trace="trial.csv", **BUSY_CELL)
    assert_same(done.result, expected := run(trace="run.csv", **BUSY_CELL))
    assert done.summary.items() >= expected.summary().items()
    assert Path("trial.csv").read_text() == Path("run.csv").read_text()
    assert [(board["frames"], board["devices"][-1]) for board in done.boards] == [
        (900, 4),
        (900, 9),
    ]
    assert "MicroPython" in done.boards[0]["runtime"]
    assert done.folder is None


@pytest.mark.parametrize("frame", [150, 450])
def test_ctrl_c_saves_and_the_trial_goes_on_to_the_same_result(new_board, frame):
    board = new_board()
    board.down = ctrl_c_at(frame)
    with pytest.raises(TrialError, match="interrupted") as error:
        trial(port=board.plug().port, per_board=10, out="out", trace="trial.csv", **BUSY_CELL)
    assert error.value.interrupted
    assert load_result("out").frames == (151 if frame < 300 else 300)
    with pytest.raises(InputError, match="unfinished trial"):
        trial(virtual_boards=1, out="out")
    with pytest.raises(InputError, match="other settings"):
        trial(out="out", resume=True, seed=1)
    health = trial(out="out", resume=True).boards[0]
    assert (health["frames"], health["lost_frames"], health["resets"]) == (900, 0, 0)
    assert_same(load_result("out"), run(trace="run.csv", **BUSY_CELL))
    assert Path("trial.csv").read_text() == Path("run.csv").read_text()
    with pytest.raises(InputError, match="is finished"):
        trial(out="out", resume=True)


@pytest.mark.parametrize(("on_boards", "plain"), [(trial, run), (granted_trial, urllc.run)])
def test_a_stopped_trials_trace_makes_way_for_a_retry_and_goes_on_where_it_is_then(
    new_board, on_boards, plain
):
    board = new_board()
    board.down = ctrl_c_at(20)
    with pytest.raises(TrialError, match="interrupted"):
        on_boards(port=board.plug().port, frames=40, trace="trial.csv")
    on_boards(virtual_boards=1, frames=60, seed=1, trace="trial.csv")
    on_boards(resume=True, virtual_boards=1)
    for name, settings in (
        ("trial", {"frames": 60, "seed": 1}),
        ("trial-unfinished-1", {"frames": 40}),
    ):
        plain(trace=f"run-{name}.csv", **settings)
        assert Path(f"{name}.csv").read_text() == Path(f"run-{name}.csv").read_text()
    assert not list(Path().glob(".*"))
    with pytest.raises(InputError, match="already exists"):
        on_boards(virtual_boards=1, frames=40, trace="trial.csv")


def test_a_resumed_trial_never_cuts_a_trace_that_has_taken_its_own_ones_place(new_board):
    board = new_board()
    board.down = ctrl_c_at(20)
    with pytest.raises(TrialError, match="interrupted"):
        trial(port=board.plug().port, frames=40, trace="trace.csv")
    Path("trace.csv").unlink()
    run(frames=60, trace="trace.csv")
    whole = Path("trace.csv").read_text()
    with pytest.raises(InputError, match="is now another job's"):
        trial(resume=True, virtual_boards=1)
    assert Path("trace.csv").read_text() == whole


def test_a_board_is_told_only_its_own_acks(new_board):
    boards = [new_board().plug() for _ in range(2)]
    trial(port=[board.port for board in boards], frames=200, trace="trace.csv")
    rows = [line.split(",") for line in Path("trace.csv").read_text().split()[1:]]
    for device, board in enumerate(boards):
        payloads = [line[6:-5] for line in dict.fromkeys(board.requests) if line[:3] == b"#1F"]
        told = [frame for frame, digits in enumerate(payloads[1:]) if digits in (b":", b"2")]
        assert told == [int(row[0]) for row in rows if (row[1], row[5]) == (str(device), "1")]


def test_all_boards_are_asked_before_any_has_answered(new_board):
    first, second = new_board(), new_board()

    def frames(board):
        return len({line.lstrip(b"\r") for line in board.requests if is_frame(line)})

    first.down = lambda line: [line] * (frames(second) >= frames(first))
    second.down = lambda line: [line] * (frames(first) >= frames(second))
    done = trial(port=[first.plug().port, second.plug().port], frames=5, silence_s=5)
    assert_same(done.result, run(frames=5))


@pytest.mark.parametrize("ptys", [True, False])
def test_virtual_boards_run_under_cpython_and_over_pipes_and_are_restarted(monkeypatch, ptys):
    monkeypatch.setattr("noma_host.boards.virtual.desktop_micropython", lambda: None)
    monkeypatch.setattr("noma_host.boards.virtual._HAS_PTYS", ptys)
    others, killed = psutil.Process().children(), []

    def kill_one(glance):
        if glance.done and not killed:
            killed.append(next(p for p in psutil.Process().children() if p not in others))
            killed[0].kill()

    done = trial(virtual_boards=1, frames=300, frame_rate=1000, watch=kill_one)
    assert_same(done.result, run(frames=300))
    assert (done.boards[0]["resets"], done.boards[0]["runtime"][:7]) == (1, "CPython")
    assert psutil.Process().children() == others


def test_a_user_s_agent_is_sent_to_a_board_that_lacks_it(new_board):
    board = new_board().plug()
    before = sorted(board.folder.rglob("*"))
    done = trial(agent=MY_AGENT, port=board.port, per_board=3, frames=300)
    assert_same(done.result, run(agent=MY_AGENT, frames=300))
    assert sorted(board.folder.rglob("*")) == before


def test_a_draft_runs_on_virtual_boards_only(new_board):
    Path("draft.py").write_text(DRAFT)
    done = trial(agent="draft.py", virtual_boards=1, frames=300)
    assert_same(done.result, run(agent="draft.py", frames=300))
    board = new_board().plug()
    with pytest.raises(InputError, match="not fit for a board"):
        trial(agent="draft.py", port=board.port)
    assert board.received == b""


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "needs a board"),
        ({"virtual_boards": 5, "per_board": 5}, "carry 25 devices, but the cell has 24"),
        ({"virtual_boards": 1, "per_board": 49}, "per_board = 49"),
        ({"virtual_boards": 1, "per_board": 25, "devices": 99, "slots": 22}, "room for 24"),
        ({"virtual_boards": 65}, "virtual_boards = 65"),
        ({"port": ["a", "./a"]}, "named twice"),
        ({"virtual_boards": 1, "silence_s": 0}, "silence_s = 0"),
        ({"resume": True}, "no unfinished trial"),
    ],
)
def test_a_trial_that_cannot_be_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        trial(**settings)


@pytest.mark.parametrize(
    "settings", [{"scheduler": "greedy", "runs": 2}, {"scheduler": "q", "episodes": 3}]
)
def test_a_granted_trial_on_a_hostile_wire_gives_the_desktop_s_result(new_board, settings):
    board, settings = new_board(), settings | {"frames": 520, "load": "heavy"}
    noisy, rebooting = hostile(Random(1), 0.02), at_frame(60, lambda line: board.reboot())
    board.down = lambda line: [piece for each in rebooting(line) for piece in noisy(each)]
    boards = {"port": board.plug().port, "virtual_boards": 1, "per_board": 12}
    done = granted_trial(trace="trial.csv", **boards, **settings)
    assert_same(done.result, urllc.run(trace="run.csv", **settings))
    assert Path("trial.csv").read_text() == Path("run.csv").read_text()
    assert [(each["resets"], each["twin_mismatches"]) for each in done.boards] == [(1, 0), (0, 0)]


def test_a_board_is_sent_its_grant_and_answers_with_its_size(new_board):
    board = new_board().plug()
    granted_trial(port=board.port, frames=40, trace="trace.csv")
    rows = [line.split(",") for line in Path("trace.csv").read_text().split()[1::20]]
    replies = {line[3:6]: line for line in board.replies}
    grants = [line for line in dict.fromkeys(board.requests) if line[:3] == b"#1G"]

    def number(line):
        return int("".join(f"{byte - 48:06b}" for byte in line[6:-5]), 2)

    assert len(rows) == len(grants) - 1 == 40
    for row, grant in zip(rows, grants, strict=False):
        assert number(grant) >> 13 & 1023 == int(row[2])
        assert (number(grant) & 8191) / 4096 == pytest.approx(float(row[4]), abs=1 / 4096)
        assert number(replies[grant[3:6]]) == int(row[5])
        assert max(len(grant), len(replies[grant[3:6]])) <= 16


def test_boards_sleep_and_hear_their_queues_as_their_twins_do(new_board):
    board = new_board()
    board.down = at_frame(170, lambda line: board.reboot())
    cell = {"agent": NAPPER, "devices": 14, "frames": 400, "slots": 2, "ack_loss": 0.2}
    cell |= {"traffic": "periodic", "period": 25, "jitter": 25, "queue": 2, "retry_limit": 2}
    cell |= {"replace_rate": 0.002, "warmup": 90, "deadline": 30, "wake_uj": 5}
    done = trial(port=board.plug().port, virtual_boards=1, per_board=6, **cell)
    assert_same(done.result, run(**cell))
    assert [(each["resets"], each["twin_mismatches"]) for each in done.boards] == [(1, 0), (0, 0)]
    with pytest.raises(InputError, match=r"room for 12 devices of napper\.py"):
        trial(virtual_boards=1, per_board=13, **cell)
