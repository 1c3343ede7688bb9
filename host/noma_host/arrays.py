"""Names for the array types that the layers pass each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Counts = NDArray[np.int32]
Flags = NDArray[np.uint8]
Keys = NDArray[np.uint64]
Indices = NDArray[np.uint32]
"""Unsigned, so that compiled code has no negative index to wrap."""

Span = NDArray[np.int64]
"""The entries that are in use in a frame: how many, and then the first."""


def entries(span: Span) -> range:
    """Return a span's entries. They are unsigned, so that a loop over them can be vectorised."""
    return range(np.uint64(span[1]), np.uint64(span[1] + span[0]))
