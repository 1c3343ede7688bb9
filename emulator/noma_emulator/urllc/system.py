"""The scheduled system, as the shell sees it."""

from typing import IO

from noma_emulator.config.keys import number_keys
from noma_emulator.jobs.workers import Tick
from noma_emulator.shell.system import System
from noma_emulator.urllc.loading import resolve
from noma_emulator.urllc.plan import plan
from noma_emulator.urllc.record import record
from noma_emulator.urllc.result import Result, claim, load_result, merged
from noma_emulator.urllc.scenario import Scenario


def _simulate(
    scenario: Scenario, runs: range, trace: IO[str] | None, cores: int, tick: Tick
) -> Result:
    from noma_emulator.urllc.runner import simulate  # Only a run waits for Numba.

    return simulate(scenario, runs, trace, tick)


URLLC = System(
    name="urllc",
    command="urllc",
    compared="scheduler",
    metrics={"mean_error": ".2e", "sum_rate": ".2f"},
    number_keys=number_keys(Scenario),
    resolve=resolve,
    plan=plan,
    simulate=_simulate,
    merged=merged,
    record=record,
    claim=claim,
    load_result=load_result,
)
run = URLLC.run
