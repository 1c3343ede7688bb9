"""The scored frames one at a time, for a caller that has something to do between the phases."""

from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.jobs.workers import Tick
from noma_emulator.results.arrays import Arrays
from noma_emulator.urllc.result import Result
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scoring import Scoring
from noma_emulator.urllc.trace import Trace
from noma_host import draws
from noma_host.arrays import Counts, Floats, Indices
from noma_host.errors import InputError, NomaError


@dataclass(frozen=True)
class Grants:
    """Each array is by user."""

    subchannels: Indices
    shares: Floats
    """Of the sub-channel's power."""
    symbols: Floats


@dataclass(frozen=True)
class Outcomes:
    """Each array is by user."""

    errors: Floats
    acks: NDArray[np.bool_]
    """False with the probability in `errors`, by a draw of the user's own for the frame."""


class Stepper:
    """For each frame call `packets`, `grant` and `decode`. The result is that of `run`.

    A learner is trained first, and `tick` hears of its progress. With a `checkpoint`, it goes on
    from there. A copy goes on as the original would, but writes no trace.
    """

    def __init__(
        self,
        scenario: Scenario,
        run: int = 0,
        trace: IO[str] | None = None,
        tick: Tick = lambda work: None,
        checkpoint: Arrays | None = None,
    ) -> None:
        self._scoring = Scoring(scenario, run, tick, checkpoint)
        if checkpoint:
            self._scoring.restore(checkpoint, tick)
        self._block = self._scoring.block
        self._trace = Trace(trace, str(scenario.scheduler), not checkpoint) if trace else None
        self._due = "packets"
        self._reported: dict[int, Counts] = {}
        """By frame, the sizes that a user's scheduler was given in place of the drawn ones."""

    @property
    def frame(self) -> int:
        """Return the number of frames that have been decoded."""
        return self._scoring.frame

    @property
    def generators(self) -> Counts:
        """Return a copy of each user's two generator words, from which its next size will come."""
        return self._block.generators.T.copy()

    def _begin(self, phase: str, following: str) -> None:
        if phase != self._due:
            raise NomaError(f"call {self._due}() before {phase}()")
        self._due = following

    def packets(self) -> Counts:
        """Open a frame, and return the size that each user draws by `packets.next_size`."""
        if self.frame == self._scoring.scenario.frames:
            raise NomaError(f"all {self.frame} frames of the scenario have been scored")
        self._begin("packets", "grant")
        self._scoring.draw(self.frame + 1)
        sizes: Counts = self._block.sizes[0].copy()
        return sizes

    def grant(self, sizes: Any = None) -> Grants:
        """Schedule the frame, for `sizes` if the users reported others than were drawn."""
        block, cell = self._block, self._block.cell
        sizes = np.asarray(block.sizes[0] if sizes is None else sizes)
        whole = sizes.shape == (cell.users,) and sizes.dtype.kind in "iu"
        if not whole or sizes.min() < cell.min_bits or sizes.max() > cell.max_bits:
            raise InputError(
                f"sizes must be {cell.users} whole numbers from {cell.min_bits} to {cell.max_bits}"
            )
        self._begin("grant", "grant")  # A schedule that is refused cannot be decoded.
        if self._scoring.scenario.is_own and (sizes != block.sizes[0]).any():
            self._reported[self.frame] = sizes.copy()
        block.sizes[0] = sizes
        self._scoring.grant()
        self._due = "decode"
        by_position = block.subchannels, block.shares, block.symbols
        return Grants(*(block.by_user(each)[0] for each in by_position))

    def decode(self) -> Outcomes:
        """Score the frame, and close it."""
        self._begin("decode", "packets")
        chances = draws.uniform(self._block.user_keys, self.frame, draws.DECODE)
        self._scoring.decode()
        if self._trace:
            self._trace.record(self._block)
        errors = self._block.by_user(self._block.errors)[0]
        return Outcomes(errors, chances > errors)

    def result(self) -> Result:
        """Return the result of the frames so far."""
        return self._scoring.result()

    def checkpoint(self) -> Arrays:
        """Return what a Stepper needs to go on from between two frames, on the drawn sizes."""
        return {key: array.copy() for key, array in self._scoring.checkpoint().items()}

    def __getstate__(self) -> tuple[Any, ...]:
        scoring = self._scoring
        made = scoring.scenario, scoring.run, scoring.checkpoint()
        return *made, scoring.arrays(), self._due, self._reported

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        scenario, run, checkpoint, arrays, due, reported = state
        self._scoring = scoring = Scoring(scenario, run, trained=checkpoint)
        self._block, self._trace, self._due = scoring.block, None, due
        self._reported, frame = dict(reported), int(checkpoint["frame"])
        # A user's scheduler is asked all again, as it may remember anything.
        for asked in range(frame + (due == "decode") if scenario.is_own else 0):
            self._block.draw(asked, asked + 1)
            self._block.sizes[0] = reported.get(asked, self._block.sizes[0])
            scoring.grant()
        scoring.take_over(frame, arrays)
