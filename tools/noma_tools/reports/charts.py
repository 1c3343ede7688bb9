"""Lines with confidence bands, and the other charts that runs and sweeps share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from noma_emulator.jobs.limits import in_parts
from noma_tools.reports.axes import (
    LOG_TO_ZERO,
    is_logarithmic,
    is_shortfall,
    legend,
    name_axes,
    name_rows,
    panels,
    scale,
    spreads_by_ratios,
)
from noma_tools.reports.looks import COLOURS, Look, agents_looks, is_agent, look
from noma_tools.reports.page import Figure
from noma_tools.wording import is_share, title_of

_MOST_MARKED_POINTS = 30
_MOST_LINES = 12
"""In one panel. Any more go to further panels."""

_YARDSTICK: Any = {"color": "#666666", "linestyle": "--", "linewidth": 1}


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[Any]
    mean: Sequence[float | None]
    """An infinite delay is drawn above the others, as not reached."""
    ci95: Sequence[float | None] | None = None
    style: Look | int | None = None
    """By default that of the agent that the label names, or else that of its position."""
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None
    """An interval's ends, which take the place of `ci95`."""
    panel: str = ""
    """The title of the small multiple that it is in."""


def curve_line(
    label: str, curve: Mapping[str, Any], most: float, style: Look, panel: str = ""
) -> Line:
    """Return the line of a curve as a sweep keeps it, with a band that stays at or below `most`."""
    return _bounded(Line(label, **curve, style=style, panel=panel), most)


def _bounded(line: Line, most: float) -> Line:
    """Return a line with arrays, and with bounds that stay within what is possible."""
    mean, half, low, high = (
        np.array([None] * len(line.x) if each is None else each, float)
        for each in (line.mean, line.ci95, line.low, line.high)
    )
    if line.low is None:
        least = -np.inf if (mean < 0).any() else 0
        low, high = np.maximum(mean - half, least), np.minimum(mean + half, most)
    return replace(line, mean=mean, ci95=half, low=low, high=high)  # type: ignore[arg-type]


def _arranged(lines: Sequence[Line], most: int = _MOST_LINES) -> dict[str, list[Line]]:
    """Return the lines of each panel, each with its look."""
    labels = list(dict.fromkeys(line.label for line in lines))
    looks = {label: look(position) for position, label in enumerate(labels)}
    looks |= agents_looks({label: label for label in labels if is_agent(label)})
    whole: dict[str, list[Line]] = {}
    for line in lines:
        style = look(line.style) if isinstance(line.style, int) else line.style
        whole.setdefault(line.panel, []).append(replace(line, style=style or looks[line.label]))
    arranged = {}
    for title, own in whole.items():
        count = -(-len(own) // most)
        for number, part in enumerate(in_parts(len(own), count), 1):
            name = f"{title} ({number} of {count})".strip() if count > 1 else title
            arranged[name] = own[part.start : part.stop]
    return arranged


def _draw_line(axes: Axes, line: Any, top: float, steps: bool, alpha: float) -> Any:
    order = np.argsort(line.x, kind="stable")
    x = np.array(line.x)[order]
    mean, low, high = (np.minimum(each[order], top) for each in (line.mean, line.low, line.high))
    style = line.style | ({"marker": ""} if steps or len(x) > _MOST_MARKED_POINTS else {})
    band: Any = {"color": style["color"], "alpha": alpha, "linewidth": 0}
    axes.fill_between(x, low, high, step="post" if steps else None, **band)
    return axes.plot(x, mean, drawstyle="steps-post" if steps else "default", **style)[0]


def _draw_dots(axes: Axes, line: Any, top: float, rows: Any) -> Any:
    mean, low, high = (np.minimum(each, top) for each in (line.mean, line.low, line.high))
    style = line.style | {"linestyle": "", "markersize": 5}
    return axes.errorbar(mean, rows, None, np.abs([mean - low, high - mean]), capsize=2, **style)


def _columns(keys: tuple[str, str], lines: Sequence[Any]) -> dict[str, Any]:
    data = {"series": [line.label for line in lines for _ in line.x]}
    if any(line.panel for line in lines):
        data["panel"] = [line.panel for line in lines for _ in line.x]
    data[keys[0]] = [x for line in lines for x in line.x]
    for part in ("mean", "ci95", "low", "high"):
        values = [y for line in lines for y in getattr(line, part).tolist()]
        data[f"{keys[1]}_{part}".removesuffix("_mean")] = [y if y == y else None for y in values]
    return data


def lines_figure(
    name: str,
    title: str,
    caption: str,
    keys: tuple[str, str],
    lines: Sequence[Line],
    levels: Mapping[str, float] | None = None,
    *,
    marks: Mapping[str, float] | None = None,
    log: tuple[bool | None, bool | None] = (None, None),
    steps: bool = False,
) -> Figure:
    """Return a figure of lines. `keys` name x and y, and set their scales unless `log` does.

    `levels` are horizontal yardsticks, and `marks` vertical ones. Where x is not a number, each of
    its values gets a row of dots.
    """
    x_key, y_key = keys
    most = 1 if y_key == "mean_error" or is_share(y_key) else np.inf
    bounded: list[Any] = [_bounded(line, most) for line in lines]
    is_named = all(list(line.x) == [line.label] for line in lines)
    arranged = _arranged(bounded, len(lines) if is_named else _MOST_LINES)
    every_x = [x for line in lines for x in line.x]
    numeric = all(type(x) in (int, float) for x in every_x)
    categories = list(dict.fromkeys(map(str, every_x)))
    log_y = is_logarithmic(y_key) if log[1] is None else log[1]

    means = np.concatenate([line.mean for line in bounded] or [[]])
    highs = np.concatenate([line.high for line in bounded] or [[]])
    lows = np.concatenate([line.low for line in bounded] or [[]])
    lows = lows[lows >= means / 10] if log_y else lows  # A band may run off the foot of the axis.
    every_y = np.concatenate([means, highs, lows, list((levels or {}).values())])
    is_endless, every_y = np.isinf(every_y).any(), every_y[np.isfinite(every_y)]
    top = 3 * every_y.max(initial=0) or 1 if is_endless else np.inf

    def scale_results(axis: Axis) -> str:
        if not log_y and not is_endless and (every_y >= 0).all():
            axis.axes.set(**{f"{axis.axis_name}lim": (0, 1.05 * axis.get_view_interval()[1])})  # type: ignore[attr-defined]
        values = every_y if len(every_y) or not is_endless else [top]
        return scale(axis, y_key, values, log_y or is_endless, top if is_endless else None)

    def draw_lines(axes: Axes) -> None:
        grid, handles = panels(axes, list(arranged)), {}
        for panel, own in zip(grid, arranged.values(), strict=True):
            for line in own:
                handles[line.label] = _draw_line(panel, line, top, steps, min(0.18, 0.6 / len(own)))
            for label, level in (levels or {}).items():
                handles[label] = panel.axhline(level, **_YARDSTICK)
            for label, mark in (marks or {}).items():
                handles[label] = panel.axvline(mark, **_YARDSTICK | {"linestyle": ":"})
            panel.grid()
        log_x = spreads_by_ratios(every_x) if log[0] is None else log[0]
        x_title = scale(grid[0].xaxis, x_key, [*every_x, *(marks or {}).values()], log_x)
        name_axes(grid, x_title, scale_results(grid[0].yaxis))
        if len(handles) > 1:
            legend(grid[0], list(handles.values()), list(handles))

    def draw_dots(axes: Axes) -> None:
        grid, handles = panels(axes, list(arranged)), {}
        for panel, own in zip(grid, arranged.values(), strict=True):
            for position, line in enumerate(own):
                nudge = 0 if is_named else 0.6 * ((position + 0.5) / len(own) - 0.5)
                rows = [categories.index(str(each)) + nudge for each in line.x]
                handles[line.label] = _draw_dots(panel, line, top, rows)
            panel.grid()
        name_rows(grid, categories)
        name_axes(grid, scale_results(grid[0].xaxis), "" if is_named else title_of(x_key))
        if len(handles) > 1 and not is_named:
            legend(grid[0], list(handles.values()), list(handles))

    if log_y and is_shortfall(y_key) and (means == 0).any():
        caption = f"{caption} {LOG_TO_ZERO}".strip()
    draw = draw_lines if numeric else draw_dots
    return Figure(name, title, caption, draw, _columns(keys, bounded), len(arranged))


def trade_off_figure(
    name: str,
    title: str,
    caption: str,
    series: Sequence[tuple[str, Look | int | None, Sequence[Any]]],
    in_panels: Sequence[str] = (),
) -> Figure:
    """Return users against throughput. A series is a label, a style, and rows with both metrics."""
    x_key, y_key = "throughput", "users_per_slot"
    keys = [key + end for end in ("", "_ci95", "_low", "_high") for key in (x_key, y_key)]
    arranged = _arranged(
        [
            Line(label, rows, [], style=style, panel=panel)
            for (label, style, rows), panel in zip(
                series, in_panels or [""] * len(series), strict=True
            )
        ]
    )

    def draw(axes: Axes) -> None:
        grid, handles = panels(axes, list(arranged)), {}
        for panel, own in zip(grid, arranged.values(), strict=True):
            for line in own:
                values = np.array([[row.get(key) for key in keys] for row in line.x], float).T
                (x, y), _, low, high = values.reshape(4, 2, -1)
                x_bars, y_bars = np.abs([(x, y) - low, high - (x, y)]).swapaxes(0, 1)
                dots: Any = line.style
                dots = dots | {"linestyle": "", "markersize": 5, "elinewidth": 0.7, "alpha": 0.8}
                handles[line.label] = panel.errorbar(x, y, y_bars, x_bars, **dots)
            panel.grid()
        name_axes(grid, title_of(x_key), title_of(y_key))
        grid[0].set_xlim(0, 1.05 * grid[0].get_xlim()[1])
        grid[0].set_ylim(0, 1.05 * max(grid[0].get_ylim()[1], 0.1))
        if len(handles) > 1:
            legend(grid[0], list(handles.values()), list(handles))

    lines = [line for own in arranged.values() for line in own]
    data: dict[str, Any] = {"series": [line.label for line in lines for _ in line.x]}
    if any(in_panels):
        data["panel"] = [line.panel for line in lines for _ in line.x]
    data |= {key: [row.get(key) for line in lines for row in line.x] for key in keys}
    return Figure(name, title, caption, draw, data, len(arranged))


def losses_figure(caption: str, labels: Sequence[str], shares: Sequence[Sequence[float]]) -> Figure:
    """Return a bar for each label. Its shares are collision, too weak and blocked."""
    causes = ("collision", "too weak", "blocked")
    lost = np.array(shares, float).reshape(-1, 3)
    parts = np.column_stack([1 - lost.sum(axis=1), lost])

    def draw(axes: Axes) -> None:
        left = parts.cumsum(axis=1) - parts
        colours = "#d0d0d0", COLOURS[1], COLOURS[0], COLOURS[4]
        bars = [
            axes.barh(range(len(parts)), 100 * parts[:, i], 0.7, 100 * left[:, i], color=colour)
            for i, colour in enumerate(colours)
        ]
        name_rows([axes], labels)
        axes.set(xlabel="% of transmissions", xlim=(0, 100))
        legend(axes, bars, ["decoded", *causes])

    data = {"of": labels, "decoded": parts[:, 0]} | dict(zip(causes, lost.T, strict=True))
    return Figure("losses", "Losses by cause", caption, draw, data, -(-len(labels) // 4))
