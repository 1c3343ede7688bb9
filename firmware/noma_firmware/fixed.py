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
    """Return the natural logarithm of a value in 1..2^30-1, to within 0.0003."""
    log2 = 14
    mantissa_q14 = value
    while mantissa_q14 >= 1 << 15:
        mantissa_q14 >>= 1
        log2 += 1
    while mantissa_q14 < 1 << 14:
        mantissa_q14 <<= 1
        log2 -= 1
    for _ in range(15):  # Each squaring yields one more bit of the binary logarithm.
        mantissa_q14 = (mantissa_q14 * mantissa_q14) >> 14
        carry = mantissa_q14 >> 15
        mantissa_q14 >>= carry
        log2 = 2 * log2 + carry
    return times(log2, _LN_2_Q15)
