"""Lines with confidence bands, and the names and colours that all figures share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from noma_tools.reports.page import Figure, plain

# Okabe and Ito's palette, which suits colour-blind readers, and three darker shades.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"),
    *("#8c510a", "#888888", "#5e3c99"),
)
_MARKERS = "os^Dv<>Ph*"
_MOST_MARKED_POINTS = 30

_TITLES = {
    "throughput": "packets per slot",
    "users_per_slot": "users per slot",
    "starved": "starved devices",
    "non_colliding": "non-colliding devices per frame",
    "delay_frames": "delay (frames)",
    "jain": "Jain's index",
    "edge_snr_db": "edge SNR (dB)",
    "blocklength": "blocklength (symbols)",
    "mean_error": "mean decoding error",
    "sum_rate": "sum rate (bits a symbol)",
    "training_reward": "reward a step",
    "training_error": "mean decoding error",
    "training_loss": "loss (mean squared error)",
    "training_seconds": "seconds an episode",
}
_LOGARITHMIC = ("delay_frames", "mean_error", "training_error", "training_loss", "training_seconds")


def title_of(key: str) -> str:
    if key.endswith("_diff"):
        return "gain in " + title_of(key.removesuffix("_diff"))
    return _TITLES.get(key, key.replace("_", " "))


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[Any]
    mean: Sequence[float | None]
    ci95: Sequence[float | None] | None = None
    style: int | None = None
    """Lines with the same style look alike in every figure. By default, its position."""


def look(style: int) -> dict[str, Any]:
    dashes = ("-", "--", ":", "-.")[style // len(COLOURS) % 4]
    marker = _MARKERS[style % len(_MARKERS)]
    return {"color": COLOURS[style % len(COLOURS)], "marker": marker, "linestyle": dashes}


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put the legend beside the axes, or below them if its labels are long."""
    shown = [plain(label if len(label) <= 48 else label[:47] + "…") for label in labels[:20]]
    if max(map(len, shown)) > 16:
        columns = 1 if max(map(len, shown)) > 36 else 2
        axes.figure.legend(handles[:20], shown, loc="outside lower center", ncols=columns)
        height = 3.1 + 0.16 * -(-len(shown) // columns)
        axes.figure.set_figheight(height)  # type: ignore[union-attr]
    else:
        axes.figure.legend(handles[:20], shown, loc="outside right upper")


def _wants_log_scale(values: Sequence[Any]) -> bool:
    """Return whether values span a wide range in steps that are nearer equal ratios than gaps."""
    x = np.unique(values)
    return bool(len(x) > 2 and x[0] > 0 and x[-1] > 15 * x[0] and np.median(x) < 0.3 * x[-1])


def lines_figure(
    name: str,
    title: str,
    caption: str,
    keys: tuple[str, str],
    lines: Sequence[Line],
    levels: Mapping[str, float] | None = None,
) -> Figure:
    """Return a figure of lines. `keys` name x and y, and `levels` are horizontal yardsticks."""
    x_key, y_key = keys
    every_x = [x for line in lines for x in line.x]
    numeric = all(type(x) in (int, float) for x in every_x)
    categories = list(dict.fromkeys(map(str, every_x)))

    def draw(axes: Axes) -> None:
        handles = []
        for position, line in enumerate(lines):
            style = look(position if line.style is None else line.style)
            mean = np.array(line.mean, float)
            spread = np.array(line.ci95 or [None] * len(mean), float)
            if numeric:
                order = np.argsort(line.x)
                x, mean, spread = np.array(line.x)[order], mean[order], spread[order]
                style |= {"marker": ""} if len(x) > _MOST_MARKED_POINTS else {}
                handles += axes.plot(x, mean, **style)
                band = {"color": style["color"], "alpha": 0.18, "linewidth": 0}
                low = np.maximum(mean - spread, mean / 10 if y_key in _LOGARITHMIC else -np.inf)
                axes.fill_between(x, low, mean + spread, **band)
            else:
                nudge = 0.5 * ((position + 0.5) / len(lines) - 0.5)
                x = np.array([categories.index(str(each)) + nudge for each in line.x])
                style |= {"linestyle": "", "markersize": 5}
                handles.append(axes.errorbar(x, mean, spread, capsize=2, **style))  # type: ignore[arg-type]
        labels = [line.label for line in lines]
        for label, level in (levels or {}).items():
            handles.append(axes.axhline(level, color="#666666", linestyle="--", linewidth=1))
            labels.append(label)
        if not numeric:
            slant: Any = {"rotation": 30, "ha": "right"} if len("".join(categories)) > 40 else {}
            axes.set_xticks(range(len(categories)), [plain(c[:30]) for c in categories], **slant)
            axes.set_xlim(-0.5, len(categories) - 0.5)
        elif _wants_log_scale(every_x):
            axes.set_xscale("log")
            if max(every_x) < 300 * min(every_x):
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.xaxis.set_major_formatter("{x:g}")
        elif all(type(x) is int for x in every_x):
            axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
        means = [y for line in lines for y in line.mean if y is not None]
        if y_key in _LOGARITHMIC and max(means, default=0) > 0:
            axes.set_yscale("log", nonpositive="mask")
        elif min(means, default=0) >= 0:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.set(xlabel=plain(title_of(x_key)), ylabel=title_of(y_key))
        axes.grid()
        if len(labels) > 1:
            legend(axes, handles, labels)

    data = {
        "series": [line.label for line in lines for _ in line.x],
        x_key: every_x,
        y_key: [y for line in lines for y in line.mean],
        f"{y_key}_ci95": [c for line in lines for c in line.ci95 or [None] * len(line.x)],
    }
    return Figure(name, title, caption, draw, data)


def trade_off_figure(
    name: str, title: str, caption: str, series: Sequence[tuple[str, int, Sequence[Any]]]
) -> Figure:
    """Return users against throughput. A series is a label, a style, and rows with both metrics."""
    keys = ("throughput", "users_per_slot", "throughput_ci95", "users_per_slot_ci95")

    def draw(axes: Axes) -> None:
        handles = []
        for _, style, rows in series:
            x, y, x_spread, y_spread = np.array([[r.get(k) for k in keys] for r in rows], float).T
            dots: Any = look(style) | {"linestyle": "", "markersize": 5, "elinewidth": 0.7}
            handles.append(axes.errorbar(x, y, y_spread, x_spread, alpha=0.8, **dots))
        axes.set(xlabel=title_of(keys[0]), ylabel=title_of(keys[1]))
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
        axes.set_ylim(0, 1.05 * max(axes.get_ylim()[1], 0.1))
        axes.grid()
        if len(series) > 1:
            legend(axes, handles, [label for label, _, _ in series])

    data: dict[str, Any] = {"series": [label for label, _, rows in series for _ in rows]}
    data |= {key: [row.get(key) for _, _, rows in series for row in rows] for key in keys}
    return Figure(name, title, caption, draw, data)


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
        axes.set_yticks(range(len(labels)), [plain(label[:36]) for label in labels])
        axes.set(xlabel="% of transmissions", xlim=(0, 100), ylim=(len(labels) - 0.5, -0.5))
        axes.figure.set_figheight(max(3.3, 0.16 * len(labels)))  # type: ignore[union-attr]
        legend(axes, bars, ["decoded", *causes])

    data = {"of": labels, "decoded": parts[:, 0]} | dict(zip(causes, lost.T, strict=True))
    return Figure("losses", "Losses by cause", caption, draw, data)
