"""Runs scenarios on the compiled fleet, with their runs spread over the cores."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.loading import load_scenario
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.result import Result, merged
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.aloha.trace import Trace
from noma_emulator.jobs.limits import checked_jobs
from noma_emulator.jobs.workers import Progress, Tick, in_groups, slices
from noma_emulator.results import store

_FIRST_STEPS = 20_000


def simulate(scenario: Scenario, runs: range, trace: IO[str] | None, tick: Tick) -> Result:
    """Return the result of some runs, as one batch in this thread. Only one run can be traced."""
    batch = Batch(scenario, runs)
    tracer = Trace(trace, scenario.levels) if trace else None
    size = scenario.places * len(runs)
    for start, stop in slices(0, scenario.frames, _FIRST_STEPS // (size * scenario.slots)):
        while tracer and batch.frame < stop:
            batch.advance(batch.frame + 1)
            tracer.record(batch)
        batch.advance(stop)
        tick(size * (stop - start))
    return collect(batch)


def run_all(
    scenarios: Sequence[Scenario],
    jobs: int | None = None,
    progress: Progress | None = None,
    trace: IO[str] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each scenario's index and result as it ends. `trace` takes the very first run."""
    jobs = checked_jobs(jobs)
    plans = [plan(scenario, jobs) for scenario in scenarios]
    batches = [each.batches for each in plans]
    if trace and len(first := batches[0][0]) > 1:
        batches[0] = [first[:1], first[1:], *batches[0][1:]]
    groups = [
        [partial(simulate, scenario, runs, None if index or runs[0] else trace) for runs in own]
        for index, (scenario, own) in enumerate(zip(scenarios, batches, strict=True))
    ]
    steps = sum(scenario.places * scenario.runs * scenario.frames for scenario in scenarios)
    at_once = min((each.jobs for each in plans), default=1)
    for index, parts in in_groups(groups, at_once, steps, progress):
        yield index, merged(parts)


def run(
    scenario: "str | Path | Scenario | None" = None,
    /,
    *,
    jobs: int | None = None,
    trace: str | Path | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Run a scenario file, or the paper's cell, with any settings overridden.

    The result is the same for any number of `jobs`. `trace` names a CSV file for the first run.
    """
    resolved = load_scenario(scenario, **settings)
    plan(resolved, checked_jobs(jobs))
    with store.open_new(Path(trace)) if trace else nullcontext() as file:
        [(_, result)] = run_all([resolved], jobs, progress, file)
    return result
