"""Plays a batch of scheduled runs."""

from dataclasses import replace
from typing import IO

import numpy as np

from noma_emulator.jobs.workers import Tick
from noma_emulator.urllc.result import Result, merged
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scoring import Scoring
from noma_emulator.urllc.trace import Trace


def simulate(scenario: Scenario, runs: range, trace: IO[str] | None, tick: Tick) -> Result:
    """Return the result of some runs, made in this thread. `trace` takes the first of them."""
    parts = []
    for number in runs:
        scoring = Scoring(scenario, number, tick)
        tracer = Trace(trace, str(scenario.scheduler)) if trace and number == runs[0] else None
        while scoring.frame < scenario.frames:
            frames = scoring.draw(scenario.frames)
            scoring.grant()
            scoring.decode()
            if tracer:
                tracer.record(scoring.block)
            tick(frames)
        result = scoring.result()
        parts.append(replace(result, weights=np.zeros(0)) if number else result)
    return merged(parts)
