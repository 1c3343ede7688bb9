"""What flashing again, `--only`, `--library` and `--remove` do to a board's files."""

import json

import pytest
from click.testing import CliRunner

from noma_emulator.trials.runner import trial
from noma_host.errors import InputError, NomaError
from noma_tools.boards import flashing
from noma_tools.boards.files import MANIFEST, Folder
from noma_tools.boards.flashing import flash, flash_folder, remove_from_folder
from noma_tools.cli import noma as cli
from tests.conftest import MY_AGENT
from tests.support.wired_board import contents

pytest_plugins = ["tests.support.board_fixtures"]

MINE = "import time\nwhile True: time.sleep(0.01)\n"


def agents_in(folder):
    return {path.stem for path in folder.glob("noma_firmware/agents/*")} - {"__init__"}


def test_only_what_has_changed_is_written_and_an_earlier_agent_stays(tmp_path, monkeypatch):
    flash_folder(tmp_path, [MY_AGENT])
    (tmp_path / "noma_firmware/rng.mpy").unlink()
    assert flash_folder(tmp_path).written == ["noma_firmware/rng.mpy"]
    assert "my_agent" in agents_in(tmp_path)
    monkeypatch.delattr(Folder, "write")
    assert flash_folder(tmp_path).written == []


def test_a_board_is_limited_to_the_agents_in_use_and_those_that_they_import(new_board):
    board = new_board().plug()
    flash(board.port, [MY_AGENT], bytecode=True, only=["Gradient_Eps"])
    assert agents_in(board.folder) == {"gradient_eps", "gradient", "my_agent"}
    assert trial(port=board.port, agent="gradient-eps", frames=5).boards[0]["frames"] == 5
    with pytest.raises(InputError, match=r"cannot load ucb.*noma flash"):
        trial(port=board.port, agent="ucb")


@pytest.mark.parametrize("mine", [None, MINE])
def test_a_library_after_a_plain_flash_takes_our_main_off(tmp_path, mine):
    main = tmp_path / "main.py"
    if mine:
        main.write_text(mine)
    flash_folder(tmp_path, force=True)
    assert flash_folder(tmp_path, library=True).removed == ["main.py"]
    assert (main.read_text() if main.exists() else None) == mine


def test_removing_leaves_a_board_as_it_was(new_board):
    board = new_board(blank=True)
    for name, text in {"main.py": MINE, "main.py.backup": "older", "data.csv": "1"}.items():
        (board.folder / name).write_text(text)
    before = contents(board.folder)
    flash(board.plug().port, [MY_AGENT], bytecode=True, force=True, only=["aloha"])
    said = CliRunner().invoke(cli, ["flash", "--remove", "--port", board.port]).output
    assert "Your main.py is back" in said
    assert contents(board.folder) == before
    assert not (board.folder / "noma_firmware").exists()


def test_removing_keeps_what_the_user_has_edited_and_their_own_backup(tmp_path):
    (tmp_path / "main.py").write_text("first")
    (tmp_path / "noma_firmware").mkdir()
    (tmp_path / "noma_firmware/rng.py.backup").write_text("not ours to give back")
    flash_folder(tmp_path, force=True)
    (tmp_path / "main.py").write_text("second")
    assert remove_from_folder(tmp_path).backups == ["main.py.backup"]
    left = {path.name: data for path, data in contents(tmp_path).items()}
    assert left.keys() == {"main.py", "main.py.backup", "rng.py.backup"}
    assert (left["main.py"], left["main.py.backup"]) == (b"second", b"first")


def test_a_backup_that_the_first_manifests_did_not_list_is_given_back(tmp_path):
    (tmp_path / "main.py").write_text(MINE)
    flash_folder(tmp_path, force=True)
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    del manifest[".backups"]
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    flash_folder(tmp_path)
    remove_from_folder(tmp_path)
    assert contents(tmp_path) == {tmp_path / "main.py": MINE.encode()}


@pytest.mark.parametrize("failure", [OSError("unplugged"), KeyboardInterrupt()])
def test_a_failure_after_a_rename_says_where_the_file_is(tmp_path, monkeypatch, failure):
    def rename(self, old, new):
        real(self, old, new)
        if old == "main.py":
            raise failure

    (tmp_path / "main.py").write_text(MINE)
    real = Folder.rename
    monkeypatch.setattr(Folder, "rename", rename)
    done = CliRunner().invoke(cli, ["flash", "--to", str(tmp_path), "--force"])
    assert "main.py is kept as main.py.backup" in f"{done.output}{done.exception}"
    remove_from_folder(tmp_path)
    assert contents(tmp_path) == {tmp_path / "main.py": MINE.encode()}


def test_a_board_that_is_silent_after_a_forced_flash_says_where_the_file_is(new_board, monkeypatch):
    monkeypatch.setattr(flashing, "BOOT_PY_S", 0.1)
    board = new_board()
    (board.folder / "main.py").write_text(MINE)
    board.down = lambda line: []
    with pytest.raises(NomaError, match=r"(?s)does not answer.*kept as main\.py\.backup"):
        flash(board.plug().port, bytecode=True, force=True)
