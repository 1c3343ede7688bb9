"""Sorts users by gain without a branch, which the processor could not predict."""

from typing import Any

import numpy as np

from noma_host.arrays import Ints
from noma_host.urllc.cell import MAX_USERS

_USER_MASK = (1 << MAX_USERS.bit_length()) - 1


def insert(ranked: Ints, length: int, gain: float, user: int) -> None:
    """Add a user to the first `length` entries, which go from weakest to strongest.

    An entry is a gain's bits, with the user in the last 14. Gains within 4e-12 count as equal.
    """
    entry = np.float64(gain).view(np.int64) & ~_USER_MASK | np.int64(user)
    for place in range(length):
        other = ranked[place]
        ranked[place] = min(other, entry)
        entry = max(other, entry)
    ranked[length] = entry


def user_at(ranked: Ints, place: int) -> Any:
    return np.uint64(ranked[place] & _USER_MASK)
