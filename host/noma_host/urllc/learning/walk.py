"""A walk through the states, one action a frame, which a table, a network or chance steers."""

from functools import partial

import numpy as np

from noma_host import draws
from noma_host.arrays import Floats, Ints, Keys
from noma_host.jit.stages import Stage
from noma_host.urllc.block import Block
from noma_host.urllc.learning import moves


def _restart(
    row: int, first: Ints, period: int, key: Keys, log_ways: Floats, cap: int, counts: Ints
) -> None:
    if row == 0 and first[0] % period == 0:
        moves.draw_state(draws.bits(key[0], first[0], draws.START), log_ways, cap, counts)


def _move_at_random(row: int, first: Ints, key: Keys, cap: int, counts: Ints) -> None:
    chance = draws.uniform(key[0], first[0] + row, draws.ACTION)
    moves.move(moves.random_action(chance, counts, cap), counts)


def _choose(
    row: int,
    first: Ints,
    key: Keys,
    epsilon: Floats,
    values: Floats,
    cap: int,
    counts: Ints,
    action: Ints,
) -> None:
    action[0] = moves.epsilon_greedy(values, key[0], first[0] + row, epsilon[0], counts, cap)


def _move(row: int, action: Ints, counts: Ints) -> None:
    moves.move(action[0], counts)


class Walk:
    """Each of a block's periods starts in a state of its own."""

    def __init__(self, block: Block, epsilon: float = 0.0) -> None:
        self.block, self.cap = block, block.cell.cluster_cap
        self.log_ways = block.cell.log_ways()
        self.counts = np.zeros(block.cell.subchannels, np.int64)
        self.action = np.zeros(1, np.int64)
        self.epsilon = np.array([float(epsilon)])
        self.values = np.zeros(block.cell.actions)
        """The value of each action in the present state, which a learner's stage writes."""
        self._stage = partial(Stage, first=block.first, cap=self.cap, counts=self.counts)

    def restart(self) -> Stage:
        block = self.block
        return self._stage(_restart, period=block.period, key=block.key, log_ways=self.log_ways)

    def move_at_random(self) -> Stage:
        return self._stage(_move_at_random, key=self.block.key)

    def choose(self, stream: int = 0) -> Stage:
        """Return the stage that sets `action` from `values`. Each stream has its own draws."""
        key = draws.bits(self.block.key, stream, draws.ACTION)
        return self._stage(
            _choose, key=key, epsilon=self.epsilon, values=self.values, action=self.action
        )

    def move(self) -> Stage:
        return Stage(_move, action=self.action, counts=self.counts)
