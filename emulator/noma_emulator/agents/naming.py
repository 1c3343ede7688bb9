"""Asks an agent what the words of a state row mean."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.loader import bounded
from noma_host.arrays import Floats
from noma_host.errors import InputError

_FIXED_POINT = re.compile(r"(.+)_q(\d\d?)")


def named_words(agent: AgentFile, row: Sequence[Any], settings: Sequence[Any]) -> dict[str, Floats]:
    """Return a number or a table for each name. A name such as `value_q24` is scaled."""
    if not (name_words := getattr(agent.module, "name_words", None)):
        return {}
    answer, named = bounded(agent, lambda: name_words(list(row), tuple(settings))), {}
    for name, given in answer.items() if isinstance(answer, Mapping) else [(None, None)]:
        values = np.array(given, object)
        is_numeric = all(isinstance(each, int | float) for each in values.flat)
        if not isinstance(name, str) or name == "row" or values.ndim > 1 or not is_numeric:
            raise InputError(
                f"{agent.name}: name_words must return a dict with a number, or a list of "
                "numbers, for each name, and none may be 'row'"
            )
        scaled = _FIXED_POINT.fullmatch(name)
        plain, bits = (scaled[1], int(scaled[2])) if scaled else (name, 0)
        named[plain] = values.astype(float) / 2.0**bits
    return named
