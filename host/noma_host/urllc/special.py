"""ln(1 + x) and the Gaussian tail, to a relative 1e-11, in forms that the compiler vectorises.

The C library's `log1p` and `erfc` take one value at a time, and would be most of a frame's cost.
"""

import numpy as np

from noma_host.floats import LN_2, split

_WIDEST = 37.4
"""The tail beyond this is under 1e-305, and counts as 0."""

# Each polynomial starts with its constant, and has an even number of terms.
_ATANH = 2.0 / np.arange(1, 20, 2)
_EXP = 1.0 / np.cumprod([1.0, *range(1, 12)])
# Q(x) exp(x^2 / 2) / t, where t = 5 / (5 + x), interpolated at the Chebyshev points of x = 0..38.
_TAIL = np.array(
    [
        *(0.079788448134927, 0.07978882993520503, 0.07658902183967933, 0.07031323029966233),
        *(0.060187258343070656, 0.054755205109202204, 0.01592571620559437, 0.09623682533666972),
        *(-0.15863697202326618, 0.329917720358301, -0.4480764211847752, 0.45684749318854967),
        *(-0.32944285573171994, 0.14980817896492213, -0.038178907562749005, 0.004177228786664053),
    ]
)


def log_1p(x: float) -> float:
    """Return ln(1 + x), for x >= 0."""
    mantissa, exponent = split(1.0 + x)
    excess = mantissa - 1.0 if exponent else x
    s = excess / (excess + 2.0)
    t, even, odd = s * s, 0.0, 0.0
    for i in range(4, -1, -1):
        even, odd = even * (t * t) + _ATANH[2 * i], odd * (t * t) + _ATANH[2 * i + 1]
    return float(exponent * LN_2 + s * (even + t * odd))


def _exp(x: float) -> float:
    """Return e^x, for x in -708..0."""
    exponent = np.int64(x * (1 / LN_2) - 0.5)
    t, even, odd = x - exponent * LN_2, 0.0, 0.0
    for i in range(5, -1, -1):
        even, odd = even * (t * t) + _EXP[2 * i], odd * (t * t) + _EXP[2 * i + 1]
    return float((even + t * odd) * np.int64((exponent + 1023) << 52).view(np.float64))


def gaussian_tail(x: float) -> float:
    """Return Q(x) = erfc(x / sqrt 2) / 2."""
    size = min(abs(x), _WIDEST)
    t, even, odd = 5.0 / (5.0 + size), 0.0, 0.0
    for i in range(7, -1, -1):
        even, odd = even * (t * t) + _TAIL[2 * i], odd * (t * t) + _TAIL[2 * i + 1]
    tail = t * (even + t * odd) * (size < _WIDEST) * _exp(-0.5 * size * size)
    return float(tail if x > 0.0 else 1.0 - tail)
