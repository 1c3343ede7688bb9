"""The first step of a logarithm, in a form that the compiler vectorises."""

from typing import Any

import numpy as np

LN_2 = 0.6931471805599453

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def split(x: Any) -> tuple[Any, Any]:
    """Return m and e with x = m * 2^e and m from sqrt(1/2) to sqrt(2), for a positive x."""
    word = np.float64(x).view(np.int64)
    exponent = (word - _SQRT_HALF_BITS) >> 52
    return np.int64(word - (exponent << 52)).view(np.float64), exponent
