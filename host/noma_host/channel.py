"""Placement, path loss and fading. Gains are over the noise power, before the power level.

The functions that take `frame` first are stages. Their arrays have an entry for each device that is
awake, but those that are indexed through `who` have an item for every device.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from noma_host import draws
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints, Keys, Span, entries

_QUANTILE_BITS = 12
_FORGOTTEN = 2.0**-60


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


def no_fading(frame: int, span: Span, mean_gains: Floats, gains: Floats) -> None:
    for e in entries(span):
        gains[e] = mean_gains[e]


def rayleigh_fading(frame: int, span: Span, keys: Keys, mean_gains: Floats, gains: Floats) -> None:
    """In one loop, a draw would be too long a chain for the processor to overlap with the next."""
    for e in entries(span):
        gains[e] = draws.uniform(keys[e], frame, draws.FADE)
    for e in entries(span):
        gains[e] = mean_gains[e] * draws.minus_log(gains[e])


def rayleigh_fading_of_senders(
    frame: int,
    span: Span,
    sent: Ints,
    senders: Indices,
    keys: Keys,
    mean_gains: Floats,
    fades: Floats,
    gains: Floats,
) -> None:
    """Where few send, pack their draws together, so that only their fades take time."""
    if 2 * sent[0] > span[0]:
        rayleigh_fading(frame, span, keys, mean_gains, gains)
        return
    for s in range(sent[0]):
        fades[s] = draws.uniform(keys[senders[s]], frame, draws.FADE)
    for s in range(sent[0]):
        fades[s] = draws.minus_log(fades[s])
    for s in range(sent[0]):
        gains[senders[s]] = mean_gains[senders[s]] * fades[s]


def start_scatter(
    frame: int, changes: Ints, changed: Indices, keys: Keys, scatter: Floats, scattered: Counts
) -> None:
    """Give each newcomer's scattered path its stationary distribution."""
    for change in range(changes[0]):
        i = changed[change]
        scatter[0, i], scatter[1, i] = draws.complex_gaussian(keys[i], 0, draws.FIRST_FADE)
        scattered[i] = frame


def _renewed(
    real: float, imaginary: float, new_real: float, new_imaginary: float, correlation: float
) -> tuple[float, float]:
    """Return a scattered path one frame later: it is a Gauss-Markov process."""
    renewal = math.sqrt(1 - correlation * correlation)
    return (
        correlation * real + renewal * new_real,
        correlation * imaginary + renewal * new_imaginary,
    )


def scatter_memory(correlation: float) -> int:
    """Return the frames after which a scattered path owes its past less than a float shows."""
    return math.ceil(math.log(_FORGOTTEN, correlation)) if 0 < correlation < 1 else 0


def recall_scatter(
    frame: int,
    span: Span,
    who: Indices,
    keys: Keys,
    kept: Floats,
    scattered: Counts,
    correlation: float,
    memory: int,
    drawn: Floats,
    scatter: Floats,
) -> None:
    """Bring the paths of those who slept up to this frame. `scattered` is where each stopped."""
    for e in entries(span):
        real, imaginary = kept[0, who[e]], kept[1, who[e]]
        past, key = max(scattered[who[e]], frame - memory), keys[e]
        while past < frame:
            count = min(frame - past, drawn.shape[1])
            for k in range(count):  # Apart from the recursion, these are drawn on vectors.
                drawn[0, k], drawn[1, k] = draws.complex_gaussian(key, past + k, draws.FADE)
            for k in range(count):
                real, imaginary = _renewed(real, imaginary, drawn[0, k], drawn[1, k], correlation)
            past += count
        scatter[0, e], scatter[1, e] = real, imaginary


def keep_scatter(
    frame: int, span: Span, who: Indices, scatter: Floats, kept: Floats, scattered: Counts
) -> None:
    for e in entries(span):
        kept[0, who[e]], kept[1, who[e]] = scatter[0, e], scatter[1, e]
        scattered[who[e]] = frame + 1


def rician_fading(
    frame: int,
    span: Span,
    keys: Keys,
    mean_gains: Floats,
    scatter: Floats,
    k_factor: float,
    correlation: float,
    gains: Floats,
) -> None:
    """A line of sight, plus a scattered path. K = 0 is Rayleigh."""
    direct, scale = math.sqrt(k_factor), 1 / (k_factor + 1)
    for e in entries(span):
        real, imaginary = draws.complex_gaussian(keys[e], frame, draws.FADE)
        real, imaginary = _renewed(scatter[0, e], scatter[1, e], real, imaginary, correlation)
        scatter[0, e] = real
        scatter[1, e] = imaginary
        real += direct
        gains[e] = mean_gains[e] * scale * (real * real + imaginary * imaginary)


def log_normal_quantiles(sigma_db: float) -> Floats:
    """Return 4096 equally likely factors, for `spread_over_slots`."""
    count = 1 << _QUANTILE_BITS
    normal = np.array([NormalDist().inv_cdf((i + 0.5) / count) for i in range(count)])
    factors: Floats = from_db(sigma_db * normal)
    return factors


def spread_over_slots(
    frame: int,
    span: Span,
    keys: Keys,
    actions: Indices,
    slot_of: Indices,
    factors: Floats,
    gains: Floats,
) -> None:
    """Apply the fixed random factor that each device has in the slot that it chose."""
    for e in entries(span):
        word = draws.bits(keys[e], slot_of[actions[e]], draws.SLOT_GAIN)
        gains[e] *= factors[word >> np.uint64(64 - _QUANTILE_BITS)]


def measured_slot_gains(
    frame: int,
    span: Span,
    who: Indices,
    first: int,
    runs: int,
    actions: Indices,
    slot_of: Indices,
    factors: Floats,
    gains: Floats,
) -> None:
    """Apply factors[device, slot], where device 0 has the index `first`."""
    for e in entries(span):
        gains[e] *= factors[(who[e] - first) // runs, slot_of[actions[e]]]


def invert(
    frame: int,
    span: Span,
    actions: Indices,
    gains: Floats,
    power_of: Floats,
    limit: float,
    sending: Indices,
    transmit: Floats,
) -> None:
    """Send with the power that arrives as the level, or stay silent if that is above the limit."""
    for e in entries(span):
        needed = power_of[actions[e]] / gains[e]
        sending[e] = actions[e] if needed <= limit else 0
        transmit[e] = needed if needed <= limit else 0.0


def quieten(frame: int, used: Ints, noise: Floats) -> None:
    """Set the noise of the slots in use back to 1, before the jammers add to it."""
    for column in range(used[0]):
        noise[column] = 1.0


def jam(
    frame: int,
    used: Ints,
    slots: Indices,
    runs: Indices,
    run_keys: Keys,
    jammed: Flags,
    power: float,
    duty: float,
    start: int,
    stop: int,
    noise: Floats,
) -> None:
    """In a share `duty` of frames start..stop-1, add a jammer's power to the noise of its slots."""
    if start <= frame < stop:
        for column in range(used[0]):
            if jammed[slots[column]]:
                is_on = draws.uniform(run_keys[runs[column]], frame, draws.JAMMER) < duty
                noise[column] += power * is_on


def lose_acks(frame: int, span: Span, keys: Keys, decoded: Flags, loss: float, acks: Flags) -> None:
    for e in entries(span):
        acks[e] = decoded[e] & (draws.uniform(keys[e], frame, draws.ACK_LOSS) >= loss)
