"""The arrays of a result, under the keys that they are stored by.

Each system lists its own in a `Layout`. The keys are the format and never change, whatever the
fields are called.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


class Array(NamedTuple):
    field: str
    kind: type[int] | type[float]
    axes: str
    """Their names, apart by spaces. Axes of one name have one length."""


Layout = Mapping[str, Array]


def by_key(layout: Layout, result: object) -> Arrays:
    return {key: getattr(result, array.field) for key, array in layout.items()}


def by_field(layout: Layout, stored: Arrays, **lengths: int) -> dict[str, Any]:
    """Return the fields that stored arrays fill, or raise a ValueError for one that cannot.

    `lengths` holds those of the axes that are known beforehand.
    """
    for key, (_, kind, axes) in layout.items():
        if key not in stored:
            raise ValueError(f"the array {key} is missing")
        array, names = np.asarray(stored[key]), axes.split()
        if array.dtype.kind not in ("iu" if kind is int else "f"):
            raise ValueError(f"the array {key} holds {array.dtype}, not {kind.__name__}")
        fitting = tuple(map(lengths.setdefault, names, array.shape))
        if array.ndim != len(names) or array.shape != fitting:
            wanted = ", ".join(str(lengths.get(name, name)) for name in names)
            raise ValueError(f"the array {key} has the shape {array.shape}, not ({wanted})")
    if lengths.get("run") == 0:
        raise ValueError("it holds no run")
    return {array.field: stored[key] for key, array in layout.items()}


def joined(layout: Layout, parts: Sequence[object]) -> dict[str, Any]:
    """Return each field whose first axis is the run, with all the parts' runs in order."""
    names = [array.field for array in layout.values() if array.axes.split()[:1] == ["run"]]
    return {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}


def write_arrays(arrays: Mapping[str, Any], file: IO[bytes]) -> None:
    # No allow_pickle: NumPy before 2.2 would store it as an array. Numbers are never pickled.
    np.savez(file, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return dict(archive)
