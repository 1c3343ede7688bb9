"""The page of a cell's capacity."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noma_tools.answers import capacity_headline, capacity_rows
from noma_tools.reports.axes import legend
from noma_tools.reports.charts import Line, lines_figure
from noma_tools.reports.looks import look
from noma_tools.reports.page import Figure, Section, Table

Answer = Mapping[str, Any]


def _by_seed(answer: Answer) -> dict[str, list[Answer]]:
    curve = answer["curve"]
    return {
        "search": [point for point in curve if point["seed"] != answer["seed"]],
        "fresh seed": [point for point in curve if point["seed"] == answer["seed"]],
    }


def _missed(answer: Answer) -> Figure:
    allowed, curve = 100 * (1 - answer["share"]), answer["curve"]

    def draw(axes: Axes) -> None:
        handles: list[Any] = []
        for style, points in enumerate(_by_seed(answer).values()):
            rows = [[p["served"], *(p["served_interval"] or [p["served"]] * 2)] for p in points]
            missed, high, low = 100 * (1 - np.array(rows, float).T)
            x, dots = [point["devices"] for point in points], look(style)
            dots |= {"linestyle": "" if style else "-", "elinewidth": 0.7}
            handles.append(axes.errorbar(x, missed, [missed - low, high - missed], **dots))
        handles.append(axes.axhline(allowed, color="#666666", linestyle="--", linewidth=1))
        handles.append(axes.axvline(answer["devices"], color="black", linewidth=1))
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(allowed / 5)))
        axes.yaxis.set_major_formatter("{x:g}%")
        axes.set(xlabel="devices", ylabel=f"packets not {answer['criterion']}", ylim=(0, 100))
        axes.set_xlim(left=0)
        axes.grid()
        legend(axes, handles, [*_by_seed(answer), "allowed", "capacity"])

    data = {key: [p[key] for p in curve] for key in ("devices", "seed", "runs", "load", "served")}
    for side, name in enumerate(("served_low", "served_high")):
        data[name] = [p["served_interval"] and p["served_interval"][side] for p in curve]
    caption = "Each size that was tried, with its 95% interval over the runs."
    return Figure("capacity", "Packets missed", caption, draw, data)


def _delay(point: Answer, key: str, percentile: str) -> float | None:
    """Return infinity for a delay that is not reached, and None if no packet was offered."""
    return point[key][percentile] or (math.inf if point["load"] else None)


def capacity_page(answer: Answer) -> tuple[str, str, list[Section]]:
    points = _by_seed(answer)["search"]
    x = [point["devices"] for point in points]
    delay = "delay_s" if "delay_s" in answer else "delay_frames"
    delays = [Line(p, x, [_delay(point, delay, p) for point in points]) for p in answer[delay]]
    energy = "energy_per_packet_uj"
    carried = [point for point in points if point["devices"] <= answer["devices"]] or points
    figures = [
        _missed(answer),
        lines_figure(
            "delay",
            "Delay",
            "Percentiles of the offered packets. One that is dropped is never delivered.",
            ("devices", delay),
            delays,
        ),
        lines_figure(
            "energy",
            "Energy",
            "Microjoules for each delivered packet, up to the capacity.",
            ("devices", energy),
            [Line("search", x[: len(carried)], [point[energy] for point in carried])],
        ),
    ]
    figures = figures if any(point[energy] for point in points) else figures[:1]
    table = Table(("figure", "value", "meaning"), list(capacity_rows(answer)))
    title = f"Capacity with {answer['scenario'].get('agent', 'a mixed fleet')}"
    sections = [
        Section("The answer", answer["notes"], [table]),
        Section("By size", figures=figures),
    ]
    return title, capacity_headline(answer), sections
