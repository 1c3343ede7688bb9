"""What a sweep keeps of a point."""

from typing import Any

from noma_emulator.results.measures import ci95

Record = dict[str, Any]
"""`runs` (each metric for each run), `figures` (pooled over the runs) and `curves`."""


def mean_curve(x: Any, per_run: Any) -> dict[str, Any]:
    curve = {"x": list(map(int, x)), "mean": per_run.mean(axis=0).tolist(), "ci95": ci95(per_run)}
    return {
        name: values and [v if v == v else None for v in values] for name, values in curve.items()
    }
