"""The firmware's agents in emulated cells.

>>> from noma_emulator import run
>>> run(agent="ucb", devices=24, runs=100).throughput.mean()
"""

from typing import TYPE_CHECKING

from noma_emulator.lazy import lazy_names

if TYPE_CHECKING:
    from noma_emulator.aloha.loading import load_scenario as load_scenario
    from noma_emulator.aloha.result import Result as Result
    from noma_emulator.aloha.result import load_result as load_result
    from noma_emulator.aloha.runner import run as run
    from noma_emulator.trials.runner import trial as trial

_HOMES = {"run": "aloha.runner", "load_scenario": "aloha.loading"}
_HOMES |= {"Result": "aloha.result", "load_result": "aloha.result"}
_HOMES |= {"trial": "trials.runner"}
__getattr__ = lazy_names(__name__, _HOMES)
