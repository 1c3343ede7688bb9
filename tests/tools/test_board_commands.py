"""`noma flash`, `noma boards` and `noma trial`."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from noma_emulator import load_result, run, urllc
from noma_emulator.trials.runner import trial
from noma_host.boards import image, ports
from noma_host.errors import InputError, NomaError
from noma_tools.boards.files import Folder
from noma_tools.boards.flashing import flash, flash_folder
from noma_tools.cli import noma as cli
from tests.conftest import MY_AGENT, ROOT
from tests.support.wired_board import assert_same, contents, wait_for

pytest_plugins = ["tests.support.board_fixtures"]

USER_S_MAIN = "import time\nwhile True: time.sleep(0.01)\n"


def test_a_blank_board_is_flashed_through_mpremote_and_runs_a_trial(noma, new_board):
    board = new_board(blank=True, chip_id=b"\xe6\x61").plug()
    [flashed] = noma.json("flash", "--port", board.port, "--agent", MY_AGENT)["flashed"]
    assert (flashed["chip_id"], flashed["note"]) == ("e661", None)
    [listed] = noma.json("boards", "--port", board.port)["boards"]
    assert (listed["chip_id"], listed["firmware"]) == ("e661", "current")
    board.requests.clear()
    done = trial(agent=MY_AGENT, port=board.port, frames=200)
    assert_same(done.result, run(agent=MY_AGENT, frames=200))
    assert not any(line[:3] == b"#1S" for line in board.requests)  # It ran the flashed agent.


def test_native_code_that_chooses_wrongly_is_replaced_by_bytecode(new_board, monkeypatch):
    def faulty(path, source, **options):
        wrong = f"{source}\ndef choose(state, settings): return 1"
        return image.compile_module(path, wrong) if path.endswith("/aloha.py") else None

    monkeypatch.setattr("noma_tools.boards.native.compile_native", faulty)
    board = new_board().plug()
    before = contents(board.folder)
    flashed = flash(board.port)
    assert flashed.native is None
    assert "aloha did not choose as its twin" in flashed.note
    assert contents(board.folder) == before


@pytest.mark.parametrize(
    ("architecture", "number"),
    [("armv6m", 4), ("armv7emsp", 7), ("xtensawin", 10), ("rv32imc", 11)],
)
def test_agents_and_the_codec_compile_for_each_board_and_the_device_loop_stays_bytecode(
    tmp_path, architecture, number
):
    flash_folder(tmp_path, [MY_AGENT], architecture=architecture)
    kinds = {path.stem: path.read_bytes()[2] >> 2 for path in tmp_path.rglob("*.mpy")}
    assert {kinds[name] for name in ("ucb", "hold", "share", "my_agent", "rng", "wire")} == {number}
    assert {kinds[name] for name in ("console", "board", "rows", "agent")} == {0}


def test_a_user_s_main_is_kept_unless_they_consent_and_then_it_is_renamed(noma, new_board):
    board = new_board()
    (board.folder / "main.py").write_text(USER_S_MAIN)
    before = contents(board.folder)
    refusal = noma("flash", "--port", board.plug().port, status=2).stderr
    assert "main.py" in refusal
    assert "--force" in refusal
    assert (contents(board.folder), board.state) == (before, "main")
    (board.folder / "main.py.backup").write_text("older")
    assert flash(board.port, bytecode=True, force=True).backups == ["main.py.backup1"]
    assert (board.folder / "main.py.backup1").read_text() == USER_S_MAIN
    assert (board.folder / "main.py.backup").read_text() == "older"


def test_a_library_leaves_main_alone_and_a_module_of_the_user_s_is_kept(tmp_path):
    (tmp_path / "main.py").write_text(USER_S_MAIN)
    for _ in range(2):
        flash_folder(tmp_path, library=True)
    assert (tmp_path / "main.py").read_text() == USER_S_MAIN
    (tmp_path / "noma_firmware/agents/ucb.py").write_text("# my own")
    with pytest.raises(InputError, match=r"agents/ucb\.py"):
        flash_folder(tmp_path, library=True)


def test_a_power_cut_while_flashing_leaves_whole_files_and_the_next_flash_mends_it(
    tmp_path, monkeypatch
):
    def cut(self, path, data):
        writes.append(path)
        write(self, path, data if len(writes) < 4 else data[:20])
        if len(writes) == 4:
            raise KeyboardInterrupt

    flash_folder(tmp_path / "new", architecture="armv6m")
    flash_folder(board := tmp_path / "board")
    whole, writes, write = {*contents(tmp_path).values()}, [], Folder.write
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", cut)
        with pytest.raises(KeyboardInterrupt):
            flash_folder(board, architecture="armv6m")
    assert all(path.read_bytes() in whole for path in board.rglob("*.mpy"))
    assert flash_folder(board, architecture="armv6m").backups == []
    assert sorted(contents(board).values()) == sorted(contents(tmp_path / "new").values())


def test_a_file_that_arrives_damaged_does_not_replace_the_old_one(new_board):
    board = new_board()
    (board.folder / "noma_firmware/wire.mpy").unlink()
    board.typed = lambda code: code.replace(b"w(b'M", b"w(b'N").replace(b'w(b"M', b'w(b"N')
    with pytest.raises(NomaError, match=r"wire\.mpy did not arrive whole"):
        flash(board.plug().port, bytecode=True)
    assert not (board.folder / "noma_firmware/wire.mpy").exists()


def test_an_old_micropython_is_refused_with_how_to_install_a_new_one(new_board):
    board = new_board(blank=True)
    board.typed = lambda code: code.replace(b"_.version[:3]", b"(1, 22, 2)")
    with pytest.raises(InputError, match=r"(?s)1\.22\.2.*1\.23 or later.*BOOTSEL.*esptool"):
        flash(board.plug().port)
    assert contents(board.folder) == {}


def test_a_board_that_gives_no_prompt_is_told_how_to_get_micropython(new_board, monkeypatch):
    monkeypatch.setattr("noma_tools.boards.repl.BOOT_S", 0.1)
    monkeypatch.setattr("noma_tools.boards.repl._PROMPT_S", 0.2)
    board = new_board(blank=True)
    board._in_main = board._in_friendly = lambda byte: None  # As if main.py ignored Ctrl-C.
    with pytest.raises(InputError, match=r"(?s)ignores Ctrl-C.*RPI_PICO.*esptool"):
        flash(board.plug().port)


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("draft.py", 'ROW_TYPE = "d"', "not fit for a board"),
        ("ucb.py", "", "another agent has that name"),
        ("it's mine.py", "", "only letters"),
        ("newer.py", "match 1:\n case 1: pass", r"cannot compile.*line \d+"),
    ],
)
def test_an_agent_that_cannot_be_flashed_is_refused(tmp_path, name, line, words):
    (tmp_path / name).write_text(f"{MY_AGENT.read_text()}\n{line}\n")
    with pytest.raises(InputError, match=words):
        flash_folder(tmp_path / "out", [tmp_path / name])
    assert not (tmp_path / "out").exists()


def test_a_port_that_was_only_found_is_never_written_to(new_board, monkeypatch):
    board = new_board().plug()
    found = [ports.UsbPort(board.port, "2E8A:0005", "e661", "Pico with MicroPython")]
    for module in (ports, "noma_tools.boards.choosing"):
        monkeypatch.setattr(f"{getattr(module, '__name__', module)}.usb_ports", lambda: found)
    for command in ("flash", "trial"):
        assert f"--port {board.port}" in str(CliRunner().invoke(cli, [command]).exception)
    assert "not asked" in CliRunner().invoke(cli, ["boards"]).output
    assert board.received == b""
    assert "current" in CliRunner().invoke(cli, ["boards", "--yes"]).output


def test_mip_installs_the_package(new_board):
    board = new_board(blank=True).plug()
    mpremote = [sys.executable, "-m", "mpremote", "connect", os.path.realpath(board.port)]
    install = ["mip", "--target", ".", "install", str(ROOT / "firmware" / "package.json")]
    copy = ["+", "cp", str(ROOT / "firmware" / "noma_firmware" / "main.py"), ":main.py"]
    subprocess.run([*mpremote, *install, *copy], check=True, capture_output=True, timeout=120)
    done = trial(port=board.port, frames=50)  # mpremote has left the board at its REPL.
    assert_same(done.result, run(frames=50))


def test_a_killed_trial_resumes_to_the_result_of_a_run(noma, new_board, tmp_path):
    cell = ["--frames", 3000, "--seed", 4, "--out", "out", "--virtual-boards", 2]
    command = noma.command("trial", *cell, "--frame-rate", 300, "--checkpoint-s", 0.1)
    state, stamps = tmp_path / "out/checkpoint/state.npz", set()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(
            lambda: state.exists() and (stamps.add(state.stat().st_mtime_ns), len(stamps) > 2)[1]
        )
        boards = psutil.Process(process.pid).children()
        with pytest.raises(InputError, match="another trial is running"):
            trial(out="out", resume=True)
        process.kill()
    wait_for(lambda: all(not b.is_running() or b.status() == "zombie" for b in boards))
    summary = noma.json("trial", *cell, "--resume", "--frame-rate", 1e6)
    assert summary.items() >= run(frames=3000, seed=4).summary().items()
    promised = {"lost_frames": 0, "resets": 0, "twin_mismatches": 0, "frames": 3000}
    assert all(board.items() >= promised.items() for board in summary["boards"])
    assert summary["boards"][0]["round_trip_ms"] > 0
    assert not state.parent.exists()


def test_the_live_view_shows_the_cell_and_ctrl_c_saves(noma, new_board, tmp_path):
    screen, terminal = os.openpty()
    command = noma.command("trial", "--virtual-boards", 1, "--frames", 1e9, "--json")
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    streams = {"stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(command, env=environment, **streams) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b"mismatches") < 3:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"--resume noma-trial-" not in shown:
            shown += os.read(screen, 4096)
        summary = json.load(process.stdout)
    os.close(screen)
    assert process.returncode == 130
    assert all(word in shown for word in (b"MicroPython", b"level 2", b"throughput", b"virtual-0"))
    [folder] = tmp_path.glob("noma-trial-*")
    assert load_result(folder).frames == summary["frames"] > 0
    assert not summary["finished"]


def test_a_granted_trial_prints_the_desktop_s_result(noma, new_board):
    summary = noma.json(
        "urllc", "--frames", 600, "--virtual-boards", 2, "--per-board", 3, "--out", "o"
    )
    expected = urllc.run(frames=600).summary()
    assert all(summary[key] == expected[key] for key in ("mean_error", "sum_rate", "curve"))
    assert [board["frames"] for board in summary["boards"]] == [600, 600]
    assert urllc.load_result("o").frames == 600
