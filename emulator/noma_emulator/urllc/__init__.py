"""Scheduled NOMA for short, reliable packets.

>>> from noma_emulator import urllc
>>> urllc.run(scheduler="balanced", load="heavy", runs=4).mean_error.mean()
"""

from typing import TYPE_CHECKING

from noma_emulator.lazy import lazy_names

if TYPE_CHECKING:
    from noma_emulator.urllc.loading import load_scenario as load_scenario
    from noma_emulator.urllc.result import Result as Result
    from noma_emulator.urllc.result import load_result as load_result
    from noma_emulator.urllc.scenario import Scenario as Scenario
    from noma_emulator.urllc.stepper import Stepper as Stepper
    from noma_emulator.urllc.system import run as run

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        ".loading": "load_scenario",
        ".result": "Result load_result",
        ".scenario": "Scenario",
        ".stepper": "Stepper",
        ".system": "run",
    },
)
