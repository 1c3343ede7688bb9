"""Placement, path loss and fading. Gains are over the noise power, before the power level.

The functions that take `frame` first are stages over a batch of devices.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from noma_host import draws
from noma_host.arrays import Flags, Floats, Indices, Keys

_QUANTILE_BITS = 12


def from_db(decibels: Any) -> Any:
    """Return the power ratio that a number of decibels stands for."""
    return 10.0 ** (decibels / 10.0)


def ring_distance(key: Any, epoch: int, inner: float, outer: float) -> Any:
    """Return the distance of a place drawn evenly over the area of a ring."""
    share = draws.uniform(key, epoch, draws.RADIUS)
    return np.sqrt(inner * inner + share * (outer * outer - inner * inner))


def path_gain(distance: Any, unit_gain: float, exponent: float) -> Any:
    """Return the mean gain at a distance, given that at distance 1."""
    return unit_gain * distance**-exponent


def shadowing(key: Any, sigma_db: float) -> Any:
    """Return a device's log-normal shadowing factor."""
    return from_db(sigma_db * math.sqrt(2.0) * draws.complex_gaussian(key, 0, draws.SHADOW)[0])


def no_fading(frame: int, mean_gains: Floats, gains: Floats) -> None:
    for i in range(len(gains)):
        gains[i] = mean_gains[i]


def rayleigh_fading(frame: int, keys: Keys, mean_gains: Floats, gains: Floats) -> None:
    for i in range(len(gains)):
        gains[i] = mean_gains[i] * draws.exponential(keys[i], frame, draws.FADE)


def start_scatter(frame: int, keys: Keys, changed: Indices, scatter: Floats) -> None:
    """Give each newcomer's scattered path its stationary distribution."""
    for entry in range(changed[0]):
        i = changed[1 + entry]
        scatter[0, i], scatter[1, i] = draws.complex_gaussian(keys[i], 0, draws.FIRST_FADE)


def rician_fading(
    frame: int,
    keys: Keys,
    mean_gains: Floats,
    scatter: Floats,
    k_factor: float,
    correlation: float,
    gains: Floats,
) -> None:
    """A line of sight, plus a scattered path that is a Gauss-Markov process. K = 0 is Rayleigh."""
    direct = math.sqrt(k_factor)
    renewal = math.sqrt(1 - correlation * correlation)
    scale = 1 / (k_factor + 1)
    for i in range(len(gains)):
        new_real, new_imaginary = draws.complex_gaussian(keys[i], frame, draws.FADE)
        real = correlation * scatter[0, i] + renewal * new_real
        imaginary = correlation * scatter[1, i] + renewal * new_imaginary
        scatter[0, i] = real
        scatter[1, i] = imaginary
        real += direct
        gains[i] = mean_gains[i] * scale * (real * real + imaginary * imaginary)


def log_normal_quantiles(sigma_db: float) -> Floats:
    """Return 4096 equally likely factors, for `spread_over_slots`."""
    count = 1 << _QUANTILE_BITS
    normal = np.array([NormalDist().inv_cdf((i + 0.5) / count) for i in range(count)])
    factors: Floats = from_db(sigma_db * normal)
    return factors


def spread_over_slots(
    frame: int, keys: Keys, actions: Indices, slot_of: Indices, factors: Floats, gains: Floats
) -> None:
    """Apply the fixed random factor that each device has in the slot that it chose."""
    for i in range(len(gains)):
        word = draws.bits(keys[i], slot_of[actions[i]], draws.SLOT_GAIN)
        gains[i] *= factors[word >> np.uint64(64 - _QUANTILE_BITS)]


def measured_slot_gains(
    frame: int, actions: Indices, slot_of: Indices, factors: Floats, gains: Floats
) -> None:
    """Apply factors[device, slot]. `actions` and `gains` are [device, run]."""
    for device in range(gains.shape[0]):
        for run in range(gains.shape[1]):
            gains[device, run] *= factors[device, slot_of[actions[device, run]]]


def quieten(frame: int, noise: Floats) -> None:
    """Set the noise [slot, run] back to 1, before the jammers add to it."""
    for slot in range(noise.shape[0]):
        for run in range(noise.shape[1]):
            noise[slot, run] = 1.0


def jam(
    frame: int,
    run_keys: Keys,
    slots: Indices,
    power: float,
    duty: float,
    start: int,
    stop: int,
    noise: Floats,
) -> None:
    """In a share `duty` of frames start..stop-1, add a jammer's power to the noise of its slots."""
    if start <= frame < stop:
        for run in range(len(run_keys)):
            if draws.uniform(run_keys[run], frame, draws.JAMMER) < duty:
                for entry in range(len(slots)):
                    noise[slots[entry], run] += power


def lose_acks(frame: int, keys: Keys, decoded: Flags, loss: float, acks: Flags) -> None:
    for i in range(len(acks)):
        acks[i] = decoded[i] & (draws.uniform(keys[i], frame, draws.ACK_LOSS) >= loss)
