"""Finds the most devices that a cell carries, and confirms them on another seed.

It climbs from a light load, as an overloaded cell is by far the slowest to run, and then halves the
gap above the largest size that passed. The other seed can only lower that answer.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, takewhile

from noma_emulator.aloha.system import ALOHA
from noma_emulator.results.record import Record
from noma_host.errors import InputError, TooLargeError
from noma_tools.capacity.sizes import Fleet
from noma_tools.sweeps.points import Asking, other_seed

_FIRST_LOAD = 0.04
_GROWTH = 1.5
_PRECISION = 0.015
_HOPELESS = 10
"""The climb ends at two failures in a row, or at one with this many times the misses allowed."""

_USUAL_RUNS, _LEAST_RUNS, _MOST_RUNS = 20, 4, 1000
_CONFIRMING, _CONFIRMING_NEAR_COLLAPSE = 3, 8
"""For each run of the search. With no collapse in 160 runs, under 2% of all runs have one."""
_PLENTY_OF_PACKETS = 2_000_000
_MISSES_TO_SEE = 50
_PACKETS_TO_GAUGE = 30


def _away_from(size: int, end: int) -> Iterator[int]:
    """Yield sizes in steps that double, from beside `size` to `end`."""
    step, now = max(1, round(_PRECISION * size)), size
    while now != end:
        now = min(size + step, end) if end > size else max(size - step, end)
        step *= 2
        yield now


@dataclass
class Search:
    fleet: Fleet
    share: float
    runs: int | None
    """At each size of the search. None leaves it to `_runs_at`."""
    most: int

    searched: dict[int, Record] = field(default_factory=dict)
    confirmed: dict[int, Record] = field(default_factory=dict)
    """Both by size."""
    _packets_each: float = 0.0

    @property
    def confirming_seed(self) -> int:
        return other_seed(self.fleet.scenario.seed, "confirm")

    def passes(self, record: Record) -> bool:
        return bool((record["served"] or 0) >= self.share)

    def _surely_passes(self, record: Record) -> bool:
        return bool((record["served_interval"] or [0, 1])[0] >= self.share)

    def _surely_fails(self, record: Record) -> bool:
        return bool((record["served_interval"] or [0, 1])[1] < self.share)

    def _runs_at(self, size: int) -> int:
        """Return fewer runs than usual if each is huge, and more if they would miss few packets."""
        packets = size * self._packets_each
        usual = min(max(_PLENTY_OF_PACKETS / packets, _LEAST_RUNS), _USUAL_RUNS)
        needed = _MISSES_TO_SEE / (1 - self.share) / packets
        return self.runs or math.ceil(min(max(usual, needed), _MOST_RUNS))

    def _confirming_runs_at(self, size: int) -> int:
        """Return more where runs collapse now and then, unless the size has failed already."""
        passed = max((n for n, each in self.searched.items() if self.passes(each)), default=0)
        collapses = any(each["collapses"] for n, each in self.searched.items() if n >= passed)
        is_wary = collapses and size <= passed and not self.runs
        return self._runs_at(size) * (_CONFIRMING_NEAR_COLLAPSE if is_wary else _CONFIRMING)

    def _try(self, size: int) -> Asking[bool]:
        scenario = self.fleet.at(size, self._runs_at(size), self.fleet.scenario.seed)
        self.searched[size] = yield scenario
        return self.passes(self.searched[size])

    def _gauge(self) -> Asking[None]:
        """Learn how many packets a device brings in a run."""
        size = self.fleet.least
        while True:
            record = yield self.fleet.at(size, 1, self.fleet.scenario.seed)
            packets = sum(record["offered"][index] for index in self.fleet.growing)
            if packets >= _PACKETS_TO_GAUGE or size == self.most:
                break
            size = min(8 * size, self.most)
        if not packets:
            raise InputError(
                f"even {size:,} devices bring no packet in the frames that count. Check the "
                "traffic, frames and warmup."
            )
        self._packets_each = packets / size

    def _fits(self, size: int) -> bool:
        with suppress(TooLargeError):
            ALOHA.plan(self.fleet.at(size, _CONFIRMING_NEAR_COLLAPSE * self._runs_at(size), 0), 1)
            return True
        return False

    def _climb(self) -> Asking[None]:
        cell, failures = self.fleet.scenario, 0
        light = _FIRST_LOAD * cell.slots * (cell.frames - cell.warmup) / self._packets_each
        size = min(max(round(light), self.fleet.least), self.most)
        while size > self.fleet.least and not self._fits(size):
            size = self.most = max(size // 2, self.fleet.least)
        while True:
            failures = 0 if (yield from self._try(size)) else failures + 1
            missed = 1 - (self.searched[size]["served"] or 0)
            if not self._fits(larger := min(math.ceil(_GROWTH * size), self.most)):
                self.most = size
            if failures == 2 or missed > _HOPELESS * (1 - self.share) or size == self.most:
                return
            size = larger

    def find(self) -> Asking[int]:
        """Return the largest size that passes on the scenario's own seed, or 0."""
        yield from self._gauge()
        yield from self._climb()
        while not any(map(self.passes, self.searched.values())):
            if min(self.searched) == self.fleet.least:
                return 0
            yield from self._try(max(min(self.searched) // 3, self.fleet.least))
        low = max(size for size, record in self.searched.items() if self.passes(record))
        high = min((size for size in self.searched if size > low), default=low)
        while high - low > max(1, _PRECISION * low):
            middle = (low + high) // 2
            low, high = (middle, high) if (yield from self._try(middle)) else (low, middle)
        return low

    def _first(self, sizes: Iterable[int], holds: Callable[[Record], bool]) -> Asking[int | None]:
        """Return the first of some sizes for which something holds on the other seed."""
        for size in sizes:
            runs = self._confirming_runs_at(size)
            self.confirmed[size] = yield self.fleet.at(size, runs, self.confirming_seed)
            if holds(self.confirmed[size]):
                return size
        return None

    def confirm(self, found: int) -> Asking[int]:
        """Return the first size, from `found` down, that passes on the other seed too, or 0."""
        least = self.fleet.least
        sizes = [found, *_away_from(found, least)] if found else []
        return (yield from self._first(sizes, self.passes)) or 0

    def bounds(self, size: int) -> Asking[list[int | None]]:
        """Return the nearest size that surely passes, and the last before one that surely fails."""
        least, start = self.fleet.least, max(size, self.fleet.least)
        below = [size, *_away_from(size, least)] if size else []
        low = yield from self._first(below, self._surely_passes)
        tried = sorted(each for each in {start, *self.confirmed} if each > size)
        above = takewhile(self._fits, _away_from(max([start, *tried]), self.most))
        high = yield from self._first(chain(tried, above), self._surely_fails)
        return [low or 0, high and (high - 1 if high > least else 0)]
