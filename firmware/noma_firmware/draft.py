"""Floating-point draws for a draft, from the device's own generator. No board gets this file."""

from math import cos, exp, log, pi, sqrt

from noma_firmware.rng import draw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row


def uniform(state: "Row") -> float:
    """Return a number between 0 and 1, which is never either."""
    return (draw(state) + 0.5) / (1 << 30)


def normal(state: "Row") -> float:
    """Return a standard normal number (Box and Muller, 1958)."""
    return sqrt(-2 * log(uniform(state))) * cos(2 * pi * uniform(state))


def _log_gamma(state: "Row", shape: float) -> float:
    """Return the logarithm of a Gamma draw (Marsaglia and Tsang, 2000). It cannot underflow."""
    shrink = log(uniform(state)) / shape if shape < 1 else 0.0
    d = shape + (shape < 1) - 1 / 3
    while True:
        x = normal(state)
        root = 1 + x / sqrt(9 * d)
        v = root * root * root
        if v > 0 and log(uniform(state)) < x * x / 2 + d - d * v + d * log(v):
            return log(d * v) + shrink


def beta(state: "Row", a: float, b: float) -> float:
    """Return a number from the Beta(a, b) distribution."""
    if not (0 < a < 1e300 and 0 < b < 1e300):
        raise ValueError("beta needs two finite numbers above 0")
    return 1 / (1 + exp(min(_log_gamma(state, b) - _log_gamma(state, a), 700.0)))
