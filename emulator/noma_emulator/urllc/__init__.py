"""Scheduled NOMA for short, reliable packets.

>>> from noma_emulator import urllc
>>> urllc.run(scheduler="balanced", load="heavy", runs=4).mean_error.mean()
"""

from typing import TYPE_CHECKING

from noma_emulator.lazy import lazy_names
from noma_emulator.urllc.loading import load_scenario as load_scenario
from noma_emulator.urllc.loading import resolve as resolve
from noma_emulator.urllc.result import Result as Result
from noma_emulator.urllc.result import load_result as load_result
from noma_emulator.urllc.scenario import Scenario as Scenario

if TYPE_CHECKING:
    from noma_emulator.urllc.runner import run as run
    from noma_emulator.urllc.runner import run_all as run_all
    from noma_emulator.urllc.runner import simulate as simulate
    from noma_emulator.urllc.stepper import Stepper as Stepper

_HOMES = {"run": "runner", "run_all": "runner", "simulate": "runner", "Stepper": "stepper"}
__getattr__ = lazy_names(__name__, _HOMES)
