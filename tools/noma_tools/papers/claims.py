"""A paper's claim, set against what a sweep measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from noma_tools.reports.page import Table
from noma_tools.reports.plotter import Plotter
from noma_tools.sweeps import SweepResult


@dataclass(frozen=True)
class Claim:
    says: str
    measured: str
    agrees: bool | str
    """Or why there is no verdict."""


def rows_at(sweep: SweepResult, **place: Any) -> list[dict[str, Any]]:
    return Plotter(sweep, **place).rows


def value_at(sweep: SweepResult, metric: str, **place: Any) -> float:
    """Return a metric at the one point that has these values."""
    [row] = rows_at(sweep, **place)
    return float(row[metric])


def listed(values: dict[Any, float], form: str = ".2f") -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def claims_table(claims: Iterable[Claim]) -> Table:
    words: dict[object, str] = {True: "yes", False: "no"}
    rows = [(each.says, each.measured, words.get(each.agrees, each.agrees)) for each in claims]
    return Table(["The paper says", "We measure", "Agree?"], rows)
