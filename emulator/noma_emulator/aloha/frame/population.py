"""Who is in a batch of cells, and where: identities, placement and events.

A place in one run has the index place * runs + run. A device that leaves or is replaced gives up
its place, and the next one there has a new key. The first `changes[0]` of `changed` are the indices
whose device changes in this frame.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.scenario import Event, Group, Scenario
from noma_host import channel, draws
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints, Keys
from noma_host.jit.compiled import Function
from noma_host.jit.stages import Stage

ABSENT, WAITING, READY = range(3)
"""A place is empty, or its device has nothing to send, or it has a packet."""


@dataclass(frozen=True)
class Cohort:
    """Neighbouring places of one group, first filled in frame `start`."""

    number: int
    group: Group
    group_index: int
    first: int
    devices: int
    start: int


def cohorts(scenario: Scenario) -> list[Cohort]:
    """Return a cohort for each group, then one for each event in which devices join."""
    names = [group.name for group in scenario.groups]
    parts = [(index, group.devices, 0) for index, group in enumerate(scenario.groups)]
    parts += [(names.index(e.group or names[0]), e.join, e.frame) for e in scenario.joins]
    found: list[Cohort] = []
    first = 0
    for index, devices, start in parts:
        found.append(Cohort(len(found), scenario.groups[index], index, first, devices, start))
        first += devices
    return found


class _Site(NamedTuple):
    """Where a cohort's devices stand. surveyed[:, device] is like `places`; NaN is not surveyed."""

    inner_radius: float
    outer_radius: float
    edge_gain: float
    exponent: float
    shadowing_db: float
    surveyed: Floats


def _place_key(roots: Keys, index: Any) -> Any:
    return draws.child_key(roots[index % len(roots)], np.uint64(index // len(roots)))


def _settle(
    frame: int,
    changes: Ints,
    changed: Indices,
    first: int,
    stop: int,
    runs: int,
    site: _Site,
    roots: Keys,
    status: Flags,
    keys: Keys,
    tenure: Counts,
    places: Floats,
) -> None:
    """Close each changed place's account, and give a newcomer its key, position and mean gain.

    tenure[i] is the frame since which the place is filled (or -1), and the frames before that.
    places[:, i] is the distance, the angle and the mean gain.
    """
    surveyed = site.surveyed
    for change in range(changes[0]):
        i = np.int64(changed[change])
        if not first <= i < stop:
            continue
        if tenure[i, 0] >= 0:
            tenure[i, 1] += frame - tenure[i, 0]
        tenure[i, 0] = -1
        if status[i] == ABSENT:
            continue
        tenure[i, 0] = frame
        key = keys[i] = draws.bits(_place_key(roots, i), frame, draws.IDENTITY)
        device = min((i - first) // runs, surveyed.shape[1] - 1)
        distance, angle, gain = surveyed[0, device], surveyed[1, device], surveyed[2, device]
        if math.isnan(angle):
            angle = 2 * math.pi * draws.uniform(key, 0, draws.ANGLE)
        if math.isnan(gain):
            if math.isnan(distance):
                distance = channel.ring_distance(key, 0, site.inner_radius, site.outer_radius)
            gain = channel.path_gain(distance, site.edge_gain, site.exponent)
        places[0, i], places[1, i] = distance, angle
        places[2, i] = gain * channel.shadowing(key, site.shadowing_db)


def _forget_changes(frame: int, changes: Ints) -> None:
    changes[0] = 0


class Population:
    def __init__(self, scenario: Scenario, runs: range) -> None:
        self.runs = len(runs)
        self.cohorts = cohorts(scenario)
        self._scenario = scenario
        self.size = size = scenario.places * self.runs
        self.run_keys = draws.run_keys(scenario.seed, runs)
        self._roots = draws.bits(self.run_keys, 0, draws.IDENTITY)
        self.group_of = np.repeat(
            np.array([c.group_index for c in self.cohorts], np.uint32),
            [c.devices for c in self.cohorts],
        )
        self.keys = np.zeros(size, np.uint64)
        self.status = np.zeros(size, np.uint8)
        self.changes, self.changed = np.zeros(1, np.int64), np.zeros(2 * size, np.uint32)
        self.places = np.full((3, size), np.nan)
        self.distances, self.angles, self.mean_gains = self.places
        self.mean_gains[:] = 0
        self.tenure = np.zeros((size, 2), np.int32)
        self.tenure[:, 0] = -1

        self.settling = [*map(self._settle_stage, self.cohorts)]
        self.forgetting = Stage(_forget_changes, only_if=self.changes, changes=self.changes)

    @cached_property
    def place_keys(self) -> Keys:
        keys: Keys = _place_key(self._roots, np.arange(self.size))
        return keys

    def indices(self, cohort: Cohort) -> slice:
        return slice(cohort.first * self.runs, (cohort.first + cohort.devices) * self.runs)

    def for_newcomers(self, function: Function, /, **arguments: Any) -> Stage:
        """Return a stage over `changed`, which runs only in a frame that has changes."""
        changes, changed = self.changes, self.changed
        return Stage(function, only_if=changes, changes=changes, changed=changed, **arguments)

    def _settle_stage(self, cohort: Cohort) -> Stage:
        scenario, group = self._scenario, cohort.group
        surveyed = np.full((3, cohort.devices if group.positions else 1), np.nan)
        if survey := group.positions:
            surveyed[:2] = survey.places.distances / scenario.cell_radius, survey.places.angles
            if survey.gains_db.size:
                surveyed[2] = channel.from_db(survey.gains_db).mean(axis=1)
        site = _Site(
            inner_radius=group.inner_radius,
            outer_radius=group.outer_radius,
            edge_gain=channel.from_db(scenario.edge_snr_db),
            exponent=scenario.path_loss_exponent,
            shadowing_db=scenario.shadowing_db,
            surveyed=surveyed,
        )
        return self.for_newcomers(
            _settle,
            first=self.indices(cohort).start,
            stop=self.indices(cohort).stop,
            runs=self.runs,
            site=site,
            roots=self._roots,
            status=self.status,
            keys=self.keys,
            tenure=self.tenure,
            places=self.places,
        )

    def apply_events(self, frame: int) -> None:
        """Make the changes that are due at the start of a frame."""
        changed = np.zeros(self.size, bool)
        for cohort in self.cohorts:
            if cohort.start == frame:
                changed[self.indices(cohort)] = True
                self.status[self.indices(cohort)] = READY
        for number, event in enumerate(self._scenario.events):
            if event.frame == frame and (event.replace or event.leave):
                self._replace_and_leave(event, number, changed)
        indices = np.flatnonzero(changed)
        self.changes[0] = len(indices)
        self.changed[: len(indices)] = indices

    def _replace_and_leave(self, event: Event, number: int, changed: NDArray[np.bool_]) -> None:
        in_group = np.array([event.group in (None, group.name) for group in self._scenario.groups])
        present = (self.status.reshape(-1, self.runs) != ABSENT) & in_group[self.group_of, None]
        present[self._joined_by(event.frame) :] = False
        lots = draws.uniform(self.place_keys, number, draws.EVENT).reshape(present.shape)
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

    def count_from(self, frame: int) -> None:
        """Forget the frames of presence before this one."""
        since, before = self.tenure.T
        since[since >= 0], before[:] = frame, 0

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame, by their keys in a checkpoint."""
        return {
            "keys": self.keys,
            "status": self.status,
            "places": self.places,
            "tenure": self.tenure,
        }
