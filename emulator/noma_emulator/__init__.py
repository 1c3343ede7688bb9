"""The firmware's agents in emulated cells.

>>> from noma_emulator import run
>>> run(agent="ucb", devices=24, runs=100).throughput.mean()
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noma_emulator.resolve import load_scenario as load_scenario
    from noma_emulator.result import Result as Result
    from noma_emulator.result import load_result as load_result
    from noma_emulator.runner import run as run

_HOMES = {"run": "runner", "load_scenario": "resolve", "Result": "result", "load_result": "result"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a scenario or a result does not wait for Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
