"""Success in closed form under Rayleigh fading: Wu, Ko and Tyrrell's Appendix A, for any L.

The appendix has misprints in eqs. 31, 33, 42 and 50. All its cases follow from one recursion.
Going down a slot's levels, the chance that all so far decode is p * exp(-c * (1 + I)), where I is
the power of the packets below. Averaging over one more packet's fade gives the next p and c.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noma_host.arrays import Floats
from noma_host.channel import from_db
from noma_host.errors import InputError, TooLargeError
from noma_host.levels import PAPER_POWERS

_MAX_TERMS = 2e9
_MAX_TERMS_AT_ONCE = 5e7


def interfere(p: Any, c: Any, mean_power: Any) -> Any:
    """Return p after a packet below that need not decode."""
    return p / (1 + c * mean_power)


def decode_too(p: Any, c: Any, mean_power: Any, threshold: float) -> tuple[Any, Any]:
    """Return p and c after a packet that must decode as well."""
    return interfere(p, c, mean_power), c + threshold * (c + 1 / mean_power)


def _chance(device: int, level: int, shares: Floats, means: Floats, threshold: float) -> float:
    """Return a packet's chance to decode. `shares` and `means` are a slot's [device, level]."""
    devices, levels = shares.shape
    p, c = np.ones(1), np.zeros(1)
    free = np.arange(devices)[None] != device
    for above in range(levels - 1, level, -1):  # Each is empty, or has one of the free devices.
        way, sender = np.nonzero(free & (shares[:, above] > 0))
        new_p, new_c = decode_too(p[way], c[way], means[sender, above], threshold)
        p, c = np.concatenate([p, new_p * shares[sender, above]]), np.concatenate([c, new_c])
        free = np.concatenate([free, free[way] & (np.arange(devices) != sender[:, None])])
    p, c = decode_too(p, c, means[device, level], threshold)
    harmless = 1 - shares.sum(axis=1)
    for below in range(level):
        harmless = harmless + interfere(shares[:, below], c[:, None], means[:, below])
    return float((p * np.exp(-c) * np.where(free, harmless, 1).prod(axis=1)).sum())


def success_probabilities(
    strategies: ArrayLike,
    mean_gains: ArrayLike,
    powers: Sequence[float] = PAPER_POWERS,
    threshold_db: float = -3.0,
) -> Floats:
    """Return [device, action]: the chance of an ACK if a device takes that action.

    `strategies[device, action]` is the probability of each action, idle first. A device's success
    rate is its row of the result, weighted by its strategy.
    """
    mixed, gains, levels = np.asarray(strategies, float), np.asarray(mean_gains, float), len(powers)
    if mixed.ndim != 2 or gains.shape != mixed.shape[:1] or (mixed.shape[1] - 1) % levels:
        raise InputError(
            f"give a mean gain for each device, and 1 + {levels} * slots probabilities"
        )
    if not (mixed.min() >= 0 and np.allclose(mixed.sum(axis=1), 1) and gains.min() > 0):
        raise InputError("each strategy must add up to 1, and each mean gain must be above 0")
    shares = mixed[:, 1:].reshape(len(gains), -1, levels)
    senders = (shares > 0).sum(axis=0).tolist()
    terms = [len(gains) * math.prod(1 + count for count in slot[1:]) for slot in senders]
    if len(gains) * sum(terms) > _MAX_TERMS or max(terms) > _MAX_TERMS_AT_ONCE:
        raise TooLargeError("the exact sum has too many terms for so many devices and levels")
    means, threshold = np.outer(gains, powers), from_db(threshold_db)
    chances = np.zeros_like(mixed)
    for device, slot, level in np.ndindex(shares.shape):
        chance = _chance(device, level, shares[:, slot], means, threshold)
        chances[device, 1 + slot * levels + level] = chance
    return chances
