"""What a sweep keeps of a point."""

from typing import Any

from noma_emulator.results.intervals import Interval
from noma_emulator.results.measures import ci95

Record = dict[str, Any]
"""`runs` (each metric for each run), `figures` (pooled over the runs) and `curves`.

A figure that is in both has its pooled value in a row, and its runs serve paired differences.
"""


def with_bounds(name: str, value: Any, interval: Interval) -> dict[str, Any]:
    """Return a figure as `name`, and its interval as `name_low` and `name_high`."""
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def mean_curve(x: Any, per_run: Any) -> dict[str, Any]:
    curve = {"x": list(map(int, x)), "mean": per_run.mean(axis=0).tolist(), "ci95": ci95(per_run)}
    return {
        name: values and [v if v == v else None for v in values] for name, values in curve.items()
    }
