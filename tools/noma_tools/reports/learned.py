"""What the agents of the recorded devices learned, as they name it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize

from noma_emulator.aloha.result import Result
from noma_host.arrays import Floats
from noma_tools.reports.axes import scale
from noma_tools.reports.page import Figure, plain
from noma_tools.wording import in_time

_GENERATOR_WORDS = 2
_MOST_ROWS = 2000
_MOST_LABELS = 17


def _labels(result: Result, count: int) -> tuple[str, list[str]]:
    """Return what a table's entries are, and a label for each."""
    slots, levels = result.scenario["slots"], result.scenario["levels"]
    if count - slots * levels not in (0, 1):
        return "entry", [*map(str, range(count))]
    sending = [f"{slot}, {level}" for slot in range(slots) for level in range(levels)]
    return "slot, level", ["idle"] * (count - len(sending)) + sending


def _figure(result: Result, stem: str, title: str, name: str, values: Floats, rows: Any) -> Figure:
    """`rows` is None for a single number, and else the title and labels of a table's entries."""
    key, ends = in_time(result.scenario, result.state_frames.tolist())
    caption = "The first run, at the end of each window."
    if rows is None:

        def draw_line(axes: Axes) -> None:
            axes.plot(ends, values, color="#0072b2")
            axes.set(ylabel=plain(name), xlim=(0, ends[-1]))
            axes.set_xlabel(scale(axes.xaxis, key, ends, log=False))
            axes.grid()

        return Figure(stem, title, caption, draw_line, {key: ends, "value": values})

    if values.shape[1] > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS:,} entries are drawn."
    kind, labels, values = rows[0], rows[1][:_MOST_ROWS], values[:, :_MOST_ROWS]

    def draw(axes: Axes) -> None:
        has_sign = bool((values < 0).any())
        colours: Any = ("RdBu", CenteredNorm()) if has_sign else ("viridis", Normalize())
        extent = 0, ends[-1], -0.5, len(labels) - 0.5
        layout: Any = {"aspect": "auto", "origin": "lower", "interpolation": "none"}
        shown, label = values, plain(name)
        if kind == "word":  # Each has a unit of its own.
            shown, label = values - np.fmin.reduce(values), "share of the word's own range"
            shown, colours = shown / np.fmax(np.fmax.reduce(shown), 1e-300), ("viridis",)
        image = axes.imshow(shown.T, *colours, extent=extent, **layout)
        ticks = range(0, len(labels), -(-len(labels) // _MOST_LABELS))
        axes.set_yticks(ticks, [labels[tick] for tick in ticks])
        axes.set(xlabel=scale(axes.xaxis, key, ends, log=False), ylabel=kind)
        axes.figure.colorbar(image, ax=axes, label=label)

    data = {key: np.repeat(ends, len(labels)), kind: labels * len(ends)}
    return Figure(stem, title, caption, draw, data | {"value": values.ravel()})


def learned_figures(result: Result) -> Iterator[Figure]:
    """Yield a figure for each name of each device, or of its bare words if it names none."""
    for about in result.recorded if len(result.state_frames) else ():
        device, words = about["device"], result.words_of(about["device"])
        row, subject = words.pop("row")[:, _GENERATOR_WORDS:], f"Device {device}, {about['agent']}"
        if not words and row.size:
            rows = "word", [str(_GENERATOR_WORDS + word) for word in range(row.shape[1])]
            yield _figure(result, f"device-{device}", f"{subject}: its state", "value", row, rows)
        for number, (name, values) in enumerate(words.items()):
            stem = f"device-{device}-{name if name.isascii() and name.isidentifier() else number}"
            entries = _labels(result, values.shape[1]) if values.ndim > 1 else None
            if values.size:
                yield _figure(result, stem, f"{subject}: {name}", name, values, entries)
