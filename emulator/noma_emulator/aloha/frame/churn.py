"""Devices that are replaced, leave and join at a rate. Each place draws when it next changes."""

import numpy as np

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import ABSENT, READY, Cohort, Population
from noma_host import draws
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys, Span, entries
from noma_host.jit.stages import Stage

_UNDRAWN = -1


def _churn(
    frame: int,
    span: Span,
    who: Indices,
    first: int,
    start: int,
    place_keys: Keys,
    filled_scale: float,
    empty_scale: float,
    leaving_share: float,
    status: Flags,
    due: Counts,
    changes: Ints,
    changed: Indices,
    next_visits: Counts,
) -> None:
    if frame < start:
        return
    for e in entries(span):
        i = who[e]
        if due[i - first] <= frame:
            key = place_keys[i]
            if due[i - first] == frame:
                leaves = draws.uniform(key, frame, draws.CHURN_KIND) < leaving_share
                status[i] = ABSENT if status[i] != ABSENT and leaves else READY
                changed[changes[0]] = i
                changes[0] += 1
            scale = empty_scale if status[i] == ABSENT else filled_scale
            due[i - first] = draws.first_success(key, frame + 1, draws.CHURN, scale)
        next_visits[e] = due[i - first]


class Churn:
    """`due` is the frame of each place's next change."""

    def __init__(self, cohort: Cohort, population: Population, awake: Awake) -> None:
        self.cohort, group = cohort, cohort.group
        self._indices = indices = population.indices(cohort)
        self.due = np.full(indices.stop - indices.start, _UNDRAWN, np.int32)
        span, rate = awake.span_of(cohort), group.replace_rate + group.leave_rate
        self.stage = Stage(
            _churn,
            only_if=span,
            span=span,
            who=awake.who,
            first=indices.start,
            start=cohort.start,
            place_keys=population.place_keys,
            filled_scale=draws.gap_scale(rate),
            empty_scale=draws.gap_scale(group.join_rate),
            leaving_share=group.leave_rate / rate,
            status=population.status,
            due=self.due,
            changes=population.changes,
            changed=population.changed,
            next_visits=awake.next_visits,
        )

    def redraw(self, changed: Indices) -> None:
        """Have the places that an event changed draw their next change anew."""
        own = changed[(changed >= self._indices.start) & (changed < self._indices.stop)]
        self.due[own - self._indices.start] = _UNDRAWN
