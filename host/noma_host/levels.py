"""The power levels, as shares of a device's full power."""

PAPER_POWERS = (0.04, 0.16, 0.8)

_RATIO = 4.5  # Between the paper's ratios of 4 and 5.


def default_powers(levels: int) -> tuple[float, ...]:
    """Return the paper's three powers, or as many geometric ones, which also add up to 1."""
    steps = [_RATIO**level for level in range(levels)]
    return PAPER_POWERS if levels == 3 else tuple(step / sum(steps) for step in steps)
