"""Sweeps: many scenarios of either system, saved point by point.

>>> from noma_tools.sweeps import sweep
>>> sweep("out", vary={"agent": ["ucb", "hold"], "devices": "12:48:12"}, runs=50).rows()
"""

from noma_tools.sweeps.running import sweep
from noma_tools.sweeps.table import SweepResult, load_sweep

__all__ = ["SweepResult", "load_sweep", "sweep"]
