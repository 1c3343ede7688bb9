"""Finds the line at fault when a user's agent will not compile, or stops in the fleet."""

import random
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.loader import unchanging
from noma_emulator.agents.strict import RuleError, StrictRow, check_action, strict_module
from noma_host.errors import InputError

LOST, ACKED, NO_PACKET = range(3)

_REHEARSED_FRAMES = 300
_REHEARSED_WORDS = 100_000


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
        action = check_action(action, settings) if step == "choose" else 0
    except Exception as error:
        problem = str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
        line = agent.line_of(error) or (_return_line(module, before, settings) if before else None)
        raise agent.fault(line, problem) from None
    if not state.has_a_generator:
        raise agent.fault(
            agent.line_among(state.spoilt_by),
            "this overwrites the random generator in words 0 and 1. Start your own at word 2.",
        )
    return action


def _return_line(module: Any, state: StrictRow, settings: Sequence[int]) -> int | None:
    """Take a step of `choose` again, and return the line that it returns from."""
    lines: list[int | None] = [None]
    code, watching = module.choose.__code__, sys.getprofile()
    sys.setprofile(lambda frame, *_: lines.append(frame.f_lineno) if frame.f_code is code else None)
    with suppress(Exception):
        module.choose(state, StrictRow("settings", settings))
    sys.setprofile(watching)
    return lines[-1]


def fresh_state(agent: AgentFile, module: Any, settings: Any) -> StrictRow:
    """Return a state row just after `reset`."""
    words = [0x2545F491, 0x1B873593] + [0] * (agent.state_words(settings) - 2)
    state = StrictRow("state", words, agent.row_type)
    strict_step(agent, module, "reset", state, settings)
    return state


def strict_frame(
    agent: AgentFile, module: Any, state: StrictRow, settings: Sequence[int], outcome: int
) -> int:
    """Play one frame, in which a packet would be LOST or ACKED, or there is NO_PACKET."""
    if outcome == NO_PACKET:
        return strict_step(agent, module, "wait", state, settings)
    action = strict_step(agent, module, "choose", state, settings)
    strict_step(agent, module, "learn", state, settings, outcome if action else 0)
    return action


@cache
def rehearse(agent: AgentFile, settings: tuple[int, ...]) -> None:
    """Raise an InputError if a short run under CPython fails. It sees what Numba lets pass."""

    def play(module: Any) -> None:
        state, outcomes = fresh_state(agent, module, settings), random.Random(0)
        for _ in range(min(_REHEARSED_FRAMES, 1 + _REHEARSED_WORDS // len(state))):
            strict_frame(agent, module, state, settings, outcomes.randrange(3))

    unchanging(agent, play)


def step_failure(
    agent: AgentFile, settings: Sequence[int], row: list[Any], step: str, ack: int, when: str
) -> InputError:
    """Return the error for a step that failed in the fleet, given the row before it."""
    try:
        for module in (agent.module, strict_module(agent)):  # Only the second sees an overflow.
            state = StrictRow("state", row, agent.row_type)
            strict_step(agent, module, step, state, settings, ack)
    except InputError as error:
        return InputError(f"{error}\nThis was {when}.")
    return InputError(f"{agent.name}: {step} shifted by more than 63 bits. This was {when}.")


def compile_failure(agent: AgentFile, error: Exception) -> InputError:
    """Return the error for an agent that Numba refuses."""
    lines = re.findall(rf'{re.escape(agent.file_name)}(?:", line | \()(\d+)', str(error))
    return agent.fault(
        int(lines[0]) if lines else None,
        "this cannot be compiled for the fleet. Use only numbers, the two rows, constants, "
        "and plain functions of this file or of noma_firmware.",
    )
