"""A device's own random generator: 60-bit xorshift in words 0 and 1 of its state row.

Each word is in 0..2^30-1, and they are never both 0. The shifts 14, 7, 15 give the full period
of 2^60-1.
"""

from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_LOW_16 = const(0xFFFF)
_LOW_10 = const(0x3FF)


def draw(state: "Row") -> int:
    """Return 30 random bits."""
    x = int(state[0])  # A draft agent's row holds floats.
    y = int(state[1])
    x ^= (x & _LOW_16) << 14
    x ^= (x >> 7) ^ y ^ (y >> 15)
    state[0] = y
    state[1] = x
    # A sum modulo 2^30 hides the generator's linearity; this form of it stays a small integer.
    return (x - 0x3FFFFFFF + y) & 0x3FFFFFFF


def below(state: "Row", n: int) -> int:
    """Return a uniform integer in 0..n-1, for n in 1..2^20."""
    bits = draw(state)
    # floor(bits * n / 2^30), ten bits at a time.
    carry = ((bits & _LOW_10) * n) >> 10
    carry = (((bits >> 10) & _LOW_10) * n + carry) >> 10
    return ((bits >> 20) * n + carry) >> 10


def chance(state: "Row", probability_q24: int) -> bool:
    """Return True with the given probability."""
    return (draw(state) >> 6) < probability_q24
