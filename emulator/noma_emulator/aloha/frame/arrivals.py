"""When packets come. Each kind of traffic gives a device's next frame with arrivals, and how many.

That is a function of the device and of the frame from which it looks, so it keeps no state.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from noma_emulator.aloha.scenario import Group
from noma_host import draws
from noma_host.arrays import Counts, Flags, Indices, Ints, Keys, Span, entries
from noma_host.draws import NEVER

_BETA_DRAWS = 6


class Law(NamedTuple):
    """A group's traffic. Device d's logged frames, in order, start at frames[starts[d]]."""

    gap_scale: float
    period: int
    jitter: int
    burst_frames: int
    starts: Ints
    frames: Counts


def law_of(group: Group) -> Law:
    log = group.arrivals
    return Law(
        gap_scale=draws.gap_scale(group.arrival_rate),
        period=group.period,
        jitter=group.jitter,
        burst_frames=group.burst_frames,
        starts=np.pad(log.starts, (0, group.devices - log.devices), "edge")
        if log
        else np.zeros(0, np.int64),
        frames=log.frames if log else np.zeros(0, np.int32),
    )


def _bernoulli(law: Law, key: Any, device: int, frame: int) -> tuple[int, int]:
    return draws.first_success(key, frame, draws.ARRIVAL, law.gap_scale), 1


def _periodic(law: Law, key: Any, device: int, frame: int) -> tuple[int, int]:
    """Each tick of the device's period strays by a draw of its own, so two may swap or meet."""
    period, jitter = law.period, law.jitter
    phase = int(draws.uniform(key, 0, draws.PHASE) * period)
    tick = -((phase + jitter - frame) // period)  # The first that can stray as late as the frame.
    first, count = NEVER, 0
    while phase + tick * period - jitter <= first:
        arrival = phase + tick * period
        if jitter:  # It is at most the period, so no tick is below -2.
            arrival += int(draws.uniform(key, tick + 2, draws.JITTER) * (2 * jitter + 1)) - jitter
        if frame <= arrival <= first:
            first, count = arrival, 1 + count * (arrival == first)
        tick += 1
    return first, count


def _beta(law: Law, key: Any, device: int, frame: int) -> tuple[int, int]:
    """The third least of six uniform draws is Beta(3, 4)."""
    least = second = third = 1.0
    for number in range(_BETA_DRAWS):
        share = draws.uniform(key, number, draws.ARRIVAL)
        third = min(third, max(second, share))
        second = min(second, max(least, share))
        least = min(least, share)
    arrival = int(third * law.burst_frames)
    return arrival if arrival >= frame else NEVER, 1


def _replay(law: Law, key: Any, device: int, frame: int) -> tuple[int, int]:
    low = law.starts[device]
    high = end = law.starts[device + 1]
    while low < high:
        middle = (low + high) >> 1
        if law.frames[middle] < frame:
            low = middle + 1
        else:
            high = middle
    while high < end and law.frames[high] == law.frames[low]:
        high += 1
    return law.frames[low] if low < end else NEVER, high - low


NEXT_ARRIVAL: dict[str, Callable[[Law, Any, int, int], tuple[int, int]]] = {
    "bernoulli": _bernoulli,
    "alarm": _bernoulli,
    "periodic": _periodic,
    "beta": _beta,
    "replay": _replay,
}


def alarm(
    frame: int,
    span: Span,
    keys: Keys,
    run_of: Indices,
    run_keys: Keys,
    gap_scale: float,
    planned: Ints,
    share: float,
    random_alarms: Ints,
    arrived: Flags,
    next_visits: Counts,
) -> None:
    """An alarm is heard in the whole cell, and wakes a share of the devices at once.

    `planned` rises to NEVER. random_alarms[run] holds the next two that are drawn.
    """
    at = np.searchsorted(planned, frame)
    is_planned, next_planned = planned[at] == frame, planned[at + (planned[at] == frame)]
    for e in entries(span):
        coming = random_alarms[run_of[e]]
        while coming[0] < frame:
            key, coming[0] = run_keys[run_of[e]], coming[1]
            coming[1] = draws.first_success(key, coming[0] + 1, draws.ALARM, gap_scale)
        if is_planned or coming[0] == frame:
            arrived[e] = draws.uniform(keys[e], frame, draws.WAKE) < share
        next_visits[e] = min(next_visits[e], next_planned, coming[int(coming[0] == frame)])
