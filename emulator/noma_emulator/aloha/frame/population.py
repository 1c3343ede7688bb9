"""Who is in a batch of cells, and where: identities, placement and churn.

Arrays have an entry for each place of each run, at place * runs + run. A device that leaves or is
replaced gives up its place, and the next one there has a new key. `changed[0]` counts the entries
after it: the indices whose device changes in this frame.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.scenario import Event, Group, Scenario
from noma_host import channel, draws
from noma_host.arrays import Counts, Flags, Floats, Indices, Keys
from noma_host.jit.stages import Stage

ABSENT, WAITING, READY = range(3)
"""A place is empty, or its device has nothing to send, or it has a packet."""


@dataclass(frozen=True)
class Cohort:
    """Neighbouring places of one group, first filled in frame `start`."""

    group: Group
    group_index: int
    first: int
    devices: int
    start: int


def cohorts(scenario: Scenario) -> list[Cohort]:
    """Return a cohort for each group, then one for each event in which devices join."""
    names = [group.name for group in scenario.groups]
    parts = [(index, group.devices, 0) for index, group in enumerate(scenario.groups)]
    parts += [
        (names.index(e.group or names[0]), e.join, e.frame) for e in scenario.events if e.join
    ]
    found, first = [], 0
    for index, devices, start in parts:
        found.append(Cohort(scenario.groups[index], index, first, devices, start))
        first += devices
    return found


def _churn(
    frame: int,
    place_keys: Keys,
    status: Flags,
    first: int,
    start: int,
    replace: float,
    leave: float,
    join: float,
    chances: Floats,
    changed: Indices,
) -> None:
    if frame <= start:
        return
    for i in range(len(status)):
        chances[i] = draws.uniform(place_keys[i], frame, draws.CHURN)
    for i in range(len(status)):
        if chances[i] < (join if status[i] == ABSENT else leave + replace):
            status[i] = ABSENT if status[i] != ABSENT and chances[i] < leave else READY
            changed[0] += 1
            changed[changed[0]] = first + i


def _settle(
    frame: int,
    changed: Indices,
    first: int,
    place_keys: Keys,
    status: Flags,
    keys: Keys,
    tenure: Counts,
    places: Floats,
    runs: int,
    site: Floats,
    surveyed: Floats,
) -> None:
    """Close each changed place's account, and give a newcomer its key, position and mean gain.

    tenure[i] is the frame since which the place is filled (or -1), and the frames before that.
    places[:, i] and surveyed[:, device] are distance, angle and mean gain; NaN is not surveyed.
    """
    inner, outer, edge_gain, exponent, sigma_db = site[0], site[1], site[2], site[3], site[4]
    for entry in range(changed[0]):
        i = np.int64(changed[1 + entry])
        if not first <= i < first + surveyed.shape[1] * runs:
            continue
        if tenure[i, 0] >= 0:
            tenure[i, 1] += frame - tenure[i, 0]
        tenure[i, 0] = -1
        if status[i] == ABSENT:
            continue
        tenure[i, 0] = frame
        key = keys[i] = draws.bits(place_keys[i], frame, draws.IDENTITY)
        device = (i - first) // runs
        distance, angle, gain = surveyed[0, device], surveyed[1, device], surveyed[2, device]
        if math.isnan(angle):
            angle = 2 * math.pi * draws.uniform(key, 0, draws.ANGLE)
        if math.isnan(gain):
            if math.isnan(distance):
                distance = channel.ring_distance(key, 0, inner, outer)
            gain = channel.path_gain(distance, edge_gain, exponent)
        places[0, i], places[1, i] = distance, angle
        places[2, i] = gain * channel.shadowing(key, sigma_db)


def _forget_changes(frame: int, changed: Indices) -> None:
    changed[0] = 0


class Population:
    def __init__(self, scenario: Scenario, runs: range) -> None:
        self.runs = len(runs)
        self.cohorts = cohorts(scenario)
        self._scenario = scenario
        size = scenario.places * self.runs
        self.run_keys = draws.run_keys(scenario.seed, runs)
        numbers = np.arange(scenario.places, dtype=np.uint64)[:, None]
        self._place_keys = draws.child_key(draws.bits(self.run_keys, 0, draws.IDENTITY), numbers)
        self._place_keys = self._place_keys.ravel()
        self.group_of = np.repeat(
            np.array([c.group_index for c in self.cohorts], np.uint32),
            [c.devices for c in self.cohorts],
        )
        self.keys = np.zeros(size, np.uint64)
        self.status = np.zeros(size, np.uint8)
        self.changed = np.zeros(1 + 2 * size, np.uint32)  # By an event and at a rate, at most.
        self.places = np.full((3, size), np.nan)
        self.distances, self.angles, self.mean_gains = self.places
        self.mean_gains[:] = 0
        self.tenure = np.zeros((size, 2), np.int32)
        self.tenure[:, 0] = -1

        churning = [c for c in self.cohorts if c.group.replace_rate or c.group.leave_rate]
        self.opening = [*map(self._churn_stage, churning), *map(self._settle_stage, self.cohorts)]
        self.closing = [Stage(_forget_changes, self.changed)]

    def span(self, cohort: Cohort) -> slice:
        return slice(cohort.first * self.runs, (cohort.first + cohort.devices) * self.runs)

    def _churn_stage(self, cohort: Cohort) -> Stage:
        span, group = self.span(cohort), cohort.group
        who = self._place_keys[span], self.status[span], span.start, cohort.start
        rates = group.replace_rate, group.leave_rate, group.join_rate
        return Stage(_churn, *who, *rates, np.zeros(span.stop - span.start), self.changed)

    def _settle_stage(self, cohort: Cohort) -> Stage:
        scenario, group = self._scenario, cohort.group
        surveyed = np.full((3, cohort.devices), np.nan)
        if survey := group.positions:
            surveyed[:2] = survey.distances / scenario.cell_radius, survey.angles
            if survey.gains_db.size:
                surveyed[2] = channel.from_db(survey.gains_db).mean(axis=1)
        loss = channel.from_db(scenario.edge_snr_db), scenario.path_loss_exponent
        site = np.array([group.inner_radius, group.outer_radius, *loss, scenario.shadowing_db])
        who = self.changed, self.span(cohort).start, self._place_keys, self.status, self.keys
        return Stage(_settle, *who, self.tenure, self.places, self.runs, site, surveyed)

    def apply_events(self, frame: int) -> None:
        """Make the changes that are due at the start of a frame."""
        changed = np.zeros(len(self.status), bool)
        for cohort in self.cohorts:
            if cohort.start == frame:
                changed[self.span(cohort)] = True
                self.status[self.span(cohort)] = READY
        for number, event in enumerate(self._scenario.events):
            if event.frame == frame and (event.replace or event.leave):
                self._replace_and_leave(event, number, changed)
        indices = np.flatnonzero(changed)
        self.changed[0] = len(indices)
        self.changed[1 : 1 + len(indices)] = indices

    def _replace_and_leave(self, event: Event, number: int, changed: NDArray[np.bool_]) -> None:
        in_group = np.array([event.group in (None, group.name) for group in self._scenario.groups])
        present = (self.status.reshape(-1, self.runs) != ABSENT) & in_group[self.group_of, None]
        present[self._joined_by(event.frame) :] = False
        lots = draws.uniform(self._place_keys, number, draws.EVENT).reshape(present.shape)
        rank = np.where(present, lots, 2.0).argsort(axis=0).argsort(axis=0)
        staying = np.maximum(present.sum(axis=0) - event.leave, 0)
        picked = event.leave + np.floor(event.replace * staying + 0.5)
        changed |= (present & (rank < picked)).ravel()
        self.status[(present & (rank < event.leave)).ravel()] = ABSENT

    def _joined_by(self, frame: int) -> int:
        """Return the number of places in use before the joins of this frame."""
        events = self._scenario.events
        return self._scenario.devices + sum(event.join for event in events if event.frame < frame)

    def frames_present(self, frames: int) -> Counts:
        """Return the frames for which each place was filled, out of the first `frames`."""
        since, before = self.tenure.T
        return np.where(since >= 0, before + frames - since, before)

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame."""
        return {name: getattr(self, name) for name in ("keys", "status", "places", "tenure")}
