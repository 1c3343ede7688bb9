"""The report of a run of the scheduled system."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noma_emulator.urllc import Result
from noma_emulator.urllc.system import URLLC
from noma_emulator.urllc.tail import TARGET, exceeding
from noma_tools.reports.charts import Line, lines_figure
from noma_tools.reports.links import unfinished_notes
from noma_tools.reports.looks import agents_looks
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.scheduled import scheduled_rows

TRAINING_TITLES = {
    "training_reward": "Reward in training",
    "training_error": "Error in training",
    "training_loss": "The network's loss",
    "training_seconds": "Time spent deciding",
}


def _tail(name: str, result: Result) -> Figure:
    errors, shares = exceeding(result.error_counts)

    def draw(axes: Axes) -> None:
        colour = agents_looks({name: name})[name]["color"]
        axes.loglog(errors, np.where(shares > 0, shares, np.nan), color=colour)
        axes.axvline(TARGET, color="grey", linestyle=":")
        axes.set(xlabel="decoding error", ylabel="share of packets above it")
        axes.grid()

    caption = f"All packets of all runs under {name}. The dotted line is at 1e-5."
    return Figure(
        "tail", "The tail of the error", caption, draw, {"error": errors, "share_above": shares}
    )


def scheduled_sections(result: Result, summary: Mapping[str, Any]) -> list[Section]:
    name = summary["scenario"]["scheduler"]
    scored = [Line(name, result.window_edges[1:].tolist(), summary["curve"], summary["curve_ci95"])]
    caption = "The users get new places every 500 frames."
    figures = [lines_figure("error", "Error when scored", caption, ("frame", "mean_error"), scored)]
    figures += [_tail(name, result)] if result.error_counts[1:].any() else []
    figures += [
        lines_figure(key, TRAINING_TITLES[key], "", ("episode", key), [Line(name, **curve)])
        for key, curve in URLLC.record(result)["curves"].items()
    ]
    table = Table(["figure", "value", ""], list(scheduled_rows(summary)))
    return [
        Section("Result", unfinished_notes(summary), [table]),
        Section("Figures", figures=figures),
    ]
