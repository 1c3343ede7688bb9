"""Splits a scenario's runs into batches, and refuses a job that cannot run here."""

from noma_emulator.jobs.limits import Plan, in_parts, jobs_that_fit
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.tail import BINS
from noma_host.errors import InputError
from noma_host.urllc.cell import DEEP, can_train_deep

_MOST_BATCHES = 256
"""Each holds a histogram until all have ended."""


def require_extras(scenario: Scenario) -> None:
    if scenario.trains and scenario.scheduler == DEEP and not can_train_deep():
        raise InputError(f"training {DEEP} needs JAX and optax: pip install 'noma-aloha[deep]'")


def plan(scenario: Scenario, jobs: int) -> Plan:
    """Return the batches of a scenario: one for each run, unless there are very many."""
    require_extras(scenario)
    one_run = 24 * scenario.users * scenario.subchannels + 32 * scenario.weight_count() + (4 << 20)
    if scenario.scheduler == DEEP and scenario.trains:
        one_run += scenario.training_steps * (36 + 4 * scenario.subchannels)
        one_run += 16 * scenario.batch * (2 * scenario.hidden + scenario.cell.actions)
    results = 2 * scenario.runs * (4000 + 32 * scenario.episodes * scenario.trains)
    count = min(scenario.runs, max(_MOST_BATCHES, jobs))
    results += 8 * BINS * count
    at_once = jobs_that_fit(results, one_run, jobs, "Use fewer episodes, steps or runs.")
    return Plan(in_parts(scenario.runs, count), at_once)
