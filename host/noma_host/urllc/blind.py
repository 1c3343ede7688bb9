"""Grants that start from cluster counts alone: who joins which cluster is left to chance."""

import numpy as np

from noma_host import draws
from noma_host.arrays import Floats, Indices, Ints, Keys
from noma_host.jit.stages import Stage
from noma_host.urllc import ranking
from noma_host.urllc.block import Block
from noma_host.urllc.decoding import Grants


def _shuffle(row: int, counts: Ints, swaps: Indices, grants: Grants) -> None:
    r, users = np.uint64(row), grants.users
    for user in range(users.shape[1]):
        users[r, user] = users[r, swaps[user, r]]
        users[r, swaps[user, r]] = user
    subchannel, left = 0, counts[0]
    for position in range(users.shape[1]):
        if not left:
            subchannel += 1
            left = counts[subchannel]
        grants.subchannels[r, position] = subchannel
        left -= 1


def _fade_where_granted(
    row: int, first: Ints, keys: Keys, means: Floats, grants: Grants, fades: Floats
) -> None:
    """Draw each user's independent fade on the one sub-channel where it will matter."""
    users, subchannels = grants.users, grants.subchannels
    for position in range(users.shape[1]):
        user = users[row, position]
        fade = draws.exponential(keys[user, subchannels[row, position]], first[0] + row, draws.FADE)
        fades[user, 0, row] = means[user] * fade


def _share_by_rank(row: int, counts: Ints, fades: Floats, ranked: Ints, grants: Grants) -> None:
    """Give the i-th weakest of a cluster's n users the share i / (1 + 2 + ... + n)."""
    r, start, users = np.uint64(row), 0, grants.users
    for subchannel in range(len(counts)):
        count = counts[subchannel]
        for rank in range(count):
            member = users[r, np.uint64(start + rank)]
            ranking.insert(ranked, rank, fades[member, 0, r], member)
        unit = 2.0 / (count * (count + 1))
        for rank in range(count):
            user, position = ranking.user_at(ranked, rank), np.uint64(start + rank)
            users[r, position] = user
            grants.gains[r, position] = fades[user, 0, r]
            grants.shares[r, position] = (rank + 1) * unit
        start += count


def _look_up_gains(row: int, fades: Floats, grants: Grants) -> None:
    r, users = np.uint64(row), grants.users
    for position in range(users.shape[1]):
        grants.gains[r, position] = fades[users[r, position], 0, r]


def balanced_counts(block: Block) -> Ints:
    """Return cluster counts that differ by one at most."""
    each, extra = divmod(block.cell.users, block.cell.subchannels)
    return each + (np.arange(block.cell.subchannels) < extra).astype(np.int64)


def _clustering(block: Block, counts: Ints) -> list[Stage]:
    stages = [Stage(_shuffle, counts=counts, swaps=block.swaps, grants=block.grants)]
    if block.fade_keys.shape[1] > 1:
        stages.append(
            Stage(
                _fade_where_granted,
                first=block.first,
                keys=block.fade_keys,
                means=block.mean_gains,
                grants=block.grants,
                fades=block.fades,
            )
        )
    return stages


def noma(block: Block, counts: Ints) -> list[Stage]:
    """Return the stages that fill clusters of the sizes which `counts` has in each frame."""
    ranked = np.zeros(block.cell.cluster_cap, np.int64)
    share = Stage(
        _share_by_rank, counts=counts, fades=block.fades, ranked=ranked, grants=block.grants
    )
    return [*_clustering(block, counts), share]


def oma(block: Block, weak: bool) -> list[Stage]:
    """Return the stages that give each of n users 1/n of the symbols, at full or 1/n power."""
    counts = balanced_counts(block)
    sharing = np.repeat(counts, counts)
    block.symbols[:] = block.cell.blocklength / sharing
    block.shares[:] = 1 / sharing if weak else 1.0
    return [
        *_clustering(block, counts),
        Stage(_look_up_gains, fades=block.fades, grants=block.grants),
    ]
