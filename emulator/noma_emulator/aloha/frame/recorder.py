"""Keeps the state rows of chosen devices in the first run, at the end of each window."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.naming import named_words
from noma_emulator.agents.playing import Player
from noma_emulator.results.measures import window_edges
from noma_host.arrays import Floats
from noma_host.errors import InputError, TooLargeError

MAX_NUMBERS = 20_000_000


def _shapes(named: dict[str, Floats]) -> dict[str, int | None]:
    return {name: len(values) if values.ndim else None for name, values in named.items()}


class Recorder:
    """`agents` holds each chosen device's agent and settings row.

    A row of `states` has, for each device in turn, its words and then the values that its agent
    names. `about` says how many there are. They are NaN while the place is empty.
    """

    def __init__(self, agents: dict[int, tuple[AgentFile, Any]], frames: int) -> None:
        self._agents = agents
        self.frames = window_edges(frames)[1:] if agents and frames else np.zeros(0, np.int64)
        self._samples = {frame: sample for sample, frame in enumerate(self.frames.tolist())}
        self.about: list[dict[str, Any]] = []
        self._starts = [0]
        for device, (agent, settings) in agents.items():
            words = agent.state_words(settings)
            self._refuse_too_many(self._starts[-1] + words)
            named = named_words(agent, Player(agent, agent.module, settings).state.words, settings)
            self.about.append(
                {"device": device, "agent": agent.name, "words": words, "names": _shapes(named)}
            )
            self._starts.append(self._starts[-1] + words + sum(map(np.size, named.values())))
        self._refuse_too_many(self._starts[-1])
        self.states = np.full((len(self.frames), self._starts[-1]), np.nan)

    def _refuse_too_many(self, columns: int) -> None:
        if columns * len(self.frames) > MAX_NUMBERS:
            raise TooLargeError(
                f"record_devices would keep over {MAX_NUMBERS:,} numbers. Record fewer devices."
            )

    def take(self, frame: int, row_of: Callable[[int], Sequence[Any] | None]) -> None:
        """Record the rows if a window ends before this frame."""
        if (sample := self._samples.get(frame)) is None:
            return
        for about, start in zip(self.about, self._starts, strict=False):
            if (row := row_of(about["device"])) is None:
                continue
            agent, settings = self._agents[about["device"]]
            named = named_words(agent, row, settings)
            if list(_shapes(named).items()) != list(about["names"].items()):
                raise InputError(
                    f"{agent.name}: name_words must always give the same names and sizes"
                )
            values = np.hstack([row, *named.values()])
            self.states[sample, start : start + len(values)] = values
