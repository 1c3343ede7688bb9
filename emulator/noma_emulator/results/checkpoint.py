"""A trial's checkpoint on disk: one file, so that it is whole or is not there.

about           JSON: the stamp, and the keys of `_ABOUT`
batch.KEY       the run under way, by the keys of `Batch.checkpoint`, or of a granted trial's twins
finished.KEY    the runs before it, by the keys of a result's layout
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.results import ledger, migrations, store
from noma_emulator.results.arrays import Arrays, read_arrays, write_arrays


@dataclass(frozen=True)
class Checkpoint:
    inputs: dict[str, str]
    """The text of scenario.toml and of its files, by their paths."""
    setup: dict[str, Any]
    run: int
    tallies: list[dict[str, Any]]
    faults: list[dict[str, Any]]
    trace: tuple[str, int, str] | None
    """The path of the trace, its size, and the token of its `Stream`."""
    batch: Arrays
    finished: Arrays


# From a stored key to its field. The keys are the format, whatever the fields are called.
_ABOUT = {
    "inputs": "inputs",
    "setup": "setup",
    "run": "run",
    "tallies": "tallies",
    "faults": "faults",
    "trace": "trace",
}
_PREFIXES = {"batch.": "batch", "finished.": "finished"}


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    about = store.stamp() | {key: getattr(checkpoint, name) for key, name in _ABOUT.items()}
    arrays = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)}
    for prefix, name in _PREFIXES.items():
        arrays |= {prefix + key: array for key, array in getattr(checkpoint, name).items()}
    ledger.write_whole(path, partial(write_arrays, arrays))


def read_checkpoint(path: Path) -> Checkpoint:
    with store.reading(f"the checkpoint {path}"):
        arrays = read_arrays(path)
        about = json.loads(arrays.pop("about").tobytes())
        if store.format_of(path, about) == 1:
            about, arrays = migrations.checkpoint(path.parent, about, arrays)
        fields = {name: about[key] for key, name in _ABOUT.items()}
        for prefix, name in _PREFIXES.items():
            own = (key for key in arrays if key.startswith(prefix))
            fields[name] = {key.removeprefix(prefix): arrays[key] for key in own}
        return Checkpoint(**fields)
