"""The compiled fleet: the state rows of one cohort, and its agent's stages bound to them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import Cohort, Population
from noma_emulator.aloha.frame.steps import Build, fit_for_vectors, stages_of
from noma_emulator.jobs.limits import in_parts
from noma_emulator.vectors.lanes import LANES
from noma_emulator.vectors.rows import MOST_WORDS
from noma_emulator.vectors.step import Fit
from noma_firmware.rows import action_count
from noma_host.arrays import Counts, Flags
from noma_host.jit.stages import Stage

DEFAULT_SHAPE = 4, 3
"""The slots and levels that are always compiled in."""

_SHORT_TABLE = 64
_WORDS_WORTH_A_COMPILE = 6e8


def _head(settings: Any, words: int, work: float) -> tuple[int, ...]:
    """Return the slots and levels if they are to be compiled in, so that a table's loops unroll.

    That takes a second for each shape, which the default cell and long jobs repay.
    """
    shape, actions = tuple(settings[:2]), action_count(settings)
    has_short_table = actions <= _SHORT_TABLE and words > max(actions, 16)
    repays = has_short_table and work * actions > _WORDS_WORTH_A_COMPILE
    return shape if repays or shape == DEFAULT_SHAPE else ()


def _aligned_zeros(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(math.prod(shape) + 16, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + math.prod(shape)].reshape(shape)


class Fleet:
    """With `vectors`, it runs on them if that suits its agent and its size.

    `choose` and `learn` hold a stage for each of up to `parts` parts, which may run at once.
    `work` is the cohort's device-steps in the whole job.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: Any,
        population: Population,
        awake: Awake,
        diary: Counts,
        acks: Flags,
        work: float,
        vectors: bool,
        parts: int,
    ) -> None:
        self.agent = agent = cohort.group.agent
        self.settings, self.is_listed = settings, awake.is_listed(cohort)
        self.indices = indices = population.indices(cohort)
        self._words, size = agent.state_words(settings), indices.stop - indices.start
        vectors &= not self.is_listed and size >= LANES // 2 and self._words < MOST_WORDS
        head = () if self.is_listed else _head(settings, self._words, work)
        build = Build(agent, LANES, self.is_listed, head)
        is_short = action_count(settings) <= _SHORT_TABLE
        needed = Fit.SHORT_TABLES if is_short else Fit.ANYTHING
        self.in_lanes = vectors and fit_for_vectors(build) >= needed
        self._lanes = lanes = LANES if self.in_lanes else 1
        shape = -(-size // lanes), self._words + self.in_lanes, lanes
        self.states = _aligned_zeros(shape, agent.row_type)
        self.at = np.zeros(1, np.int64)

        reset, choose, learn = stages_of(build._replace(lanes=lanes))
        words = np.array([*settings, 0], float if agent.has_plain_settings else np.int32)
        rows = {"first": indices.start, "states": self.states, "words": words}
        rows |= {"diary": diary, "at": self.at}
        self.reset = population.for_newcomers(reset, **rows, keys=population.keys[indices])
        span = awake.span_of(cohort)
        self.choose: list[Stage] = []
        self.learn: list[Stage] = []
        if not self.in_lanes:
            visit = {"only_if": span, "span": span, "who": awake.who, "status": awake.status}
            visit |= {"lengths": awake.lengths, "asked": awake.asked, **rows}
            ends = {"acks": acks, "departed": awake.departed, "next_visits": awake.next_visits}
            self.choose += [Stage(choose, **visit, arrived=awake.arrived, actions=awake.actions)]
            self.learn += [Stage(learn, **visit, **ends)]
            return
        for part in in_parts(shape[0], parts):
            low, high = part.start, part.stop
            own = slice(span[1] + low * LANES, span[1] + min(high * LANES, size))
            numbers = _aligned_zeros(((high - low) * LANES,), "i")
            numbers -= 1  # The last block may have lanes without a device.
            blocks = {"states": self.states[low:high], "words": words, "numbers": numbers}
            blocks["asked"] = awake.asked[own]
            status, actions = awake.status[own], awake.actions[own]
            self.choose += [Stage(choose, **blocks, status=status, actions=actions)]
            self.learn += [Stage(learn, **blocks, acks=acks[own])]

    def row(self, index: int) -> NDArray[Any]:
        """Return a view of the state row at an index of the batch."""
        block, lane = divmod(index - self.indices.start, self._lanes)
        return self.states[block, : self._words, lane]

    def rows(self) -> NDArray[Any]:
        """Return all state rows as [index, word], whatever their layout here."""
        rows = self.states[:, : self._words].swapaxes(1, 2).reshape(-1, self._words)
        return rows[: self.indices.stop - self.indices.start]

    def set_rows(self, rows: NDArray[Any]) -> None:
        block, lane = np.divmod(np.arange(len(rows)), self._lanes)
        self.states[block, : self._words, lane] = rows
