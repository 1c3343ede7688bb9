"""The yardstick: `ucb` in the paper's cell, as fast as we could make it in batched NumPy.

It uses float32, cached roots, preallocated buffers and one row for each action. The argmax is a
plain `max` of integers whose low bits hold a random tie key and the action.
"""

import math

import numpy as np

from noma_host.levels import PAPER_POWERS

DEVICES, SLOTS, LEVELS = 24, 4, 3
_ACTIONS = 1 + SLOTS * LEVELS
_ALPHA, _MU, _THRESHOLD = 0.1, 10**-0.1, 10**-0.3
_OFFSET = 1.0  # Keeps scores positive, so that they sort as their bits do.


def numpy_ucb(runs: int, frames: int) -> float:
    """Return the mean throughput."""
    random = np.random.Generator(np.random.SFC64(0))
    size = runs * DEVICES
    mean_gains = (random.random(size) ** -1.5).astype(np.float32)
    values = np.full((_ACTIONS, size), _OFFSET, np.float32)
    roots = np.full((_ACTIONS, size), 100, np.float32)
    counts = np.zeros(_ACTIONS * size, np.float32)
    scores = np.empty_like(values)
    packed = scores.view(np.int32)
    tie_keys = random.integers(0, 16, (_ACTIONS, size + 1024), np.int32) << 4
    tie_keys |= np.arange(_ACTIONS, dtype=np.int32)[:, None]
    device, run = np.arange(size), np.arange(size) // DEVICES
    powers = np.repeat(np.array(PAPER_POWERS, np.float32), SLOTS * runs).reshape(LEVELS, -1)
    rewards = np.full(_ACTIONS * runs, _OFFSET * _ALPHA, np.float32)
    flat_values, flat_roots, delivered = values.ravel(), roots.ravel(), 0

    for frame, shift in enumerate(random.integers(0, 1024, frames).tolist()):
        np.multiply(roots, np.float32(math.sqrt(2 * math.log(frame + 1))), out=scores)
        scores += values
        packed &= ~0xFF
        packed |= tie_keys[:, shift : shift + size]
        actions = (packed.max(axis=0) & 15).astype(np.intp)

        # Here an action is 1 + level * SLOTS + slot, so that each level's bins are contiguous.
        bins = actions * runs + run
        gains = np.log(1 - random.random(size, np.float32))
        gains *= mean_gains
        packets = np.bincount(bins, minlength=len(rewards))[runs:].reshape(LEVELS, -1)
        sums = np.bincount(bins, gains, len(rewards))[runs:].reshape(LEVELS, -1)
        low, middle, high = sums.astype(np.float32) * -powers
        decoded = packets == 1
        decoded[2] &= high >= _THRESHOLD * (1 + low + middle)
        clear = decoded[2] | (packets[2] == 0)
        decoded[1] &= clear & (middle >= _THRESHOLD * (1 + low))
        decoded[0] &= clear & (decoded[1] | (packets[1] == 0)) & (low >= _THRESHOLD)
        delivered += int(np.count_nonzero(decoded))

        np.multiply(decoded.ravel(), np.float32(_ALPHA * (1 + _MU)), out=rewards[runs:])
        rewards[runs:] += _ALPHA * (_OFFSET - _MU)
        taken = actions * size + device
        flat_values[taken] = flat_values.take(taken) * (1 - _ALPHA) + rewards.take(bins)
        counts[taken] = times = counts.take(taken) + 1
        flat_roots[taken] = 1 / np.sqrt(times)
    return delivered / (runs * frames * SLOTS)
