"""The real RP2040 firmware on an emulated Pico. This takes minutes, and needs NOMA_PICO_UF2."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from noma_emulator import run, urllc
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.runner import trial
from noma_tools.boards.flashing import flash
from noma_tools.boards.repl import repl_on
from tests.support.wired_board import assert_same, wait_for

UF2 = os.environ.get("NOMA_PICO_UF2")
MY_AGENT = Path(__file__).parents[2] / "examples" / "my_agent.py"


@pytest.fixture
def pico(tmp_path):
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


@pytest.mark.skipif(not UF2, reason="NOMA_PICO_UF2 names no MicroPython image for a Pico")
def test_an_emulated_pico_is_flashed_and_runs_trials_and_saves(pico):
    flashed = flash(pico, [MY_AGENT])
    assert (flashed.native, flashed.note) == ("armv6m", None)
    for settings in ({"frames": 500}, {"frames": 100, "agent": MY_AGENT}):
        assert_same(trial(port=pico, **settings).result, run(**settings))
    with repl_on(pico) as repl:  # Ctrl-C has stopped the device loop.
        code = "from noma_firmware import Agent\na, b = Agent('ucb'), Agent('ucb')\n"
        assert repl.run(
            code + "a.save(); a.choose(); a.save(); print(b.load() and a.state == b.state)"
        )
    assert_same(granted_trial(port=pico, frames=50).result, urllc.run(frames=50))
