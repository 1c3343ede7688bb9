"""Finds the line at fault when a user's agent will not compile, or stops in the fleet."""

import random
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from noma_emulator.agents import AgentFile
from noma_emulator.strict import RuleError, StrictRow, check_action
from noma_host.errors import InputError

_TRIAL_FRAMES = 200


def strict_step(
    agent: AgentFile,
    module: Any,
    step: str,
    state: StrictRow,
    settings: Sequence[int],
    ack: int = 0,
) -> int:
    """Call one function of an agent. Return the action, or raise an InputError with the line."""
    function = getattr(module, step, None)
    arguments = (state, StrictRow("settings", settings), ack)[: 3 if step == "learn" else 2]
    before = StrictRow("state", state.words, state.row_type) if step == "choose" else None
    try:
        action = function(*arguments) if function else None
        return check_action(action, settings) if step == "choose" else 0
    except Exception as error:
        problem = str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
        line = agent.line_of(error) or (_return_line(module, before, settings) if before else None)
        raise InputError(agent.at_line(line, problem)) from None


def _return_line(module: Any, state: StrictRow, settings: Sequence[int]) -> int | None:
    """Take a step of `choose` again, and return the line that it returns from."""
    lines: list[int | None] = [None]
    code, watching = module.choose.__code__, sys.getprofile()
    sys.setprofile(lambda frame, *_: lines.append(frame.f_lineno) if frame.f_code is code else None)
    with suppress(Exception):
        module.choose(state, StrictRow("settings", settings))
    sys.setprofile(watching)
    return lines[-1]


def step_failure(
    agent: AgentFile, settings: Sequence[int], row: list[Any], step: str, ack: int, when: str
) -> InputError:
    """Return the error for a step that failed in the fleet, given the row before it."""
    try:
        strict_step(
            agent, agent.module, step, StrictRow("state", row, agent.row_type), settings, ack
        )
    except InputError as error:
        return InputError(f"{error}\nThis was {when}.")
    return InputError(
        f"{agent.name}: {step} failed for {when}, but only when compiled. A value has probably "
        f"left 64 bits: run `noma check {agent.name}`."
    )


def compile_failure(agent: AgentFile, settings: Any, error: Exception) -> InputError:
    """Return the error for an agent that Numba refuses: CPython's, if it objects too."""
    state = StrictRow("state", [1, 1] + [0] * (agent.state_words(settings) - 2), agent.row_type)
    acks = random.Random(0)
    try:
        strict_step(agent, agent.module, "reset", state, settings)
        for _ in range(_TRIAL_FRAMES):
            strict_step(agent, agent.module, "wait", state, settings)
            sent = strict_step(agent, agent.module, "choose", state, settings) > 0
            strict_step(agent, agent.module, "learn", state, settings, acks.getrandbits(1) * sent)
    except InputError as found:
        return found
    lines = re.findall(rf'{re.escape(agent.file_name)}(?:", line | \()(\d+)', str(error))
    return InputError(
        agent.at_line(
            int(lines[0]) if lines else None,
            "this cannot be compiled for the fleet. Use only numbers, the two rows, constants, "
            "and plain functions of this file or of noma_firmware.",
        )
    )
