"""Any number of levels, seen as three bands: 0 is low, 1 is middle and 2 is the top level."""


def band_of(level: int, levels: int) -> int:
    """Return 2 for the top level, 1 for the rest of the upper half, and 0 below that."""
    return (level + 1 == levels) + (2 * level + 1 >= levels)


def level_at(height_q12: int, levels: int) -> int:
    """Return the level at a height within +-64. The levels split 0..3 evenly between them."""
    return min(max((height_q12 * levels * 43) >> 19, 0), levels - 1)
