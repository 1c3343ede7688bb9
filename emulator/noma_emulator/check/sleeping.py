"""Whether an agent's choices depend on how its silent frames are split up.

The fleet tells it of a whole silence at once. A board that wakes early tells it in parts.
"""

import random

from noma_emulator.agents.playing import Player
from noma_firmware.rows import MOST_FRAMES_AT_ONCE


def _first_line(player: Player, function: str) -> int | None:
    code = getattr(player.agent.module, function).__code__
    return int(code.co_firstlineno) if code.co_filename == player.agent.file_name else None


def check_silence(player: Player, frames: int, dice: random.Random) -> None:
    """Raise an InputError if a silence in two parts differs from a whole one. Change nothing."""
    frames = min(frames, MOST_FRAMES_AT_ONCE)
    if frames < 2:
        return
    whole, split = player.copy(), player.copy()
    first = dice.choice([1, frames - 1, dice.randrange(1, frames)])
    whole.wait(frames)
    split.wait(first)
    if first < (nap := player.call("may_sleep")) and not split.call("may_sleep"):
        raise player.agent.fault(
            _first_line(player, "may_sleep"),
            f"may_sleep returned {nap}, but 0 after only {first} of those frames.",
        )
    split.wait(frames - first)
    if whole.state.words != split.state.words:
        raise player.agent.fault(
            _first_line(player, "elapse"),
            f"{first} frames and then {frames - first} leave another state than {frames} at once. "
            "Keep a count of frames, and act on it in another function.",
        )
