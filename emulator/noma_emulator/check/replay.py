"""Plays the same frames to an agent on each of the three runtimes."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import noma_firmware
from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.playing import NO_PACKET, Player, Turn
from noma_emulator.agents.strict import strict_module
from noma_emulator.aloha.frame.batch import Batch, TooHastyError
from noma_emulator.aloha.frame.calendar import WAKING
from noma_emulator.aloha.frame.fleet import DEFAULT_SHAPE
from noma_emulator.aloha.frame.population import READY
from noma_emulator.aloha.loading import load_scenario
from noma_host.errors import InputError
from noma_host.jit.stages import Program, StageError

_COPIES = 80  # Enough to fill several vectors, and for `reset` to meet many seeds.

_DRIVER = """\
import json, micropython, sys
from array import array

def play(device, turns, actions):
    module, state, settings = device.module, device.state, device.settings
    micropython.heap_lock()
    try:
        for turn in range(len(turns)):
            outcome, silence, arrived, departed = turns[turn]
            device.wait(silence)
            if arrived:
                device.queue_changed(arrived)
            if outcome == 2 or device.may_sleep():
                device.wait()
                continue
            actions[turn] = action = module.choose(state, settings)
            module.learn(state, settings, outcome if action else 0)
            if action and departed >= 0:
                device.queue_changed(departed)
    finally:
        micropython.heap_unlock()

sys.path.append(sys.argv[1])
import checked_agent
from noma_firmware.device import Device
for line in open("cases"):
    state, settings, turns = json.loads(line)
    device, actions = Device(checked_agent, array("i", settings)), array("i", [-1] * len(turns))
    device.state = array("i", state)
    play(device, turns, actions)
    print("=" + json.dumps([list(actions), list(device.state)]))
"""


@dataclass(frozen=True)
class Case:
    """An agent's settings, a row to start from, and the turns to play."""

    slots: int
    levels: int
    values: dict[str, float]
    row: list[int]
    turns: list[Turn]


Replay = tuple[list[int], list[int]]
"""The action of each turn, and the last state row."""


def _settings(agent: AgentFile, case: Case) -> Any:
    return agent.settings_row(case.slots, case.levels, case.values)


def on_cpython(agent: AgentFile, case: Case) -> Replay:
    """Every value is checked against a board's rules."""
    player = Player(agent, strict_module(agent), _settings(agent, case), case.row)
    return [player.play(turn) for turn in case.turns], player.state.words


def saturated(case: Case) -> Case:
    """Return a case with a packet in every frame."""
    return replace(case, turns=[Turn(turn.outcome % NO_PACKET) for turn in case.turns])


def on_fleet(agent: AgentFile, case: Case) -> Replay:
    """A user's agent is played on vectors in the default cell, and one at a time in others."""
    if (case.slots, case.levels) == DEFAULT_SHAPE:
        with suppress(StageError, TooHastyError):
            return _on_copies(agent, case, hasty=True)
    try:
        return _on_copies(agent, case, hasty=False)
    except StageError:
        raise agent.fault(None, "the compiled fleet stops where CPython does not") from None


def _on_copies(agent: AgentFile, case: Case, hasty: bool) -> Replay:
    """The fleet is compiled for saturated traffic if the case has that, and else for queues."""
    cell: dict[str, Any] = {"slots": case.slots, "levels": case.levels}
    is_saturated = case == saturated(case)
    cell |= {"devices": _COPIES} if is_saturated else {"devices": 2, "traffic": "periodic"}
    batch = Batch(load_scenario(agent=agent, **cell, **case.values), hasty=hasty, closes=False)
    batch.open()
    [fleet], awake, actions = batch.fleets, batch.awake, []
    fleet.set_rows(np.tile(case.row, (cell["devices"], 1)))
    choose, learn = Program(fleet.choose), Program(fleet.learn)
    awake.status[:] = READY
    for turn in case.turns:
        frame = batch.frame + turn.silence
        batch.frame, action = frame + 1, -1
        if turn.outcome != NO_PACKET:
            batch.calendar.diary[:, WAKING] = frame
            awake.arrived[:], awake.lengths[:] = turn.arrived > 0, turn.arrived
            choose.run(frame, frame + 1)
            action = int(awake.actions[1]) if awake.asked[1] else -1
            batch.radio.acks[:] = turn.outcome if action > 0 else 0
            awake.departed[:], awake.lengths[:] = action > 0 and turn.departed >= 0, turn.departed
            learn.run(frame, frame + 1)
        actions.append(action)
    return actions, batch.current_row(1).tolist()


def on_micropython(agent: AgentFile, cases: Sequence[Case], micropython: str) -> list[Replay]:
    """The heap is locked. Only a 32-bit MicroPython allocates everywhere that a board does."""
    rows = ([case.row, list(_settings(agent, case)), case.turns] for case in cases)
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
