"""The stages that call an agent's unchanged functions, one device at a time or on vectors.

A listed device is told of the frames that it slept through when it next wakes. A steady one that
asks to sleep is told of each frame as it passes. An agent must not be able to tell the two apart.

Users' agents run checked: an index outside the row, a stored value outside the small integers, a
wiped generator, an invalid answer or an exception stops the stage. One that goes device by device
leaves that device's index in `at`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noma_emulator.agents.file import AgentFile
from noma_emulator.aloha.frame.calendar import TOLD, WAKING
from noma_emulator.aloha.frame.population import READY
from noma_emulator.vectors.bounds import Bounds
from noma_emulator.vectors.step import Fit, Step, fit_of, on_vectors
from noma_firmware.rows import MAX_ACTION, MOST_FRAMES_AT_ONCE, action_count
from noma_host import draws
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys, Span, entries
from noma_host.draws import NEVER
from noma_host.jit import row_type
from noma_host.jit.compiled import Function, rebound
from noma_host.jit.prefetch import prefetch
from noma_host.jit.row_type import SMALL_INT

States = NDArray[Any]
"""[block, word, lane]: the state rows, with those of a block's devices side by side."""

_CACHED_WORDS = 1 << 20
_SHORT_BLOCK = 2048
"""A step reads most of a block of so few words, in an order that the processor cannot foresee."""
_BLOCKS_AHEAD = 2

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
_STEP: Any = None


def _check_generator(state: Any) -> None:
    if int(state[0]) | int(state[1]) <= 0:
        raise ValueError


def _ask(state: Any, settings: Any, unused: int) -> int:
    """Return a device's action, or minus the frames for which it sleeps."""
    nap, action = _SLEEP(state, settings) | 0, 0  # This refuses to compile for a float.
    if nap == 0:
        action = _CHOOSE(state, settings) | 0
    elif not _LISTED:
        _ELAPSE(state, settings, 1)
    if _CHECKED:
        _check_generator(state)
        if (nap | action < 0) | (nap > SMALL_INT - 1) | (action >= action_count(settings)):
            raise ValueError
    return action - nap  # type: ignore[no-any-return]


def _tell(state: Any, settings: Any, ack: int) -> None:
    _LEARN(state, settings, ack)
    if _CHECKED:
        _check_generator(state)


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
            if state[0] or state[1]:  # Else it was never used, and is all 0.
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
    settings = _SETTINGS(words)
    for e in entries(span):
        i, is_due, answer = who[e], status[e] == READY, -1
        state = _ROW(states, i - first, 0)
        if _CHECKED:
            at[0] = i
        if _LISTED:
            is_due &= (arrived[e] != 0) | (diary[i, WAKING] <= frame)
            while is_due and diary[i, TOLD] < frame:
                frames = min(frame - diary[i, TOLD], MOST_FRAMES_AT_ONCE)
                _ELAPSE(state, settings, frames)
                diary[i, TOLD] += frames
            if arrived[e]:
                _QUEUED(state, settings, np.int64(lengths[e]))
        if is_due:
            answer = _STEP(state, settings, 0)
            if _LISTED and answer < 0:
                diary[i, WAKING] = min(frame - answer, NEVER)
        asked[e], actions[e] = answer >= 0, max(answer, 0)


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
    settings = _SETTINGS(words)
    for e in entries(span):
        i = who[e]
        state = _ROW(states, i - first, 0)
        if _CHECKED:
            at[0] = i
        if asked[e]:
            _STEP(state, settings, np.int64(acks[e]))
            if _LISTED:
                if departed[e]:
                    _QUEUED(state, settings, np.int64(lengths[e]))
                nap = _SLEEP(state, settings) | 0 if lengths[e] else 0
                if _CHECKED:
                    _check_generator(state)
                    if not 0 <= nap < SMALL_INT:
                        raise ValueError
                diary[i, TOLD] = frame + 1
                diary[i, WAKING] = min(frame + 1 + nap, NEVER)
        if _LISTED and status[e] == READY and lengths[e]:
            next_visits[e] = min(next_visits[e], diary[i, WAKING])


def _step_blocks(states: States, words: Counts, numbers: Counts) -> None:
    size = states.shape[1] * _LANES
    fetched = size if size <= _SHORT_BLOCK and states.size > _CACHED_WORDS else 0
    for block in range(len(states)):
        for word in range(0, fetched, _LANES):
            prefetch(states, (block + _BLOCKS_AHEAD) * size + word)
        if _STEP(states, words, numbers, block):
            raise ValueError


def _choose_in_lanes(
    frame: int,
    states: States,
    words: Counts,
    numbers: Counts,
    status: Flags,
    asked: Flags,
    actions: Indices,
) -> None:
    for e in range(len(status)):
        numbers[e] = 0 if status[e] == READY else -1
    _STEP(states, words, numbers)
    for e in range(len(status)):
        asked[e], actions[e] = numbers[e] >= 0, max(numbers[e], np.int32(0))


def _learn_in_lanes(
    frame: int, states: States, words: Counts, numbers: Counts, asked: Flags, acks: Flags
) -> None:
    for e in range(len(asked)):
        numbers[e] = acks[e] - (asked[e] == 0)
    _STEP(states, words, numbers)


def _wait_for(state: Any, settings: Any, frames: int) -> None:
    for _ in range(frames):
        _WAIT(state, settings)


def _ignore(state: Any, settings: Any, number: int) -> None:
    pass


def _stay_awake(state: Any, settings: Any) -> int:
    return 0


class Build(NamedTuple):
    """What an agent's machine code depends on. `head` holds the settings that are compiled in."""

    agent: AgentFile
    lanes: int
    listed: bool
    head: tuple[int, ...]


@cache
def _globals_for(build: Build) -> dict[str, Any]:
    agent, lanes, listed, head = build
    module, checked = agent.module, not agent.is_built_in
    names = {
        "_RESET": module.reset,
        "_CHOOSE": module.choose,
        "_LEARN": module.learn,
        "_ELAPSE": getattr(module, "elapse", _ignore),
        "_SLEEP": getattr(module, "may_sleep", _stay_awake),
        "_QUEUED": getattr(module, "queue_changed", _ignore),
    }
    if wait := getattr(module, "wait", None):
        names["_ELAPSE"] = rebound(_wait_for, module.__name__, _WAIT=wait)
    settings = row_type.settings_row(2 + len(agent.declared), head, checked)
    if agent.has_plain_settings:
        own = (setting.scale is None for setting in agent.declared.values())
        settings = row_type.mixed_row((False, False, *own))
    rows = {"_ROW": row_type.state_row(lanes, checked), "_SETTINGS": settings}
    return names | rows | {"_LANES": lanes, "_LISTED": listed, "_CHECKED": checked}


def _bound(function: Function, build: Build, **more: Any) -> Any:
    name = "_".join(map(str, (build.agent.module.__name__, build.lanes, build.listed, *build.head)))
    return rebound(function, name, **_globals_for(build), **more)


def _step_of(call: Function, build: Build) -> Step:
    agent = build.agent
    copies = [] if agent.is_built_in else [agent, *(agent.saved_helpers or ())]
    texts = {each.file_name: each.source for each in copies}
    shape = [Bounds(n, n) for n in build.head] or [Bounds(1, MAX_ACTION)] * 2
    own = (Bounds(int(each.low), int(each.high)) for each in agent.declared.values())
    checked = not agent.is_built_in
    return Step(_bound(call, build), texts, (*shape, *own), highest=1, checked=checked)


@cache
def fit_for_vectors(build: Build) -> Fit:
    if build.agent.row_type != "i":
        return Fit.NOTHING
    return min(fit_of(_step_of(call, build)) for call in (_ask, _tell))


@cache
def stages_of(build: Build) -> list[Function]:
    """Return the stages that reset, choose and learn."""
    stages: list[Function]
    if build.lanes == 1:
        stages = [_reset, _choose, _learn]
        steps = [_bound(call, build) for call in (_ask, _tell)]
    else:
        stages = [_reset, _choose_in_lanes, _learn_in_lanes]
        blocks = (on_vectors(_step_of(call, build)) for call in (_ask, _tell))
        steps = [_bound(_step_blocks, build, _STEP=block) for block in blocks]
    return [_bound(f, build, _STEP=step) for f, step in zip(stages, [None, *steps], strict=True)]
