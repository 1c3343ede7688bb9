"""The stages by which each scheduler fills a row of grants."""

from dataclasses import replace
from typing import Any, Protocol

from numpy.typing import NDArray

from noma_host.arrays import Floats
from noma_host.jit.stages import Stage
from noma_host.urllc import aware, blind
from noma_host.urllc.block import Block
from noma_host.urllc.cell import DEEP, Learning
from noma_host.urllc.learning import tables
from noma_host.urllc.learning.network import Network
from noma_host.urllc.learning.training import Episodes
from noma_host.urllc.learning.walk import Walk


class Granting(Protocol):
    """A `Program` that fills rows of grants, or its like."""

    def run(self, start: int, stop: int) -> None: ...

    def arrays(self) -> list[NDArray[Any]]: ...


def fixed(name: str, block: Block, margin: float) -> list[Stage]:
    """Return the stages of a scheduler that does not learn."""
    match name:
        case "greedy":
            return aware.greedy(block, margin)
        case "oma-aware":
            return aware.oma(block, margin)
        case "bound":
            return aware.bound(block)
        case "oma" | "oma-weak":
            return blind.oma(block, weak=name == "oma-weak")
        case "balanced":
            return blind.noma(block, blind.balanced_counts(block))
    walk = Walk(block)
    return [walk.restart(), walk.move_at_random(), *blind.noma(block, walk.counts)]


def frozen(name: str, block: Block, learning: Learning, weights: Floats) -> list[Stage]:
    """Return the stages of a learner that has stopped learning. It keeps its final epsilon."""
    walk = Walk(block, learning.epsilon)
    if name == DEEP:
        evaluate = Network(walk, learning.hidden, weights, walk.values).stage
    else:
        evaluate = tables.evaluate(walk, weights)
    return [walk.restart(), evaluate, walk.choose(), walk.move(), *blind.noma(block, walk.counts)]


class StillLearning:
    """A copy of a table, which learns from each frame."""

    def __init__(self, name: str, block: Block, learning: Learning, weights: Floats) -> None:
        self._block = block
        self._episodes = Episodes(name, block, replace(learning, steps=block.period))
        self._episodes.learner.weights[:] = weights

    def run(self, start: int, stop: int) -> None:
        block, episodes = self._block, self._episodes
        if (frame := int(block.first[0]) + start) % block.period == 0:
            episodes.learner.pause(frame, episode_over=True)
            episodes.begin()
        episodes.step.run(start, stop)

    def arrays(self) -> list[NDArray[Any]]:
        return self._episodes.step.arrays()
