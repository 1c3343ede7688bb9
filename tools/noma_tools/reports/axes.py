"""The frame around a figure's data: panels, labels, legends and scales."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, NullLocator

from noma_emulator.config.durations import MILLISECONDS
from noma_tools.reports.page import has_own_size, plain
from noma_tools.wording import NOT_REACHED, SHORTFALLS, is_share, is_time, is_years, title_of

_LOGARITHMIC = ("mean_error", "training_error", "training_loss", "training_seconds")
_UNITS = {unit: MILLISECONDS[unit] / 1000 for unit in ("d", "h", "min", "s", "ms")}
_DECADES_S = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 60, 600, 3600, 21_600, 86_400, 864_000)
_MOST_TICKS = 6
_FULL_WIDTH = 11
_LETTERS_IN_AN_INCH = 14

LOG_TO_ZERO = "Where a share is 0, the logarithmic axis ends in a step down to 0."


def fitted(labels: Sequence[str], width: int) -> list[str]:
    """Return labels wrapped to a width. Very long ones are cut, and numbered if then alike."""
    texts = [textwrap.fill(each, width, max_lines=4, placeholder="…") for each in labels]
    if len(set(texts)) < len(set(labels)):
        counts = Counter(texts)
        texts = [f"{text} ({n})" if counts[text] > 1 else text for n, text in enumerate(texts, 1)]
    return list(map(plain, texts))


def grow(axes: Axes, height: float, width: float = 0) -> None:
    """Make a figure at least this large, in inches, unless its user has chosen a size."""
    canvas: Any = axes.figure
    if not has_own_size(canvas):
        canvas.set_size_inches(np.maximum(canvas.get_size_inches(), (width, height)))


def panels(axes: Axes, titles: Sequence[str]) -> list[Axes]:
    """Return small multiples in place of the axes, one for each title."""
    grid = [axes]
    canvas: Any = axes.figure
    columns = len(titles) if len(titles) <= 4 else min((4, 3), key=lambda n: -len(titles) % n)
    if len(titles) > 1:
        rows = -(-len(titles) // columns)
        grow(axes, 0.9 + 2 * rows, _FULL_WIDTH)
        axes.remove()
        grid = list(canvas.subplots(rows, columns, sharex=True, sharey=True).flat)
        for position in range(len(titles), len(grid)):
            grid[position].remove()
            grid[position - columns].tick_params(labelbottom=True)
    width = int(_LETTERS_IN_AN_INCH * 0.8 * canvas.get_figwidth() / columns)
    for each, title in zip(grid, fitted(titles, max(width, 8)), strict=False):
        each.set_title(title, fontsize=9)
    return grid[: len(titles)]


def shape_of(grid: Sequence[Axes]) -> tuple[int, int]:
    """Return the rows and the columns of some panels."""
    return grid[0].get_subplotspec().get_gridspec().get_geometry()  # type: ignore[union-attr]


def name_axes(grid: Sequence[Axes], x_title: str, y_title: str) -> None:
    """Name the axes of the panels that are lowest, and of those that are leftmost."""
    rows, columns = shape_of(grid)
    canvas: Any = grid[0].figure
    room = int(_LETTERS_IN_AN_INCH * (canvas.get_figheight() - 0.7) / rows)
    y_title = textwrap.fill(y_title, max(room, 12))
    for position, axes in enumerate(grid):
        axes.set_xlabel(plain(x_title) if position + columns >= len(grid) else "")
        axes.set_ylabel("" if position % columns else plain(y_title))


def name_rows(grid: Sequence[Axes], names: Sequence[str], step: int = 1) -> None:
    """Write names down the y axis, and make room for them."""
    texts = fitted(names, 32)
    grid[0].set_yticks(step * np.arange(len(names)), texts)
    grid[0].set_ylim(len(names) - 0.5, -0.5)
    lines = len(names) * max(text.count("\n") + 1 for text in texts)
    grow(grid[0], 0.5 + 0.16 * lines * shape_of(grid)[0])


def name_columns(grid: Sequence[Axes], names: Sequence[str], step: int = 1) -> None:
    """Write names along the x axes, upright if they would touch."""
    texts = fitted(names, 24)
    crowded = len(names) * max(map(len, names)) > (50 if len(grid) == 1 else 30)
    lines = len(names) * max(text.count("\n") + 1 for text in texts)
    grow(grid[0], 0, 1.7 + 0.16 * lines * shape_of(grid)[1])
    for axes in grid:
        axes.set_xticks(step * np.arange(len(names)), texts, rotation=90 * crowded)


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put the legend beside the axes, or below them if it would crowd them."""
    canvas: Any = axes.figure
    room = int(_LETTERS_IN_AN_INCH * canvas.get_figwidth())
    shown = fitted(labels, max(min(room - 12, 60), 8))
    longest = max(len(line) for label in shown for line in label.split("\n"))
    if longest <= 16 and room >= 64 and len(shown) <= 5 * canvas.get_figheight():
        canvas.legend(handles, shown, loc="outside right upper")
        return
    columns = max(1, room // (longest + 7))
    canvas.legend(handles, shown, loc="outside lower center", ncols=columns, columnspacing=1.2)
    lines = sum(label.count("\n") + 1 for label in shown)
    grow(axes, canvas.get_figheight() - 0.2 + 0.18 * -(-lines // columns))


def is_shortfall(key: str) -> bool:
    return key.endswith(SHORTFALLS)


def is_logarithmic(key: str) -> bool:
    """Return whether a result spans many powers of ten, as a rule."""
    is_wide = is_shortfall(key) or key.startswith(("delay_", "error_p")) or key in _LOGARITHMIC
    return is_wide and not key.endswith("_diff")


def spreads_by_ratios(values: Sequence[Any]) -> bool:
    """Return whether values span a wide range in steps that are nearer equal ratios than gaps."""
    x = np.unique(values)
    return bool(len(x) > 2 and x[0] > 0 and x[-1] > 15 * x[0] and np.median(x) < 0.3 * x[-1])


def power_below(value: float) -> float:
    return float(10.0 ** math.floor(math.log10(value) + 1e-9))


def _unit_of(seconds: float) -> tuple[str, float]:
    return next((each for each in _UNITS.items() if seconds >= each[1]), ("ms", 1e-3))


def axis_title(key: str) -> str:
    return title_of(key) + " (years)" * is_years(key)


def tick_text(key: str, value: float) -> str:
    if is_share(key):
        return np.format_float_positional(100 * value, 10, trim="-") + "%"
    if is_time(key):
        unit, length = _unit_of(value)
        return f"{value / length:.3g} {unit}"
    return f"{value:,.10g}"


def log_ticks(key: str, low: float, high: float) -> list[float]:
    """Return round values in a range: powers of ten, with 2 and 5 between if there is room."""
    if is_time(key):
        decades = np.array([*_DECADES_S, 8_640_000, 1e12])
    else:
        decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 2)
    finer = [t for a, b in pairwise(decades) for t in (a, 2 * a, 5 * a) if t < 0.8 * b]
    if len(ticks := [t for t in finer if low <= t <= high]) > _MOST_TICKS + 1:
        ticks = [t for t in decades if low <= t <= high]
    if len(ticks) < 2:
        ticks = [t for t in MaxNLocator(4).tick_values(low, high) if low <= t <= high]
    return ticks[:: -(-len(ticks) // (_MOST_TICKS + 1))]


def _log_scale(axis: Axis, key: str, values: Any, beyond: float | None) -> None:
    """Zero lies one step below the lowest power of ten, and `beyond` stands for infinity."""
    axes, name = axis.axes, axis.axis_name  # type: ignore[attr-defined]
    set_scale = getattr(axes, f"set_{name}scale")
    positive = values[values > 0]
    low, high = positive.min() / 1.3, 1.3 * (beyond or positive.max())
    if key in _LOGARITHMIC or key.startswith("error_p"):
        set_scale("log", nonpositive="clip")
        axes.set(**{f"{name}lim": (low, high)})
        return
    if is_share(key):  # A power of ten at least, or noise would look like a trend.
        high = min(high, 1.15)
        low = min(low, high / 12)
    if (values == 0).any():
        low = min(power_below(positive.min()), power_below(high) / 10)
        set_scale("symlog", linthresh=low, linscale=0.15 * max(math.log10(high / low), 2))
        ticks, start = [0, *log_ticks(key, low * 0.99, high)], -0.2 * low
        axis.set_minor_locator(NullLocator())
    else:
        set_scale("log", nonpositive="clip")
        ticks, start = log_ticks(key, low, high), low
        axis.set_minor_locator(NullLocator() if is_time(key) else LogLocator(subs="auto"))
    most = beyond / 1.5 if beyond else 1 if is_share(key) else math.inf
    labels = {tick: tick_text(key, tick) for tick in ticks if tick <= most}
    labels |= {beyond: NOT_REACHED.replace(" ", "\n")} if beyond else {}
    axis.set_ticks(list(labels), list(labels.values()))
    axis.set_minor_formatter(NullFormatter())
    axes.set(**{f"{name}lim": (start, high)})


def scale(axis: Axis, key: str, values: Any, log: bool, beyond: float | None = None) -> str:
    """Give an axis the scale and the ticks that suit a key's finite values. Return its title."""
    values = np.asarray(values)
    if log and (values > 0).any() and not (values < 0).any():
        _log_scale(axis, key, values, beyond)
    elif is_time(key):
        unit, length = _unit_of(np.abs(values).max(initial=0) / 2)
        view = np.array(axis.get_view_interval()) / length
        ticks = np.array(MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10]).tick_values(*view))
        ticks = ticks[(ticks >= view[0]) & (ticks <= view[1])]
        axis.set_ticks(ticks * length, [f"{tick:g}" for tick in ticks])
        return f"{title_of(key)} ({unit})"
    elif is_share(key):
        axis.set_major_formatter(lambda share, _: tick_text(key, share))
    elif values.dtype.kind == "i":
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return axis_title(key)
