"""Whatever a wire or a board does, a trial gives the result of a plain run, or ends saved."""

import threading
import time
from datetime import datetime
from random import Random

import pytest

from noma_emulator import load_result, run
from noma_emulator.agents.file import built_in_names
from noma_emulator.trials.outcome import TrialError
from noma_emulator.trials.runner import trial
from noma_host.boards import image, ports
from noma_host.errors import InputError
from tests.support.wired_board import assert_same, at_frame, hostile, is_frame, unchanged

pytest_plugins = ["tests.support.board_fixtures"]

FRAMES = 100


def faultless(board, **settings):
    """Run a trial with a board, check its result, and return it."""
    done = trial(port=board.port, frames=FRAMES, per_board=2, **settings)
    assert_same(done.result, run(frames=FRAMES))
    assert done.boards[0]["twin_mismatches"] == 0
    return done


@pytest.mark.parametrize("agent", built_in_names())
def test_a_hostile_wire_and_a_reboot_change_nothing(new_board, agent):
    board, random = new_board(), Random(agent)
    noisy, rebooting = hostile(random, 0.12), at_frame(60, lambda line: board.reboot())
    board.down = lambda line: [piece for each in rebooting(line) for piece in noisy(each)]
    board.up = hostile(random, 0.12)
    settings = {"agent": agent, "devices": 2000, "frames": 120, "seed": 5}
    done = trial(port=board.plug().port, virtual_boards=7, **settings)
    assert_same(done.result, run(**settings))
    assert [each["resets"] for each in done.boards] == [1] + [0] * 7
    assert done.boards[0]["retries"] > 5
    assert not any(each["lost_frames"] or each["twin_mismatches"] for each in done.boards)


def test_no_byte_is_a_control_byte_and_no_message_fills_a_usb_packet(new_board):
    board = new_board().plug()
    trial(port=board.port, agent="q2", devices=48, per_board=48, frames=50)
    assert set(board.received + b"".join(board.replies)) <= {*range(32, 127), *b"\r\n"}
    assert max(len(line.lstrip(b"\r")) for line in board.requests + board.replies) == 59


def test_a_frame_of_one_device_is_one_round_trip_of_at_most_16_bytes(new_board):
    board = new_board().plug()
    trial(port=board.port, agent="hold", slots=333_333, frames=20)
    frames = {line for line in board.requests if is_frame(line)}
    assert len(frames) == 20 + 1  # The last brings only the last ACK.
    assert {len(line) for line in frames} == {12}
    sequences = {line[3:6] for line in frames}
    assert {len(line) for line in board.replies if line[3:6] in sequences} == {15}


def test_noise_that_acts_as_ctrl_c_is_a_reboot(new_board):
    board = new_board()
    board.down = at_frame(30, lambda line: [b"\x03"])
    done = faultless(board.plug())
    assert done.boards[0]["resets"] == 1
    assert any("REPL" in fault["what"] for fault in done.faults)


def test_a_message_that_stops_halfway_does_not_block_the_board(new_board):
    board = new_board()
    board.down = at_frame(30, lambda line: [line[:7]])
    assert faultless(board.plug()).boards[0]["retries"] >= 1


def test_replies_that_arrive_only_with_the_next_one_are_matched_by_number(new_board):
    board, held = new_board(), []

    def late(line):
        if not 20 < len(board.replies) < 60:
            return [line]
        held.append(line)
        return held[-2:-1]

    board.up = late
    assert faultless(board.plug()).boards[0]["retries"] >= 10


def test_the_host_never_sends_a_burst_that_would_overflow_an_esp32(new_board):
    board, unanswered, most = new_board(), [], []

    def down(line):
        unanswered.append(line)
        most.append(sum(map(len, set(unanswered))))
        return [line]

    board.down, board.up = down, lambda line: unanswered.clear() or [line]
    trial(port=board.plug().port, agent="ucb", slots=200, frames=5)
    assert len(board.requests) > 70  # The table went in many chunks.
    assert max(most) < 260


def test_a_burst_of_junk_does_not_wedge_the_board(new_board):
    board = new_board()
    board.down = at_frame(30, lambda line: [b"#" + b"1" * 20_000, line])
    assert faultless(board.plug()).boards[0]["resets"] == 0


def test_a_board_that_reboots_on_opening_is_waited_for_and_is_no_reset(new_board):
    board = new_board()
    board.boot_log = b"ets Jul 29 2019\r\n\xf8\x00rst:0x1 (POWERON_RESET),boot:0x13\r\n#load:0x3f"
    board.down = lambda line: [line] if len(board.requests) > 2 else board.reboot() or []
    assert faultless(board.plug()).boards[0]["resets"] == 0


def test_a_board_left_in_its_boot_loader_is_named(new_board, monkeypatch):
    monkeypatch.setattr("noma_emulator.trials.rig.BOOT_S", 0.2)
    board = new_board()
    board.down = lambda line: (
        board.say(b"boot:0x3 (DOWNLOAD_BOOT)\r\nwaiting for download\r\n") or []
    )
    with pytest.raises(InputError, match=r"boot loader.*reset button"):
        trial(port=board.plug().port)


def test_a_modem_manager_s_commands_are_skipped(new_board):
    board = new_board()
    board.down = lambda line: [b"AT\r", b"AT+GCAP\r\n~\x00x\xf0~", line]
    assert faultless(board.plug()).boards[0]["resets"] == 0


def test_a_wire_that_echoes_and_rewrites_line_ends_does_no_harm(new_board):
    board = new_board()
    board.down = lambda line: board.say(line) or [line]
    board.up = lambda line: [line.replace(b"\n", b"\r\n")]
    assert faultless(board.plug()).boards[0]["resets"] == 0


def test_a_reboot_in_the_middle_of_a_restore_starts_it_again(new_board):
    board, writes = new_board(), []

    def down(line):
        writes.extend({line} - {*writes} if line[2:3] == b"W" else [])
        return [line] if writes[2:3] != [line] else board.reboot() or []

    board.down = down
    assert faultless(board.plug()).boards[0]["resets"] >= 1


def test_a_board_that_keeps_rebooting_ends_the_trial(new_board, monkeypatch):
    monkeypatch.setattr("noma_host.boards.remote._MOST_RESETS_IN_A_FRAME", 3)
    board = new_board()
    board.down = lambda line: board.reboot() or [line] if is_frame(line) else [line]
    with pytest.raises(TrialError, match="keeps rebooting"):
        trial(port=board.plug().port)


def replug_at(frame, board, then):
    def replug():
        board.unplug()
        time.sleep(0.3)
        then()

    board.down = at_frame(frame, lambda line: threading.Thread(target=replug).start())


def test_a_replugged_board_is_restored(new_board):
    board = new_board()
    replug_at(30, board, board.plug)
    done = faultless(board.plug())
    assert done.boards[0]["resets"] == 1
    gone = next(fault for fault in done.faults if "gone" in fault["what"])
    assert (gone["frame"], gone["port"]) == (30, board.port)
    assert abs(datetime.fromisoformat(gone["time"]).timestamp() - time.time()) < 300


@pytest.fixture
def on_usb(tmp_path, monkeypatch):
    """Every board that is plugged in shows as a CH340, which has no serial number."""

    def listed():
        names = sorted(map(str, tmp_path.glob("*.tty")))
        return [ports.UsbPort(name, "1A86:7523", None, "CH340") for name in names]

    monkeypatch.setattr(ports, "usb_ports", listed)


def test_boards_that_swap_ports_are_told_apart_by_chip_id(new_board, on_usb):
    first, second = (new_board(chip_id=bytes([n])).plug() for n in (1, 2))
    names = [first.port, second.port]
    replug_at(30, first, lambda: (second.unplug(), second.plug(names[0]), first.plug(names[1])))
    done = trial(port=names, frames=FRAMES, silence_s=10)
    assert_same(done.result, run(frames=FRAMES))
    assert [(each["port"], each["chip_id"]) for each in done.boards] == [
        (names[1], "01"),
        (names[0], "02"),
    ]


def test_a_board_is_followed_to_a_newly_appeared_port_only(new_board, on_usb, tmp_path):
    board, bystander, stranger = (new_board(chip_id=bytes([n])) for n in (1, 2, 3))
    bystander.plug()
    replug_at(30, board, lambda: (stranger.plug(), board.plug(tmp_path / "moved.tty")))
    health = faultless(board.plug()).boards[0]
    assert (health["port"], health["chip_id"]) == (str(tmp_path / "moved.tty"), "01")
    assert bystander.received == b""
    assert {line.lstrip(b"\r")[2:3] for line in stranger.requests} == {b"H"}


def fall_silent_at(frame, board):
    def mute(line):
        board.down = lambda line: []

    board.down = at_frame(frame, mute)


def test_a_silent_board_ends_the_trial_saved_and_it_can_be_resumed(new_board):
    board = new_board()
    fall_silent_at(40, board)
    with pytest.raises(TrialError, match=r"silent for 0\.5 s.*\n.*--resume noma-trial-") as error:
        trial(port=board.plug().port, frames=FRAMES, silence_s=0.5)
    assert load_result(error.value.trial.folder).frames == 41
    assert "has been silent" in (error.value.trial.folder / "faults.log").read_text()
    board.down = unchanged
    resumed = trial(resume=True, silence_s=60)
    assert_same(load_result(resumed.folder), run(frames=FRAMES))


def test_with_keep_going_a_twin_stands_in_and_the_frames_are_counted(new_board):
    board = new_board()
    fall_silent_at(40, board)
    assert faultless(board.plug(), silence_s=0.5, keep_going=True).boards[0]["lost_frames"] == 60


def test_with_keep_going_a_board_that_comes_back_takes_over_again(new_board):
    board = new_board()
    fall_silent_at(10, board)

    def watch(glance):
        if glance.boards[0]["lost_frames"]:
            board.down = unchanged

    settings = {"silence_s": 0.5, "keep_going": True, "frame_rate": 60, "watch": watch}
    health = faultless(board.plug(), **settings).boards[0]
    assert 0 < health["lost_frames"] < 80
    assert (health["frames"] + health["lost_frames"], health["state"]) == (FRAMES, "ok")


def tamper(board, *lines):
    path = "noma_firmware/agents/aloha"
    source = image.sources()[f"{path}.py"]
    (board.folder / f"{path}.py").write_text("\n".join([source, *lines, ""]))


def test_a_choice_that_is_not_the_twin_s_fails_the_trial_at_its_frame(new_board):
    board = new_board()
    tamper(
        board,
        "right, calls = choose, []",
        "def choose(s, t): return calls.append(0) or right(s, t) ^ (len(calls) == 18)",
    )
    with pytest.raises(TrialError, match="twin mismatch in frame 17: device 0") as error:
        trial(port=board.plug().port, agent="aloha")
    assert error.value.trial.boards[0]["twin_mismatches"] == 1


def test_a_state_that_is_not_the_twin_s_fails_the_trial_at_its_end(new_board):
    board = new_board()
    tamper(board, "def learn(state, settings, ack): state[0] ^= 1")
    with pytest.raises(TrialError, match="another state than its twin"):
        trial(port=board.plug().port, agent="aloha", frames=1)


@pytest.mark.parametrize(
    ("module", "words"), [("agents/ucb", "cannot load ucb"), ("wire", "printed 'ValueError")]
)
def test_an_mpy_of_another_kind_gets_the_fix(new_board, monkeypatch, module, words):
    monkeypatch.setattr("noma_emulator.trials.rig.BOOT_S", 3)
    board = new_board()
    path = board.folder / f"noma_firmware/{module}.mpy"
    path.write_bytes(b"M\x05" + path.read_bytes()[2:])
    with pytest.raises(InputError, match=f"{words}.*incompatible .mpy.*noma flash --port"):
        trial(port=board.plug().port)


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [("wire", "VERSION = const(1)", "VERSION = const(2)"), ("build", "", "BUILD = 7")],
)
def test_firmware_of_another_version_gets_the_fix(new_board, module, old, new):
    board, path = new_board(), f"noma_firmware/{module}.py"
    (board.folder / path).write_text(image.sources().get(path, "").replace(old, new))
    with pytest.raises(InputError, match=r"version.*noma flash --port"):
        trial(port=board.plug().port)


@pytest.mark.parametrize("per_board", [1, 2])
def test_a_table_that_will_not_fit_is_refused_before_any_frame(new_board, per_board):
    board = new_board(options=["-X", "heapsize=200K"]).plug()
    slots = {1: 40, 2: 30}[per_board]  # 4 (1 + 3 K)^2 words: 234 kB, and twice 132 kB.
    with pytest.raises(InputError, match=r"need 2\d\d,\d+ bytes.*free memory"):
        trial(port=board.port, agent="q1", slots=slots, per_board=per_board)
    assert not any(map(is_frame, board.requests))
