"""Fixed-point arithmetic that stays within a board's small integers, -2^30..2^30-1.

A name that ends in _q15 holds its value times 2^15, and so on.
"""

from noma_firmware.compat import const

ONE_Q15 = const(1 << 15)
ONE_Q24 = const(1 << 24)

_LOW_15 = const(0x7FFF)
_LN_2_Q15 = const(22713)


def times(value: int, factor_q15: int) -> int:
    """Return value * factor, rounded down, for a value within +-10^9 and a factor in -1..1."""
    return (value >> 15) * factor_q15 + (((value & _LOW_15) * factor_q15) >> 15)


def isqrt(value: int) -> int:
    """Return the square root of a value in 0..2^30-1, rounded down."""
    root = 0
    bit = 1 << 14
    while bit:
        if (root | bit) * (root | bit) <= value:
            root |= bit
        bit >>= 1
    return root


def log_q15(value: int) -> int:
    """Return the natural logarithm of a value in 1..2^30-1, to within 0.001."""
    exponent = 0
    rest = value
    for step in range(5):
        if rest >= 1 << (16 >> step):
            rest >>= 16 >> step
            exponent += 16 >> step
    fraction_q15 = (value << (29 - exponent)) >> 14 & _LOW_15
    # ln(1 + f) is f ln 2, plus a bulge that is 0 at both ends.
    bulge_q15 = (fraction_q15 * (ONE_Q15 - fraction_q15)) >> 15
    bulge_q15 *= 9600 - ((fraction_q15 * 3620) >> 15)
    return exponent * _LN_2_Q15 + ((fraction_q15 * _LN_2_Q15 + bulge_q15) >> 15)
