"""Plays a batch of runs on the compiled fleet."""

from contextlib import suppress
from typing import IO

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch, TooHastyError
from noma_emulator.aloha.result import Result
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.aloha.trace import Trace
from noma_emulator.jobs.workers import Tick, slices

_FIRST_STEPS = 20_000


def simulate(
    scenario: Scenario, runs: range, trace: IO[str] | None, cores: int, tick: Tick
) -> Result:
    """Return the result of some runs, as one batch. Only one run can be traced."""
    tracer = Trace(trace, scenario.levels) if trace else None
    size, ticked = scenario.places * len(runs), 0

    def played(hasty: bool) -> Result:
        nonlocal ticked
        batch = Batch(scenario, runs, hasty=hasty, threads=cores)
        for _, stop in slices(0, scenario.frames, _FIRST_STEPS // (size * scenario.slots)):
            while tracer and batch.frame < stop:
                frame = batch.frame
                batch.play(stop)
                tracer.record(frame, batch.sends())
            batch.advance(stop)
            tick(size * (stop - ticked))
            ticked = stop
        batch.retire()
        return collect(batch)

    with suppress(TooHastyError):
        return played(hasty=not trace)  # A trace cannot be taken back.
    return played(hasty=False)
