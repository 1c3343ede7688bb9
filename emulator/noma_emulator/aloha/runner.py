"""Plays a batch of runs on the compiled fleet."""

from typing import IO

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.result import Result
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.aloha.trace import Trace
from noma_emulator.jobs.workers import Tick, slices

_FIRST_STEPS = 20_000


def simulate(scenario: Scenario, runs: range, trace: IO[str] | None, tick: Tick) -> Result:
    """Return the result of some runs, as one batch in this thread. Only one run can be traced."""
    batch = Batch(scenario, runs)
    tracer = Trace(trace, scenario.levels) if trace else None
    size = scenario.places * len(runs)
    for start, stop in slices(0, scenario.frames, _FIRST_STEPS // (size * scenario.slots)):
        while tracer and batch.frame < stop:
            frame = batch.frame
            batch.play(stop)
            tracer.record(frame, batch.sends())
        batch.advance(stop)
        tick(size * (stop - start))
    batch.retire()
    return collect(batch)
