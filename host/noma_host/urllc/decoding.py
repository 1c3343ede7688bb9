"""Decoding short packets: SINR, error and rate at a finite blocklength, and how failures cascade.

The stages work on the grants of `span[0]` frames from `row` on, as flat arrays (see block.py).
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from noma_host.arrays import Counts, Floats, Indices, Ints
from noma_host.floats import LN_2
from noma_host.urllc.special import gaussian_tail, log_1p

RATE_ERROR = 1e-5
"""The decoding error at which rates are stated."""
_RATE_MARGIN = -NormalDist().inv_cdf(RATE_ERROR)


class Grants(NamedTuple):
    """Each array is [row, position]."""

    users: Indices
    subchannels: Indices
    gains: Floats
    shares: Floats
    """Of the sub-channel's power."""
    symbols: Floats


def dispersion(sinr: float) -> float:
    """Return V = 1 - (1 + SINR)^-2, in a form that keeps a small SINR's digits."""
    return sinr * (2.0 + sinr) / ((1.0 + sinr) * (1.0 + sinr))


def margin_and_rate(sinr: float, symbols: float, bits: float) -> tuple[float, float]:
    """Return Psi, whose Gaussian tail is the error (eq. 7), and the nats sent at RATE_ERROR."""
    capacity = symbols * log_1p(sinr)
    spread = math.sqrt(symbols * dispersion(sinr))
    return (capacity - bits * LN_2) / spread, capacity - spread * _RATE_MARGIN


def receive(
    row: int, span: Ints, shared: int, grants: Grants, sizes: Counts, sinrs: Floats, bits: Floats
) -> None:
    """Find each grant's SINR. If symbols are `shared`, a cluster's earlier positions interfere."""
    users, subchannels = grants.users, grants.subchannels
    for r in range(np.uint64(row), np.uint64(row + span[0])):
        heard, cluster = 1.0, subchannels[r, 0]
        for position in range(users.shape[1]):
            if subchannels[r, position] != cluster or not shared:
                heard, cluster = 1.0, subchannels[r, position]
            received = grants.gains[r, position] * grants.shares[r, position]
            sinrs[r, position] = received / heard
            bits[r, position] = sizes[r, users[r, position]]
            heard += received


def decode(
    row: int,
    span: Ints,
    users: int,
    sinrs: Floats,
    symbols: Floats,
    bits: Floats,
    errors: Floats,
    nats: Floats,
) -> None:
    """Find each grant's own error and rate, as if all before it had been decoded."""
    first, last = np.uint64(row * users), np.uint64((row + span[0]) * users)
    for i in range(first, last):
        errors[i], nats[i] = margin_and_rate(sinrs[i], symbols[i], bits[i])
    for i in range(first, last):
        errors[i] = gaussian_tail(errors[i])


def cascade(
    row: int,
    span: Ints,
    shared: int,
    blocklength: int,
    subchannels: Indices,
    errors: Floats,
    nats: Floats,
    scores: Floats,
) -> None:
    """Pass failures down each cluster, and write each frame's mean error and sum rate."""
    users = errors.shape[1]
    for r in range(np.uint64(row), np.uint64(row + span[0])):
        error_sum = nat_sum = failed = 0.0
        carries, cluster = True, subchannels[r, users - 1]
        for step in range(users):
            position = np.uint64(users - 1 - step)
            if subchannels[r, position] != cluster or not shared:
                failed, carries, cluster = 0.0, True, subchannels[r, position]
            failed = errors[r, position] + failed * (1.0 - errors[r, position])
            carries &= nats[r, position] >= 0.0
            errors[r, position] = failed
            error_sum += failed
            nat_sum += nats[r, position] if carries else 0.0
        scores[r, 0] = error_sum / users
        scores[r, 1] = nat_sum / (blocklength * LN_2)
