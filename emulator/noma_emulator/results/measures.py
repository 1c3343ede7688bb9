"""The definitions behind a result's figures."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noma_emulator.results.intervals import student
from noma_host.arrays import Floats, Ints

WINDOWS = 100
FATES = ("offered", "dropped_queue_full", "dropped_retry_limit", "dropped_on_leaving", "queued")
EMPTY, FAILED = -1, -2
"""In place of an action's holder: nobody took it, or nobody who took it was decoded."""

STARVED_BELOW = 0.1
FRAMES_BEFORE_A_CHANGE = 500
_RECOVERED = 0.9
_FIRST_STEP = 50
_STEADY_WINDOWS = 4

_EXACT_DELAYS = 1024


def window_edges(frames: int) -> Ints:
    """Return the edges of 100 windows, as equal as whole frames allow; fewer in a shorter run."""
    windows = min(WINDOWS, frames)
    return np.arange(windows + 1) * frames // windows


def ci95(per_run: ArrayLike) -> Any:
    """Return the half-width of the mean's 95% Student interval, or None for one run."""
    values = np.asarray(per_run, float)
    if len(values) < 2:
        return None
    runs = len(values)
    return (student(runs) * values.std(axis=0, ddof=1) / math.sqrt(runs)).tolist()


def with_ci95(name: str, per_run: ArrayLike) -> dict[str, Any]:
    """Return the mean of the runs as `name`, and its interval as `name_ci95`.

    A run whose figure is NaN or None has none, and is left out. If all are, the mean is None.
    """
    values = np.asarray(per_run, float)
    if values.ndim == 1:
        values = values[~np.isnan(values)]
    mean = values.mean(axis=0).tolist() if len(values) else None
    return {name: mean, f"{name}_ci95": ci95(values)}


def ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None


def shares(tops: Any, bottoms: Any) -> Floats:
    """Return tops over bottoms, with NaN where a bottom is not above 0."""
    quotients: Floats = np.full(np.shape(bottoms), np.nan)
    np.divide(tops, bottoms, out=quotients, where=bottoms > 0)
    return quotients


def jain_index(rates: Floats) -> Floats:
    """Return Jain's index for each row: 1 if all are equal, 1/N if one device has it all.

    A device whose rate is NaN is left out. Where nothing was delivered there is no share to judge,
    and the index is NaN.
    """
    squares = (rates >= 0).sum(axis=1) * np.nansum(np.square(rates), axis=1)
    return np.minimum(shares(np.nansum(rates, axis=1) ** 2, squares), 1)


def delay_bin(delay: int) -> int:
    """Return a delay's bin: its own below 1024 frames, and at most 0.2% wide above."""
    shift = 0
    while delay >> shift >= _EXACT_DELAYS:
        shift += 1
    return shift * (_EXACT_DELAYS // 2) + (delay >> shift)


def delay_of(bins: Any) -> Any:
    """Return the least delay in a bin, or in each of an array of them."""
    shift = np.maximum(0, bins // (_EXACT_DELAYS // 2) - 1)
    return (bins - shift * (_EXACT_DELAYS // 2)) << shift


def delay_at(within: Floats, share: float) -> int | None:
    """Return the least delay that a share of the packets kept to, given the share for each bin."""
    reached = np.flatnonzero(within >= share - 1e-12)
    return int(delay_of(reached[0])) if len(reached) else None


def marks_after(change: int, end: int) -> list[int]:
    """Return the frames at which recovery is judged: 50 apart, and 2.5% apart after 2000."""
    marks = [change]
    while marks[-1] < end:
        marks.append(min(end, marks[-1] + max(_FIRST_STEP, (marks[-1] - change) // 40)))
    return marks


def recovery(marks: Ints, packets: Floats, change: int, end: int) -> tuple[float, int | None]:
    """Return the packets a frame before a change, and the frames until 90% of that is back.

    `packets` is the running total at each mark. Recovery starts with the first window that has
    90%, both alone and together with the next three. It is None if that is not before `end`.
    """
    own = np.isin(marks, [max(0, change - FRAMES_BEFORE_A_CHANGE), *marks_after(change, end)])
    marks, packets, last = marks[own], packets[own], int(own.sum()) - 1

    def rate(start: int, stop: int) -> float:
        return float((packets[stop] - packets[start]) / (marks[stop] - marks[start]))

    former = rate(0, 1)
    for mark in range(1, last):
        steady = rate(mark, min(mark + _STEADY_WINDOWS, last))
        if min(rate(mark, mark + 1), steady) >= _RECOVERED * former:
            return former, int(marks[mark] - change)
    return former, None
