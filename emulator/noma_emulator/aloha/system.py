"""The grant-free system, as the shell sees it."""

from typing import IO

from noma_emulator.aloha.loading import resolve
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.record import record
from noma_emulator.aloha.result import Result, load_result, merged
from noma_emulator.aloha.scenario import Cell, Event, Group, Jammer, Scenario
from noma_emulator.config.keys import number_keys
from noma_emulator.jobs.workers import Tick
from noma_emulator.results import store
from noma_emulator.shell.system import System


def _simulate(
    scenario: Scenario, runs: range, trace: IO[str] | None, cores: int, tick: Tick
) -> Result:
    from noma_emulator.aloha.runner import simulate  # Only a run waits for Numba.

    return simulate(scenario, runs, trace, cores, tick)


ALOHA = System(
    name="aloha",
    command="run",
    compared="agent",
    metrics={"throughput": ".3f", "users_per_slot": ".2f"},
    number_keys=number_keys(Cell, Group, Event, Jammer),
    resolve=resolve,
    plan=plan,
    simulate=_simulate,
    merged=merged,
    record=record,
    claim=store.claim,
    load_result=load_result,
)
run = ALOHA.run
