"""What a sweep keeps of a scheduled result."""

import numpy as np

from noma_emulator.results.record import Record, mean_curve
from noma_emulator.urllc.result import Result


def record(result: Result) -> Record:
    """Training curves are averaged into at most 50 windows: each episode has new places."""
    curves = {}
    for name in (f"training_{each}" for each in ("reward", "error", "loss", "seconds")):
        values = np.ma.masked_invalid(getattr(result, name))
        if values.count():
            windows = np.array_split(np.arange(values.shape[1]), min(50, values.shape[1]))
            means = np.ma.column_stack([values[:, window].mean(axis=1) for window in windows])
            curves[name] = mean_curve([window[-1] + 1 for window in windows], means.filled(np.nan))
    return {
        "runs": {name: per_run.tolist() for name, per_run in result.figures().items()},
        "figures": {f"error_{p}": error for p, error in result.error_percentiles.items()},
        "curves": curves,
    }
