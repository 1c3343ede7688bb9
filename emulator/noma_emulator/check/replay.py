"""Plays the same frames to an agent on each of the three runtimes."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import noma_firmware
from noma_emulator.agents.diagnosis import NO_PACKET, strict_frame
from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.strict import StrictRow, strict_module
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.frame.population import READY, WAITING
from noma_emulator.aloha.loading import load_scenario
from noma_host.errors import InputError
from noma_host.jit.stages import Program

_COPIES = 80  # Enough devices to go through the fleet's vector loop.

_DRIVER = """\
import json, micropython, sys
from array import array

def play(agent, state, settings, outcomes, actions):
    wait = getattr(agent, "wait", None)
    micropython.heap_lock()
    try:
        for frame in range(len(outcomes)):
            if outcomes[frame] != 2:
                actions[frame] = action = agent.choose(state, settings)
                agent.learn(state, settings, outcomes[frame] if action else 0)
            elif wait:
                wait(state, settings)
    finally:
        micropython.heap_unlock()

sys.path.append(sys.argv[1])
import checked_agent
for line in open("cases"):
    state, settings, outcomes = [array("i", each) for each in json.loads(line)]
    actions = array("i", [0] * len(outcomes))
    play(checked_agent, state, settings, outcomes, actions)
    print("=" + json.dumps([list(actions), list(state)]))
"""


@dataclass(frozen=True)
class Case:
    """An agent's settings, a row to start from, and each frame's outcome as in `strict_frame`."""

    slots: int
    levels: int
    values: dict[str, float]
    row: list[int]
    outcomes: list[int]


Replay = tuple[list[int], list[int]]
"""The action of each frame, and the last state row."""


def _settings(agent: AgentFile, case: Case) -> Any:
    return agent.settings_row(case.slots, case.levels, case.values)


def on_cpython(agent: AgentFile, case: Case) -> Replay:
    """Every value is checked against a board's rules."""
    state, settings, module = (
        StrictRow("state", case.row),
        _settings(agent, case),
        strict_module(agent),
    )
    actions = [strict_frame(agent, module, state, settings, each) for each in case.outcomes]
    return actions, state.words


def on_fleet(agent: AgentFile, case: Case) -> Replay:
    cell = {"slots": case.slots, "levels": case.levels, "devices": _COPIES}
    batch = Batch(load_scenario(agent=agent, **cell, **case.values))
    [fleet] = batch.fleets
    fleet.states[:] = np.array(case.row)[:, None]
    choose, learn, actions = Program([fleet.choose]), Program([fleet.learn]), []
    for outcome in case.outcomes:
        batch.status[:] = WAITING if outcome == NO_PACKET else READY
        choose.run(0, 1)
        actions.append(int(batch.actions[1]))
        batch.acks[:] = outcome if actions[-1] else 0
        learn.run(0, 1)
    return actions, batch.row(1).tolist()


def on_micropython(agent: AgentFile, cases: Sequence[Case], micropython: str) -> list[Replay]:
    """The heap is locked. Only a 32-bit MicroPython allocates everywhere that a board does."""
    rows = ([case.row, list(_settings(agent, case)), case.outcomes] for case in cases)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "checked_agent.py").write_text(agent.source, encoding="utf-8")
        Path(folder, "driver.py").write_text(_DRIVER)
        Path(folder, "cases").write_text("".join(json.dumps(row) + "\n" for row in rows))
        firmware = str(Path(noma_firmware.__path__[0]).parent)
        command = [micropython, "-X", "heapsize=64M", "driver.py", firmware]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        report = (done.stdout + done.stderr).strip()
        lines = re.findall(r'checked_agent\.py", line (\d+)', report)
        problem = "on MicroPython, " + report.rpartition("\n")[2]
        problem = "this allocates memory in a step" if "MemoryError" in problem else problem
        raise InputError(agent.at_line(int(lines[-1]) if lines else None, problem))
    replays = (json.loads(line[1:]) for line in done.stdout.splitlines() if line.startswith("="))
    return [(actions, row) for actions, row in replays]
