"""Grants made from each frame's gains and packet sizes: `greedy`, `oma-aware` and `bound`.

The first two take users weakest first, and put each where it costs the least.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from noma_host.arrays import Counts, Floats, Indices, Ints
from noma_host.floats import LN_2
from noma_host.jit.compiled import Function
from noma_host.jit.stages import Stage
from noma_host.urllc import ranking
from noma_host.urllc.block import Block
from noma_host.urllc.cell import MIN_CLUSTER
from noma_host.urllc.decoding import Grants, dispersion
from noma_host.urllc.special import log_1p

_LOUDER = 1.001
"""The least ratio of a received power to that of the member who is decoded next."""
_CUT = 0.95
_SPENT = 0.01
"""A member is cut no further once it has under this share of its cluster's power."""
_HUGE = 1e100
_LEAST_SYMBOLS = 1e-3


class _Clusters(NamedTuple):
    ranked: Ints
    """All users, as ranking.py sorts them."""
    members: Indices
    """[subchannel, k]: the k-th to join a cluster."""
    counts: Ints
    """[subchannel]: how many have joined."""


def gain_on(fades: Floats, user: int, subchannel: int, row: int) -> float:
    """Return a gain. Under flat fading, one serves for all sub-channels."""
    gain: float = fades[user, np.uint64(min(subchannel, fades.shape[1] - 1)), np.uint64(row)]
    return gain


def _best_subchannel(fades: Floats, user: int, row: int) -> tuple[int, float]:
    best, most = 0, 0.0
    for subchannel in range(fades.shape[1]):
        gain = fades[user, subchannel, np.uint64(row)]
        best = subchannel if gain > most else best
        most = max(most, gain)
    return best, most


def _rank(row: int, fades: Floats, clusters: _Clusters) -> None:
    ranked, counts = clusters.ranked, clusters.counts
    for user in range(len(ranked)):
        ranking.insert(ranked, user, _best_subchannel(fades, user, row)[1], user)
    for subchannel in range(len(counts)):
        counts[subchannel] = 0


def _room(spare: int, members: Indices) -> int:
    """Return the count at which a cluster is closed, given the users that none is waiting for."""
    return int(members.shape[1] if spare else MIN_CLUSTER)


def _join(user: int, subchannel: int, members: Indices, counts: Ints) -> int:
    """Add a member. Return 1 if its cluster could have done without."""
    members[subchannel, counts[subchannel]] = user
    counts[subchannel] += 1
    return 1 if counts[subchannel] > MIN_CLUSTER else 0


def _cluster_by_power(
    row: int,
    fades: Floats,
    sizes: Counts,
    targets: Floats,
    clusters: _Clusters,
    heard: Floats,
    floors: Floats,
) -> None:
    """Put each user where the least power reaches its target SINR and is decoded first."""
    ranked, members, counts = clusters
    for s in range(len(counts)):
        heard[s], floors[s] = 1.0, 0.0
    spare = len(ranked) - MIN_CLUSTER * len(counts)
    for place in range(len(ranked)):
        user = ranking.user_at(ranked, place)
        target, room = targets[np.uint64(sizes[row, user])], _room(spare, members)
        best, least = 0, math.inf
        for s in range(len(counts)):
            power = max(target * heard[s], floors[s]) / gain_on(fades, user, s, row)
            power = power if counts[s] < room else math.inf
            best = s if power < least else best
            least = min(least, power)
        received = min(max(target * heard[best], floors[best]), _HUGE)
        heard[best] += received
        floors[best] = received * _LOUDER
        spare -= _join(user, best, members, counts)


def _grant_in_order(row: int, fades: Floats, clusters: _Clusters, grants: Grants) -> None:
    members, counts, users = clusters.members, clusters.counts, grants.users
    r, s, k = np.uint64(row), 0, 0
    for position in range(users.shape[1]):
        users[r, position], grants.subchannels[r, position] = members[s, k], s
        grants.gains[r, position] = gain_on(fades, members[s, k], s, row)
        full = k + 1 == counts[s]
        s += full
        k = 0 if full else k + 1


def _powers(targets: Floats, gains: Floats, shares: Floats) -> float:
    """Write the shares that meet a cluster's targets, or full power if that can't; sum them."""
    heard, floor, total = 1.0, 0.0, 0.0
    for k in range(len(gains)):
        received = max(min(targets[k] * heard, gains[k]), floor)
        shares[k] = received / gains[k]
        heard += received
        floor = received * _LOUDER
        total += shares[k]
    return total


def _fit_power(
    row: int, sizes: Counts, targets: Floats, counts: Ints, wanted: Floats, grants: Grants
) -> None:
    """Cut each cluster's first member until the power suffices, then spend all of it.

    The first is decoded last, so its failure harms nobody. If that is not enough, cut the next.
    """
    start = 0
    for s in range(len(counts)):
        stop = start + counts[s]
        gains, shares = grants.gains[row, start:stop], grants.shares[row, start:stop]
        for k in range(len(gains)):
            wanted[k] = min(targets[sizes[row, grants.users[row, start + k]]], gains[k])
        total, victim = _powers(wanted, gains, shares), 0
        while total > 1.0 and victim < len(gains) - 1:
            wanted[victim] *= _CUT
            total = _powers(wanted, gains, shares)
            if shares[victim] < _SPENT or wanted[victim] < _SPENT * _SPENT:
                victim += 1
        for k in range(len(gains)):
            shares[k] /= total
        start = stop


def _symbols_needed(gain: float, bits: int, margin: float) -> float:
    """Return the blocklength at which a user alone at full power has Psi = margin."""
    capacity, spread = log_1p(gain), margin * math.sqrt(dispersion(gain))
    root = (spread + math.sqrt(spread * spread + 4 * capacity * bits * LN_2)) / (2 * capacity)
    return root * root


def _cluster_by_symbols(
    row: int, fades: Floats, sizes: Counts, margin: float, clusters: _Clusters, loads: Floats
) -> None:
    """Put each user in the cluster that then needs the fewest symbols."""
    ranked, members, counts = clusters
    for s in range(len(counts)):
        loads[s] = 0.0
    spare = len(ranked) - MIN_CLUSTER * len(counts)
    for place in range(len(ranked)):
        user = ranking.user_at(ranked, place)
        best, least, need, room = 0, math.inf, 0.0, _room(spare, members)
        for s in range(len(counts)):
            if s < fades.shape[1]:
                need = _symbols_needed(fades[user, s, row], sizes[row, user], margin)
            if counts[s] < room and loads[s] + need < least:
                best, least = s, loads[s] + need
        loads[best] = least
        spare -= _join(user, best, members, counts)


def _fit_symbols(
    row: int, sizes: Counts, margin: float, blocklength: int, counts: Ints, grants: Grants
) -> None:
    """Meet needs from the strongest member down while symbols last, then spend all of them."""
    users, gains, symbols = grants.users, grants.gains, grants.symbols
    start = 0
    for s in range(len(counts)):
        stop, used = start + counts[s], 0.0
        for position in range(stop - 1, start - 1, -1):
            need = _symbols_needed(gains[row, position], sizes[row, users[row, position]], margin)
            symbols[row, position] = max(min(need, blocklength - used), _LEAST_SYMBOLS)
            used += symbols[row, position]
        for position in range(start, stop):
            symbols[row, position] *= blocklength / used
        start = stop


def _grant_alone(row: int, fades: Floats, grants: Grants) -> None:
    for user in range(grants.users.shape[1]):
        grants.users[row, user] = user
        grants.subchannels[row, user], grants.gains[row, user] = _best_subchannel(fades, user, row)


def _clustering(block: Block, join: Function, **arguments: Any) -> tuple[list[Stage], Ints]:
    """Return the stages that rank users, `join` them to clusters and list them; and the counts."""
    cell = block.cell
    clusters = _Clusters(
        ranked=np.zeros(cell.users, np.int64),
        members=np.zeros((cell.subchannels, cell.cluster_cap), np.uint32),
        counts=np.zeros(cell.subchannels, np.int64),
    )
    stage = partial(Stage, fades=block.fades, clusters=clusters)
    joining = stage(join, sizes=block.sizes, **arguments)
    return [stage(_rank), joining, stage(_grant_in_order, grants=block.grants)], clusters.counts


def greedy(block: Block, margin: float) -> list[Stage]:
    """Return the stages of NOMA with members and powers chosen to give each user Psi = margin."""
    cell = block.cell
    nats = np.arange(cell.max_bits + 1) * LN_2 / cell.blocklength
    targets = np.expm1(np.minimum(nats + margin / math.sqrt(cell.blocklength), math.log(_HUGE)))
    heard, floors = np.zeros((2, cell.subchannels))
    stages, counts = _clustering(
        block, _cluster_by_power, targets=targets, heard=heard, floors=floors
    )
    fit = partial(Stage, sizes=block.sizes, counts=counts, grants=block.grants)
    return [*stages, fit(_fit_power, targets=targets, wanted=np.zeros(cell.cluster_cap))]


def oma(block: Block, margin: float) -> list[Stage]:
    """Return the stages of OMA at full power, with members and symbols chosen to that same end."""
    block.shares[:] = 1.0
    loads = np.zeros(block.cell.subchannels)
    stages, counts = _clustering(block, _cluster_by_symbols, margin=margin, loads=loads)
    fit = partial(Stage, sizes=block.sizes, counts=counts, grants=block.grants)
    return [*stages, fit(_fit_symbols, margin=margin, blocklength=block.cell.blocklength)]


def bound(block: Block) -> list[Stage]:
    """Return the stage that gives each user the whole of its best sub-channel, as none can."""
    block.shares[:] = 1.0
    return [Stage(_grant_alone, fades=block.fades, grants=block.grants)]
