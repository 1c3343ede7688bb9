"""The report of a sweep: the figures that suit its traffic, or those that its user chose."""

import math
from collections.abc import Mapping
from typing import Any

from noma_emulator.config.settings import normal_key
from noma_host.errors import InputError, unknown
from noma_host.outcomes import OUTCOMES
from noma_tools.reports.charts import losses_figure
from noma_tools.reports.choices import View
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.reports.plotter import Plotter, heading
from noma_tools.reports.queues import TAIL, TAIL_CAPTION
from noma_tools.reports.scheduled import TRAINING_TITLES
from noma_tools.sweeps.summary import (
    cells,
    has_saturated,
    place_text,
    result_keys,
    sweep_notes,
    value_names,
    yardstick,
)
from noma_tools.sweeps.table import Row, SweepResult
from noma_tools.wording import title_of

_MOST_ROWS = 2000


def _varied(sweep: SweepResult, given: str) -> str:
    keys = [key for axis in sweep.axes for key in axis]
    key = given if given in keys else normal_key(given)
    if key == sweep.system.compared and sweep.series:
        return sweep.series
    if key not in keys:
        raise InputError(f"this sweep does not vary {given}. It varies: {', '.join(keys)}.")
    return key


def _is_named(value: Any, text: str) -> bool:
    try:
        return float(text) == float(value)
    except (TypeError, ValueError):
        return text.replace(" ", "").lower() == str(value).replace(" ", "").lower()


def _selection(sweep: SweepResult, only: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """Return the values that a user has named. Commas part them, unless a value holds one."""
    selection = {}
    for given, wanted in only.items():
        key = _varied(sweep, given)
        values = {str(point["place"][key]): point["place"][key] for point in sweep.index["points"]}
        names = value_names(sweep, key)
        texts = (
            list(map(str, wanted)) if isinstance(wanted, list | tuple) else str(wanted).split(",")
        )
        found: list[Any] = []
        while texts:
            for count in range(len(texts), 0, -1):
                text = ",".join(texts[:count]).strip()
                if own := [v for s, v in values.items() if _is_named(v, text) or names[s] == text]:
                    break
            else:
                raise InputError(
                    f"no point has {key} = {text}. It is: {', '.join(names.values())}."
                )
            found, texts = found + own, texts[count:]
        selection[key] = tuple(found)
    return selection


def _x_key(sweep: SweepResult, plotter: Plotter, series: str | None) -> str:
    """Return the key with the most values, a numeric one if there is any."""

    def merit(key: str) -> tuple[bool, bool, int]:
        return plotter.is_numeric(key), key != sweep.series, len(plotter.values(key))

    return max(plotter.others(series) or plotter.keys or sweep.axes[0][:1], key=merit)


def _results(plotter: Plotter, names: list[str]) -> list[str]:
    numbers = {k for row in plotter.rows for k, v in row.items() if type(v) in (int, float)}
    numbers -= {*plotter.keys, *(k for k in numbers if k.endswith(("_ci95", "_low", "_high")))}
    for name in names:
        if name not in numbers:
            raise unknown("result", name, sorted(numbers))
    return names


def _has_values(rows: list[Row], key: str) -> bool:
    """Return whether a result is ever anything but missing, 0 or not reached."""
    return any(row.get(key) not in (None, 0, math.inf) for row in rows)


def _of_results(sweep: SweepResult, plotter: Plotter, view: View, keys: list[str]) -> list[Figure]:
    """Return each result against x. With a second varied key, the first ones get heat maps too."""
    series = view.series and _varied(sweep, view.series)
    x = _varied(sweep, view.x) if view.x else _x_key(sweep, plotter, series)
    if view.x and series and plotter.others(x) == plotter.others(series):
        raise InputError(f"{x} and {series} are one axis of this sweep. --series needs another.")
    figures = []
    for y in keys:
        if y.endswith("_diff"):
            name, title = y if view.y else "paired", f"Paired difference from {yardstick(sweep)}"
            about = name, title, "Run by run, on the same places and fading."
        else:
            about = y, heading(y), ""
        figures.append(plotter.against(*about, x, y, view.log()))
    if not (others := plotter.others(x)) or len(plotter.values(x)) < 2:
        return figures
    second = max(others, key=lambda k: (k != sweep.series, len(plotter.values(k))))
    mapped = keys if view.y else [key for key in keys if not key.endswith("_diff")][:2]
    maps = [plotter.heat(f"heat-{y}", x, second, y) for y in mapped]
    return figures + maps if second == sweep.series else maps + figures


def _of_points(sweep: SweepResult, plotter: Plotter) -> list[Figure]:
    """Return the figures that have a curve, a dot or a bar for each point."""
    saturated = has_saturated(sweep)
    over_time = "Learning curves" if saturated else "Throughput over time"
    curves = {"undelivered": (*TAIL, TAIL_CAPTION)}
    curves |= {
        k: (f"curves-{k}", t, "") for k, t in ({"throughput": over_time} | TRAINING_TITLES).items()
    }
    figures = [
        plotter.curves(*about, key)
        for key, about in curves.items()
        if any(any(r["curves"][key]["mean"]) for _, r in plotter.points if key in r["curves"])
    ]
    if saturated and any(row["users_per_slot"] for row in plotter.rows):
        x = _x_key(sweep, plotter, None)
        along = None if x == sweep.series else x
        figures.append(
            plotter.trade_off("trade-off", "Throughput and fairness", "Up is fairer.", along)
        )
    # A point that sent nothing has no shares, which would read as all decoded.
    rows = [r for r in plotter.rows if "lost_blocked" in r]
    lost = [[row[f"lost_{cause}"] for cause in OUTCOMES[1:]] for row in rows]
    bars = {
        plotter.label(row, plotter.keys) or "all": shares
        for row, shares in zip(rows, lost, strict=True)
        if row["throughput"] or any(shares)
    }
    if any(map(any, lost)):
        figures.append(losses_figure("", list(bars), list(bars.values())))
    return figures


def sweep_sections(sweep: SweepResult, view: View) -> list[Section]:
    series = _varied(sweep, view.series) if view.series else None
    plotter = Plotter(sweep, series, **_selection(sweep, view.only))
    rows, varied = plotter.rows, [key for axis in sweep.axes for key in axis]
    notes = [f"Left out {place_text(sweep, each)}: {each['error']}" for each in sweep.left_out()]
    if waiting := len(sweep.index["points"]) - len(sweep.finished()) - len(notes):
        notes.append(f"{waiting} points are not computed yet. Run the sweep again to resume.")
    if not rows and view.only:
        raise InputError("no finished point has all the values that --only names")
    if not rows:
        return [Section("Figures", notes)]
    if view.only:
        notes.append(f"This page has {len(rows):,} of the points, as chosen with --only.")
    keys = _results(plotter, list(view.y)) or result_keys(sweep, rows)
    drawn = keys if view.y else [key for key in keys if _has_values(rows, key)]
    figures = _of_results(sweep, plotter, view, drawn)
    figures += [] if view.y else _of_points(sweep, plotter)
    lines = cells(sweep, rows[:_MOST_ROWS], keys, len(keys))
    cut = [f"The first {_MOST_ROWS} are listed; results.csv has all."] * (len(rows) > _MOST_ROWS)
    return [
        Section("Figures", notes + sweep_notes(sweep, rows, keys), figures=figures),
        Section("Points", cut, [Table([*varied, *map(title_of, keys)], lines)]),
    ]
