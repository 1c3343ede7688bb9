"""Q-learning, SARSA and SARSA-lambda, on a table of [state, action] that starts at zero."""

from functools import partial

import numpy as np

from noma_host.arrays import Floats, Ints
from noma_host.jit.stages import Stage
from noma_host.urllc.cell import Learning
from noma_host.urllc.learning import moves
from noma_host.urllc.learning.walk import Walk

_FADED = 1e-12
"""A trace below this is dropped, so that a step's cost does not grow with the table."""


def _look_up(row: int, table: Floats, ways: Ints, counts: Ints, values: Floats) -> None:
    state = moves.state_number(ways, counts)
    for action in range(len(values)):
        values[action] = table[state, action]


def _visit(
    row: int, ways: Ints, counts: Ints, action: Ints, decay: float, pairs: Ints, traces: Floats
) -> None:
    """Decay the traces, and replace that of the pair about to be taken by 1.

    pairs[0, 0] counts the live traces, which follow it. The newest is last.
    """
    state, kept = moves.state_number(ways, counts), 1
    for entry in range(1, pairs[0, 0] + 1):
        again = pairs[entry, 0] == state and pairs[entry, 1] == action[0]
        if traces[entry] * decay > _FADED and not again:
            pairs[kept, 0], pairs[kept, 1] = pairs[entry, 0], pairs[entry, 1]
            traces[kept] = traces[entry] * decay
            kept += 1
    pairs[kept, 0], pairs[kept, 1], traces[kept] = state, action[0], 1.0
    pairs[0, 0] = kept


def _aim_at_best(row: int, values: Floats, cap: int, counts: Ints, action: Ints) -> None:
    action[0] = moves.best_action(values, 0.5, counts, cap)


def _update(
    row: int,
    reward: Floats,
    discount: float,
    step_size: float,
    values: Floats,
    action: Ints,
    pairs: Ints,
    traces: Floats,
    table: Floats,
) -> None:
    """Move each traced pair by the error of the newest, given the next `action`."""
    newest = pairs[0, 0]
    error = reward[0] + discount * values[action[0]] - table[pairs[newest, 0], pairs[newest, 1]]
    for entry in range(1, newest + 1):
        table[pairs[entry, 0], pairs[entry, 1]] += step_size * error * traces[entry]


def _ways(walk: Walk) -> Ints:
    # Only entries up to the number of states are read.
    ways: Ints = np.rint(np.exp(np.minimum(walk.log_ways, 40.0))).astype(np.int64)
    return ways


def evaluate(walk: Walk, weights: Floats) -> Stage:
    """Return the stage that writes the walk's values from a flat table."""
    table = weights.reshape(-1, len(walk.values))
    return Stage(_look_up, table=table, ways=_ways(walk), counts=walk.counts, values=walk.values)


class TableLearner:
    """The three differ in the next action that they aim at, and in how long a trace lasts."""

    def __init__(self, name: str, walk: Walk, learning: Learning, reward: Floats) -> None:
        table = np.zeros((int(walk.block.cell.states()), len(walk.values)))
        self.weights = table.ravel()
        self.interval = learning.steps
        self._pairs = np.zeros((min(learning.steps, table.size) + 1, 2), np.int64)
        traces = np.zeros(len(self._pairs))
        traced = partial(Stage, action=walk.action, pairs=self._pairs, traces=traces)
        decay = learning.discount * learning.trace_decay * (name == "sarsa-lambda")
        update = traced(
            _update,
            reward=reward,
            discount=learning.discount,
            step_size=learning.step_size,
            values=walk.values,
            table=table,
        )
        self.evaluate = evaluate(walk, self.weights)
        self.before = [traced(_visit, ways=_ways(walk), counts=walk.counts, decay=decay)]
        if name == "q":
            aim = Stage(
                _aim_at_best,
                values=walk.values,
                cap=walk.cap,
                counts=walk.counts,
                action=walk.action,
            )
            self.after = [self.evaluate, aim, update, self.evaluate, walk.choose()]
        else:
            self.after = [self.evaluate, walk.choose(), update]

    def pause(self, steps: int, episode_over: bool) -> float | None:
        """Clear the traces after an episode. A table has no loss to return."""
        if episode_over:
            self._pairs[0, 0] = 0
        return None
