"""Splits a scenario's runs into batches, and refuses a job that would not fit in memory."""

from noma_emulator.aloha.scenario import Scenario
from noma_emulator.jobs.limits import Plan, in_parts, jobs_that_fit
from noma_emulator.results.measures import WINDOWS, delay_bin

_CACHE_BYTES = 768 << 10
_FEWEST_DEVICES = 1000
_BYTES_FOR_A_DEVICE = 160
_BYTES_FOR_A_QUEUE = 140
_BYTES_FOR_A_RESULT = 52


def _table_bytes(scenario: Scenario, agents: bool) -> int:
    """Return the bytes of all state rows and queues in one run."""
    total = 0
    for group in scenario.groups:
        agent = group.agent
        words = agent.state_words(
            agent.settings_row(scenario.slots, scenario.levels, group.settings)
        )
        row = agents * words * (8 if agent.row_type == "d" else 4)
        queue = 0 if group.traffic == "saturated" else 4 * group.queue + _BYTES_FOR_A_QUEUE
        joining = sum(e.join for e in scenario.joins if e.group in (None, group.name))
        total += (group.devices + joining) * (row + queue)
    return total


def plan(scenario: Scenario, jobs: int, agents: bool = True) -> Plan:
    """Return the batches of a scenario. With `agents` false, it keeps no state rows."""
    tables = _table_bytes(scenario, agents)
    one_run = tables + scenario.places * _BYTES_FOR_A_DEVICE + 50 * scenario.slots * scenario.levels
    queued = any(group.traffic != "saturated" for group in scenario.groups)
    bins = delay_bin(scenario.frames) * (len(scenario.groups) + len(scenario.joins)) * queued
    one_run += 8 * bins
    # Each run's result is held twice while the batches' results are joined.
    marks = WINDOWS + min(scenario.frames // 50, 600 * len(scenario.events + scenario.jammers * 2))
    results = (
        2
        * scenario.runs
        * (_BYTES_FOR_A_RESULT * scenario.places + 16 * marks * len(scenario.groups))
    )

    # As many runs as stay in a core's cache, in whole vectors, and the same work for each core.
    # A step reads little of a long row, so there a frame's fixed costs matter more.
    size = max(1, _CACHE_BYTES // one_run)
    size = max(size, min(4 * _CACHE_BYTES // one_run, _FEWEST_DEVICES // scenario.places))
    size = size // 8 * 8 or size
    count = min(scenario.runs, -(-scenario.runs // (size * jobs)) * jobs)
    batch = one_run * -(-scenario.runs // count)
    results += 24 * bins * count

    mostly = "agents' tables and queues" if 2 * tables > results + batch else "devices and runs"
    advice = (
        "Use fewer devices, slots or runs, or an agent whose state does not grow with the slots, "
        "such as hold."
    )
    batches = in_parts(scenario.runs, count)
    return Plan(batches, jobs_that_fit(results, batch, jobs, advice, mostly))
