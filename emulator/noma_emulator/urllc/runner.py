"""Runs scheduled scenarios, with their runs spread over the cores."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from noma_emulator.jobs.limits import checked_jobs, jobs_that_fit
from noma_emulator.jobs.workers import Progress, Tick, in_groups
from noma_emulator.results import store
from noma_emulator.urllc.loading import load_scenario
from noma_emulator.urllc.result import Result, merged
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scoring import Scoring, require_extras
from noma_emulator.urllc.trace import Trace
from noma_host.urllc.cell import DEEP, FRAMES_IN_A_PLACE


def fitting_jobs(scenario: Scenario, jobs: int) -> int:
    """Return how many runs fit in memory at once, up to `jobs`. Refuse a job that cannot run."""
    require_extras(scenario)
    one_run = 24 * scenario.users * scenario.subchannels + 32 * scenario.weight_count() + (4 << 20)
    if scenario.scheduler == DEEP and scenario.trains:
        one_run += scenario.training_steps * (36 + 4 * scenario.subchannels)
        one_run += 16 * scenario.batch * (2 * scenario.hidden + scenario.cell.actions)
    results = 2 * scenario.runs * (4000 + 32 * scenario.episodes * scenario.trains)
    return jobs_that_fit(results, one_run, jobs, "Use fewer episodes, steps or runs.")


def simulate(scenario: Scenario, runs: range, trace: IO[str] | None, tick: Tick) -> Result:
    """Return the result of some runs, made in this thread. `trace` takes the first of them.

    The ticks add up to `scenario.work` for each run.
    """
    parts = []
    for number in runs:
        scoring = Scoring(scenario, number, FRAMES_IN_A_PLACE, tick)
        tracer = Trace(trace, scenario.scheduler) if trace and number == runs[0] else None
        while scoring.frame < scenario.frames:
            frames = scoring.draw()
            scoring.grant()
            scoring.decode()
            if tracer:
                tracer.record(scoring.block)
            tick(frames)
        result = scoring.result()
        parts.append(replace(result, weights=np.zeros(0)) if number else result)
    return merged(parts)


def run_all(
    scenarios: Sequence[Scenario],
    jobs: int | None = None,
    progress: Progress | None = None,
    trace: IO[str] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each scenario's index and result as it ends. `trace` takes the very first run."""
    at_once = min((fitting_jobs(each, checked_jobs(jobs)) for each in scenarios), default=1)
    groups = [
        [
            partial(simulate, each, range(n, n + 1), None if index or n else trace)
            for n in range(each.runs)
        ]
        for index, each in enumerate(scenarios)
    ]
    total = sum(each.work * each.runs for each in scenarios)
    for index, parts in in_groups(groups, at_once, total, progress):
        yield index, merged(parts)


def run(
    scenario: str | Path | Scenario | None = None,
    /,
    *,
    jobs: int | None = None,
    trace: str | Path | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Run a scenario file, or the light load, with any settings overridden.

    Only its times depend on the number of `jobs`. `trace` names a CSV file for the first run.
    """
    resolved = load_scenario(scenario, **settings)
    fitting_jobs(resolved, checked_jobs(jobs))
    with store.open_new(Path(trace)) if trace else nullcontext() as file:
        [(_, result)] = run_all([resolved], jobs, progress, file)
    return result
