"""Draws a sweep's points. One key tells the lines apart, and any others get small multiples."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from noma_emulator.config.durations import milliseconds
from noma_tools.reports.charts import Line, curve_line, lines_figure, trade_off_figure
from noma_tools.reports.heat import heat_figure
from noma_tools.reports.looks import WHOLE, Look, agents_looks, look, ordered_looks
from noma_tools.reports.page import Figure
from noma_tools.sweeps.summary import readable_rows, value_names
from noma_tools.sweeps.table import Row, SweepResult
from noma_tools.wording import in_time, title_of

Log = tuple[bool | None, bool | None]


class Plotter:
    """Draws the points of a sweep, or those with certain values in some columns."""

    def __init__(self, sweep: SweepResult, series: str | None = None, /, **only: Any) -> None:
        """`series` is the key that tells the lines apart. By default, it is the agent."""
        self._sweep, self._series = sweep, series or sweep.series
        every = list(zip(readable_rows(sweep), sweep.finished(), strict=True))
        self.points = [
            (row, record)
            for row, (_, record) in every
            if all(row[key] in (v if isinstance(v, tuple) else (v,)) for key, v in only.items())
        ]
        self.rows = [row for row, _ in self.points]
        self._names = {key: value_names(sweep, key) for axis in sweep.axes for key in axis}
        self._axis_of = {key: axis[0] for axis in sweep.axes for key in axis}
        self.keys = [axis[0] for axis in sweep.axes if len(self.values(axis[0])) > 1]
        """One for each axis on which these points differ."""
        agents = {
            self._agent(row): r["scenario"].get(sweep.system.compared) for row, (_, r) in every
        }
        self._looks = agents_looks({label: agent or label for label, agent in agents.items()})
        self._looks |= {"all": WHOLE} if agents.get("all", "") is None else {}

    def _name(self, row: Row, key: str) -> str:
        return self._names[key][str(row[key])]

    def _agent(self, row: Row) -> str:
        return self._name(row, self._sweep.series) if self._sweep.series else "all"

    def is_numeric(self, key: str) -> bool:
        return all(type(x) in (int, float) for x in self._positions(key, self.rows)[1])

    def values(self, key: str) -> list[str]:
        """Return the names of a key's values at these points, in rising order if they have one."""
        places = self._positions(key, self.rows)[1]
        named = {self._name(row, key): x for row, x in zip(self.rows, places, strict=True)}
        return sorted(named, key=named.__getitem__) if self.is_numeric(key) else list(named)

    def _positions(self, key: str, rows: Sequence[Row]) -> tuple[str, list[Any]]:
        """Return an axis's key and each row's place on it. Times such as "2 s" are in seconds."""
        if key != self._sweep.series and all(map(milliseconds, self._names[key])):
            lengths = {text: float(milliseconds(text) or 0) / 1000 for text in self._names[key]}
            return f"{key.removesuffix('_frames')}_s", [lengths[row[key]] for row in rows]
        return key, [r[key] if type(r[key]) in (int, float) else self._name(r, key) for r in rows]

    def label(self, row: Row, keys: Sequence[str]) -> str:
        series = self._sweep.series
        return ", ".join(f"{key} " * (key != series) + self._name(row, key) for key in keys)

    def others(self, *keys: str | None) -> list[str]:
        """Return the keys that are on none of these keys' axes."""
        taken = {self._axis_of[key] for key in keys if key}
        return [key for key in self.keys if key not in taken]

    def _groups(self, along: str | None) -> Iterator[tuple[str, Look, str, list[tuple[Row, Any]]]]:
        """Yield each line's label, look, panel and points. They differ only `along` a key."""
        keys = self.others(along)
        is_free = self._series and self._axis_of[self._series] in keys
        series = (
            self._series if is_free else min(keys, key=lambda k: len(self.values(k)), default=None)
        )
        looks = {}
        if series and series != self._sweep.series:
            values = self.values(series)
            plain = list(map(look, range(len(values))))
            styles = ordered_looks(len(values)) if self.is_numeric(series) else plain
            looks = dict(zip(values, styles, strict=True))
        groups: dict[tuple[str, str], list[tuple[Row, Any]]] = {}
        rest = self.others(along, series)
        for row, record in self.points:
            label = self.label(row, [series]) if series else self._agent(row)
            groups.setdefault((label, self.label(row, rest)), []).append((row, record))
        for (label, panel), points in groups.items():
            row = points[0][0]
            style = looks[self._name(row, series)] if series and looks else None
            yield label, style or self._looks[self._agent(row)], panel, points

    def against(
        self, name: str, title: str, caption: str, x: str, y: str, log: Log = (None, None)
    ) -> Figure:
        """Return a result against a varied key."""
        lines, x_key = [], self._positions(x, [])[0]
        by_agent = x == self._sweep.series and not self.others(x)
        groups = list(self._groups(None if by_agent else x))
        for label, style, panel, points in groups:
            rows = [row for row, _ in points]
            mean, ci95, low, high = (
                [row.get(y + end) for row in rows] for end in ("", "_ci95", "_low", "_high")
            )
            if any(value is not None for value in mean):
                xs = self._positions(x, rows)[1]
                lines.append(Line(label, xs, mean, ci95, style, low, high, panel))
        if len(labels := {line.label for line in lines}) == 1 < len({each[0] for each in groups}):
            caption = f"{caption} Only {labels.pop()} has this result.".strip()
        return lines_figure(name, title, caption, (x_key, y), lines, log=log)

    def curves(self, name: str, title: str, caption: str, y: str) -> Figure:
        """Return a curve over frames, episodes or delays for each point that has it."""
        is_training, is_tail = y.startswith("training_"), y == "undelivered"
        key = x_key = "episode" if is_training else "delay_frames" if is_tail else "frame"
        is_timed = all("frame_ms" in record["scenario"] for _, record in self.points)
        lines = []
        for label, style, panel, [(_, record), *_] in self._groups(None):
            if curve := record["curves"].get(y):
                x_key, x = in_time(record["scenario"] if is_timed else {}, curve["x"], key)
                most = self._sweep.limits(record).get(y, math.inf)
                lines.append(curve_line(label, curve | {"x": x}, most, style, panel))
        caption += " Means over windows of episodes." * is_training
        log = is_tail, None
        return lines_figure(name, title, caption, (x_key, y), lines, log=log, steps=is_tail)

    def trade_off(self, name: str, title: str, caption: str, along: str | None) -> Figure:
        groups = list(self._groups(along))
        series = [(label, style, [row for row, _ in points]) for label, style, _, points in groups]
        return trade_off_figure(name, title, caption, series, [each[2] for each in groups])

    def heat(self, name: str, x: str, y: str, result: str) -> Figure:
        """Return a result over two varied keys."""
        xs, ys = ({value: n for n, value in enumerate(self.values(key))} for key in (x, y))
        maps: dict[str, Any] = {}
        rest = self.others(x, y)
        for row in self.rows:
            if (panel := self.label(row, rest)) not in maps:
                maps[panel] = np.full((len(ys), len(xs)), np.nan)
            maps[panel][ys[self._name(row, y)], xs[self._name(row, x)]] = row.get(result)
        title = f"{heading(result)}, by {title_of(x)} and {title_of(y)}"
        return heat_figure(name, title, (x, y, result), (list(xs), list(ys)), maps)


def heading(key: str) -> str:
    title = title_of(key)
    return title[0].upper() + title[1:] if title[0].isascii() else title
