"""The power levels, as shares of a device's full power, or else as received powers."""

import math

PAPER_POWERS = (0.04, 0.16, 0.8)

_RATIO = 4.5  # Between the paper's ratios of 4 and 5.


def default_powers(levels: int) -> tuple[float, ...]:
    """Return the paper's three powers, or as many geometric ones, which also add up to 1."""
    steps = [_RATIO**level for level in range(levels)]
    return PAPER_POWERS if levels == 3 else tuple(step / sum(steps) for step in steps)


def received_powers(levels: int, threshold_db: float) -> tuple[float, ...]:
    """Return the least received powers that each decode over the noise and all below (Choi, 2017).

    Each is rounded up to four figures, so that it is not on the very edge of the threshold.
    """
    powers: list[float] = []
    for _ in range(levels):
        least = 10 ** (threshold_db / 10) * (1 + sum(powers))
        unit = 10.0 ** (math.floor(math.log10(least)) - 3)
        powers.append(float(f"{math.floor(least / unit + 1.001) * unit:.4g}"))
    return tuple(powers)
