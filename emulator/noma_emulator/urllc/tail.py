"""The packets' errors as a histogram, for their percentiles in memory that does not grow.

A bin is the exponent and first six bits of a float, so it is at most 1.6% wide. Bin 0 holds all
errors under `FLOOR`, which the model cannot vouch for, and which count as 0.
"""

from typing import Any

import numpy as np

from noma_host.arrays import Floats, Ints

FLOOR = 1e-30
TARGET = 1e-5
SHARE_ABOVE = "share_above_1e-5"
PERCENTILES = {"p50": 2, "p90": 10, "p99": 100, "p99.9": 1000, "p99.99": 10_000}
"""For each, one in so many packets has a higher error."""

_SHIFT = 46
_FIRST = int(np.float64(FLOOR).view(np.int64) >> _SHIFT) - 1
BINS = int(np.float64(1).view(np.int64) >> _SHIFT) - _FIRST + 1


def bin_of(error: float) -> Any:
    number: Any = (np.float64(error).view(np.int64) >> _SHIFT) - _FIRST
    return np.uint64(min(max(number, 0), BINS - 1))


def _tops(bins: Ints) -> Floats:
    tops: Floats = ((bins.astype(np.int64) + _FIRST + 1) << _SHIFT).view(np.float64)
    return np.where(bins > 0, tops.clip(max=1), 0.0)


def exceeding(counts: Ints) -> tuple[Floats, Floats]:
    """Return rising errors from about the 1st percentile, and the share of packets above each."""
    bins = np.arange(1, len(counts) - 1, 16)
    shares = 1 - counts.cumsum()[bins] / max(counts.sum(), 1)
    first = max(np.count_nonzero(shares > 0.99) - 1, 0)
    return _tops(bins[first:]), shares[first:]


def percentiles(counts: Ints) -> dict[str, float | None]:
    """Return the top of each percentile's bin, or None if no packet was counted."""
    if not (packets := int(counts.sum())):
        return dict.fromkeys(PERCENTILES)
    ranks = [packets - packets // one_in for one_in in PERCENTILES.values()]
    tops = _tops(np.searchsorted(counts.cumsum(), ranks))
    return dict(zip(PERCENTILES, tops.tolist(), strict=True))
