"""One run: any training, then the scored frames, a block at a time."""

import time

import numpy as np

from noma_emulator.jobs.workers import Tick
from noma_emulator.results.measures import window_edges
from noma_emulator.urllc.plan import require_extras
from noma_emulator.urllc.result import Result
from noma_emulator.urllc.scenario import Scenario
from noma_host import draws
from noma_host.arrays import Floats, Ints
from noma_host.jit.stages import Program, Stage
from noma_host.urllc import schedulers
from noma_host.urllc.block import Block
from noma_host.urllc.cell import FRAMES_IN_A_PLACE, LEARNERS
from noma_host.urllc.learning.training import train


def _tally(row: int, first: Ints, span: Ints, frames: int, scores: Floats, sums: Floats) -> None:
    for r in range(span[0]):
        window = ((first[0] + r + 1) * len(sums) - 1) // frames
        sums[window, 0] += scores[r, 0]
        sums[window, 1] += scores[r, 1]


class Scoring:
    """Trains when it is made. Then call `draw`, `grant` and `decode` in turn until all is scored.

    Training has draws of its own, so all schedulers are scored on the same frames.
    """

    def __init__(self, scenario: Scenario, run: int, rows: int, tick: Tick) -> None:
        require_extras(scenario)
        self.scenario, self.frame = scenario, 0
        name, cell, learning = scenario.scheduler, scenario.cell, scenario.learning
        run_key = draws.run_keys(scenario.seed, range(run, run + 1))
        scored_key, training_key = draws.child_key(run_key, np.arange(2, dtype=np.uint64))[:, None]
        self._weights, self._curves = np.zeros(0), np.zeros((4, 0))
        if scenario.trains:
            self._weights, self._curves = train(
                name, cell, learning, training_key, lambda steps: tick(steps * scenario.step_work)
            )
        self.block = block = Block(cell, name, scored_key, FRAMES_IN_A_PLACE, rows)
        weights = scenario.trained.weights if scenario.trained else self._weights
        if scenario.learns_while_scored:
            self._grant = schedulers.still_learning(name, block, learning, weights)
        elif name in LEARNERS:
            self._grant = Program(schedulers.frozen(name, block, learning, weights)).run
        else:
            self._grant = Program(schedulers.fixed(name, block, scenario.margin)).run
        self._edges = window_edges(scenario.frames)
        self._sums = np.zeros((len(self._edges) - 1, 2))
        tally = Stage(
            _tally,
            first=block.first,
            span=block.span,
            frames=scenario.frames,
            scores=block.scores,
            sums=self._sums,
        )
        self._decode = Program([*block.scoring(block.span), tally])
        self._rows, self._deciding_s = 0, 0.0

    def draw(self) -> int:
        """Draw the next block's places, fades and packets. Return the number of its frames."""
        self._rows = self.block.draw(self.frame, self.scenario.frames)
        return self._rows

    def grant(self) -> None:
        began = time.thread_time()
        self._grant(0, self._rows)
        self._deciding_s += time.thread_time() - began

    def decode(self) -> None:
        self._decode.run(0, 1)
        self.frame += self._rows

    def result(self) -> Result:
        """Return the result of the frames scored so far."""
        frames = max(self.frame, 1)
        error, rate = self._sums.sum(axis=0) / frames
        figures = np.array([[error], [rate], [1e6 * self._deciding_s / frames]])
        curve = (self._sums[:, 0] / np.diff(self._edges))[self._edges[1:] <= self.frame]
        about = self.scenario.as_table(), self.scenario.files(), self.frame
        arrays = [*figures, curve[None], *self._curves[:, None], self._weights]
        return Result(*about, *arrays, defaults=self.scenario.defaults())
