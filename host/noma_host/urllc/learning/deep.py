"""Deep SARSA-lambda: a network fitted to the lambda-returns of replayed steps."""

from functools import partial

import numpy as np

from noma_host.arrays import Counts, Floats, Ints, Keys
from noma_host.errors import NomaError
from noma_host.jit.compiled import kernel
from noma_host.jit.stages import Stage
from noma_host.urllc.cell import Learning
from noma_host.urllc.learning import fitting
from noma_host.urllc.learning.network import Network, input_scale, state_hash
from noma_host.urllc.learning.walk import Walk

ERROR_REWARD_SCALE = 10.0
"""The network sees minus-error times this, which lifts it above the size of Adam's steps."""
_FEW_STATES = (32, 128)


def _note_choice(
    row: int, first: Ints, counts: Ints, action: Ints, states: Counts, hashes: Keys, actions: Counts
) -> None:
    step = first[0] + row
    for s in range(len(counts)):
        states[step, s] = counts[s]
    hashes[step], actions[step] = state_hash(counts), action[0]


def _note_outcome(
    row: int,
    first: Ints,
    reward: Floats,
    scale: float,
    values: Floats,
    action: Ints,
    rewards: Floats,
    ahead: Floats,
) -> None:
    rewards[first[0] + row], ahead[first[0] + row] = scale * reward[0], values[action[0]]


def lambda_returns(
    rewards: Floats, ahead: Floats, discount: float, decay: float, returns: Floats
) -> None:
    """Write the returns of consecutive steps. `ahead` is the value of each one's next pair."""
    later = ahead[-1]
    for step in range(len(rewards) - 1, -1, -1):
        later = rewards[step] + discount * ((1 - decay) * ahead[step] + decay * later)
        returns[step] = later


def _first_weights(shapes: list[tuple[int, int]], random: np.random.Generator) -> Floats:
    """Return He-normal hidden layers, and zeros for the biases and the output layer."""
    layers = [np.zeros(shape, np.float32) for shape in shapes]
    for matrix in layers[:-1]:
        matrix[:-1] = random.normal(0, np.sqrt(2 / (len(matrix) - 1)), matrix[:-1].shape)
    return np.concatenate([matrix.ravel() for matrix in layers])


class DeepLearner:
    """A step's return looks ahead as far as its episode has gone, and is final once that ends."""

    def __init__(self, walk: Walk, learning: Learning, reward: Floats) -> None:
        cell, first = walk.block.cell, walk.block.first
        self._cell, self._learning = cell, learning
        self._random = np.random.default_rng(walk.block.key)
        self.interval = learning.update_every
        shapes = cell.layers(learning.hidden)
        weights = _first_weights(shapes, self._random)
        self._fit = fitting.start(weights, shapes)
        target_values = np.zeros(cell.actions)
        self._online = Network(walk, learning.hidden, weights, walk.values)
        self._target = Network(walk, learning.hidden, weights, target_values)
        self.weights, self.evaluate = self._online.weights, self._online.stage

        steps = learning.episodes * learning.steps
        self._states = np.zeros((steps, cell.subchannels), np.int32)
        self._hashes, self._actions = np.zeros(steps, np.uint64), np.zeros(steps, np.int32)
        self._rewards, self._ahead, self._returns = np.zeros((3, steps))
        noting = partial(Stage, first=first, action=walk.action)
        self.before = [
            noting(
                _note_choice,
                counts=walk.counts,
                states=self._states,
                hashes=self._hashes,
                actions=self._actions,
            )
        ]
        scale = 1.0 if learning.reward == "paper" else ERROR_REWARD_SCALE
        note = noting(
            _note_outcome,
            reward=reward,
            scale=scale,
            values=target_values,
            rewards=self._rewards,
            ahead=self._ahead,
        )
        self.after = [self.evaluate, walk.choose(), self._target.stage, note]
        self._updates = 0

    def pause(self, steps: int, episode_over: bool) -> float | None:
        """Update the network if that is due after so many steps, and return the batch's loss."""
        learning = self._learning
        episode = slice((steps - 1) // learning.steps * learning.steps, steps)
        decays = learning.discount, learning.trace_decay
        outcomes = self._rewards[episode], self._ahead[episode]
        kernel(lambda_returns)(*outcomes, *decays, self._returns[episode])
        if steps % self.interval:
            return None
        loss = self._update(steps)
        if not np.isfinite(loss):
            raise NomaError("the network's loss overflowed. Lower learning_rate.")
        self._updates += 1
        if self._updates % learning.target_every == 0:
            self._target.load(self.weights)
        return loss

    def _update(self, steps: int) -> float:
        learning = self._learning
        held = min(steps, learning.memory or steps)
        picks = self._random.choice(held, learning.batch, replace=held < learning.batch)
        batch = steps - 1 - picks
        # A batch holds few distinct states, and each goes through the network once. Their number
        # is padded to one of a few sizes, as JAX compiles for each.
        _, firsts, rows = np.unique(self._hashes[batch], return_index=True, return_inverse=True)
        padded = min(size for size in (*_FEW_STATES, learning.batch) if size >= len(firsts))
        centre, unit = input_scale(self._cell)
        inputs = np.zeros((padded, self._cell.subchannels), np.float32)
        inputs[: len(firsts)] = (self._states[batch[firsts]] - centre) / unit
        pairs = (rows * self._cell.actions + self._actions[batch]).astype(np.int32)
        done = steps / len(self._returns)
        rate = (1 - done) * learning.learning_rate + done * learning.final_learning_rate
        returns = self._returns[batch].astype(np.float32)
        self._fit, weights, loss = fitting.step(self._fit, rate, inputs, pairs, returns)
        self._online.load(np.asarray(weights))
        return float(loss)
