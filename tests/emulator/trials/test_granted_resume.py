"""A granted trial that was stopped goes on to the result of a plain run."""

from pathlib import Path

import pytest

from noma_emulator import TrialError, granted_trial, trial, urllc
from noma_host.errors import InputError
from tests.support.wired_board import assert_same, ctrl_c_at, unchanged

pytest_plugins = ["tests.support.board_fixtures"]

REMEMBERING = """import numpy as np
total = 0
def schedule(gains, bits):
    global total
    total += bits.sum()
    return np.random.permutation(20) % 5, np.full(20, 0.25 / (1 + total % 3))
"""


def stopped_at(frame, board, **settings):
    board.down = ctrl_c_at(frame)
    with pytest.raises(TrialError, match="To go on: noma urllc --resume night") as error:
        granted_trial(port=board.plug().port, per_board=3, out="night", **settings)
    board.down = unchanged
    assert not error.value.trial.summary["finished"]


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (20, {"scheduler": "random"}),
        (90, {"scheduler": "sarsa-lambda", "episodes": 3, "steps": 50, "runs": 3}),
        (20, {"scheduler": "mine.py"}),
    ],
)
def test_it_ends_as_a_run_does_with_the_same_trace(new_board, frame, settings):
    Path("mine.py").write_text(REMEMBERING)
    expected = urllc.run(frames=60, trace="run.csv", **settings)
    stopped_at(frame, new_board(), frames=60, trace="trial.csv", **settings)
    Path("mine.py").unlink()
    done = granted_trial(resume=True, out="night")
    assert_same(urllc.load_result("night"), expected)
    assert Path("trial.csv").read_text() == Path("run.csv").read_text()
    assert done.boards[0]["frames"] == 60 * len(expected.curve)
    assert not Path("night/checkpoint").exists()


def test_it_is_kept_from_other_commands_and_settings_and_goes_on_with_other_boards(new_board, noma):
    stopped_at(20, new_board(), frames=60)
    for wrong, message in (
        (lambda: trial(resume=True, out="night"), "another command's trial: noma urllc --resume"),
        (lambda: granted_trial(virtual_boards=1, out="night"), "unfinished.*noma urllc --resume"),
        (lambda: granted_trial(resume=True, out="night", seed=1), "other settings: seed"),
    ):
        with pytest.raises(InputError, match=message):
            wrong()
    summary = noma.json("urllc", "--resume", "night", "--virtual-boards", 2)
    assert summary["mean_error"] == urllc.run(frames=60).mean_error[0]


def test_a_scheduler_that_does_not_repeat_itself_is_not_resumed(new_board):
    Path("mine.py").write_text(REMEMBERING.replace("np.random.", "np.random.default_rng()."))
    stopped_at(20, new_board(), frames=60, scheduler="mine.py")
    with pytest.raises(InputError, match=r"mine\.py schedules the first 2\d frames otherwise"):
        granted_trial(resume=True, out="night")


def test_a_scheduler_that_fails_leaves_the_frames_before_it_saved(new_board):
    counting = REMEMBERING.replace("bits.sum()", "1")
    Path("mine.py").write_text(counting.replace("0.25 /", "(0.25 + 9 * (total > 7)) /"))
    with pytest.raises(TrialError, match=r"mine\.py: in frame 7 of run 0") as error:
        granted_trial(port=new_board().plug().port, scheduler="mine.py", frames=60)
    assert urllc.load_result(error.value.trial.folder).frames == 7
