"""The figures of queued traffic: the delay's tail, where packets are lost, and battery life."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from noma_emulator.aloha.figures import Scope
from noma_emulator.aloha.record import SHARES
from noma_emulator.aloha.result import Result
from noma_emulator.results.measures import shares
from noma_host.arrays import Floats
from noma_tools.reports.axes import spreads_by_ratios
from noma_tools.reports.cell import draw_cell
from noma_tools.reports.charts import Line, lines_figure
from noma_tools.reports.heat import colour_bar, colour_scale
from noma_tools.reports.looks import Look
from noma_tools.reports.page import Figure
from noma_tools.wording import in_time, title_of

TAIL = "delay", "The delay's tail"
TAIL_CAPTION = (
    "The share of all offered packets that is not delivered within each delay. It levels off at "
    "those that were dropped or are still queued."
)

_MOST_DOTS = 2000
_SQUARES = 24
"""Across a map that has too many devices for a dot each."""
_WORST_PERCENTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0)

_Groups = Sequence[tuple[int, str, Look]]
"""The index, the label and the look of some groups."""


def _tail(result: Result, groups: _Groups) -> Figure:
    lines, scenario = [], result.scenario
    for index, label, style in groups:
        tail = Scope(result, index).delay_tail()
        key, tail["x"] = in_time(scenario, tail["x"], "delay_frames")
        lines.append(Line(label, **tail, style=style))
    deadlines = sorted({result.groups[index].get("deadline") or 0 for index, _, _ in groups} - {0})
    times = in_time(scenario, deadlines)[1]
    marks = {"deadline" + f" {n}" * (len(times) > 1): each for n, each in enumerate(times, 1)}
    keys = key, "undelivered"
    return lines_figure(*TAIL, TAIL_CAPTION, keys, lines, marks=marks, log=(True, True), steps=True)


def _map(result: Result, key: str, failed: Any, packets: Any) -> list[Figure]:
    """Return a dot for each device of the first run, or for a crowd, squares that pool all runs."""
    known = (packets > 0) & (result.distances >= 0)
    if has_dots := known[0].sum() <= _MOST_DOTS:
        known[1:] = False
    if not (failed := failed[known]).any():
        return []
    packets, places = packets[known], result.distances[known] * np.exp(1j * result.angles[known])
    x, y = places.real, places.imag
    data: dict[str, Any] = {"device": np.flatnonzero(known[0])}
    edges = np.linspace(-1, 1, _SQUARES + 1) * max(1, np.abs(places).max())
    if not has_dots:
        failed, packets = (
            np.histogram2d(y, x, (edges, edges), weights=each)[0] for each in (failed, packets)
        )
        x, y = np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * 2)
        data = {}
    lost = shares(failed, packets)

    def draw(axes: Axes) -> None:
        colours: Any = {"norm": colour_scale(key, lost), "cmap": colormaps["viridis_r"]}
        if has_dots:
            order, size = np.argsort(lost), np.clip(8000 / len(lost), 6, 55)
            drawn: Any = axes.scatter(x[order], y[order], size, lost[order], lw=0, **colours)
        else:
            drawn = axes.pcolormesh(edges, edges, lost, rasterized=True, **colours)
        draw_cell(axes)
        colour_bar([axes], drawn, key)

    whose = "Each device of the first run." if has_dots else "The packets of all runs, by place."
    caption = f"{whose} The cross is the base station."
    data |= {"x": x.ravel(), "y": y.ravel(), "packets": packets.ravel(), key: lost.ravel()}
    return [Figure("map", f"The cell, by packets {title_of(key)}", caption, draw, data)]


def _by_distance(summary: Mapping[str, Any], groups: _Groups, share: str) -> list[Figure]:
    lines = []
    for index, label, style in groups:
        rings = summary.get("groups", [summary])[index]["by_distance"]
        if rest := {ring["distance"]: 1 - ring[share] for ring in rings if ring[share] is not None}:
            lines.append(Line(label, [*rest], [*rest.values()], style=style))
    if not any(len(line.x) > 1 for line in lines):
        return []
    about = "distance", "Delivery against distance", "The packets of all runs, in ten rings."
    return [lines_figure(*about, ("distance", SHARES[share]), lines, log=(False, True))]


def _of_the_worst(result: Result, groups: _Groups, values: Floats, sign: int) -> list[Line]:
    """Return the mean of the worst devices' values. Those are the lowest, times `sign`."""
    lines = []
    for index, label, style in groups:
        own = values[:, result.group_of == index]
        ranked = np.sort(sign * own[~np.isnan(own)])
        if len(percents := [p for p in _WORST_PERCENTS if p * len(ranked) >= 100]) > 1:
            counts = np.ceil(np.array(percents) / 100 * len(ranked) - 1e-9).astype(int)
            means = np.abs(ranked.cumsum()[counts - 1] / counts)
            lines.append(Line(label, percents, means.tolist(), style=style))
    return lines


def _ranked(name: str, title: str, key: str, lines: Sequence[Line]) -> list[Figure]:
    caption, keys = "The mean of the worst devices, over all runs.", ("worst_percent", key)
    marks = {"worst 5%": 5.0}
    log = True, spreads_by_ratios([y for line in lines for y in line.mean]) or None
    figure = lines_figure(name, title, caption, keys, lines, marks=marks, log=log)
    return [figure] if lines else []


def figures(result: Result, summary: Mapping[str, Any], looks: Sequence[Look]) -> list[Figure]:
    """Return those that have something to show. Any fleet may have a battery life."""
    named = zip(result.groups, looks, strict=True)
    groups = [(n, group.get("name", "all"), style) for n, (group, style) in enumerate(named)]
    queued = [each for each in groups if result.fates[:, each[0], 0].any()]
    found = [_tail(result, queued)] if result.delays.any() else []
    if queued and (result.offered > 0).any():
        # A deadline judges the fleet only if every group with a queue has one.
        is_timed = all(result.judged[:, result.group_of == n].any() for n, _, _ in queued)
        share = "on_time" if is_timed else "delivery_ratio"
        good, packets = (
            (result.in_time, result.judged) if is_timed else (result.delivered, result.offered)
        )
        if 0 < summary[share] < 1:
            key, failed = SHARES[share], packets - good
            found += _map(result, key, failed, packets) + _by_distance(summary, queued, share)
            worst = _of_the_worst(result, queued, shares(failed, packets), -1)
            found += _ranked("worst", "The worst devices", key, worst)
    years = _of_the_worst(result, groups, result.battery_years, 1)
    return found + _ranked("battery", "Battery life", "battery_years", years)
