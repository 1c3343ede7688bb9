"""A result over two varied keys, as a heat map, and the colour scale that maps share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, SymLogNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator

from noma_host.arrays import Floats
from noma_tools.reports.axes import (
    axis_title,
    is_logarithmic,
    log_ticks,
    name_axes,
    name_columns,
    name_rows,
    panels,
    power_below,
    shape_of,
    tick_text,
)
from noma_tools.reports.page import Figure
from noma_tools.terminal import number
from noma_tools.wording import NOT_REACHED, form_of, title_of

_MOST_NAMED = 24
_LUMA = 0.3, 0.59, 0.11
_CELL_INCHES = 0.42, 0.16
"""The room that a cell needs to have its value written in it."""


def colour_scale(key: str, values: Floats) -> Normalize:
    """Return a scale that suits a result. A logarithmic one ends in a step down to any zeros."""
    known = values[np.isfinite(values)]
    if key.endswith("_diff"):
        reach = np.abs(known).max(initial=0) or 1
        return Normalize(-reach, reach)
    if not (known > 0).any():
        return Normalize(0, 1)
    least, most = known[known > 0].min(), known.max()
    if not is_logarithmic(key) or (most < 10 * least and known.all()):
        return Normalize(min(known.min(), 0), most)
    if known.all():
        return LogNorm(least, most)
    step = min(power_below(least), power_below(most) / 10)
    return SymLogNorm(step, 0.15 * max(math.log10(most / step), 2), 0, most)


def colour_bar(grid: Sequence[Axes], drawn: Any, key: str) -> None:
    bar, norm = grid[0].figure.colorbar(drawn, ax=grid, label=axis_title(key)), drawn.norm
    if isinstance(norm, SymLogNorm):
        bar.set_ticks([0, *log_ticks(key, 0.99 * norm.linthresh, drawn.get_clim()[1])])
    elif isinstance(norm, LogNorm):
        bar.set_ticks(log_ticks(key, *drawn.get_clim()))
    bar.ax.yaxis.set_minor_locator(NullLocator())
    bar.ax.yaxis.set_major_formatter(lambda value, _: tick_text(key, value))


def _write_values(axes: Axes, image: Any, values: Floats, key: str, has_room: bool) -> None:
    form = ".1e" if key.startswith("mean_error") else form_of(key)
    for (row, column), value in np.ndenumerate(values):
        if np.isinf(value):
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, color="black", lw=0))
        if has_room and not np.isnan(value):
            text = number(value, form).replace(NOT_REACHED, NOT_REACHED.replace(" ", "\n"))
            is_dark = np.isinf(value) or np.dot(image.to_rgba(value)[:3], _LUMA) < 0.5
            colour = "white" if is_dark else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)


def _thinned(names: Sequence[str]) -> tuple[Sequence[str], int]:
    """Return the names to write, and the cells from one to the next. Only numbers are skipped."""
    is_number = all(name.lstrip("-")[:1].isdigit() for name in names)
    step = -(-len(names) // _MOST_NAMED) if is_number else 1
    return names[::step], step


def heat_figure(
    name: str,
    title: str,
    keys: tuple[str, str, str],
    ticks: tuple[Sequence[str], Sequence[str]],
    maps: Mapping[str, Floats],
) -> Figure:
    """Return a panel for each titled array [y, x]. `keys` name x, y and the result."""
    (x_key, y_key, key), (xs, ys) = keys, ticks
    every = np.array(list(maps.values()))
    # The worse end is the darker one.
    palette = "RdBu" if key.endswith("_diff") else "viridis_r" if is_logarithmic(key) else "viridis"

    def draw(axes: Axes) -> None:
        grid, norm = panels(axes, list(maps)), colour_scale(key, every)
        rows, columns = shape_of(grid)
        name_rows(grid, *_thinned(ys))
        name_columns(grid, *_thinned(xs))
        canvas: Any = grid[0].figure
        cell = (canvas.get_size_inches() - (1.7, 0.7)) / (columns * len(xs), rows * len(ys))
        for panel, values in zip(grid, every, strict=True):
            options: Any = {"aspect": "auto", "origin": "lower", "interpolation": "none"}
            image = panel.imshow(values, colormaps[palette], norm, **options)
            _write_values(panel, image, values, key, all(cell >= _CELL_INCHES))
        grid[0].set(xlim=(-0.5, len(xs) - 0.5), ylim=(-0.5, len(ys) - 0.5))
        name_axes(grid, title_of(x_key), title_of(y_key))
        colour_bar(grid, image, key)

    places = [(panel, y, x) for panel in maps for y in ys for x in xs]
    data: dict[str, Any] = dict(
        zip(("panel", y_key, x_key), zip(*places, strict=True), strict=True)
    )
    data[key] = [value if value == value else None for value in every.ravel().tolist()]
    caption = "Each cell is a point of the sweep."
    caption += " In a black one, that percentile is not reached." * bool(np.isinf(every).any())
    return Figure(name, title, caption, draw, data, len(maps))
