"""What is recorded over time, in memory that does not grow with the number of frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import Population
from noma_emulator.aloha.frame.radio import Radio
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.results.measures import (
    EMPTY,
    FAILED,
    FRAMES_BEFORE_A_CHANGE,
    marks_after,
    window_edges,
)
from noma_host.arrays import Counts, Flags, Indices, Ints, Span, entries
from noma_host.jit.compiled import rebound
from noma_host.jit.stages import Stage

SAMPLED_FRAMES = 250
SAMPLED_DEVICES = 256
SAMPLED_ACTIONS = 48

_LISTED = False  # Bound anew in a copy of `_count`.


def changes(scenario: Scenario) -> list[int]:
    """Return the frames at which an event happens, or a jammer starts or stops."""
    frames = {event.frame for event in scenario.events}
    frames.update(*((jammer.start, jammer.stop) for jammer in scenario.jammers))
    return sorted(frame for frame in frames if 0 < frame < scenario.frames)


def marks(scenario: Scenario) -> Ints:
    """Return the numbers of frames after which the running totals are recorded."""
    found = set(window_edges(scenario.frames).tolist())
    frames = changes(scenario)
    for change, end in zip(frames, [*frames[1:], scenario.frames], strict=False):
        found.update([max(0, change - FRAMES_BEFORE_A_CHANGE), *marks_after(change, end)])
    return np.array(sorted(found), np.int64)


def _count(frame: int, span: Span, who: Indices, decoded: Flags, delivered: Counts) -> None:
    for e in entries(span):
        delivered[who[e] if _LISTED else e] += decoded[e]


_count_listed = rebound(_count, "listed", _LISTED=True)


def _mark(
    frame: int,
    next_frame: Ints,
    marks: Ints,
    cursor: Ints,
    group_of: Indices,
    delivered: Counts,
    threshold: float,
    totals: Ints,
) -> None:
    """At a mark, add up totals[mark, 0 or 1, group, run]: packets, and devices that are served."""
    while cursor[0] < len(marks) and marks[cursor[0]] <= max(frame + 1, next_frame[0]):
        mark, frames = cursor[0], marks[cursor[0]]
        for place in range(delivered.shape[0]):
            group = group_of[place]
            for run in range(delivered.shape[1]):
                totals[mark, 0, group, run] += delivered[place, run]
                totals[mark, 1, group, run] += delivered[place, run] / frames > threshold
        cursor[0] = mark + 1


def _sample(
    frame: int,
    every: int,
    sent: Ints,
    senders: Indices,
    who: Indices,
    runs: int,
    run_of: Indices,
    sending: Indices,
    decoded: Flags,
    choices: Counts,
    holders: Counts,
) -> None:
    """Note the first run's sends, negated where they failed, and who got each action through."""
    if frame % every == 0:
        sample = frame // every
        for s in range(sent[0]):
            e = senders[s]
            if not run_of[e]:
                i, action = who[e], np.int64(sending[e])
                if i < choices.shape[1] * runs:
                    choices[sample, i // runs] = action if decoded[e] else -action
                if action <= holders.shape[1] and holders[sample, action - 1] < 0:
                    holders[sample, action - 1] = i // runs if decoded[e] else FAILED


class Timeline:
    """`delivered` is by index, and counts the warm-up too. `marking` must come last in a frame."""

    def __init__(
        self,
        scenario: Scenario,
        population: Population,
        awake: Awake,
        radio: Radio,
        next_frame: Ints,
    ) -> None:
        places, runs = scenario.places, population.runs
        self.delivered = np.zeros(population.size, np.int32)
        self.in_warmup = np.zeros(population.size * bool(scenario.warmup), np.int32)
        self.marks = marks(scenario)
        self.cursor = np.ones(1, np.int64)
        self.totals = np.zeros((len(self.marks), 2, len(scenario.groups), runs), np.int64)
        every = -(-scenario.frames // SAMPLED_FRAMES)
        self.sample_frames = np.arange(0, scenario.frames, every)
        samples, sending = len(self.sample_frames), scenario.slots * scenario.levels
        self.choices = np.zeros((samples, min(places, SAMPLED_DEVICES)), np.int32)
        self.holders = np.full((samples, min(sending, SAMPLED_ACTIONS)), EMPTY, np.int32)

        self.stages = [
            Stage(
                _count_listed if awake.any_listed else _count,
                span=awake.span,
                who=awake.who,
                decoded=radio.decoded,
                delivered=self.delivered,
            ),
            Stage(
                _sample,
                every=every,
                sent=radio.receiver.sent,
                senders=radio.receiver.senders,
                who=awake.who,
                runs=runs,
                run_of=awake.run_of,
                sending=radio.sending,
                decoded=radio.decoded,
                choices=self.choices,
                holders=self.holders,
            ),
        ]
        self.marking = Stage(
            _mark,
            next_frame=next_frame,
            marks=self.marks,
            cursor=self.cursor,
            group_of=population.group_of,
            delivered=self.delivered.reshape(places, runs),
            threshold=scenario.success_threshold,
            totals=self.totals,
        )

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame, by their keys in a checkpoint."""
        return {
            "delivered": self.delivered,
            "in_warmup": self.in_warmup,
            "cursor": self.cursor,
            "totals": self.totals,
            "choices": self.choices,
            "holders": self.holders,
        }
