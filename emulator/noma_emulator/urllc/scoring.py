"""One run: any training, then the scored frames, a block at a time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.jobs.workers import Tick
from noma_emulator.results.arrays import Arrays
from noma_emulator.results.measures import window_edges
from noma_emulator.urllc import own
from noma_emulator.urllc.plan import require_extras
from noma_emulator.urllc.result import Result
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scheduler_file import SchedulerFile
from noma_emulator.urllc.tail import BINS, TARGET, bin_of
from noma_host import draws
from noma_host.arrays import Floats, Ints
from noma_host.errors import InputError
from noma_host.jit.stages import Program, Stage, take_over
from noma_host.urllc import schedulers
from noma_host.urllc.block import Block
from noma_host.urllc.cell import FRAMES_IN_A_PLACE, LEARNERS
from noma_host.urllc.learning.training import train


def _tally(row: int, first: Ints, span: Ints, frames: int, scores: Floats, sums: Floats) -> None:
    for r in range(span[0]):
        window = ((first[0] + r + 1) * len(sums) - 1) // frames
        sums[window, 0] += scores[r, 0]
        sums[window, 1] += scores[r, 1]


def _count_errors(
    row: int, span: Ints, users: int, errors: Floats, counts: Ints, above: Ints
) -> None:
    total = 0
    for i in range(np.uint64(span[0] * users)):
        counts[bin_of(errors[i])] += 1
        total += errors[i] > TARGET
    above[0] += total


class Scoring:
    """Trains when it is made. Then call `draw`, `grant` and `decode` in turn until all is scored.

    Training has draws of its own, so all schedulers are scored on the same frames. A checkpoint
    given as `trained` saves the training. `granting` makes what stands in for the scheduler.
    """

    def __init__(
        self,
        scenario: Scenario,
        run: int,
        tick: Tick = lambda work: None,
        trained: Arrays | None = None,
        granting: Callable[[Block], schedulers.Granting] | None = None,
        rows: int = FRAMES_IN_A_PLACE,
    ) -> None:
        self.scenario, self.run, self.frame = scenario, run, 0
        name, cell, learning = str(scenario.scheduler), scenario.cell, scenario.learning
        run_key = draws.run_keys(scenario.seed, range(run, run + 1))
        scored_key, training_key = draws.child_key(run_key, np.arange(2, dtype=np.uint64))[:, None]
        self._weights, self._curves = np.zeros(0), np.zeros((4, 0))
        if trained:
            self._weights, self._curves = trained["weights"].copy(), trained["curves"]
            if self._weights.shape != (scenario.weight_count() * scenario.trains,):
                raise ValueError("its weights do not fit its cell")
        elif scenario.trains:
            require_extras(scenario)
            self._weights, self._curves = train(
                name, cell, learning, training_key, lambda steps: tick(steps * scenario.step_work)
            )
        rows = min(rows, own.ROWS) if scenario.is_own else rows
        self.block = block = Block(cell, name, scored_key, FRAMES_IN_A_PLACE, rows)
        self._grant = (granting or self._scheduler)(block)
        self._edges = window_edges(scenario.frames)
        self._sums = np.zeros((len(self._edges) - 1, 2))
        self._counts, self._above = np.zeros(BINS, np.int64), np.zeros(1, np.int64)
        tally = Stage(
            _tally,
            first=block.first,
            span=block.span,
            frames=scenario.frames,
            scores=block.scores,
            sums=self._sums,
        )
        count = Stage(
            _count_errors,
            span=block.span,
            users=cell.users,
            errors=block.errors.ravel(),
            counts=self._counts,
            above=self._above,
        )
        self._decode = Program([*block.scoring(block.span), tally, count])
        self._deciding_s = np.zeros(1)

    def _scheduler(self, block: Block) -> schedulers.Granting:
        scenario, name = self.scenario, self.scenario.scheduler
        weights = scenario.trained.weights if scenario.trained else self._weights
        if isinstance(name, SchedulerFile):
            return own.OwnScheduler(name, block, self.run)
        if scenario.learns_while_scored:
            return schedulers.StillLearning(name, block, scenario.learning, weights)
        if name in LEARNERS:
            return Program(schedulers.frozen(name, block, scenario.learning, weights))
        return Program(schedulers.fixed(name, block, scenario.margin))

    def draw(self, stop: int) -> int:
        """Draw the places, fades and packets of a block towards `stop`. Return its frames."""
        return self.block.draw(self.frame, stop)

    def grant(self) -> None:
        began = time.thread_time()
        self._grant.run(0, int(self.block.span[0]))
        self._deciding_s[0] += time.thread_time() - began

    def decode(self) -> None:
        self._decode.run(0, 1)
        self.frame += int(self.block.span[0])

    def _tallies(self) -> Arrays:
        counted = {"sums": self._sums, "counts": self._counts, "above": self._above}
        return counted | {"deciding_s": self._deciding_s}

    def checkpoint(self) -> Arrays:
        """Return what `restore` needs, between two frames. Arrays may be live views."""
        trained = {"weights": self._weights, "curves": self._curves}
        return trained | self._tallies() | {"frame": np.array(self.frame)}

    def restore(self, checkpoint: Arrays, tick: Tick) -> None:
        """Go on from a checkpoint, by playing its frames again.

        That is quick beside a trial's round trips, and nothing else gives a user's scheduler
        whatever it had remembered.
        """
        if (stop := int(checkpoint["frame"])) > self.scenario.frames:
            raise ValueError("it is past its last frame")
        while self.frame < stop:
            tick(self.draw(stop))
            self.grant()
            self.decode()
        if self.scenario.is_own and not np.allclose(self._sums, checkpoint["sums"], 1e-9, 0):
            raise InputError(
                f"{self.scenario.scheduler} schedules the first {stop} frames otherwise than it "
                "did, so it cannot go on exactly. Seed its generators, and start again."
            )
        for key, tally in self._tallies().items():
            tally[...] = checkpoint[key]

    def arrays(self) -> list[NDArray[Any]]:
        """Return all that a copy must `take_over`, even between two phases."""
        programs = self.block, self._grant, self._decode
        return [self._deciding_s, *(array for each in programs for array in each.arrays())]

    def take_over(self, frame: int, arrays: list[NDArray[Any]]) -> None:
        self.frame = frame
        take_over(self.arrays(), arrays)

    def result(self) -> Result:
        """Return the result of the frames scored so far."""
        scenario, frames = self.scenario, max(self.frame, 1)
        error, rate = self._sums.sum(axis=0) / frames
        curve = (self._sums[:, 0] / np.diff(self._edges))[self._edges[1:] <= self.frame]
        reward, training_error, loss, seconds = self._curves[:, None]
        return Result(
            scenario=scenario.as_table(),
            defaults=scenario.defaults(),
            files=scenario.files(),
            frames=self.frame,
            mean_error=np.array([error]),
            share_above=self._above / (frames * scenario.users),
            sum_rate=np.array([rate]),
            decision_us=1e6 * self._deciding_s / frames,
            curve=curve[None],
            error_counts=self._counts.copy(),
            training_reward=reward,
            training_error=training_error,
            training_loss=loss,
            training_seconds=seconds,
            weights=self._weights,
        )
