"""Finds the line at fault when a user's agent will not compile, or stops in the fleet."""

import random
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.loader import unchanging
from noma_emulator.agents.playing import Player
from noma_emulator.agents.strict import strict_module
from noma_host.errors import InputError

_REHEARSED_FRAMES = 300
_REHEARSED_WORDS = 100_000
_REHEARSED_SILENCES = (0, 0, 0, 5)


@cache
def rehearse(agent: AgentFile, settings: tuple[int, ...]) -> None:
    """Raise an InputError if a short run under CPython fails. It sees what Numba lets pass."""

    def play(module: Any) -> None:
        player, dice = Player(agent, module, settings), random.Random(0)
        for _ in range(min(_REHEARSED_FRAMES, 1 + _REHEARSED_WORDS // len(player.state))):
            player.live(player.draw_turn(dice.randrange(3), dice, _REHEARSED_SILENCES))

    unchanging(agent, play)


def step_failure(
    agent: AgentFile,
    settings: Sequence[int],
    row: list[Any],
    calls: Callable[[Player], object],
    when: str,
) -> InputError:
    """Return the error for a stage that failed in the fleet, given its calls and the row before."""
    try:
        for module in (agent.module, strict_module(agent)):  # Only the second sees an overflow.
            calls(Player(agent, module, settings, row))
    except InputError as error:
        return InputError(f"{error}\nThis was {when}.")
    return InputError(f"{agent.name}: it shifted by more than 63 bits. This was {when}.")


def compile_failure(agent: AgentFile, error: Exception) -> InputError:
    """Return the error for an agent that Numba refuses."""
    lines = re.findall(rf'{re.escape(agent.file_name)}(?:", line | \()(\d+)', str(error))
    return agent.fault(
        int(lines[0]) if lines else None,
        "this cannot be compiled for the fleet. Use only numbers, the two rows, constants, "
        "and plain functions of this file or of noma_firmware.",
    )
