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
