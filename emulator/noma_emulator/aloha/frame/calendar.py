"""When each listed device is next due, so that a frame costs nothing for those who sleep.

How it works. A wheel has a bucket for each coming frame, modulo its length. A device stands in the
bucket of its next visit, in a list that is linked through the diary; one that is due in a later
turn of the wheel is put back. Those due now are marked in a tree of bits, three words deep, which
gives them back by rising index. Frames in which nobody is due are skipped.

A visit at which nothing is due changes nothing. So after an event or a checkpoint, all are woken.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import Population
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys, Span
from noma_host.draws import NEVER
from noma_host.jit.bits import lowest_bit
from noma_host.jit.prefetch import prefetch
from noma_host.jit.stages import Stage

_LINK, _DUE, TOLD, WAKING = range(4)
"""A diary's words. The last two are the fleet's: the frames that the agent knows of, and the frame
in which it is next to be asked. A link is 1 + an index, or 0 at the end of a list."""

_LEAST_BUCKETS = 1 << 16
_MOST_SKIPPED = 1 << 12
_CACHED_DEVICES = 1 << 13
_ONE = np.uint64(1)


class _Marks(NamedTuple):
    """A bit for each index, a bit for each word of those, and again."""

    low: Keys
    middle: Keys
    top: Keys


def _mark(marks: _Marks, i: Any) -> None:
    marks.low[i >> 6] |= _ONE << np.uint64(i & 63)
    marks.middle[i >> 12] |= _ONE << np.uint64(i >> 6 & 63)
    marks.top[i >> 18] |= _ONE << np.uint64(i >> 12 & 63)


def _take_lowest(words: Keys, at: int) -> int:
    word = words[at]
    words[at] = word & (word - _ONE)
    return int(64 * at + lowest_bit(word))


def _enter(wheel: Counts, diary: Counts, i: Any) -> None:
    bucket = diary[i, _DUE] & (len(wheel) - 1)
    diary[i, _LINK], wheel[bucket] = wheel[bucket], 1 + i


def _wake(
    frame: int,
    wheel: Counts,
    diary: Counts,
    marks: _Marks,
    steady: int,
    span: Span,
    who: Indices,
) -> None:
    bucket = frame & (len(wheel) - 1)
    i, wheel[bucket] = wheel[bucket] - 1, 0
    while i >= 0:
        following = diary[i, _LINK] - 1
        if diary[i, _DUE] == frame:
            _mark(marks, i)
        else:
            _enter(wheel, diary, i)
        i = following
    count = steady
    for top in range(len(marks.top)):
        while marks.top[top]:
            middle = _take_lowest(marks.top, top)
            while marks.middle[middle]:
                low = _take_lowest(marks.middle, middle)
                while marks.low[low]:
                    who[count] = _take_lowest(marks.low, low)
                    count += 1
    span[0] = count


def _sort_out(
    frame: int,
    span: Span,
    who: Indices,
    steady: int,
    cohorts: Ints,
    runs: int,
    groups: int,
    spans: Ints,
    run_of: Indices,
    account_of: Indices,
    next_visits: Counts,
) -> None:
    """Find each listed cohort's span. A row of `cohorts` is its number, group and last index."""
    e = steady
    for row in range(len(cohorts)):
        first = e
        while e < span[0] and who[e] <= cohorts[row, 2]:
            if runs * groups > 1:  # Zeros that are never written take no memory.
                run_of[e] = who[e] % np.uint32(runs)
                account_of[e] = run_of[e] * groups + cohorts[row, 1]
            next_visits[e] = NEVER
            e += 1
        spans[cohorts[row, 0], 0], spans[cohorts[row, 0], 1] = e - first, first


def _put_to_sleep(
    frame: int,
    span: Span,
    who: Indices,
    steady: int,
    next_visits: Counts,
    wheel: Counts,
    diary: Counts,
    marks: _Marks,
    limit: Ints,
    next_frame: Ints,
) -> None:
    busy = steady > 0
    for e in range(steady, span[0]):
        i = np.int64(who[e])
        if next_visits[e] == frame + 1:
            _mark(marks, i)
            busy = True
        elif next_visits[e] != NEVER:
            diary[i, _DUE] = next_visits[e]
            _enter(wheel, diary, i)
    coming, last = frame + 1, min(limit[0], frame + _MOST_SKIPPED)
    while not busy and coming < last and not wheel[coming & (len(wheel) - 1)]:
        coming += 1
    next_frame[0] = coming


def _fetch_ahead(frame: int, wheel: Counts, diary: Counts, origin: Flags, memory: Ints) -> None:
    """Start to load what the next frames need. A row of `memory` is the first and last index that
    an array holds, how far from `origin` its index 0 would be, and the bytes of an item."""
    mask = len(wheel) - 1
    prefetch(diary, 4 * (wheel[(frame + 4) & mask] - 1))
    for ahead in range(2, 4):
        i = wheel[(frame + ahead) & mask] - 1
        if ahead == 2 and i >= 0:
            i = diary[i, _LINK] - 1
        if i >= 0:
            prefetch(diary, 4 * (diary[i, _LINK] - 1))
    i = wheel[(frame + 1) & mask] - 1
    for _ in range(8):
        if i < 0:
            break
        if diary[i, _DUE] == frame + 1:
            for row in range(len(memory)):
                if memory[row, 0] <= i <= memory[row, 1]:
                    start, size = memory[row, 2] + i * memory[row, 3], min(memory[row, 3], 128)
                    prefetch(origin, start)
                    prefetch(origin, start + size // 2)
                    prefetch(origin, start + size - 1)
        i = diary[i, _LINK] - 1


class Calendar:
    """`opening` fills `awake`, and `closing` skips to `next_frame`, but never past `limit`."""

    def __init__(self, population: Population, awake: Awake, groups: int, frames: int) -> None:
        listed = [cohort for cohort in population.cohorts if awake.is_listed(cohort)]
        self._indices = [population.indices(cohort) for cohort in listed]
        self._sleepers = sum(each.stop - each.start for each in self._indices)
        size = population.size if listed else 0
        buckets = min(max(self._sleepers, _LEAST_BUCKETS), frames) if listed else 1
        self._wheel = np.zeros(1 << (buckets - 1).bit_length(), np.int32)
        self.diary = np.zeros((size, 4), np.int32)
        self._marks = _Marks(*(np.zeros(-(-size >> bits), np.uint64) for bits in (6, 12, 18)))
        self.limit, self.next_frame = np.zeros((2, 1), np.int64)
        self.opening: list[Stage] = []
        self.closing: list[Stage] = []
        if not listed:
            return
        calendar = {"wheel": self._wheel, "diary": self.diary, "marks": self._marks}
        roll = {"span": awake.span, "who": awake.who, "steady": awake.steady}
        rows = [(c.number, c.group_index, population.indices(c).stop - 1) for c in listed]
        self.opening = [
            Stage(_wake, **calendar, **roll),
            Stage(
                _sort_out,
                **roll,
                cohorts=np.array(rows),
                runs=population.runs,
                groups=groups,
                spans=awake.spans,
                run_of=awake.run_of,
                account_of=awake.account_of,
                next_visits=awake.next_visits,
            ),
        ]
        ahead = {"limit": self.limit, "next_frame": self.next_frame}
        self.closing = [
            Stage(_put_to_sleep, **calendar, **roll, next_visits=awake.next_visits, **ahead)
        ]

    def fetching(self, arrays: Sequence[tuple[int, NDArray[Any]]]) -> list[Stage]:
        """Return a stage that hides a large fleet's cache misses in (first index, array) pairs."""
        if self._sleepers < _CACHED_DEVICES:
            return []
        origin, rows = np.zeros(1, np.uint8), []
        for first, array in arrays:
            offset, size = array.ctypes.data - origin.ctypes.data, array.strides[0]
            rows.append((first, first + len(array) - 1, offset - first * size, size))
        calendar = {"wheel": self._wheel, "diary": self.diary}
        memory = np.array(rows)
        memory.flags.writeable = False  # So that a copy of the batch keeps its own addresses.
        return [Stage(_fetch_ahead, **calendar, origin=origin, memory=memory)]

    def wake_all(self) -> None:
        """Have the coming frame visit every listed device."""
        self._wheel[:] = self.next_frame[:] = 0
        due = np.zeros(len(self.diary), bool)
        for indices in self._indices:
            due[indices] = True
        for words in self._marks:
            packed = np.packbits(due, bitorder="little")
            words.view(np.uint8)[: len(packed)] = packed
            due = words != 0
