"""From what format 1 stored to what format 2 does. Readers call these, and know only format 2.

Nothing here writes: a folder stays as its release left it. A trained scheduler needs no migration.
"""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.results.arrays import Arrays

_STRAY = "allow_pickle"
"""An array that NumPy 2.0 and 2.1 made of an argument."""


def aloha_arrays(arrays: Arrays) -> Arrays:
    """Return the arrays of a grant-free result, or of a checkpoint's finished runs.

    It kept no offered packets, energy or presence for each device, and no delays for each run.
    """
    delays, places = arrays["delays"], arrays["delivered"].shape
    groups, queues = len(delays), (places[0], places[1] if delays.size else 0)
    delays = delays[:, : 1 + np.flatnonzero(delays.any(axis=0)).max(initial=0)]
    return arrays | {
        "offered": np.full(queues, -1, np.int32),
        "judged": np.zeros(queues, np.int32),
        "in_time": np.zeros(queues, np.int32),
        "energy_uj": np.full(places, np.nan),
        "frames_present": np.where(arrays["mean_gains"] > 0, -1, 0).astype(np.int32),
        "warmup": np.array(0),
        "extra_uj": np.zeros((places[0], groups)),
        "delays": delays,
        "state_frames": np.zeros(0, np.int64),
        "states": np.zeros((0, 0)),
        "delay_moments": np.full((groups + (groups > 1), 2, delays.shape[1]), np.nan),
    }


def _urllc_arrays(arrays: Arrays) -> Arrays:
    """Return the arrays of a scheduled result. It kept nothing of the errors' tail."""
    unknown = np.full(arrays["mean_error"].shape, np.nan)
    return arrays | {"share_above_1e-5": unknown, "error_counts": np.zeros(0, np.int64)}


def _without_late_joins(arrays: Arrays) -> Arrays:
    """Return whole runs without the places of devices that would join after the last frame."""
    places = 1 + np.flatnonzero(arrays["mean_gains"].any(axis=0)).max()
    keys = "delivered", "distances", "angles", "mean_gains", "group_of", "choices"
    return arrays | {key: arrays[key][..., :places] for key in keys}


def result(folder: Path, index: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return a result's index and arrays."""
    # Only a stopped trial's checkpoint knew how many runs were planned.
    if not index.get("finished", True) and (path := folder / "checkpoint/scenario.toml").exists():
        index = index | {"planned_runs": tomllib.loads(path.read_text(encoding="utf-8"))["runs"]}
    return index, (_urllc_arrays if index["kind"] == "urllc" else aloha_arrays)(arrays)


def checkpoint(
    folder: Path, about: dict[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Arrays]:
    """Return a checkpoint's `about` and arrays. The batch's keep their names, for it to migrate."""
    paths = [folder / "scenario.toml", *filter(Path.is_file, folder.glob("inputs/**/*"))]
    inputs = {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in paths
        if path.suffix != ".pyc" and not path.name.startswith(".")
    }
    done = {key.removeprefix("done_"): a for key, a in arrays.items() if key.startswith("done_")}
    batch = {k: a for k, a in arrays.items() if not k.startswith("done_") and k != _STRAY}
    arrays = {f"batch.{key}": array for key, array in batch.items()}
    if done:
        finished = aloha_arrays(_without_late_joins(done))
        arrays |= {f"finished.{key}": array for key, array in finished.items()}
    trace = [*about["trace"], ""] if about.get("trace") else None  # It had no mark.
    return about | {"inputs": inputs, "trace": trace}, arrays


def sweep_point(record: dict[str, Any]) -> dict[str, Any]:
    """Return a point's record. A run that delivered nothing was given a Jain's index of 1."""
    runs = record["runs"]
    if "jain" not in runs:
        return record
    jain = [j if sent else None for j, sent in zip(runs["jain"], runs["throughput"], strict=True)]
    return record | {"runs": runs | {"jain": jain}}
