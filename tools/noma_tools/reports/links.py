"""What a trial adds to a report: how far it came, and the health of its boards' links."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noma_tools.reports.axes import fitted
from noma_tools.reports.looks import COLOURS
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.summary import runs_text

_COUNTS = ("lost_frames", "resets", "twin_mismatches")
_TRIPS = {"round_trip_ms": "round trip (ms)", "worst_round_trip_ms": "worst (ms)"}
_FAULT_KEYS = ("time", "frame", "port", "what", "count")
_MOST_FAULTS = 500


def unfinished_notes(summary: Mapping[str, Any]) -> list[str]:
    if summary.get("finished", True):
        return []
    frames, planned = summary["frames"], summary["scenario"]["frames"]
    if frames < planned:
        return [f"This trial is unfinished. Its first run has {frames:,} of {planned:,} frames."]
    return [f"This trial is unfinished. It has {runs_text(summary)}."]


def link_sections(summary: Mapping[str, Any]) -> list[Section]:
    if not (boards := summary.get("boards")):
        return []
    counts = ("late_frames", *_COUNTS) if summary.get("real_time") else _COUNTS
    trips = {key: title for key, title in _TRIPS.items() if key in boards[0]}
    keys = ("port", "runtime", *trips, *counts)
    data = {key: [board[key] for board in boards] for key in keys}

    def draw(axes: Axes) -> None:
        rows = np.arange(len(boards))
        axes.barh(rows, data["round_trip_ms"], 0.6, color=COLOURS[0])
        axes.set_yticks(rows, fitted(data["port"], 28))
        axes.set(xlabel="mean round trip (ms)", ylim=(max(len(boards), 4) - 0.5, -0.5))

    rows = [
        [b["port"], b["runtime"], len(b["devices"])]
        + [f"{b[key]:.2f}" for key in trips]
        + [b[key] for key in counts]
        for b in boards
    ]
    titles = ["port", "runtime", "devices", *trips.values(), *(c.replace("_", " ") for c in counts)]
    faults, tables = summary["faults"], [Table(titles, rows)]
    if faults:
        tables.append(
            Table(_FAULT_KEYS, [[f[k] for k in _FAULT_KEYS] for f in faults[:_MOST_FAULTS]])
        )
    more = f"The first {_MOST_FAULTS} of {len(faults)} faults are listed; result.json has all."
    notes = [more] if len(faults) > _MOST_FAULTS else [] if faults else ["No fault was logged."]
    pace = "The slowest board sets the pace."
    if summary.get("real_time"):
        pace = f"An answer is late after its frame of {summary['scenario']['frame_ms']:g} ms."
    figure = Figure("link", "Round trips", pace, draw, data)
    return [Section("Link health", [*summary.get("pace_notes", ()), *notes], tables, [figure])]
