"""Grants that start from cluster counts alone: who joins which cluster is left to chance."""

import numpy as np

from noma_host import draws
from noma_host.arrays import Floats, Indices, Ints, Keys
from noma_host.jit.stages import Stage
from noma_host.urllc import ranking
from noma_host.urllc.block import Block


def _shuffle(row: int, counts: Ints, swaps: Indices, users: Indices, subchannels: Indices) -> None:
    r = np.uint64(row)
    for user in range(users.shape[1]):
        users[r, user] = users[r, swaps[user, r]]
        users[r, swaps[user, r]] = user
    subchannel, left = 0, counts[0]
    for seat in range(users.shape[1]):
        if not left:
            subchannel += 1
            left = counts[subchannel]
        subchannels[r, seat] = subchannel
        left -= 1


def _fade_where_seated(
    row: int,
    first: Ints,
    keys: Keys,
    means: Floats,
    users: Indices,
    subchannels: Indices,
    fades: Floats,
) -> None:
    """Draw each user's independent fade on the one sub-channel where it will matter."""
    for seat in range(users.shape[1]):
        user = users[row, seat]
        fade = draws.exponential(keys[user, subchannels[row, seat]], first[0] + row, draws.FADE)
        fades[user, 0, row] = means[user] * fade


def _share_by_rank(
    row: int,
    counts: Ints,
    fades: Floats,
    ranked: Ints,
    users: Indices,
    gains: Floats,
    shares: Floats,
) -> None:
    """Give the i-th weakest of a cluster's n users the share i / (1 + 2 + ... + n)."""
    r, start = np.uint64(row), 0
    for subchannel in range(len(counts)):
        count = counts[subchannel]
        for rank in range(count):
            member = users[r, np.uint64(start + rank)]
            ranking.insert(ranked, rank, fades[member, 0, r], member)
        unit = 2.0 / (count * (count + 1))
        for rank in range(count):
            user, seat = ranking.user_at(ranked, rank), np.uint64(start + rank)
            users[r, seat] = user
            gains[r, seat] = fades[user, 0, r]
            shares[r, seat] = (rank + 1) * unit
        start += count


def _look_up_gains(row: int, fades: Floats, users: Indices, gains: Floats) -> None:
    r = np.uint64(row)
    for seat in range(users.shape[1]):
        gains[r, seat] = fades[users[r, seat], 0, r]


def balanced_counts(block: Block) -> Ints:
    """Return cluster counts that differ by one at most."""
    each, extra = divmod(block.cell.users, block.cell.subchannels)
    return each + (np.arange(block.cell.subchannels) < extra).astype(np.int64)


def _seating(block: Block, counts: Ints) -> list[Stage]:
    seats = block.users, block.subchannels
    stages = [Stage(_shuffle, counts, block.swaps, *seats)]
    if block.fade_keys.shape[1] > 1:
        paths = block.first, block.fade_keys, block.mean_gains
        stages.append(Stage(_fade_where_seated, *paths, *seats, block.fades))
    return stages


def noma(block: Block, counts: Ints) -> list[Stage]:
    """Return the stages that fill clusters of the sizes which `counts` has in each frame."""
    ranked = np.zeros(block.cell.cluster_cap, np.int64)
    grant = block.users, block.gains, block.shares
    return [*_seating(block, counts), Stage(_share_by_rank, counts, block.fades, ranked, *grant)]


def oma(block: Block, weak: bool) -> list[Stage]:
    """Return the stages that give each of n users 1/n of the symbols, at full or 1/n power."""
    counts = balanced_counts(block)
    sharing = np.repeat(counts, counts)
    block.symbols[:] = block.cell.blocklength / sharing
    block.shares[:] = 1 / sharing if weak else 1.0
    return [*_seating(block, counts), Stage(_look_up_gains, block.fades, block.users, block.gains)]
