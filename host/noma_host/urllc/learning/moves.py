"""The learners' states and actions.

A state is the count of each cluster. Action 0 does nothing, and the others move one user from
one cluster to another, in order of the giver and then the taker. Infeasible moves are masked.
"""

import math
from typing import Any

from noma_host import draws
from noma_host.arrays import Flags, Floats, Ints
from noma_host.urllc.cell import MIN_CLUSTER


def draw_state(key: Any, log_ways: Floats, cap: int, counts: Ints) -> None:
    """Draw one of the feasible states, all equally likely."""
    left = log_ways.shape[1] - 1
    for s in range(len(counts)):
        chance = draws.uniform(key, s, draws.START)
        for count in range(MIN_CLUSTER, min(cap, left) + 1):
            share = math.exp(log_ways[s + 1, left - count] - log_ways[s, left])
            if share > 0.0 and chance > 0.0:
                counts[s] = count
            chance -= share
        left -= counts[s]


def state_number(ways: Ints, counts: Ints) -> int:
    """Return a state's place among the feasible ones, in dictionary order."""
    number, left = 0, ways.shape[1] - 1
    for s in range(len(counts)):
        for count in range(MIN_CLUSTER, counts[s]):
            number += ways[s + 1, left - count]
        left -= counts[s]
    return number


def _action(giver: int, taker: int, clusters: int) -> int:
    return 1 + giver * (clusters - 1) + taker - (taker > giver)


def move(action: int, counts: Ints) -> None:
    if action:
        giver, other = divmod(action - 1, len(counts) - 1)
        counts[giver] -= 1
        counts[other + (other >= giver)] += 1


def mark_feasible(counts: Ints, cap: int, mask: Flags) -> None:
    mask[0] = True
    for giver in range(len(counts)):
        for taker in range(len(counts)):
            if taker != giver:
                can_give = counts[giver] > MIN_CLUSTER
                mask[_action(giver, taker, len(counts))] = can_give and counts[taker] < cap


def random_action(chance: float, counts: Ints, cap: int) -> int:
    """Return the unmasked action that a uniform draw stands for."""
    givers = takers = both = 0
    for s in range(len(counts)):
        givers += counts[s] > MIN_CLUSTER
        takers += counts[s] < cap
        both += (counts[s] > MIN_CLUSTER) & (counts[s] < cap)
    skip = int(chance * (givers * takers - both + 1))
    for giver in range(len(counts)):
        own = (counts[giver] > MIN_CLUSTER) * (takers - (counts[giver] < cap))
        if skip < own:
            for taker in range(len(counts)):
                skip -= (taker != giver) & (counts[taker] < cap)
                if skip < 0:
                    return _action(giver, taker, len(counts))
        skip -= own
    return 0


def best_action(values: Floats, chance: float, counts: Ints, cap: int) -> int:
    """Return the unmasked action of the highest value. A uniform draw breaks ties evenly."""
    best, ties = 0, 1
    for giver in range(len(counts)):
        for taker in range(len(counts) if counts[giver] > MIN_CLUSTER else 0):
            if taker != giver and counts[taker] < cap:
                action = _action(giver, taker, len(counts))
                if values[action] > values[best]:
                    best, ties = action, 1
                elif values[action] == values[best]:
                    # Take the newest with probability 1 / ties; what is left is again uniform.
                    ties += 1
                    chance *= ties
                    best = action if chance < 1.0 else best
                    chance = chance if chance < 1.0 else (chance - 1.0) / (ties - 1)
    return best


def epsilon_greedy(
    values: Floats, key: Any, frame: int, epsilon: float, counts: Ints, cap: int
) -> int:
    chance = draws.uniform(key, frame, draws.ACTION)
    if draws.uniform(key, frame, draws.EXPLORE) < epsilon:
        return random_action(chance, counts, cap)
    return best_action(values, chance, counts, cap)
