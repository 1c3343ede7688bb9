"""What is sought, and which of two sets of values is the better."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from noma_emulator.config.settings import normal_key
from noma_host.errors import InputError, unknown
from noma_tools.sweeps.values import from_percent

Figures = Mapping[str, Mapping[str, Any]]
"""One scenario's figures by name, each with its `value` and `interval`."""
Rank = tuple[float, ...]
"""Lower is better."""

WORST: Rank = (math.inf,)
"""Of values that make no scenario."""

_CONSTRAINT = re.compile(r"([^<>=]+)(<=|>=)([^<>=]+)")
_UNKNOWN = {"value": None, "interval": None}


def figure_in(figures: Figures, name: str) -> Mapping[str, Any]:
    return figures.get(name, _UNKNOWN)


@dataclass(frozen=True)
class Constraint:
    figure: str
    sign: int
    """1 for at least, and -1 for at most."""
    bound: float

    def __str__(self) -> str:
        return f"{self.figure}{'>=' if self.sign > 0 else '<='}{self.bound:.10g}"

    def shortfall(self, figures: Figures, with_margin: bool = False) -> float:
        """Return by how much it fails, from 0 to 1.

        Values that only just pass would fail on half of all other seeds. So a search asks for a
        margin of about one standard error.
        """
        figure = figure_in(figures, self.figure)
        if (value := figure["value"]) is None:
            return 1.0
        ends = [end for end in figure["interval"] or () if with_margin and end is not None]
        margin = min((abs(end - value) for end in ends), default=0) / 2
        gap = max(self.sign * (self.bound - value) + margin, 0)
        return float(gap / (gap + (abs(self.bound) or 1)))


def constraint_of(text: str) -> Constraint:
    try:
        if (match := _CONSTRAINT.fullmatch(text)) and math.isfinite(
            bound := float(from_percent(match[3]))
        ):
            return Constraint(normal_key(match[1]), 1 if match[2] == ">=" else -1, bound)
    except ValueError:
        pass
    raise InputError(f"require {text}: write FIGURE>=NUMBER or FIGURE<=NUMBER, in quotes")


@dataclass(frozen=True)
class Goal:
    figure: str
    sign: int
    """1 to maximize, and -1 to minimize."""
    constraints: tuple[Constraint, ...]
    """Each must hold in every scenario."""
    combine: str

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([self.figure, *(each.figure for each in self.constraints)]))

    def check(self, scenarios: Sequence[Figures]) -> None:
        """Refuse a figure that a scenario does not have."""
        for figures in scenarios:
            for name in (name for name in self.names if name not in figures):
                if parts := [each for each in figures if each.startswith(f"{name}.")]:
                    raise InputError(f"{name} has several parts. Name one: {', '.join(parts[:9])}")
                raise InputError(f"{unknown('figure', name, figures)}")

    def _combined(self, values: Sequence[float]) -> float:
        if self.combine == "worst":
            return min(values, key=lambda value: self.sign * value)
        return math.fsum(values) / len(values)

    def value(self, scenarios: Sequence[Figures]) -> float | None:
        values = [figure_in(figures, self.figure)["value"] for figures in scenarios]
        return None if None in values else self._combined(values)

    def failing(self, scenarios: Sequence[Figures]) -> list[Constraint]:
        return [each for each in self.constraints if any(map(each.shortfall, scenarios))]

    def rank(self, scenarios: Sequence[Figures]) -> Rank:
        """Null figures count first, then the constraints, and then the figure.

        Delivery breaks ties. It shows the way where no percentile of the delay is reached yet.
        """
        values = [figure_in(figures, self.figure)["value"] for figures in scenarios]
        known = [value for value in values if value is not None]
        return (
            len(values) - len(known),
            sum(
                each.shortfall(f, with_margin=True) for each in self.constraints for f in scenarios
            ),
            -self.sign * self._combined(known) if known else 0,
            -sum(figure_in(figures, "delivery_ratio")["value"] or 0 for figures in scenarios),
        )
