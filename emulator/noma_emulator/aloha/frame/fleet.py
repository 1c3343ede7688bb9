"""The compiled fleet: one agent's unchanged functions, run for a range of a batch's devices.

Users' agents run checked: an index outside the row, a stored value outside the small integers,
an invalid action or an exception stops the stage, with the device's index in `at`.
"""

import math
from array import array
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.agents.file import AgentFile
from noma_emulator.aloha.frame.population import READY, WAITING, Cohort, Population
from noma_firmware.rows import action_count
from noma_host import draws
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys
from noma_host.jit import row_type
from noma_host.jit.compiled import Function, narrowed, rebound
from noma_host.jit.prefetch import prefetch
from noma_host.jit.stages import Stage

_LANES_WIDE = 64
_CACHED_WORDS = 1 << 19
_MAX_FIXED_ACTIONS = 64
_WORDS_WORTH_A_COMPILE = 6e8

# Bound anew in each agent's copy of the three stages below.
_LANES = 1
_CHECKED = False
_ROW: Any = None
_SETTINGS: Any = None
_RESET: Any = None
_CHOOSE: Any = None
_LEARN: Any = None
_WAIT: Any = None


def _fetch_ahead(states: Counts, block: int) -> None:
    """In a fleet too large for the cache, start to load the rows of the devices that come next."""
    size = states.shape[1] * states.shape[2]
    if states.size > _CACHED_WORDS:
        for word in range(0, size, 16):
            prefetch(states, (block + 2) * size + word)


def _reset(
    frame: int, states: Counts, words: Counts, keys: Keys, changed: Indices, first: int, at: Ints
) -> None:
    settings = _SETTINGS(words)
    for entry in range(changed[0]):
        i = changed[1 + entry] - first
        if 0 <= i < len(keys):
            at[0] = i
            state = _ROW(states, i // _LANES, i % _LANES)
            for word in range(len(state)):
                state[word] = 0
            seed = np.int64(draws.bits(keys[i], 0, draws.AGENT_SEED) >> np.uint64(4))
            state[0] = seed >> 30
            state[1] = seed & 0x3FFFFFFF | 1
            _RESET(state, settings)


def _choose(
    frame: int, states: Counts, words: Counts, status: Flags, actions: Indices, at: Ints
) -> None:
    settings = _SETTINGS(words)
    for block in range(len(states)):
        if _LANES > 1:
            _fetch_ahead(states, block)
        for lane in range(min(_LANES, len(status) - block * _LANES)):
            i = np.uint64(block * _LANES + lane)
            state = _ROW(states, block, lane)
            action = 0
            if _CHECKED:
                at[0] = i
            if status[i] == READY:
                action = _CHOOSE(state, settings) | 0  # This refuses to compile for a float.
                if _CHECKED and not 0 <= action < action_count(settings):
                    raise ValueError
            elif status[i] == WAITING:
                _WAIT(state, settings)
            actions[i] = action


def _learn(frame: int, states: Counts, words: Counts, status: Flags, acks: Flags, at: Ints) -> None:
    settings = _SETTINGS(words)
    for block in range(len(states)):
        if _LANES > 1:
            _fetch_ahead(states, block)
        for lane in range(min(_LANES, len(status) - block * _LANES)):
            i = np.uint64(block * _LANES + lane)
            if _CHECKED:
                at[0] = i
            if status[i] == READY:
                _LEARN(_ROW(states, block, lane), settings, np.int64(acks[i]))


def _no_wait(state: Any, settings: Any) -> None:
    pass


@cache
def _stages_of(agent: AgentFile, lanes: int, head: tuple[int, ...]) -> list[Function]:
    module, checked = agent.module, not agent.is_built_in
    steps = [module.reset, module.choose, module.learn, getattr(module, "wait", _no_wait)]
    steps = [narrowed(step) if lanes > 1 else step for step in steps]
    length = 2 + len(agent.declared)
    name = "_".join(map(str, (lanes, length, *head)))
    names = {
        "_LANES": lanes,
        "_CHECKED": checked,
        "_ROW": row_type.state_row(lanes, checked),
        "_SETTINGS": row_type.settings_row(length, head, checked),
        **dict(zip(("_RESET", "_CHOOSE", "_LEARN", "_WAIT"), steps, strict=True)),
    }
    return [rebound(stage, name, **names) for stage in (_reset, _choose, _learn)]


def _layout(
    settings: "array[int]", words: int, steps: float, built_in: bool
) -> tuple[tuple[int, ...], int]:
    """Return the settings to compile in, and the number of devices to store side by side.

    Devices vectorise when their loops unroll, so an agent with a table needs the slots and levels
    compiled in. That takes a second, which the paper's cell and long jobs repay.
    """
    shape, actions = tuple(settings[:2]), action_count(settings)
    has_table = words > max(actions, 16)
    repays = (
        has_table and actions <= _MAX_FIXED_ACTIONS and steps * actions > _WORDS_WORTH_A_COMPILE
    )
    head = shape if repays or shape == (4, 3) else ()
    vectorises = words <= (6 + 3 * actions if head else 16)
    return head, _LANES_WIDE if built_in and vectorises else 1


def _aligned_zeros(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(math.prod(shape) + 16, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + math.prod(shape)].reshape(shape)


class Fleet:
    """The state rows of one cohort in a batch, and the stages that step them.

    `steps` is the size of the whole job.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: "array[int]",
        population: Population,
        actions: Indices,
        acks: Flags,
        steps: float,
    ) -> None:
        self.agent = agent = cohort.group.agent
        self.settings = settings
        self.span = span = population.span(cohort)
        words = agent.state_words(settings)
        head, lanes = _layout(settings, words, steps, agent.is_built_in)
        self._lanes = lanes
        blocks = -(-(span.stop - span.start) // lanes)
        self.states = _aligned_zeros((blocks, words, lanes), agent.row_type)
        self.at = np.zeros(1, np.int64)

        reset, choose, learn = _stages_of(agent, lanes, head)
        rows = self.states, np.array(settings, np.int32)
        status, keys = population.status[span], population.keys[span]
        self.reset = Stage(reset, *rows, keys, population.changed, span.start, self.at)
        self.choose = Stage(choose, *rows, status, actions[span], self.at)
        self.learn = Stage(learn, *rows, status, acks[span], self.at)

    def row(self, index: int) -> NDArray[Any]:
        """Return a view of the state row at an index of the batch."""
        block, lane = divmod(index - self.span.start, self._lanes)
        return self.states[block, :, lane]

    def rows(self) -> NDArray[Any]:
        """Return all state rows as [index, word], whatever their layout here."""
        rows = self.states.swapaxes(1, 2).reshape(-1, self.states.shape[1])
        return rows[: self.span.stop - self.span.start]

    def set_rows(self, rows: NDArray[Any]) -> None:
        block, lane = np.divmod(np.arange(len(rows)), self._lanes)
        self.states[block, :, lane] = rows
