"""Packets: the bounded queue, retries, delay, deadlines and age of information.

A packet arrives at the start of a frame and can be sent in it. It is delivered when it is first
decoded, but stays queued until its ACK is heard. A full queue drops the new packet. Each packet
from the end of the warm-up on is counted once: delivered, dropped for one reason, or still queued.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame import arrivals
from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.population import ABSENT, READY, WAITING, Cohort, Population
from noma_emulator.aloha.frame.radio import Radio
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.results.measures import delay_bin
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints, Keys, Span, entries
from noma_host.draws import NEVER, gap_scale
from noma_host.jit.compiled import Function, rebound
from noma_host.jit.stages import Stage

# A device's words in `queues`, which lie side by side so that a visit needs few cache lines.
WORDS = (
    "head",
    "length",
    "tries",
    "done",  # 1 while the head packet is delivered but its ACK is unheard.
    "freshest",  # The birth of its last delivered packet.
    "aged",  # The frame up to which its age has been added up, or -1 for an empty place.
    "next",  # The frame of its next arrivals; any earlier one until that is drawn.
    "bunch",  # The number of those.
    "offered",
    "judged",  # Those whose deadline is over by the end of the run.
    "delivered",
    "on_time",
)
_HEAD, _LENGTH, _TRIES, _DONE, _FRESHEST, _AGED, _NEXT, _BUNCH = range(8)
_OFFERED, _JUDGED, _DELIVERED, _ON_TIME, _BIRTHS = range(8, 13)

_QUEUE_FULL, _RETRY_LIMIT, _LEFT = range(3)

_NEXT_ARRIVAL: Any = None  # Bound anew in each kind of traffic's copy of `_arrive`.


class _Books(NamedTuple):
    """A cohort's queues from the index `first`, and its counts by run."""

    first: int
    runs: int
    warmup: int
    deadline: int
    last_judged: int
    """The last birth whose deadline is over by the end of the run."""
    queues: Counts
    drops: Ints
    delays: Ints
    age_sums: Floats


def _age_sum(aged: Any, frame: Any, freshest: Any) -> Any:
    """Return the sum of a device's ages at the ends of frames aged..frame-1."""
    return (frame - aged) * ((frame + 1.0 + aged) / 2 - freshest)


def _birth(queue: Counts, position: int) -> int:
    """Return the word that holds the birth of a queue's packet. The head is at position 0."""
    word = _BIRTHS + queue[_HEAD] + position
    return int(word if word < len(queue) else word + _BIRTHS - len(queue))


def _empty_queues(
    frame: int, changes: Ints, changed: Indices, status: Flags, books: _Books
) -> None:
    for change in range(changes[0]):
        i = changed[change] - books.first
        if 0 <= i < len(books.queues):
            queue, run = books.queues[i], i % books.runs
            for position in range(queue[_DONE], queue[_LENGTH]):
                books.drops[run, _LEFT] += queue[_birth(queue, position)] >= books.warmup
            if queue[_AGED] >= 0:
                books.age_sums[run] += _age_sum(queue[_AGED], frame, queue[_FRESHEST])
            queue[_LENGTH] = queue[_TRIES] = queue[_DONE] = 0
            queue[_FRESHEST], queue[_NEXT] = frame, -1
            queue[_AGED] = -1 if status[changed[change]] == ABSENT else frame


def _arrive(
    frame: int,
    span: Span,
    who: Indices,
    keys: Keys,
    run_of: Indices,
    law: arrivals.Law,
    books: _Books,
    status: Flags,
    arrived: Flags,
    lengths: Counts,
    next_visits: Counts,
) -> None:
    for e in entries(span):
        if status[e] == ABSENT:
            continue
        i = who[e] - books.first
        queue, count = books.queues[i], np.int64(arrived[e])
        while queue[_NEXT] <= frame:
            is_now = queue[_NEXT] == frame
            count = max(count, queue[_BUNCH] * is_now)
            device = i // books.runs
            queue[_NEXT], queue[_BUNCH] = _NEXT_ARRIVAL(law, keys[e], device, frame + is_now)
        taken = min(count, len(queue) - _BIRTHS - queue[_LENGTH])
        for _ in range(taken):
            queue[_birth(queue, queue[_LENGTH])] = frame
            queue[_LENGTH] += 1
        if count and frame >= books.warmup:
            queue[_OFFERED] += count
            queue[_JUDGED] += count * (frame <= books.last_judged)
            books.drops[run_of[e], _QUEUE_FULL] += count - taken
        status[e] = READY if queue[_LENGTH] else WAITING
        arrived[e], lengths[e] = count > 0, queue[_LENGTH]
        next_visits[e] = min(next_visits[e], queue[_NEXT])


@cache
def _arriving(traffic: str) -> Function:
    law = arrivals.NEXT_ARRIVAL[traffic]
    stage: Function = rebound(_arrive, law.__name__, _NEXT_ARRIVAL=law)
    return stage


def _depart(
    frame: int,
    span: Span,
    who: Indices,
    run_of: Indices,
    sending: Indices,
    decoded: Flags,
    acks: Flags,
    most_tries: int,
    books: _Books,
    delivered: Counts,
    departed: Flags,
    lengths: Counts,
) -> None:
    for e in entries(span):
        if not sending[e]:
            continue
        queue, run = books.queues[who[e] - books.first], run_of[e]
        birth = queue[_BIRTHS + queue[_HEAD]]
        queue[_TRIES] += 1
        if decoded[e] and queue[_DONE]:
            delivered[who[e]] -= 1  # A repeat, which the timeline will count as decoded.
        elif decoded[e]:
            books.age_sums[run] += _age_sum(queue[_AGED], frame, queue[_FRESHEST])
            queue[_DONE], queue[_FRESHEST], queue[_AGED] = 1, birth, frame
            if birth >= books.warmup:
                delay = frame + 1 - birth
                books.delays[run, delay_bin(delay)] += 1
                queue[_DELIVERED] += 1
                queue[_ON_TIME] += (delay <= books.deadline) & (birth <= books.last_judged)
        if acks[e] or queue[_TRIES] >= most_tries:
            books.drops[run, _RETRY_LIMIT] += (birth >= books.warmup) & (queue[_DONE] == 0)
            queue[_HEAD] = _birth(queue, 1) - _BIRTHS
            queue[_LENGTH] -= 1
            queue[_TRIES] = queue[_DONE] = 0
            departed[e], lengths[e] = 1, queue[_LENGTH]


class Traffic:
    """The queues of one cohort whose traffic is not saturated. `delivered` is the timeline's."""

    def __init__(
        self,
        cohort: Cohort,
        scenario: Scenario,
        population: Population,
        awake: Awake,
        radio: Radio,
        delivered: Counts,
    ) -> None:
        self.cohort, group, runs = cohort, cohort.group, population.runs
        self.indices = population.indices(cohort)
        self.queues = np.zeros((cohort.devices * runs, _BIRTHS + group.queue), np.int32)
        self.queues[:, _AGED] = -1
        self.delays = np.zeros((runs, delay_bin(scenario.frames) + 1), np.int64)
        deadline = group.deadline or 0
        self._books = books = _Books(
            first=self.indices.start,
            runs=runs,
            warmup=scenario.warmup,
            deadline=deadline,
            last_judged=scenario.frames - deadline if deadline else -1,
            queues=self.queues,
            drops=np.zeros((runs, 3), np.int64),
            delays=self.delays,
            age_sums=np.zeros(runs),
        )
        self._random_alarms = np.full((runs, 2), -1)

        span = awake.span_of(cohort)
        own = {"only_if": span, "span": span, "run_of": awake.run_of}
        coming = {"keys": awake.keys, "arrived": awake.arrived, "next_visits": awake.next_visits}
        queued = {"who": awake.who, "books": books, "lengths": awake.lengths}
        self.emptying = population.for_newcomers(
            _empty_queues, status=population.status, books=books
        )
        self.arriving = []
        if group.traffic == "alarm":
            alarm = Stage(
                arrivals.alarm,
                **own,
                **coming,
                run_keys=population.run_keys,
                gap_scale=gap_scale(group.alarm_rate),
                planned=np.unique([*group.alarm_frames, NEVER]),
                share=group.alarm_share,
                random_alarms=self._random_alarms,
            )
            self.arriving.append(alarm)
        law = arrivals.law_of(group)
        self.arriving.append(
            Stage(_arriving(group.traffic), **own, **coming, **queued, law=law, status=awake.status)
        )
        self.departing = Stage(
            _depart,
            **own,
            **queued,
            sending=radio.sending,
            decoded=radio.decoded,
            acks=radio.acks,
            most_tries=1 << 40 if group.retry_limit is None else 1 + group.retry_limit,
            delivered=delivered,
            departed=awake.departed,
        )

    def column(self, name: str) -> Counts:
        """Return a view of one of WORDS, for each of the cohort's indices."""
        return self.queues[:, WORDS.index(name)]

    def _by_run(self, values: NDArray[Any]) -> NDArray[Any]:
        sums: NDArray[Any] = values.reshape(-1, self._books.runs).sum(axis=0)
        return sums

    def fates(self) -> Ints:
        """Return the packets [run, fate] so far, in the order of measures.FATES."""
        offered, delivered = (self._by_run(self.column(n)) for n in ("offered", "delivered"))
        drops = self._books.drops
        return np.column_stack([offered, drops, offered - delivered - drops.sum(axis=1)])

    def age_sums(self, frame: int) -> Floats:
        """Return each run's sum of the ages of all devices, over the frames before this one."""
        aged = self.column("aged")
        open_sums = _age_sum(aged, float(frame), self.column("freshest")) * (aged >= 0)
        sums: Floats = self._books.age_sums + self._by_run(open_sums)
        return sums

    def count_from(self, frame: int) -> None:
        """Forget the ages before this frame."""
        aged = self.column("aged")
        aged[aged >= 0] = frame
        self._books.age_sums[:] = 0

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame, by their keys in a checkpoint."""
        return {name: self.column(name) for name in WORDS} | {
            "births": self.queues[:, _BIRTHS:],
            "drops": self._books.drops,
            "delays": self.delays,
            "age_sums": self._books.age_sums,
            "random_alarms": self._random_alarms,
        }
