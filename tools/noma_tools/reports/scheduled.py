"""The report of a run of the scheduled system."""

from collections.abc import Mapping
from typing import Any

from noma_emulator.urllc import Result
from noma_emulator.urllc.system import URLLC
from noma_tools.reports.charts import Line, lines_figure, title_of
from noma_tools.reports.links import unfinished_notes
from noma_tools.reports.page import Section, Table
from noma_tools.terminal import figure

TRAINING_TITLES = {
    "training_reward": "Reward in training",
    "training_error": "Error in training",
    "training_loss": "The network's loss",
    "training_seconds": "Time spent deciding",
}


def scheduled_sections(result: Result, summary: Mapping[str, Any]) -> list[Section]:
    rows = [
        (title_of("mean_error"), figure(summary, "mean_error", ".2e")),
        (title_of("sum_rate"), figure(summary, "sum_rate", ".2f")),
        ("µs a decision", figure(summary, "decision_us", ".2f")),
    ]
    name = summary["scenario"]["scheduler"]
    scored = [Line(name, result.window_edges[1:].tolist(), summary["curve"], summary["curve_ci95"])]
    caption = "The users get new places every 500 frames."
    figures = [lines_figure("error", "Error when scored", caption, ("frame", "mean_error"), scored)]
    figures += [
        lines_figure(key, TRAINING_TITLES[key], "", ("episode", key), [Line(name, **curve)])
        for key, curve in URLLC.record(result)["curves"].items()
    ]
    table = Table(["figure", "value"], rows)
    return [
        Section("Result", unfinished_notes(summary), [table]),
        Section("Figures", figures=figures),
    ]
