"""Boards that are named by id, behind a bridge, or slow."""

import json
import socket
import time

import pytest
from click.testing import CliRunner

from noma_emulator import run
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.runner import trial
from noma_host.errors import InputError
from noma_tools.boards.flashing import flash
from noma_tools.cli import noma as cli
from tests.support.bridge import bridge
from tests.support.wired_board import assert_same, at_frame, is_frame, unchanged

pytest_plugins = ["tests.support.board_fixtures"]


def listed(port):
    done = CliRunner().invoke(cli, ["boards", "--port", port, "--json"], catch_exceptions=False)
    return json.loads(done.stdout)["boards"][0]


def test_an_id_names_a_board_in_every_command(new_board, usb):
    board = new_board(chip_id=b"\x0a\x0b").plug()
    usb(board.port, "FT123")
    assert flash("id:ft123", bytecode=True).place == board.port
    assert listed("id:0A0B")["serial_number"] == "FT123"
    assert trial(port="id:0a0b", frames=5).boards[0]["port"] == board.port
    assert granted_trial(port="id:FT123", frames=5).boards[0]["frames"] == 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pyserial's, about its thread.
@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_board_behind_a_bridge_is_flashed_and_outlasts_a_lost_connection(new_board, scheme):
    board = new_board(chip_id=b"\x07")
    (board.folder / "noma_firmware/wire.mpy").unlink()
    with bridge(board.plug(), scheme) as link:
        flashed = flash(link.url, bytecode=True, only=["ucb"])
        assert flashed.written == ["noma_firmware/wire.mpy"]
        board.down = at_frame(20, lambda line: setattr(link, "hang_up", True))
        done = trial(port=link.url, frames=50)
    assert_same(done.result, run(frames=50))
    assert any("gone" in fault["what"] for fault in done.faults)


@pytest.mark.parametrize("use", [flash, listed, lambda port: trial(port=port)])
@pytest.mark.parametrize("url", ["socket://127.0.0.1:{}", "socket://127.0.0.1", "sock://x"])
def test_a_bridge_that_is_off_or_misnamed_gets_the_fix(use, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot reach sock.*socket://HOST:PORT"):
            use(url.format(closed.getsockname()[1]))


@pytest.mark.parametrize("seconds", [9, 40])
def test_a_slow_boot_py_is_waited_for_and_runs_only_three_times(new_board, pass_time, seconds):
    board, boots = new_board(), []
    board.boot_py = lambda: boots.append(pass_time(seconds))
    assert flash(board.plug().port, bytecode=True, only=["ucb", "hold"]).note is None
    assert len(boots) == 3


def test_a_boot_py_that_never_ends_is_named(new_board, pass_time):
    board = new_board()
    board.boot_py = lambda: pass_time(300)
    with pytest.raises(InputError, match=r"boot\.py must end"):
        flash(board.plug().port, bytecode=True)


def test_a_trial_waits_for_a_board_that_boots_in_12_s(new_board, pass_time):
    def booting(line):
        board.down = unchanged
        pass_time(12)
        return []

    board = new_board()
    board.down = booting
    assert trial(port=board.plug().port, frames=5).faults == []


def test_a_board_with_no_firmware_is_not_waited_for_as_if_it_were_booting(new_board, monkeypatch):
    monkeypatch.setattr("noma_host.boards.link._REVIVE_EVERY_S", 0)
    monkeypatch.setattr("noma_host.boards.link._FIRST_RETRY_S", 0.05)
    board = new_board(blank=True).plug()
    with pytest.raises(InputError, match="lacks the firmware"):
        trial(port=board.port)
    assert board.received.count(b"\x03\x04") <= 3


def test_a_board_that_is_slow_to_import_and_to_step_has_no_faults(new_board):
    def slow(line):
        time.sleep(0.4 if line[2:3] == b"A" and board.requests.count(line) == 1 else 0)
        time.sleep(0.1 * is_frame(line))
        return [line]

    board = new_board()
    board.down = slow
    done = trial(port=board.plug().port, frames=3)
    assert (done.faults, done.boards[0]["retries"]) == ([], 0)
