"""The compiled fleet: one agent's unchanged functions, run for a cohort's devices that are awake.

A listed device is told of the frames that it slept through when it next wakes. A steady one that
asks to sleep is told of each frame as it passes. An agent must not be able to tell the two apart.

Users' agents run checked: an index outside the row, a stored value outside the small integers, a
wiped generator, an invalid answer or an exception stops the stage, with the device's index in `at`.
"""

import math
from array import array
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.agents.file import AgentFile
from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.calendar import TOLD, WAKING
from noma_emulator.aloha.frame.population import READY, Cohort, Population
from noma_firmware.rows import MOST_FRAMES_AT_ONCE, action_count
from noma_host import draws
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys, Span
from noma_host.draws import NEVER
from noma_host.jit import row_type
from noma_host.jit.compiled import Function, narrowed, rebound
from noma_host.jit.prefetch import prefetch
from noma_host.jit.row_type import SMALL_INT
from noma_host.jit.stages import Stage

States = NDArray[Any]
"""[block, word, lane]: the state rows, with those of a block's devices side by side."""

_LANES_WIDE = 64
_CACHED_WORDS = 1 << 19
_MAX_FIXED_ACTIONS = 64
_WORDS_WORTH_A_COMPILE = 6e8

# Bound anew in each agent's copy of the functions below.
_LANES = 1
_LISTED = False
_CHECKED = False
_ROW: Any = None
_SETTINGS: Any = None
_RESET: Any = None
_CHOOSE: Any = None
_LEARN: Any = None
_WAIT: Any = None
_ELAPSE: Any = None
_SLEEP: Any = None
_QUEUED: Any = None


def _fetch_ahead(states: States, block: int) -> None:
    """In a fleet too large for the cache, start to load the rows of the devices that come next."""
    size = states.shape[1] * states.shape[2]
    if states.size > _CACHED_WORDS:
        for word in range(0, size, 16):
            prefetch(states, (block + 2) * size + word)


def _check_generator(state: Any) -> None:
    if state[0] == 0 and state[1] == 0:
        raise ValueError


def _reset(
    frame: int,
    changes: Ints,
    changed: Indices,
    first: int,
    states: States,
    words: NDArray[Any],
    keys: Keys,
    diary: Counts,
    at: Ints,
) -> None:
    settings = _SETTINGS(words)
    for change in range(changes[0]):
        i = changed[change] - first
        if 0 <= i < len(keys):
            at[0] = changed[change]
            state = _ROW(states, i // _LANES, i % _LANES)
            for word in range(len(state)):
                state[word] = 0
            state[0], state[1] = draws.generator_words(keys[i])
            _RESET(state, settings)
            _check_generator(state)
            if _LISTED:
                diary[first + i, TOLD] = diary[first + i, WAKING] = frame


def _choose(
    frame: int,
    span: Span,
    who: Indices,
    first: int,
    states: States,
    words: NDArray[Any],
    status: Flags,
    arrived: Flags,
    lengths: Counts,
    diary: Counts,
    asked: Flags,
    actions: Indices,
    at: Ints,
) -> None:
    settings, count, start = _SETTINGS(words), span[0], span[1]
    for block in range((count + _LANES - 1) // _LANES):
        if _LANES > 1:
            _fetch_ahead(states, block)
        for lane in range(min(_LANES, count - block * _LANES)):
            e = np.uint64(start + block * _LANES + lane)
            state = _ROW(states, who[e] - first if _LISTED else block, lane)
            if _CHECKED:
                at[0] = who[e]
            is_due, action = status[e] == READY, 0
            if _LISTED:
                i = who[e]
                is_due &= (arrived[e] != 0) | (diary[i, WAKING] <= frame)
                while is_due and diary[i, TOLD] < frame:
                    frames = min(frame - diary[i, TOLD], MOST_FRAMES_AT_ONCE)
                    _ELAPSE(state, settings, frames)
                    diary[i, TOLD] += frames
                if arrived[e]:
                    _QUEUED(state, settings, np.int64(lengths[e]))
            if is_due:
                nap = _SLEEP(state, settings) | 0  # This refuses to compile for a float.
                if nap == 0:
                    action = _CHOOSE(state, settings) | 0
                elif _LISTED:
                    diary[who[e], WAKING] = min(frame + nap, NEVER)
                else:
                    _ELAPSE(state, settings, 1)
                is_due = nap == 0
                if _CHECKED:
                    _check_generator(state)
                    if not 0 <= nap < SMALL_INT or not 0 <= action < action_count(settings):
                        raise ValueError
            asked[e], actions[e] = is_due, action


def _learn(
    frame: int,
    span: Span,
    who: Indices,
    first: int,
    states: States,
    words: NDArray[Any],
    status: Flags,
    asked: Flags,
    acks: Flags,
    departed: Flags,
    lengths: Counts,
    diary: Counts,
    next_visits: Counts,
    at: Ints,
) -> None:
    settings, count, start = _SETTINGS(words), span[0], span[1]
    for block in range((count + _LANES - 1) // _LANES):
        if _LANES > 1:
            _fetch_ahead(states, block)
        for lane in range(min(_LANES, count - block * _LANES)):
            e = np.uint64(start + block * _LANES + lane)
            state = _ROW(states, who[e] - first if _LISTED else block, lane)
            if _CHECKED:
                at[0] = who[e]
            if asked[e]:
                _LEARN(state, settings, np.int64(acks[e]))
                if _LISTED:
                    if departed[e]:
                        _QUEUED(state, settings, np.int64(lengths[e]))
                    nap = _SLEEP(state, settings) | 0 if lengths[e] else 0
                    if _CHECKED and not 0 <= nap < SMALL_INT:
                        raise ValueError
                    diary[who[e], TOLD] = frame + 1
                    diary[who[e], WAKING] = min(frame + 1 + nap, NEVER)
                if _CHECKED:
                    _check_generator(state)
            if _LISTED and status[e] == READY and lengths[e]:
                next_visits[e] = min(next_visits[e], diary[who[e], WAKING])


def _wait_for(state: Any, settings: Any, frames: int) -> None:
    for _ in range(frames):
        _WAIT(state, settings)


def _ignore(state: Any, settings: Any, number: int) -> None:
    pass


def _stay_awake(state: Any, settings: Any) -> int:
    return 0


@cache
def _stages_of(agent: AgentFile, lanes: int, listed: bool, head: tuple[int, ...]) -> list[Function]:
    module, checked = agent.module, not agent.is_built_in
    steps = {
        "_RESET": module.reset,
        "_CHOOSE": module.choose,
        "_LEARN": module.learn,
        "_ELAPSE": getattr(module, "elapse", _ignore),
        "_SLEEP": getattr(module, "may_sleep", _stay_awake),
        "_QUEUED": getattr(module, "queue_changed", _ignore),
    }
    if wait := getattr(module, "wait", None):
        steps["_ELAPSE"] = rebound(_wait_for, module.__name__, _WAIT=wait)
    steps = {name: narrowed(step) if lanes > 1 else step for name, step in steps.items()}
    length = 2 + len(agent.declared)
    name = "_".join(map(str, (module.__name__, lanes, listed, length, *head)))
    names = {
        "_LANES": lanes,
        "_LISTED": listed,
        "_CHECKED": checked,
        "_ROW": row_type.state_row(lanes, checked),
        "_SETTINGS": row_type.settings_row(length, head, checked),
    }
    if agent.has_plain_settings:
        own = (setting.scale is None for setting in agent.declared.values())
        names["_SETTINGS"] = row_type.mixed_row((False, False, *own))
    return [rebound(stage, name, **names, **steps) for stage in (_reset, _choose, _learn)]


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
        awake: Awake,
        diary: Counts,
        acks: Flags,
        steps: float,
    ) -> None:
        self.agent = agent = cohort.group.agent
        self.settings, self.is_listed = settings, awake.is_listed(cohort)
        self.indices = indices = population.indices(cohort)
        words = agent.state_words(settings)
        head, lanes = (
            ((), 1) if self.is_listed else _layout(settings, words, steps, agent.is_built_in)
        )
        self._lanes = lanes
        blocks = -(-(indices.stop - indices.start) // lanes)
        self.states = _aligned_zeros((blocks, words, lanes), agent.row_type)
        self.at = np.zeros(1, np.int64)

        reset, choose, learn = _stages_of(agent, lanes, self.is_listed, head)
        rows = {
            "first": indices.start,
            "states": self.states,
            "words": np.array(settings, float if agent.has_plain_settings else np.int32),
        }
        rows |= {"diary": diary, "at": self.at}
        span = awake.span_of(cohort)
        visit = {"only_if": span, "span": span, "who": awake.who, "status": awake.status}
        visit |= {"lengths": awake.lengths, "asked": awake.asked}
        self.reset = population.for_newcomers(reset, **rows, keys=population.keys[indices])
        self.choose = Stage(choose, **rows, **visit, arrived=awake.arrived, actions=awake.actions)
        self.learn = Stage(
            learn,
            **rows,
            **visit,
            acks=acks,
            departed=awake.departed,
            next_visits=awake.next_visits,
        )

    def row(self, index: int) -> NDArray[Any]:
        """Return a view of the state row at an index of the batch."""
        block, lane = divmod(index - self.indices.start, self._lanes)
        return self.states[block, :, lane]

    def rows(self) -> NDArray[Any]:
        """Return all state rows as [index, word], whatever their layout here."""
        rows = self.states.swapaxes(1, 2).reshape(-1, self.states.shape[1])
        return rows[: self.indices.stop - self.indices.start]

    def set_rows(self, rows: NDArray[Any]) -> None:
        block, lane = np.divmod(np.arange(len(rows)), self._lanes)
        self.states[block, :, lane] = rows
