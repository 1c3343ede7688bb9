"""Shows what years would do to an agent, by winding its counters forward.

A counter is a word that keeps growing at a steady pace. All counters are scaled alike, as time
would scale them. They stop just short of each power of two and each constant of the agent, so
that the agent meets its own limits as it would in life, and one that saturates is left alone.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.strict import StrictRow

_WATCHED_FRAMES = 48
_PATIENT_FRAMES = 70_000
_GENERATOR_WORDS = 2


def _limits(agent: AgentFile, settings: Sequence[int]) -> list[int]:
    values = [*vars(agent.module).values(), *settings, *(1 << bit for bit in range(31))]
    nodes = ast.walk(ast.parse(agent.source))
    values += [node.value for node in nodes if isinstance(node, ast.Constant)]
    return sorted({abs(v) for v in values if isinstance(v, int) and abs(v) <= 1 << 30})


def _counters(
    state: StrictRow,
    words: Sequence[int],
    play: Callable[[], object],
    frames: int = _WATCHED_FRAMES,
) -> list[int]:
    history = [[abs(state[word]) for word in words]]
    for _ in range(frames):
        play()
        history.append([abs(state[word]) for word in words])
    middle = frames // 2
    return [
        word
        for word, sizes in zip(words, zip(*history, strict=True), strict=True)
        if all(a <= b for a, b in pairwise(sizes))
        and 0 < sizes[middle] - sizes[0] <= 2 * (sizes[-1] - sizes[middle])
    ]


def aged(
    agent: AgentFile,
    state: StrictRow,
    settings: Sequence[int],
    frames: int,
    play: Callable[[], object],
    patient: bool,
) -> Iterator[int]:
    """Age a row that has lived `frames`, and yield each age before it is played from.

    `play` plays one frame on the row. If `patient`, a word must grow for long to be a counter,
    which a field of a packed word does not.
    """
    limits = _limits(agent, settings)
    counters = _counters(state, range(_GENERATOR_WORDS, len(state)), play)
    if patient:
        counters = _counters(state, counters, play, _PATIENT_FRAMES)
    age = Fraction(frames + patient * _PATIENT_FRAMES)
    while counters:
        sizes = [abs(state[word]) for word in counters]
        factor = min(Fraction(min(n for n in limits if n >= size) - 1, size) for size in sizes)
        if factor > 1:
            for word in counters:
                state[word] = int(state[word] * factor)
            age *= factor
        yield int(age)
        counters = _counters(state, counters, play)
