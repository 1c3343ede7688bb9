"""The range that a key is searched over. A position runs from 0 at its low end to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from noma_emulator.agents.file import Declared
from noma_emulator.aloha.scenario import Cell, Event, Group, Jammer
from noma_emulator.config.command import is_number
from noma_emulator.config.durations import in_frames
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import parse_value
from noma_host.errors import InputError

_DIGITS = 3
"""A value is rounded this many decimal places below the width of its range."""


@dataclass(frozen=True)
class Range:
    key: str
    low: float
    high: float
    is_log: bool
    is_whole: bool
    declared: Declared | None
    """If it is an agent's setting."""

    def _ends(self) -> tuple[float, float]:
        """Whole numbers at the ends get as wide a part as the others."""
        low, high = self.low - self.is_whole / 2, self.high + self.is_whole / 2
        return (math.log(low), math.log(high)) if self.is_log else (low, high)

    def position_of(self, value: float) -> float:
        (low, high), value = self._ends(), min(max(value, self.low), self.high)
        return ((math.log(value) if self.is_log else value) - low) / (high - low)

    def at(self, position: float) -> float:
        low, high = self._ends()
        value = low + position * (high - low)
        value = math.exp(value) if self.is_log else value
        width = min(self.high - self.low, value if self.is_log else math.inf)
        return self.nearest(round(value, _DIGITS - math.floor(math.log10(width))))

    def nearest(self, value: float) -> float:
        """Return the nearest value within the range, as the cell or the agent reads it."""
        value = min(max(value, self.low), self.high)
        if self.declared and self.declared.scale:
            return self.declared.value(round(value * self.declared.scale))
        return round(value) if self.is_whole else float(value)


def _in_frames(key: str, end: Any, scenarios: Sequence[Resolved]) -> Any:
    name, values = key.rpartition(".")[2], set()
    for frame_ms in {getattr(each, "frame_ms", None) for each in scenarios}:
        table = {name: end}
        for model in (Cell, Group, Event, Jammer):
            table = in_frames(table, model, frame_ms, "search ")
        values.add(table[name])
    if len(values) > 1:
        raise InputError(f"search {key}: the scenarios differ in frame_ms, so write it in frames")
    return values.pop()


def ends_of(key: str, given: Any, scenarios: Sequence[Resolved]) -> tuple[float, float, bool]:
    """Return the ends of "LOW:HIGH", "log:LOW:HIGH" or such a list, and whether it is log."""
    parts: list[Any] = list(given) if isinstance(given, list) else str(given).split(":")
    parts = [parse_value(part.strip()) if isinstance(part, str) else part for part in parts]
    scale = str(parts.pop(0)).lower() if len(parts) == 3 else "lin"
    if scale in ("lin", "log"):
        parts = [_in_frames(key, p, scenarios) if isinstance(p, str) else p for p in parts]
    problem = None
    if scale not in ("lin", "log") or len(parts) != 2:
        problem = "write LOW:HIGH or log:LOW:HIGH"
    elif not all(is_number(part) and math.isfinite(part) for part in parts):
        problem = "both ends must be numbers"
    elif parts[0] >= parts[1]:
        problem = "the low end must be below the high one"
    elif scale == "log" and parts[0] <= 0:
        problem = "a logarithmic range must be above 0"
    if problem:
        raise InputError(f"search {key} = {given}: {problem}")
    return parts[0], parts[1], scale == "log"


def range_of(
    key: str, ends: tuple[float, float, bool], is_whole: bool, declared: Declared | None
) -> Range:
    low, high, is_log = ends
    if declared:
        scale, is_whole = declared.scale or 1, declared.scale == 1
        words = [round(end * scale) if declared.scale else end for end in (low, high)]
        if words[0] < declared.low or words[1] > declared.high:
            limits = f"{declared.value(declared.low)} to {declared.value(declared.high)}"
            raise InputError(f"search {key}: the agent takes it only from {limits}")
    if is_whole and (low := math.ceil(low)) >= (high := math.floor(high)):
        raise InputError(f"search {key}: the range must hold at least two whole numbers")
    return Range(key, low, high, is_log, is_whole, declared)
