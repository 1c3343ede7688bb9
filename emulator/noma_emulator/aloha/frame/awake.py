"""The devices that a frame visits, each with an entry in the arrays of that frame.

A steady cohort is visited whole in every frame, at the same entries, and its stages run on vectors.
Of a listed cohort, a frame visits only those whom the calendar has due. The steady entries come
first, and then the listed ones by rising index, so no result depends on the order of the calendar.

A stage loops over a span of entries, and cannot tell the two kinds apart. If all cohorts are
steady, an entry is an index, and the arrays here are the population's own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.population import Cohort, Population
from noma_host.arrays import Counts, Flags, Floats, Indices, Keys, Span, entries
from noma_host.jit.stages import Stage


def _gather(
    frame: int,
    span: Span,
    who: Indices,
    all_status: Flags,
    all_keys: Keys,
    all_mean_gains: Floats,
    status: Flags,
    keys: Keys,
    mean_gains: Floats,
    lengths: Counts,
    arrived: Flags,
    departed: Flags,
) -> None:
    for e in entries(span):
        i = who[e]
        status[e], keys[e], mean_gains[e] = all_status[i], all_keys[i], all_mean_gains[i]
        lengths[e], arrived[e], departed[e] = 1, 0, 0


class Awake:
    """`listed` holds whether each cohort is. `span` covers all entries that are in use."""

    def __init__(self, population: Population, listed: Sequence[bool], groups: int) -> None:
        size, runs = population.size, population.runs
        self._listed, self.any_listed = list(listed), any(listed)
        self._size = size
        self.who, self.run_of, self.account_of = np.zeros((3, size), np.uint32)
        """An entry's index, its run, and run * groups + group."""
        self.spans = np.zeros((len(listed), 2), np.int64)
        self.steady = 0
        """The number of steady entries."""
        for cohort in (each for each in population.cohorts if not self.is_listed(each)):
            indices = population.indices(cohort)
            own = slice(self.steady, self.steady + cohort.devices * runs)
            self.who[own] = np.arange(indices.start, indices.stop, dtype=np.uint32)
            self.run_of[own] = self.who[own] % runs
            self.account_of[own] = self.run_of[own] * groups + cohort.group_index
            self.spans[cohort.number], self.steady = (own.stop - own.start, own.start), own.stop
        self.span = np.array([self.steady, 0], np.int64)

        self.actions = np.zeros(size, np.uint32)
        self.asked, self.arrived, self.departed = np.zeros((3, size), np.uint8)
        """Whether the agent chose, and whether a packet came to its queue or left it."""
        self.lengths = np.zeros(size, np.int32)
        """The packets in its queue."""
        self.next_visits = np.zeros(size, np.int32)
        """The first frame in which anything is due. Each stage that has a say lowers it."""

        self.status, self.keys = population.status, population.keys
        self.mean_gains = population.mean_gains
        self.gathering = []
        if self.any_listed:
            self.status, self.keys = np.zeros(size, np.uint8), np.zeros(size, np.uint64)
            self.mean_gains = np.zeros(size)
            gather = Stage(
                _gather,
                span=self.span,
                who=self.who,
                all_status=population.status,
                all_keys=population.keys,
                all_mean_gains=population.mean_gains,
                status=self.status,
                keys=self.keys,
                mean_gains=self.mean_gains,
                lengths=self.lengths,
                arrived=self.arrived,
                departed=self.departed,
            )
            self.gathering.append(gather)

    def is_listed(self, cohort: Cohort) -> bool:
        return self._listed[cohort.number]

    def span_of(self, cohort: Cohort) -> Span:
        span: Span = self.spans[cohort.number]
        return span

    def by_index(self, values: NDArray[Any], count: int | None = None) -> NDArray[Any]:
        """Return this frame's entries for the first `count` indices, with 0 for those asleep."""
        if not self.any_listed:
            return values[:count]
        spread = np.zeros(self._size if count is None else count, values.dtype)
        who = self.who[: self.span[0]]
        wanted = who < len(spread)
        spread[who[wanted]] = values[: len(who)][wanted]
        return spread
