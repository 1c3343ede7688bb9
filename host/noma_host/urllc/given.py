"""Grants from a schedule that is made elsewhere: by a user's scheduler, or by a policy."""

from typing import NamedTuple

import numpy as np

from noma_host.arrays import Floats, Ints
from noma_host.jit.compiled import kernel
from noma_host.jit.stages import Stage
from noma_host.urllc import ranking
from noma_host.urllc.aware import gain_on
from noma_host.urllc.block import Block
from noma_host.urllc.cell import MIN_CLUSTER
from noma_host.urllc.decoding import Grants

POWER_RANGE_DB = 80.0
"""Between the loudest and the softest that a policy can ask for."""
_ROUNDING = 1e-6
"""By which a cluster's shares may pass 1, as those in 32-bit floats do."""

_NONE, _SUBCHANNEL, _SHARE, _SIZE, _BUDGET = range(5)


class Schedule(NamedTuple):
    """Each array is by user. The sub-channels are floats too, so that any can be checked."""

    subchannels: Floats
    shares: Floats


def _flaw(
    subchannels: Floats, shares: Floats, cap: int, counts: Ints, spent: Floats
) -> tuple[int, int]:
    """Return a schedule's first flaw, and the user or sub-channel that has it."""
    counts[:], spent[:] = 0, 0.0
    for user in range(len(shares)):
        if not 0 <= subchannels[user] < len(counts) or subchannels[user] % 1:
            return _SUBCHANNEL, user
        if not 0 <= shares[user] <= 1 + _ROUNDING:
            return _SHARE, user
        counts[int(subchannels[user])] += 1
        spent[int(subchannels[user])] += shares[user]
    for s in range(len(counts)):
        if not MIN_CLUSTER <= counts[s] <= cap:
            return _SIZE, s
        if spent[s] > 1 + _ROUNDING:
            return _BUDGET, s
    return _NONE, 0


def _follow_wishes(
    row: int, wishes: Floats, cap: int, counts: Ints, spent: Floats, schedule: Schedule
) -> None:
    """Put each user in turn where it most wishes, of the clusters that can take it."""
    subchannels, shares = schedule
    for s in range(len(counts)):
        counts[s], spent[s] = 0, 0.0
    spare = len(wishes) - MIN_CLUSTER * len(counts)
    for user in range(len(wishes)):
        best, room = -1, cap if spare else MIN_CLUSTER
        for s in range(len(counts)):
            if counts[s] < room and (best < 0 or wishes[user, s] > wishes[user, best]):
                best = s
        counts[best] += 1
        spare -= counts[best] > MIN_CLUSTER
        subchannels[user], shares[user] = best, 10.0 ** (wishes[user, -1] * POWER_RANGE_DB / 20)
        spent[best] += shares[user]
    for user in range(len(wishes)):
        shares[user] /= spent[int(subchannels[user])]


def _grant(
    row: int, fades: Floats, schedule: Schedule, ranked: Ints, counts: Ints, grants: Grants
) -> None:
    """List each cluster by rising received power. `ranked` is [subchannel, member]."""
    subchannels, shares = schedule
    for s in range(len(counts)):
        counts[s] = 0
    for user in range(len(shares)):
        s = int(subchannels[user])
        ranking.insert(ranked[s], counts[s], shares[user] * gain_on(fades, user, s, row), user)
        counts[s] += 1
    position = 0
    for s in range(len(counts)):
        for rank in range(counts[s]):
            member = ranking.user_at(ranked[s], rank)
            grants.users[row, position], grants.subchannels[row, position] = member, s
            grants.gains[row, position] = gain_on(fades, member, s, row)
            grants.shares[row, position] = shares[member]
            position += 1


class Given:
    """Fill `schedule`, and run `granting` on a row only if it has no `flaw`."""

    def __init__(self, block: Block) -> None:
        self._block, cell = block, block.cell
        self.schedule = Schedule(np.zeros(cell.users), np.zeros(cell.users))
        self._counts, self._spent = np.zeros(cell.subchannels, np.int64), np.zeros(cell.subchannels)
        self.granting = Stage(
            _grant,
            fades=block.fades,
            schedule=self.schedule,
            ranked=np.zeros((cell.subchannels, cell.cluster_cap), np.int64),
            counts=self._counts,
            grants=block.grants,
        )

    def flaw(self) -> str | None:
        """Return why the schedule is infeasible, if it is."""
        (subchannels, shares), cap = self.schedule, self._block.cell.cluster_cap
        flaw, at = kernel(_flaw)(subchannels, shares, cap, self._counts, self._spent)
        if flaw == _SUBCHANNEL:
            known = f"a whole number from 0 to {len(self._counts) - 1}"
            return f"user {at} has the sub-channel {subchannels[at]:.10g}, which must be {known}"
        if flaw == _SHARE:
            return f"user {at} has the share {shares[at]:.10g}, which must be from 0 to 1"
        if flaw == _SIZE:
            allowed = f"{MIN_CLUSTER} to {cap} users (cluster_cap)"
            return f"a cluster has {allowed}, but sub-channel {at} has {self._counts[at]}"
        if flaw == _BUDGET:
            return f"the shares of sub-channel {at} add up to {self._spent[at]:.10g}, above 1"
        return None

    def following(self, wishes: Floats) -> Stage:
        """Return the stage that makes a feasible schedule of any finite wishes.

        A user's row has a number for each sub-channel, and then one from -1 to 1 for its power.
        """
        tallies = {"counts": self._counts, "spent": self._spent}
        cap = self._block.cell.cluster_cap
        return Stage(_follow_wishes, wishes=wishes, cap=cap, **tallies, schedule=self.schedule)
