"""Splits a scenario's runs into batches, and refuses a job that would not fit in memory."""

import os
from dataclasses import dataclass
from itertools import pairwise

from noma_emulator.measures import WINDOWS
from noma_emulator.scenario import Scenario
from noma_host.errors import InputError, TooLargeError

MAX_JOBS = 1024

_CACHE_BYTES = 768 << 10
_BYTES_FOR_A_DEVICE = 160
_ALWAYS_FITS = 256 << 20


@dataclass(frozen=True)
class Plan:
    batches: list[range]
    jobs: int
    """How many batches may run at once."""


def checked_jobs(jobs: object) -> int:
    """Return the number of cores to use: all that this process may have, if `jobs` is None."""
    if jobs is None:
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if (
        isinstance(jobs, bool)
        or not isinstance(jobs, int | float)
        or jobs not in range(1, MAX_JOBS + 1)
    ):
        raise InputError(f"jobs = {jobs!r}: it must be a whole number from 1 to {MAX_JOBS}")
    return int(jobs)


def _size_text(size: float) -> str:
    for unit in ("kB", "MB", "GB", "TB"):
        size /= 1000
        if size < 1000:
            return f"{size:.3g} {unit}"
    return f"{size:,.0f} TB"


def jobs_that_fit(results: float, each: float, jobs: int, advice: str, mostly: str = "") -> int:
    """Return how many jobs of `each` bytes fit beside the results, up to `jobs`. Refuse none."""
    if results + each * jobs < _ALWAYS_FITS:
        return jobs
    import psutil

    free = psutil.virtual_memory().available
    if results + each > free:
        cause = f" mostly for its {mostly}," if mostly else ""
        raise TooLargeError(
            f"this needs {_size_text(results + each)} of memory,{cause} and {_size_text(free)} is "
            f"free. {advice}"
        )
    return min(jobs, int((free - results) // each))


def _table_bytes(scenario: Scenario, agents: bool) -> int:
    """Return the bytes of all state rows and queues in one run."""
    total = 0
    for group in scenario.groups:
        agent = group.agent
        words = agent.state_words(
            agent.settings_row(scenario.slots, scenario.levels, group.settings)
        )
        row = agents * words * (8 if agent.row_type == "d" else 4)
        queue = 0 if group.traffic == "saturated" else 4 * group.queue + 60
        joining = sum(e.join for e in scenario.events if e.group in (None, group.name))
        total += (group.devices + joining) * (row + queue)
    return total


def plan(scenario: Scenario, jobs: int, agents: bool = True) -> Plan:
    """Return the batches of a scenario. With `agents` false, it keeps no state rows."""
    tables = _table_bytes(scenario, agents)
    one_run = tables + scenario.places * _BYTES_FOR_A_DEVICE + 50 * scenario.slots * scenario.levels
    # Each run's result is held twice while the batches' results are joined.
    marks = WINDOWS + min(scenario.frames // 50, 600 * len(scenario.events + scenario.jammers * 2))
    results = 2 * scenario.runs * (40 * scenario.places + 16 * marks * len(scenario.groups))

    # As many runs as stay in a core's cache, in whole vectors, and the same work for each core.
    size = max(1, _CACHE_BYTES // one_run)
    size = size // 8 * 8 or size
    count = min(scenario.runs, -(-scenario.runs // (size * jobs)) * jobs)
    edges = [scenario.runs * part // count for part in range(count + 1)]
    batch = one_run * -(-scenario.runs // count)

    mostly = "agents' tables and queues" if 2 * tables > results + batch else "devices and runs"
    advice = (
        "Use fewer devices, slots or runs, or an agent whose state does not grow with the slots, "
        "such as hold."
    )
    batches = [range(*ends) for ends in pairwise(edges)]
    return Plan(batches, jobs_that_fit(results, batch, jobs, advice, mostly))
