"""The report of a sweep, and the figures that the papers' reports pick from."""

from collections.abc import Sequence
from typing import Any

from noma_emulator.aloha.system import ALOHA
from noma_tools.reports.charts import Line, lines_figure, losses_figure, title_of, trade_off_figure
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.reports.scheduled import TRAINING_TITLES
from noma_tools.sweeps.table import Row, SweepResult
from noma_tools.terminal import figure

_MOST_LINES = 20
_MOST_BARS = 40
_MOST_ROWS = 2000


class Plotter:
    """Draws the points of a sweep, or those with certain values in some columns."""

    def __init__(self, sweep: SweepResult, styles: Sequence[str] = (), **only: Any) -> None:
        """A series that is named in `styles` keeps the look of its position there."""
        self._sweep, self._styles = sweep, list(styles)
        self.points = [
            (row, record)
            for row, (_, record) in zip(sweep.rows(), sweep.finished(), strict=True)
            if all(row[key] in (v if isinstance(v, tuple) else (v,)) for key, v in only.items())
        ]
        self.rows = [row for row, _ in self.points]
        self._keys = [
            axis[0] for axis in sweep.axes if len({repr(row[axis[0]]) for row in self.rows}) > 1
        ]

    def label(self, row: Row, without: str = "") -> str:
        series, keys = self._sweep.series, [key for key in self._keys if key != without]
        return ", ".join(str(row[k]) if k == series else f"{k} {row[k]}" for k in keys) or "all"

    def _style(self, label: str, position: int) -> int:
        return self._styles.index(label) if label in self._styles else position

    def _grouped(self, without: str) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row in self.rows:
            groups.setdefault(self.label(row, without), []).append(row)
        return groups

    def against(self, name: str, title: str, caption: str, x: str, y: str) -> Figure:
        """Return a result against a varied key, with a line for each value of the other keys."""
        groups, lines = self._grouped(x), []
        for position, (label, rows) in enumerate(list(groups.items())[:_MOST_LINES]):
            xs, means, spreads = ([row.get(key) for row in rows] for key in (x, y, f"{y}_ci95"))
            lines.append(Line(label, xs, means, spreads, self._style(label, position)))
        return lines_figure(name, title, caption + _cut(len(groups), _MOST_LINES), (x, y), lines)

    def curves(self, name: str, title: str, caption: str, y: str) -> Figure:
        """Return a curve over frames or episodes for each point that has it."""
        having = [(self.label(row), r["curves"][y]) for row, r in self.points if y in r["curves"]]
        lines = [
            Line(label, **curve, style=self._style(label, position))
            for position, (label, curve) in enumerate(having[:_MOST_LINES])
        ]
        caption += " Means over windows of episodes." * (y in TRAINING_TITLES)
        keys = "episode" if y in TRAINING_TITLES else "frame", y
        return lines_figure(name, title, caption + _cut(len(having), _MOST_LINES), keys, lines)

    def trade_off(self, name: str, title: str, caption: str, along: str) -> Figure:
        groups = enumerate(list(self._grouped(along).items())[:_MOST_LINES])
        series = [(label, self._style(label, position), rows) for position, (label, rows) in groups]
        return trade_off_figure(name, title, caption, series)


def _cut(count: int, most: int) -> str:
    return f" The first {most} of {count} are drawn; results.csv has all." if count > most else ""


def _x_key(sweep: SweepResult) -> str:
    """Return the key with the most values, a numeric one if there is any."""
    places = [point["place"] for point in sweep.index["points"]]

    def merit(key: str) -> tuple[bool, bool, int]:
        values = {repr(place[key]) for place in places}
        numeric = all(type(place[key]) in (int, float) for place in places)
        return numeric and len(values) > 1, key != sweep.series and len(values) > 1, len(values)

    return max((axis[0] for axis in sweep.axes), key=merit)


def _figures(sweep: SweepResult) -> list[Figure]:
    plotter, x = Plotter(sweep), _x_key(sweep)
    results = [*sweep.system.metrics, "starved", "delivery_ratio"]
    present = {key for row in plotter.rows for key in row}
    figures = [
        plotter.against(y, title_of(y).capitalize(), "", x, y) for y in results if y in present
    ]
    if (paired := f"{results[0]}_diff") in present and sweep.series:
        first = sweep.index["points"][0]["place"][sweep.series]
        caption = "Run by run, on the same places and fading."
        figures.append(
            plotter.against("paired", f"Paired difference from {first}", caption, x, paired)
        )
    curves = {"throughput": "Learning curves"} | TRAINING_TITLES
    figures += [
        plotter.curves(f"curves-{key}", title, "", key)
        for key, title in curves.items()
        if any(key in record["curves"] for _, record in plotter.points)
    ]
    if sweep.system.name == ALOHA.name:
        along, rows = "" if x == sweep.series else x, plotter.rows[:_MOST_BARS]
        figures.append(
            plotter.trade_off("trade-off", "Throughput and fairness", "Up is fairer.", along)
        )
        shares = [[row[f"lost_{c}"] for c in ("collision", "too_weak", "blocked")] for row in rows]
        caption = _cut(len(plotter.rows), _MOST_BARS)
        figures.append(losses_figure(caption, [plotter.label(row) for row in rows], shares))
    return figures


def sweep_sections(sweep: SweepResult) -> list[Section]:
    rows, keys = sweep.rows(), [key for axis in sweep.axes for key in axis]
    notes = []
    for point in sweep.left_out():
        notes.append(f"Left out {', '.join(f'{k} = {point[k]}' for k in keys)}: {point['error']}")
    if waiting := len(sweep.index["points"]) - len(rows) - len(notes):
        notes.append(f"{waiting} points are not computed yet. Run the sweep again to resume.")
    main, second = sweep.system.metrics
    form = ".2e" if main == "mean_error" else ".3f"
    forms = {main: form, second: ".2f", f"{main}_diff": form, "starved": ".1f"}
    forms = {key: each for key, each in forms.items() if any(key in row for row in rows)}
    cells = [
        [
            *(row[key] for key in keys),
            *(figure(row, k, f) if k in row else "-" for k, f in forms.items()),
        ]
        for row in rows[:_MOST_ROWS]
    ]
    table = Table([*keys, *map(title_of, forms)], cells)
    cut = [f"The first {_MOST_ROWS} are listed; results.csv has all."] * (len(rows) > _MOST_ROWS)
    return [
        Section("Figures", notes, figures=_figures(sweep) if rows else []),
        Section("Points", cut, [table]),
    ]
