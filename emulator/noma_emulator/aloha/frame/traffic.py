"""Packets: their arrival, the bounded queue, retries, delay and age of information.

A packet arrives at the start of a frame and can be sent in it. It is delivered when it is first
decoded, but stays queued until its ACK is heard. A full queue drops the new packet. Each packet is
counted once: delivered, dropped for one reason, or still queued.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.population import ABSENT, READY, WAITING, Cohort, Population
from noma_emulator.results.measures import DELAY_BINS, delay_bin
from noma_host import draws
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints, Keys
from noma_host.jit.stages import Stage

_OFFERED, _QUEUE_FULL, _RETRY_LIMIT, _LEFT, _QUEUED = range(5)

# The rows of `queues`. _DONE is 1 while the head packet is delivered but its ACK is unheard.
_HEAD, _LENGTH, _TRIES, _DONE, _FRESHEST = range(5)


def _empty_queues(frame: int, changed: Indices, first: int, queues: Counts, fates: Counts) -> None:
    for entry in range(changed[0]):
        i = changed[1 + entry] - first
        if 0 <= i < queues.shape[1]:
            fates[_LEFT, i] += queues[_LENGTH, i] - queues[_DONE, i]
            queues[_LENGTH, i] = queues[_TRIES, i] = queues[_DONE, i] = 0
            queues[_FRESHEST, i] = frame


def _bernoulli(frame: int, keys: Keys, rate: float, arrived: Flags) -> None:
    for i in range(len(keys)):
        arrived[i] = draws.uniform(keys[i], frame, draws.ARRIVAL) < rate


def _periodic(frame: int, keys: Keys, period: int, arrived: Flags) -> None:
    now = frame % period
    for i in range(len(keys)):
        arrived[i] = np.int64(draws.uniform(keys[i], 0, draws.PHASE) * period) == now


def _alarm(
    frame: int, run_keys: Keys, keys: Keys, rate: float, frames: Ints, share: float, arrived: Flags
) -> None:
    """An alarm is heard in the whole cell, and wakes a share of the devices at once."""
    planned = False
    for entry in range(len(frames)):
        planned |= frames[entry] == frame
    for run in range(len(run_keys)):
        if planned or draws.uniform(run_keys[run], frame, draws.ALARM) < rate:
            for i in range(run, len(keys), len(run_keys)):
                arrived[i] |= draws.uniform(keys[i], frame, draws.WAKE) < share


def _enqueue(
    frame: int, arrived: Flags, status: Flags, births: Counts, queues: Counts, fates: Counts
) -> None:
    depth = births.shape[1]
    for i in range(len(status)):
        if arrived[i] and status[i] != ABSENT:
            fates[_OFFERED, i] += 1
            if queues[_LENGTH, i] == depth:
                fates[_QUEUE_FULL, i] += 1
            else:
                tail = queues[_HEAD, i] + queues[_LENGTH, i]
                births[i, tail - depth if tail >= depth else tail] = frame
                queues[_LENGTH, i] += 1
    for i in range(len(status)):
        waiting = READY if queues[_LENGTH, i] else WAITING
        status[i] = waiting if status[i] != ABSENT else ABSENT


def _dequeue(
    frame: int,
    actions: Indices,
    decoded: Flags,
    acks: Flags,
    most_tries: int,
    births: Counts,
    queues: Counts,
    fates: Counts,
    delivered: Counts,
    delays: Ints,
    senders: Indices,
) -> None:
    count = np.uint64(0)
    for i in range(len(actions)):
        queues[_TRIES, i] += actions[i] != 0
    for i in range(len(actions)):  # List, without a branch, those with more to do than wait.
        senders[count] = i
        count += np.uint64((decoded[i] != 0) | (queues[_TRIES, i] >= most_tries))
    for entry in range(np.int64(count)):
        sender = senders[entry]
        head = queues[_HEAD, sender]
        if decoded[sender] and queues[_DONE, sender]:
            delivered[sender] -= 1  # A repeat, which the tally will count as decoded.
        elif decoded[sender]:
            queues[_DONE, sender] = 1
            queues[_FRESHEST, sender] = births[sender, head]
            delays[delay_bin(frame + 1 - births[sender, head])] += 1
        if acks[sender] or queues[_TRIES, sender] >= most_tries:
            fates[_RETRY_LIMIT, sender] += 1 - queues[_DONE, sender]
            queues[_HEAD, sender] = head + 1 if head + 1 < births.shape[1] else 0
            queues[_LENGTH, sender] -= 1
            queues[_TRIES, sender] = queues[_DONE, sender] = 0


def _age(frame: int, status: Flags, queues: Counts, age_sums: Floats) -> None:
    for i in range(len(status)):
        age_sums[i] += (frame + 1 - queues[_FRESHEST, i]) * (status[i] != ABSENT)


class Traffic:
    """The queues of one cohort whose traffic is not saturated."""

    def __init__(
        self,
        cohort: Cohort,
        population: Population,
        radio: tuple[Indices, Flags, Flags],
        delivered: Counts,
    ) -> None:
        """`radio` holds the batch's actions, decoded packets and ACKs."""
        self.cohort, group = cohort, cohort.group
        self.span = span = population.span(cohort)
        size = span.stop - span.start
        keys, status = population.keys[span], population.status[span]
        arrived = np.zeros(size, np.uint8)
        self.births = np.zeros((size, group.queue), np.int32)
        self.queues = np.zeros((5, size), np.int32)
        self._fates = np.zeros((5, size), np.int32)
        self.delays = np.zeros(DELAY_BINS, np.int64)
        self.age_sums = np.zeros(size)
        books = self.births, self.queues, self._fates

        self.opening = [Stage(_empty_queues, population.changed, span.start, *books[1:])]
        if group.traffic == "periodic":
            self.opening.append(Stage(_periodic, keys, group.period, arrived))
        else:
            self.opening.append(Stage(_bernoulli, keys, group.arrival_rate, arrived))
        if group.traffic == "alarm":
            alarms = group.alarm_rate, np.array(group.alarm_frames, np.int64), group.alarm_share
            self.opening.append(Stage(_alarm, population.run_keys, keys, *alarms, arrived))
        self.opening.append(Stage(_enqueue, arrived, status, *books))

        most_tries = 1 << 40 if group.retry_limit is None else 1 + group.retry_limit
        heard = (array[span] for array in radio)
        results = delivered[span], self.delays, np.zeros(size, np.uint32)
        self.closing = [
            Stage(_dequeue, *heard, most_tries, *books, *results),
            Stage(_age, status, self.queues, self.age_sums),
        ]

    def fates(self) -> Counts:
        """Return the packets [fate, device] so far, in the order of measures.FATES."""
        self._fates[_QUEUED] = self.queues[_LENGTH] - self.queues[_DONE]
        return self._fates

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that last from frame to frame."""
        names = "births", "queues", "delays", "age_sums"
        return {name: getattr(self, name) for name in names} | {"fates": self._fates}
