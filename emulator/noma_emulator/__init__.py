"""The firmware's agents in emulated cells. `urllc` has the same names for the scheduled system.

>>> from noma_emulator import run
>>> run(agent="ucb", devices=24, runs=100).throughput.mean()
"""

from typing import TYPE_CHECKING

from noma_emulator.lazy import lazy_names

if TYPE_CHECKING:
    from noma_emulator import urllc as urllc
    from noma_emulator.aloha.loading import load_scenario as load_scenario
    from noma_emulator.aloha.result import Result as Result
    from noma_emulator.aloha.result import load_result as load_result
    from noma_emulator.aloha.scenario import Scenario as Scenario
    from noma_emulator.aloha.system import run as run
    from noma_emulator.analysis import success_probabilities as success_probabilities
    from noma_emulator.ceiling import best_assignment as best_assignment
    from noma_emulator.check.verdict import Verdict as Verdict
    from noma_emulator.check.verdict import check_agent as check_agent
    from noma_emulator.trials.granted import granted_trial as granted_trial
    from noma_emulator.trials.outcome import Glance as Glance
    from noma_emulator.trials.outcome import Trial as Trial
    from noma_emulator.trials.outcome import TrialError as TrialError
    from noma_emulator.trials.runner import trial as trial
    from noma_host.errors import InputError as InputError
    from noma_host.errors import NomaError as NomaError
    from noma_host.errors import TooLargeError as TooLargeError
    from noma_host.receiver import decode as decode

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        ".aloha.loading": "load_scenario",
        ".aloha.result": "Result load_result",
        ".aloha.scenario": "Scenario",
        ".aloha.system": "run",
        ".analysis": "success_probabilities",
        ".ceiling": "best_assignment",
        ".check.verdict": "Verdict check_agent",
        ".trials.granted": "granted_trial",
        ".trials.outcome": "Glance Trial TrialError",
        ".trials.runner": "trial",
        ".urllc": "urllc",
        "noma_host.errors": "InputError NomaError TooLargeError",
        "noma_host.receiver": "decode",
    },
)
