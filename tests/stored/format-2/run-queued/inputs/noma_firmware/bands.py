"""Any number of levels as three bands: 2 is the top level, 1 the next, and 0 all the rest."""


def band_of(level: int, levels: int) -> int:
    """Return a level's band."""
    return max(level + 3 - levels, 0)


def level_at(height_q12: int, levels: int) -> int:
    """Return the level of the band at this height. Each 2 below zero is one level further down."""
    band = height_q12 >> 12 if height_q12 > 0 else -(-height_q12 >> 13)
    return min(max(band + levels - 3, 0), levels - 1)
