"""Evaluates the deep learner's network in the frame loop, which needs no JAX.

Its weights are one flat array of the matrices in `Cell.layers`. The hidden layers are ReLU.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_host import draws
from noma_host.arrays import Floats, Ints, Keys
from noma_host.jit.stages import Stage
from noma_host.urllc.cell import MIN_CLUSTER, Cell
from noma_host.urllc.learning.walk import Walk

Singles = NDArray[np.float32]

_REMEMBERED_VALUES = 1 << 16


def input_scale(cell: Cell) -> tuple[float, float]:
    """Return the centre and the unit that make inputs of about -1 to 1 from counts."""
    return cell.users / cell.subchannels, max(1.0, (cell.cluster_cap - MIN_CLUSTER) / 2)


def state_hash(counts: Ints) -> Any:
    code = np.uint64(0)
    for s in range(len(counts)):
        code = draws.child_key(code, np.uint64(counts[s]))
    return code


def _layer(inputs: Singles, floor: float, matrix: Singles, outputs: Singles) -> None:
    for j in range(len(outputs)):
        outputs[j] = matrix[len(inputs), j]
    for i in range(len(inputs)):
        if inputs[i] > floor:
            weight, line = inputs[i], matrix[i]
            for j in range(len(outputs)):
                outputs[j] += weight * line[j]


def _forward(
    row: int,
    counts: Ints,
    centre: float,
    unit: float,
    first: Singles,
    second: Singles,
    last: Singles,
    inputs: Singles,
    hidden: Singles,
    hashes: Keys,
    known: Singles,
    values: Floats,
) -> None:
    code = state_hash(counts)
    entry = code % np.uint64(len(hashes))
    if hashes[entry] != code:
        hashes[entry] = code
        for s in range(len(counts)):
            inputs[s] = (counts[s] - centre) / unit
        _layer(inputs, -np.inf, first, hidden[0])
        _layer(hidden[0], 0.0, second, hidden[1])
        _layer(hidden[1], 0.0, last, known[entry])
    for action in range(len(values)):
        values[action] = known[entry, action]


def matrices(weights: Any, shapes: list[tuple[int, int]]) -> list[Any]:
    """Return views of the matrices in flat weights."""
    found, start = [], 0
    for rows, columns in shapes:
        found.append(weights[start : start + rows * columns].reshape(rows, columns))
        start += rows * columns
    return found


class Network:
    """`stage` writes the values of the walk's state. It remembers them until the next `load`."""

    def __init__(self, walk: Walk, hidden: int, weights: Floats, values: Floats) -> None:
        cell = walk.block.cell
        self.weights: Any = np.array(weights, np.float32)
        self._hashes = np.zeros(max(1, _REMEMBERED_VALUES // cell.actions), np.uint64)
        shapes = cell.subchannels, (2, hidden), (len(self._hashes), cell.actions)
        inputs, layers, known = (np.zeros(shape, np.float32) for shape in shapes)
        centre, unit = input_scale(cell)
        first, second, last = matrices(self.weights, cell.layers(hidden))
        self.stage = Stage(
            _forward,
            counts=walk.counts,
            centre=centre,
            unit=unit,
            first=first,
            second=second,
            last=last,
            inputs=inputs,
            hidden=layers,
            hashes=self._hashes,
            known=known,
            values=values,
        )

    def load(self, weights: Any) -> None:
        self.weights[:] = weights
        self._hashes[:] = 0
