"""Random draws without state: each is a function of a key, a frame and a purpose.

A key stands for (seed, run, device). So no draw depends on the batch, the agent or who else
sends, and comparisons are paired. The logarithm and the sine are our own, as the C library's
neither vectorise nor round alike on every system.
"""

import math
from typing import Any

import numpy as np

from noma_host.arrays import Keys
from noma_host.floats import LN_2, split

# Purposes, below 32. A Gaussian pair takes its own and the next.
RADIUS = 0
ANGLE = 1
SHADOW = 2
FADE = 4
FIRST_FADE = 6
SLOT_GAIN = 8
AGENT_SEED = 9
ACK_LOSS = 10
ARRIVAL = 11
PHASE = 12
ALARM = 13
CHURN = 14
EVENT = 15
JAMMER = 16
IDENTITY = 17
WAKE = 18
SHUFFLE = 19
START = 20
EXPLORE = 21
ACTION = 22
DECODE = 23
JITTER = 24
CHURN_KIND = 25

NEVER = 2**31 - 1
"""A frame that is past the end of any run."""

_ONE = np.float64(1).view(np.uint64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def child_key(key: Any, index: Any) -> Any:
    """Return output `index` of the SplitMix64 stream that starts at `key`. Both are uint64."""
    z = key + np.multiply(index + np.uint64(1), _GOLDEN)
    z = np.multiply(z ^ (z >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    z = np.multiply(z ^ (z >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return z ^ (z >> np.uint64(31))


def run_keys(seed: int, runs: range) -> Keys:
    """Return the key of each run."""
    root = child_key(np.array([seed], np.uint64), np.uint64(0))
    keys: Keys = child_key(root, np.array(runs, np.uint64))
    return keys


def bits(key: Any, frame: int, purpose: int) -> Any:
    """Return 64 random bits."""
    return child_key(key, np.uint64(frame * 32 + purpose))


def generator_words(key: Any) -> tuple[Any, Any]:
    """Return words 0 and 1 of a new device's row: 30 random bits each, and never both 0."""
    seed = np.int64(bits(key, 0, AGENT_SEED) >> np.uint64(4))
    return seed >> 30, seed & 0x3FFFFFFF | 1


def uniform(key: Any, frame: int, purpose: int) -> Any:
    """Return a uniform draw, strictly between 0 and 1."""
    from_1_to_2 = bits(key, frame, purpose) >> np.uint64(12) | _ONE  # AVX2 converts no int64.
    return np.uint64(from_1_to_2).view(np.float64) - (1 - 2.0**-53)


def minus_log(share: Any) -> Any:
    """Return -ln of a uniform draw, to a relative 1e-10."""
    mantissa, exponent = split(share)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    series = 2 + t * (2 / 3 + t * (2 / 5 + t * (2 / 7 + t * (2 / 9 + t * (2 / 11)))))
    return -(np.int32(exponent) * LN_2 + s * series)


def exponential(key: Any, frame: int, purpose: int) -> Any:
    """Return the power of a Rayleigh fade."""
    return minus_log(uniform(key, frame, purpose))


def gap_scale(chance: float) -> float:
    """Return what `first_success` takes for a chance in each frame."""
    return math.inf if chance <= 0 else 0.0 if chance >= 1 else -1 / math.log1p(-chance)


def first_success(key: Any, frame: int, purpose: int, scale: float) -> int:
    """Return the first frame, from this one on, in which a trial of a fixed chance succeeds."""
    return int(min(frame + np.floor(scale * exponential(key, frame, purpose)), NEVER))


def complex_gaussian(key: Any, frame: int, purpose: int) -> tuple[float, float]:
    """Return the two parts of a circular Gaussian draw of power 1."""
    radius = math.sqrt(exponential(key, frame, purpose))
    half = (uniform(key, frame, purpose + 1) - 0.5) * math.pi
    t = half * half
    tail = 1 - t * (1 / 72) * (1 - t * (1 / 110) * (1 - t * (1 / 156)))
    sine = half * (1 - t * (1 / 6) * (1 - t * (1 / 20) * (1 - t * (1 / 42) * tail)))
    cosine = math.sqrt(max(1 - sine * sine, 0.0))
    return radius * (1 - 2 * sine * sine), radius * 2 * sine * cosine
