"""The scenarios that are tuned together, and the keys that are searched in them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from noma_emulator.config.command import is_number
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import Table
from noma_host.errors import InputError, TooLargeError
from noma_tools.sweeps.grid import Grid
from noma_tools.tuning.keys import Found, find, item_of
from noma_tools.tuning.ranges import Range, ends_of, range_of

MAX_KEYS = 100
MAX_SCENARIOS = 1000

Values = dict[str, float]


@dataclass(frozen=True)
class Case:
    """One of the scenarios."""

    label: str
    scenario: Resolved
    under: Callable[[Table], Resolved]
    keys: set[str]
    """The searched keys that have an effect in it."""

    def with_values(self, values: Values, **settings: Any) -> Resolved:
        for key in filter(self.keys.__contains__, values):
            if item := item_of(key):
                name, level = item
                settings.setdefault(name, list(getattr(self.scenario, name)))[level] = values[key]
            else:
                settings[key] = values[key]
        return self.under(settings)


@dataclass(frozen=True)
class Space:
    cases: list[Case]
    ranges: list[Range]
    present: dict[str, float | None]
    """Each key's value before tuning, in the first scenario that has the key."""

    def values_at(self, positions: Any) -> Values:
        return {r.key: r.at(float(p)) for r, p in zip(self.ranges, positions, strict=True)}

    def start(self) -> Values:
        """Return the present values, moved into their ranges. An unset one takes the middle."""
        return {
            r.key: r.at(0.5) if (value := self.present[r.key]) is None else r.nearest(value)
            for r in self.ranges
        }


def _found_in(cases: list[Case], key: str, some_value: float) -> Found:
    """Note the key in each case where it has an effect, and return it as the first has it."""
    first, refusal = None, InputError(f"search {key}: it has no effect")
    for case in cases:
        if not (found := find(key, case.scenario)):
            try:  # It may be unset, as a deadline is by default.
                found = find(key, case.under({key: some_value})) and Found(None)
            except InputError as error:
                refusal = InputError(f"search {key}: {error}")
        if found:
            case.keys.add(key)
            first = first or found
    if not first:
        raise refusal
    if first.value is not None and not is_number(first.value):
        advice = f" Search {key}_0, {key}_1 and so on." if item_of(f"{key}_0") else ""
        raise InputError(f"search {key}: only a key that takes one number can be searched.{advice}")
    return first


def _dotted(table: Mapping[str, Any]) -> Table:
    """TOML reads `near.p = ...` as a table within a table."""
    flat: Table = {}
    for key, value in table.items():
        is_table = isinstance(value, Mapping)
        flat |= {f"{key}.{k}": v for k, v in _dotted(value).items()} if is_table else {key: value}
    return flat


def space_of(grid: Grid, search: Mapping[str, Any]) -> Space:
    search = _dotted(search)
    if not search:
        raise InputError("nothing is searched. Add --search KEY=LOW:HIGH.")
    if len(search) > MAX_KEYS or len(grid.points) > MAX_SCENARIOS:
        raise InputError(f"the limits are {MAX_KEYS} searched keys and {MAX_SCENARIOS} scenarios")
    cases = []
    for point in grid.points:
        if not point.scenario or not point.under:
            raise TooLargeError(point.error)
        words = (str(v) if key == "label" else f"{key} = {v}" for key, v in point.place.items())
        cases.append(Case(", ".join(words), point.scenario, point.under, set()))
    ranges, present = [], {}
    for key, given in search.items():
        if key in ("seed", "runs"):
            raise InputError(f"search {key}: that would only pick lucky runs")
        if key in grid.points[0].place:
            raise InputError(f"{key} is both varied and searched. Keep one.")
        ends = ends_of(key, given, [case.scenario for case in cases])
        is_whole = grid.system.number_keys.get(key.rpartition(".")[2]) is int
        found = _found_in(cases, key, max(round(ends[0]), 1) if is_whole else ends[0])
        ranges.append(range_of(key, ends, is_whole, found.declared))
        present[key] = found.value
    return Space(cases, ranges, present)
