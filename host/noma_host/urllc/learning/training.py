"""Trains a learner in episodes. A step applies an action, then grants and scores a frame."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from noma_host.arrays import Floats, Keys
from noma_host.jit.stages import Program, Stage
from noma_host.urllc import blind
from noma_host.urllc.block import Block
from noma_host.urllc.cell import DEEP, Cell, Learning
from noma_host.urllc.learning.tables import TableLearner
from noma_host.urllc.learning.walk import Walk


class Learner(Protocol):
    weights: Floats
    evaluate: Stage
    """Writes the values of the walk's state."""
    before: list[Stage]
    """Run before the walk's action is applied."""
    after: list[Stage]
    """Run once the reward is known. They choose the next action."""
    interval: int

    def pause(self, steps: int, episode_over: bool) -> float | None:
        """Act after each `interval` steps and each episode. Return a loss, if there is one."""


def pay(row: int, papers: int, scores: Floats, reward: Floats, sums: Floats) -> None:
    """Write minus the mean error, or the paper's reward (eq. 9).

    `sums` holds the episode's reward and error so far, and the last step's error.
    """
    error, rate = scores[row, 0], scores[row, 1]
    reward[0] = rate * (error <= sums[2]) if papers else -error
    sums[0] += reward[0]
    sums[1] += error
    sums[2] = error


def _learner(name: str, walk: Walk, learning: Learning, reward: Floats) -> Learner:
    if name != DEEP:
        return TableLearner(name, walk, learning, reward)
    from noma_host.urllc.learning.deep import DeepLearner

    return DeepLearner(walk, learning, reward)


class Episodes:
    """A learner at work on a block. Call `begin` before each episode's first `step`."""

    def __init__(self, name: str, block: Block, learning: Learning) -> None:
        self.walk = walk = Walk(block, learning.epsilon)
        self.sums, reward = np.zeros(3), np.zeros(1)
        self.learner = learner = _learner(name, walk, learning, reward)
        self._begin = Program([walk.restart(), learner.evaluate, walk.choose(stream=1)])
        frame = [walk.move(), *blind.noma(block, walk.counts), *block.scoring(np.ones(1, np.int64))]
        papers = int(learning.reward == "paper")
        paying = Stage(pay, papers=papers, scores=block.scores, reward=reward, sums=self.sums)
        self.step = Program([*learner.before, *frame, paying, *learner.after])

    def begin(self) -> None:
        self.sums[:] = 0.0, 0.0, np.inf
        self._begin.run(0, 1)


def train(
    name: str, cell: Cell, learning: Learning, key: Keys, tick: Callable[[int], None]
) -> tuple[Floats, Floats]:
    """Return the weights, and each episode's reward, mean error, loss and seconds: [4, episode].

    `tick` is called often, with the steps taken since its last call.
    """
    block = Block(cell, name, key, learning.steps, learning.steps)
    episodes = Episodes(name, block, learning)
    learner = episodes.learner
    curves, done = np.zeros((4, learning.episodes)), 0
    for episode in range(learning.episodes):
        episodes.walk.epsilon[0] = learning.epsilon_in(episode)
        end, seconds, losses = done + learning.steps, 0.0, []
        while done < end:
            rows = block.draw(done, min(end, done + learner.interval - done % learner.interval))
            began = time.perf_counter()
            if done % learning.steps == 0:
                episodes.begin()
            episodes.step.run(0, rows)
            done += rows
            if (loss := learner.pause(done, done == end)) is not None:
                losses.append(loss)
            seconds += time.perf_counter() - began
            tick(rows)
        mean_loss = np.mean(losses) if losses else np.nan
        curves[:, episode] = *(episodes.sums[:2] / learning.steps), mean_loss, seconds
    return learner.weights, curves
