"""95% intervals over runs, which never reach past what a figure can be. One run gives none.

Packets of one run are not independent, as they share its places and its collapses. So the spread of
the runs sets every width.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noma_host.arrays import Floats

Interval = list[Any] | None

_LEAST_RUNS_FOR_CAMPS = 4
_LEAST_GAP = 0.25
"""Between two camps, as a share of the figure's scale."""
_GAP_IN_DEVIATIONS = 5.0


def student(runs: int) -> float:
    """Return the half-width of a 95% interval, in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(runs - 1, 0.975))


def around(
    value: float | None, half_width: float | None, most: float = math.inf, least: float = 0.0
) -> Interval:
    """Return a symmetric interval, cut off at `least` and at `most`."""
    if value is None or half_width is None:
        return None
    return [max(value - half_width, least), min(value + half_width, most)]


def of_ratio(tops: ArrayLike, bottoms: ArrayLike) -> Interval:
    """Return the interval of a sum over another, by the delta method, given each run's parts."""
    top, bottom = np.asarray(tops, float), np.asarray(bottoms, float)
    if len(top) < 2 or not bottom.any():
        return None
    ratio = top.sum() / bottom.sum()
    error = (top - ratio * bottom).std(ddof=1) / math.sqrt(len(top)) / bottom.mean()
    return around(float(ratio), float(student(len(top)) * error))


def share_bounds(hits: Any, moments: Any, totals: Floats) -> tuple[Any, Any]:
    """Return Wilson's bounds on a share, for as many independent packets as would spread as much.

    `totals` has each run's packets. With h a run's hits and n its packets, `hits` is the sum of h,
    and `moments` those of h * h and h * n. Even where every packet is a hit, this has a width.
    """
    runs, packets = len(totals), totals.sum()
    share = hits / packets
    squares = moments[0] - 2 * share * moments[1] + share**2 * np.square(totals).sum()
    variance = np.maximum(squares, 0) * runs / (runs - 1) / packets**2
    crowding = variance * packets / np.maximum(share * (1 - share), 1e-300)
    z2 = student(runs) ** 2 * np.where((share > 0) & (share < 1), np.maximum(crowding, 1), 1)
    z2 /= packets
    centre, spread = share + z2 / 2, np.sqrt(z2 * share * (1 - share) + z2 * z2 / 4)
    low, high = (centre - spread) / (1 + z2), (centre + spread) / (1 + z2)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def of_share(hits: ArrayLike, totals: ArrayLike) -> Interval:
    """Return the interval of the share of all packets that are hits, given each run's counts."""
    some, every = np.asarray(hits, float), np.asarray(totals, float)
    if len(every) < 2 or not every.any():
        return None
    return [*map(float, share_bounds(some.sum(), (some @ some, some @ every), every))]


def camps(per_run: Floats, whole: float | None = None) -> dict[str, list[Any]] | None:
    """Return the `runs` and the `means` of a low and a high camp, if a wide gap parts the runs.

    The gap must be wide against the spread within the camps, and against `whole`: the scale of a
    share, or by default the high camp's mean.
    """
    values = np.sort(per_run[~np.isnan(per_run)])
    if len(values) < _LEAST_RUNS_FOR_CAMPS:
        return None
    split = int(np.diff(values).argmax()) + 1
    low, high = values[:split], values[split:]
    gap = high[0] - low[-1]
    spreads = [camp.std(ddof=1) for camp in (low, high) if len(camp) >= len(values) / 3]
    if gap <= _LEAST_GAP * (whole or high.mean()) or gap < _GAP_IN_DEVIATIONS * min(spreads):
        return None
    return {"runs": [len(low), len(high)], "means": [float(low.mean()), float(high.mean())]}
