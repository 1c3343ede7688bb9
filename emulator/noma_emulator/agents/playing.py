"""Plays frames to one device under CPython, so that a fault raises at its own line."""

import random
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.strict import RuleError, StrictRow, check_action, check_sleep
from noma_firmware.rows import MOST_FRAMES_AT_ONCE

LOST, ACKED, NO_PACKET = range(3)

_MOST_WAITS = 20
_LONGEST_QUEUE = 100_000
_CHECKED_ANSWERS = {"choose": check_action, "may_sleep": check_sleep}


class Turn(NamedTuple):
    """Some silent frames, and then one in which a packet is LOST or ACKED, unless NO_PACKET."""

    outcome: int
    silence: int = 0
    arrived: int = 0
    """The queue's length, if a packet comes in that frame."""
    departed: int = -1
    """The queue's length, if a packet leaves it after a choice."""


class Player:
    """A state row, and calls of a copy of its agent. A fault raises an InputError with its line."""

    def __init__(
        self, agent: AgentFile, module: Any, settings: Any, row: Sequence[Any] = ()
    ) -> None:
        """Without a row, it starts just after `reset`."""
        self.agent, self._module = agent, module
        self._settings, self._queue = StrictRow("settings", settings), 0
        fresh = () if row else [0x2545F491, 0x1B873593, *[0] * (agent.state_words(settings) - 2)]
        self.state = StrictRow("state", row or fresh, agent.row_type)
        if not row:
            self.call("reset")

    def copy(self) -> "Player":
        return Player(self.agent, self._module, self._settings.words, self.state.words)

    def call(self, name: str, *number: int) -> int:
        """Call one function, if the agent has it. Return its action or its frames of sleep."""
        if not (function := getattr(self._module, name, None)):
            return 0
        agent, state, check = self.agent, self.state, _CHECKED_ANSWERS.get(name)
        before = list(state.words) if check else []
        state.is_only_read = name == "may_sleep"
        try:
            answer = function(state, self._settings, *number)
            answer = check(answer, self._settings.words) if check else 0
        except Exception as error:
            kind = "" if isinstance(error, RuleError) else f"{type(error).__name__}: "
            line = agent.line_of(error) or (self._return_line(function, before) if check else None)
            raise agent.fault(line, f"{kind}{error}") from None
        finally:
            state.is_only_read = False
        if not state.has_a_generator:
            raise agent.fault(
                agent.line_among(state.spoilt_by),
                "this overwrites the random generator in words 0 and 1. Start your own at word 2.",
            )
        return answer

    def _return_line(self, function: Any, row: list[Any]) -> int | None:
        """Make a call again, and return the line that it returns from."""
        lines: list[int | None] = [None]
        code, watching = function.__code__, sys.getprofile()
        sys.setprofile(lambda f, *_: lines.append(f.f_lineno) if f.f_code is code else None)
        with suppress(Exception):
            function(StrictRow("state", row, self.state.row_type), self._settings)
        sys.setprofile(watching)
        return lines[-1]

    def wait(self, frames: int) -> None:
        for _ in range(frames * hasattr(self._module, "wait")):
            self.call("wait")
        for told in range(0, frames, MOST_FRAMES_AT_ONCE):
            self.call("elapse", min(frames - told, MOST_FRAMES_AT_ONCE))

    def ask(self) -> int | None:
        """Return its action for a frame with a packet, or None if it sleeps through that."""
        return None if self.call("may_sleep") else self.call("choose")

    def play(self, turn: Turn) -> int:
        """Return the action of a turn, or -1 if it was not asked."""
        self.wait(turn.silence)
        if turn.arrived:
            self.call("queue_changed", turn.arrived)
        if turn.outcome == NO_PACKET or (action := self.ask()) is None:
            self.wait(1)
            return -1
        self.call("learn", turn.outcome if action else 0)
        if action and turn.departed >= 0:
            self.call("queue_changed", turn.departed)
        return action

    def draw_turn(self, outcome: int, dice: random.Random, silences: Sequence[int]) -> Turn:
        """Return a turn that could come next in a cell. A silence is one of `silences` long."""
        longest = _MOST_WAITS if hasattr(self._module, "wait") else max(silences)
        if outcome == NO_PACKET:
            return Turn(outcome, min(dice.choice(silences), longest) if longest else 0)
        silence = self.call("may_sleep")
        if silence and (dice.random() < 0.2 or hasattr(self._module, "wait")):
            silence = dice.randint(0, min(silence, _MOST_WAITS))
        if not hasattr(self._module, "queue_changed"):
            return Turn(outcome, silence)
        arrives = not self._queue or dice.random() < 0.3
        self._queue = min(self._queue + arrives, _LONGEST_QUEUE)
        leaves = outcome == ACKED or dice.random() < 0.1
        return Turn(outcome, silence, self._queue * arrives, self._queue - 1 if leaves else -1)

    def live(self, turn: Turn) -> int:
        """Play a turn that `draw_turn` gave, and keep count of the queue."""
        action = self.play(turn)
        self._queue -= action > 0 and turn.departed >= 0
        return action
