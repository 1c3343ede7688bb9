"""What is recorded over time, in memory that does not grow with the number of frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.scenario import Scenario
from noma_emulator.results.measures import EMPTY, FAILED, FRAMES_BEFORE_A_CHANGE, window_edges
from noma_host.arrays import Counts, Flags, Indices, Ints
from noma_host.jit.stages import Stage

SAMPLED_FRAMES = 250
SAMPLED_DEVICES = 256
SAMPLED_ACTIONS = 48

_FIRST_STEP = 50


def changes(scenario: Scenario) -> list[int]:
    """Return the frames at which an event happens, or a jammer starts or stops."""
    frames = {event.frame for event in scenario.events}
    frames.update(*((jammer.start, jammer.stop) for jammer in scenario.jammers))
    return sorted(frame for frame in frames if 0 < frame < scenario.frames)


def marks_after(change: int, end: int) -> list[int]:
    """Return the frames at which recovery is judged: 50 apart, and 2.5% apart after 2000."""
    marks = [change]
    while marks[-1] < end:
        marks.append(min(end, marks[-1] + max(_FIRST_STEP, (marks[-1] - change) // 40)))
    return marks


def marks(scenario: Scenario) -> Ints:
    """Return the numbers of frames after which the running totals are recorded."""
    found = set(window_edges(scenario.frames).tolist())
    frames = changes(scenario)
    for change, end in zip(frames, [*frames[1:], scenario.frames], strict=False):
        found.update([max(0, change - FRAMES_BEFORE_A_CHANGE), *marks_after(change, end)])
    return np.array(sorted(found), np.int64)


def _count(frame: int, decoded: Flags, delivered: Counts) -> None:
    for i in range(len(decoded)):
        delivered[i] += decoded[i]


def _mark(
    frame: int,
    marks: Ints,
    cursor: Ints,
    group_of: Indices,
    delivered: Counts,
    threshold: float,
    totals: Ints,
) -> None:
    """At a mark, add up totals[mark, 0 or 1, group, run]: packets, and devices that are served."""
    mark = cursor[0]
    if frame + 1 == marks[mark]:
        for place in range(delivered.shape[0]):
            group = group_of[place]
            for run in range(delivered.shape[1]):
                totals[mark, 0, group, run] += delivered[place, run]
                totals[mark, 1, group, run] += delivered[place, run] / (frame + 1) > threshold
        cursor[0] = mark + 1


def _sample(
    frame: int, every: int, actions: Indices, decoded: Flags, choices: Counts, holders: Counts
) -> None:
    """Note the first run's choices, negated where they failed, and who got each action through."""
    if frame % every == 0:
        sample = frame // every
        for place in range(actions.shape[0]):
            action = np.int64(actions[place, 0])
            if place < choices.shape[1]:
                choices[sample, place] = action if decoded[place, 0] else -action
            if 0 < action <= holders.shape[1]:
                holders[sample, action - 1] = place if decoded[place, 0] else FAILED


class Timeline:
    def __init__(
        self, scenario: Scenario, group_of: Indices, actions: Indices, decoded: Flags
    ) -> None:
        places = scenario.places
        self.delivered = np.zeros(len(decoded), np.int32)
        self.marks = marks(scenario)
        self.cursor = np.ones(1, np.int64)
        runs = len(decoded) // places
        self.totals = np.zeros((len(self.marks), 2, len(scenario.groups), runs), np.int64)
        every = -(-scenario.frames // SAMPLED_FRAMES)
        self.sample_frames = np.arange(0, scenario.frames, every)
        samples, sending = len(self.sample_frames), scenario.slots * scenario.levels
        self.choices = np.zeros((samples, min(places, SAMPLED_DEVICES)), np.int32)
        self.holders = np.full((samples, min(sending, SAMPLED_ACTIONS)), EMPTY, np.int32)

        by_place = [array.reshape(places, runs) for array in (self.delivered, actions, decoded)]
        counts = group_of, by_place[0], scenario.success_threshold, self.totals
        self.stages = [
            Stage(_count, decoded, self.delivered),
            Stage(_mark, self.marks, self.cursor, *counts),
            Stage(_sample, every, *by_place[1:], self.choices, self.holders),
        ]

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame."""
        names = "delivered", "cursor", "totals", "choices", "holders"
        return {name: getattr(self, name) for name in names}
