"""The figures of a cell's saturated devices: its map, and who holds what over time."""

import numpy as np
from matplotlib import colormaps, patches
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgba

from noma_emulator.aloha.result import Result
from noma_emulator.results.measures import EMPTY, FAILED
from noma_tools.reports.axes import legend, scale
from noma_tools.reports.page import Figure
from noma_tools.wording import in_time

_MOST_DOTS = 20_000
_MOST_VECTOR_DOTS = 1000


def _shown(result: Result) -> np.ndarray:
    """Return an even sample of the saturated devices, with the most successful last, on top."""
    saturated = np.flatnonzero(~result.has_queue[result.group_of])
    sample = saturated[:: -(-len(saturated) // _MOST_DOTS)]
    return sample[np.argsort(result.success_rates[0, sample])]


def _whose(result: Result) -> str:
    return "The saturated devices of the first run." if result.has_queue.any() else "The first run."


def draw_cell(axes: Axes) -> None:
    axes.add_patch(patches.Circle((0, 0), 1, fill=False, color="#999999"))
    axes.plot(0, 0, "+", color="black", markersize=8)
    axes.set(aspect="equal", xlabel="x (cell radii)", ylabel="y (cell radii)")


def cell_map(result: Result, name: str) -> Figure:
    shown = _shown(result)
    rates, distances = result.success_rates[0, shown], result.distances[0, shown]
    x, y = distances * np.cos(result.angles[0, shown]), distances * np.sin(result.angles[0, shown])

    def draw(axes: Axes) -> None:
        size, many = np.clip(3000 / len(shown), 2, 55), len(shown) > _MOST_VECTOR_DOTS
        norm = PowerNorm(0.5, 0, max(rates.max(), 1e-9))
        dots = axes.scatter(x, y, size, rates, norm=norm, linewidths=0, rasterized=many)
        draw_cell(axes)
        axes.figure.colorbar(dots, ax=axes, label="success rate")

    caption = f"{_whose(result)} The cross is the base station."
    if len(shown) < (~result.has_queue[result.group_of]).sum():
        caption += f" An even sample of {len(shown):,} devices is drawn."
    data = {"device": shown, "x": x, "y": y, "success_rate": rates}
    return Figure(name, "The cell, by success rate", caption, draw, data)


def rates_by_gain(result: Result, colour: str) -> Figure:
    shown = _shown(result)
    shown = shown[result.mean_gains[0, shown] > 0]
    rates, gains_db = result.success_rates[0, shown], 10 * np.log10(result.mean_gains[0, shown])

    def draw(axes: Axes) -> None:
        many = len(shown) > _MOST_VECTOR_DOTS
        axes.scatter(gains_db, rates, 3 if many else 16, colour, linewidths=0, rasterized=many)
        axes.axhline(result.scenario["success_threshold"], color="#666666", linestyle="--", lw=1)
        axes.set(xlabel="mean gain over the noise (dB)", ylabel="success rate")
        axes.grid()

    caption = f"{_whose(result)} Devices above the dashed line count as users."
    data = {"device": shown, "mean_gain_db": gains_db, "success_rate": rates}
    return Figure("success", "Who gets through", caption, draw, data)


def holders(result: Result) -> Figure:
    held, levels = result.holders, result.scenario["levels"]
    key, [end] = in_time(result.scenario, [result.frames])
    slot, level = np.divmod(np.arange(held.shape[1]), levels)

    def draw(axes: Axes) -> None:
        palette = np.delete(colormaps["tab20"](np.arange(20)), [14, 15], axis=0)  # Not the greys.
        devices, counts = np.unique(held[held >= 0], return_counts=True)
        rank = np.argsort(np.argsort(-counts))  # The main holders get colours of their own.
        palette = np.concatenate([palette[::2], palette[1::2]])
        image = np.ones((*held.shape, 4))
        image[held >= 0] = palette[rank[np.searchsorted(devices, held[held >= 0])] % len(palette)]
        image[held == FAILED] = to_rgba("#d9d9d9")
        extent = 0, end, -0.5, held.shape[1] - 0.5
        axes.imshow(
            image.swapaxes(0, 1), aspect="auto", origin="lower", extent=extent, interpolation="none"
        )
        ticks = range(0, held.shape[1], 1 if held.shape[1] <= 16 else max(levels, 3))
        axes.set_yticks(ticks, [f"{slot[i]}, {level[i]}" for i in ticks])
        axes.hlines(np.flatnonzero(level == 0)[1:] - 0.5, 0, end, "black", lw=0.5)
        axes.set(xlabel=scale(axes.xaxis, key, [end], log=False), ylabel="slot, level")
        main = np.argsort(rank)[:12]
        keys = [patches.Patch(color=colour) for colour in (*palette[: len(main)], "#d9d9d9")]
        legend(axes, keys, [*(f"device {device}" for device in devices[main]), "not decoded"])

    names = {FAILED: "failed", EMPTY: "empty"}
    data = {
        "frame": np.repeat(result.sample_frames, held.shape[1]),
        "slot": np.tile(slot, len(held)),
        "level": np.tile(level, len(held)),
        "device": [names.get(device, device) for device in held.ravel().tolist()],
    }
    caption = f"The first run, in {len(held)} sampled frames. White is unused."
    if held.shape[1] < result.scenario["slots"] * levels:
        caption += f" The first {held.shape[1]} actions are drawn."
    return Figure("holders", "Who holds which slot and level", caption, draw, data)
