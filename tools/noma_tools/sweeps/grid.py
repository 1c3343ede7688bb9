"""Turns a sweep's settings into its points, each a resolved scenario."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from noma_emulator.config.defaults import DEFAULTS
from noma_emulator.config.flags import name_and_settings, parse_assignments, value_of
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import Table, normal_key, normalised
from noma_emulator.shell.inputs import Inputs
from noma_emulator.systems import EitherSystem, system_of
from noma_host.errors import InputError, TooLargeError
from noma_tools.sweeps.values import MAX_POINTS, values_of

LABEL = "label"
_NOT_SETTINGS = {DEFAULTS, "name", "group", "groups", "event", "events", "jammer", "jammers"}


@dataclass(frozen=True)
class Point:
    place: Table
    """Its value in each column."""
    scenario: Resolved | None
    """None if it is too large to run, and then `error` says why."""
    error: str = ""
    under: Callable[[Table], Resolved] | None = None
    """Returns its scenario with further settings on top."""


@dataclass(frozen=True)
class Grid:
    system: EitherSystem
    axes: list[list[str]]
    """The columns of each axis. Those of one axis move together."""
    series: str | None
    """The column that names what is compared."""
    points: list[Point]
    table: Table
    """The sweep as a scenario file."""


Step = tuple[Table, Table]
"""One step along an axis: its columns' values, and the settings that it makes."""


def _variant(text: Any, compared: str) -> Table:
    """Return the variant that a value like "ucb:mu=0.4:label=fair" stands for."""
    name, *assignments = name_and_settings(text)
    own = {key: value_of(key, v) for key, v in parse_assignments(assignments, "--vary").items()}
    return {LABEL: ":".join([Path(name).name, *assignments]), compared: name} | own


def _variant_axis(variants: Any, compared: str) -> list[Step]:
    if not isinstance(variants, list) or not all(isinstance(each, dict) for each in variants):
        raise InputError("write each variant as a table under [[variant]]")
    steps = []
    for variant in variants:
        own = {key: value for key, value in variant.items() if key != LABEL}
        parts = [Path(str(v)).name if k == compared else f"{k}={v}" for k, v in own.items()]
        steps.append(({LABEL: str(variant.get(LABEL, ":".join(parts) or "base"))}, own))
    return steps


def _axes(vary: dict[str, list[Any]], together: Any) -> list[list[Step]]:
    sets = together if isinstance(together, list) else [together]
    if len(sets) > 1 and all(isinstance(each, str) and "," not in each for each in sets):
        sets = [sets]
    if not all(isinstance(each, str | list) for each in sets):
        raise InputError(
            'together must list the keys that move in step, as in ["slots", "devices"]'
        )
    tied = [[normal_key(str(k)) for k in (s.split(",") if isinstance(s, str) else s)] for s in sets]
    named = [key for keys in tied for key in keys]
    for key in named:
        if key not in vary or named.count(key) > 1:
            raise InputError(f"together names {key}, which must be varied, and named only once")
    axes = []
    for keys in dict.fromkeys(tuple(next((t for t in tied if key in t), [key])) for key in vary):
        if len({len(vary[key]) for key in keys}) > 1:
            counts = ", ".join(f"{key} has {len(vary[key])}" for key in keys)
            raise InputError(f"keys that move together need as many values each, but {counts}")
        rows = [dict(zip(keys, row, strict=True)) for row in zip(*map(vary.get, keys), strict=True)]
        axes.append([(row, row) for row in rows])
    return axes


def _point(
    resolve: Callable[..., Resolved], place: Table, changes: Table, spare: set[str]
) -> Point:
    try:
        scenario = resolve(changes, spare)
    except TooLargeError as error:
        return Point(place, None, str(error))
    except InputError as error:
        where = ", ".join(f"{key} = {value}" for key, value in place.items())
        raise InputError(f"at {where}: {error}" if where else str(error)) from None
    return Point(place, scenario, under=lambda more: resolve(changes | more, spare))


def _used_keys(scenario: Resolved | None) -> set[str]:
    table = scenario.as_table() if scenario else {}
    return {key for part in (table, *table.get("group", ())) for key in part}


def make_grid(
    file: Mapping[str, Any],
    flags: Mapping[str, Any],
    inputs: Inputs | None = None,
    must_vary: bool = True,
) -> Grid:
    """Return the points of a sweep. A setting must have an effect on at least one.

    Both tables may have `vary`, `together` and `variant`. The file's `override` acts like flags.
    """
    base, fixed = normalised(file), normalised(flags)
    tables = [base.pop("override", {}), base.pop("vary", {}), fixed.pop("vary", {})]
    if not all(isinstance(each, dict) for each in tables):
        raise InputError("write vary and override as tables, with a line for each key")
    together = fixed.pop("together", base.pop("together", []))
    variants = fixed.pop("variant", base.pop("variant", []))
    for key in fixed.keys() & tables[2].keys():
        raise InputError(f"{key} is both set and varied. Keep one.")
    given = {key: values for key, values in tables[1].items() if key not in fixed} | tables[2]
    fixed = {key: value for key, value in tables[0].items() if key not in given} | fixed

    variant_keys = {key for _, own in _variant_axis(variants, "") for key in own}
    system = system_of({*base, *fixed, *given, *variant_keys})
    compared = system.compared
    resolve = partial(system.resolve, base, inputs=(inputs or Inputs()).under(normalised(flags)))
    whole = {key for key in given if system.number_keys.get(key.rpartition(".")[2]) is int}
    vary = {key: values_of(key, values, key in whole) for key, values in given.items()}
    if not variants and any(name_and_settings(v)[1:] for v in vary.get(compared, ())):
        variants = [_variant(value, compared) for value in vary.pop(compared)]
    for key in variant_keys & vary.keys():
        raise InputError(f"{key} is both varied and set by a variant. Keep one.")
    axes = ([_variant_axis(variants, compared)] if variants else []) + _axes(vary, together)
    if must_vary and not axes:
        raise InputError("nothing is varied. Add --vary KEY=A,B,C, or use `noma run`.")
    if (count := math.prod(map(len, axes))) > MAX_POINTS:
        raise InputError(f"{count:,} points are more than the limit of {MAX_POINTS:,}")
    for axis in axes:
        places = [repr(place) for place, _ in axis]
        if len(set(places)) < len(places):
            raise InputError(f"a value of {' and '.join(axis[0][0])} is given twice. Keep one.")

    keys = {*base, *fixed, *(key for axis in axes for _, own in axis for key in own)}
    points, settings = [], []
    for steps in itertools.product(*axes):
        place = {key: value for columns, _ in steps for key, value in columns.items()}
        settings.append(fixed | {key: value for _, own in steps for key, value in own.items()})
        points.append(_point(resolve, place, settings[-1], keys))
    # A key must matter at some point, and a variant's own at one of that variant's.
    scopes: list[tuple[Table, Collection[str]]] = [({}, keys), *(axes[0] if variants else ())]
    for place, own in scopes:
        inside = [
            i for i, p in enumerate(points) if place.items() <= p.place.items() and p.scenario
        ]
        used = _NOT_SETTINGS.union(*(_used_keys(points[i].scenario) for i in inside))
        for key in sorted({*own} - used):  # Resolving with it no longer spare raises the error.
            for index in [i for i in inside if key in settings[i] or key in base][:1]:
                _point(resolve, place, settings[index], keys - {key})

    table = base | {"override": fixed, "vary": vary, "together": together, "variant": variants}
    series = LABEL if variants else compared if compared in vary else None
    table = {key: value for key, value in table.items() if value not in ({}, [])}
    return Grid(system, [list(axis[0][0]) for axis in axes], series, points, table)
