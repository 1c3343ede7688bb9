"""`noma boards --check`, on desktop MicroPython and on any board that the environment names.

NOMA_PORT names a board's port, and NOMA_PICO_UF2 an image for an emulated Pico. Both take minutes.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from noma_emulator import Trial, TrialError
from noma_emulator.agents.file import built_in_names
from noma_host.errors import NomaError
from noma_tools.boards import checking
from noma_tools.boards.repl import repl_on
from noma_tools.cli import noma as cli
from tests.support.wired_board import contents, wait_for

pytest_plugins = ["tests.support.board_fixtures"]

PORT, UF2 = map(os.environ.get, ("NOMA_PORT", "NOMA_PICO_UF2"))


@pytest.fixture
def in_use(new_board):
    """A board with the firmware, and the user's own main.py and saved agent."""
    board = new_board()
    (board.folder / "main.py").write_text("import time\nwhile True: time.sleep(0.01)\n")
    (board.folder / "agent.state").write_text("mine")
    return board.plug()


def test_a_check_prints_the_manual_s_table_and_leaves_the_files_as_they_were(in_use):
    before = contents(in_use.folder)
    done = CliRunner().invoke(cli, ["boards", "--check", "--port", in_use.port])
    assert "| one device | 500 |" in done.stdout, done.exception
    assert all(f"| `{name}` |" in done.stdout for name in built_in_names())
    assert "| `aloha` | 8 |" in done.stdout  # Its state is the generator's two words.
    assert contents(in_use.folder) == before


def test_a_check_that_loses_the_board_says_where_its_files_are_and_the_next_mends_it(
    in_use, monkeypatch
):
    def fail(*arguments, **options):
        raise NomaError("it failed")

    before = contents(in_use.folder)
    monkeypatch.setattr(checking, "flash", lambda *_, **options: fail(in_use.unplug()))
    with pytest.raises(NomaError, match=r"it failed\n.*in its folder noma-check"):
        checking.check(in_use.port)
    monkeypatch.setattr(checking, "flash", fail)
    with pytest.raises(NomaError, match=r"it failed$"):
        checking.check(in_use.plug().port)
    assert contents(in_use.folder) == before


def test_a_failed_trial_is_named_without_advice_about_its_lost_folder(tmp_path, monkeypatch):
    def fail(out, **settings):
        raise TrialError(NomaError("a cable fell out."), Trial(None, {}, out), out)

    monkeypatch.setattr(checking, "trial", fail)
    monkeypatch.setattr(checking, "flash", lambda *arguments: None)
    with pytest.raises(NomaError, match=r"^a trial \(one device\) failed: a cable fell out\.$"):
        checking._trials("board", tmp_path, print)


@pytest.fixture
def port(tmp_path):
    if PORT:
        yield PORT
        return
    assert Path(UF2).is_file()  # Given any other name, the emulator would download an image.
    log = tmp_path / "emulator.log"
    command = [sys.executable, "-m", "rp2040py", "--log-level", "info", "micropython", "--pty"]
    with (
        log.open("w") as file,
        subprocess.Popen(
            [*command, "--image", UF2], stdin=subprocess.DEVNULL, stdout=file, stderr=file
        ) as emulator,
    ):
        try:
            wait_for(lambda: "listening on" in log.read_text())
            yield re.search(r"listening on (\S+)", log.read_text())[1]
        finally:
            emulator.kill()


@pytest.mark.skipif(not (PORT or UF2), reason="neither NOMA_PORT nor NOMA_PICO_UF2 is set")
def test_a_chip_passes_the_check_with_no_fallback_and_no_reboot(port):
    def names():
        with repl_on(port) as repl:
            return repl.run("import os; print(sorted(os.listdir()))")

    before, checked = names(), checking.check(port)
    print(checking.markdown(checked))
    assert checked.note is None
    assert not any(trial["resets"] for trial in checked.trials.values())
    assert names() == before
