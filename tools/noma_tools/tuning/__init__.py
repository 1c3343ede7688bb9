"""Tuning: the values of some keys that give the best figure, over one scenario or several.

>>> from noma_tools.tuning import tune
>>> tune("out", agent="aloha", search={"p": "log:0.01:1"}, maximize="throughput")["best"]
"""

from noma_tools.tuning.running import tune

__all__ = ["tune"]
