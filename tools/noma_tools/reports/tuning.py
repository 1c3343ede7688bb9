"""The page of a search for the best values."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from noma_tools.answers import tuning_headline, tuning_tables
from noma_tools.reports.axes import legend
from noma_tools.reports.looks import COLOURS
from noma_tools.reports.page import Figure, Section, Table, plain
from noma_tools.wording import title_of

Answer = Mapping[str, Any]

_MOST_KEYS_DRAWN = 8


def _dots(answer: Answer, key: str | None) -> Figure:
    """Return the figure of each set of values against one key, or in the order of the search."""
    rows, name = answer["history"], answer["figure"]
    x = [row["values"][key] for row in rows] if key else list(range(1, len(rows) + 1))
    y, holds = [row["value"] for row in rows], np.array([row["holds"] for row in rows])
    levels = {"best": answer["confirmed"], "start": answer["start_confirmed"]}

    def draw(axes: Axes) -> None:
        handles: dict[str, Any] = {}
        kinds = ("tried", holds, "o", COLOURS[0]), ("fails a constraint", ~holds, "x", "#999999")
        dots = np.array([x, y], float)
        for label, chosen, marker, colour in kinds:
            if (chosen := chosen & ~np.isnan(dots[1])).any():
                [handles[label]] = axes.plot(*dots[:, chosen], marker, color=colour, alpha=0.6)
        for (label, level), dashes in zip(levels.items(), ("-", "--"), strict=True):
            if (at := answer[label][key] if key else level) is not None:
                line = axes.axvline if key else axes.axhline
                handles[label] = line(at, color=COLOURS[1], linestyle=dashes, linewidth=1)
        if key and answer["ranges"][key]["log"]:
            axes.set_xscale("log")
        if (known := [each for each in y if each is not None]) and max(known) > 50 * min(known) > 0:
            axes.set_yscale("log" if answer["direction"] == "minimize" else "linear")
        axes.set(xlabel=plain(key or "sets of values tried"), ylabel=plain(title_of(name)))
        axes.grid()
        if handles:
            legend(axes, list(handles.values()), list(handles))

    if key:
        stem = "key-" + re.sub(r"\W", "_", key)
        caption = "The other keys differ from dot to dot." * (len(answer["best"]) > 1)
        return Figure(stem, f"Against {key}", caption, draw, {key: x, name: y})
    data = {"round": [row["round"] for row in rows]}
    data |= {each: [row["values"][each] for row in rows] for each in answer["best"]}
    data |= {name: y, "holds": holds.tolist(), "error": [row["error"] for row in rows]}
    caption = "Each round has a seed of its own. The lines are on the fresh seed."
    return Figure("search", "The search", caption, draw, data)


def tuning_page(answer: Answer) -> tuple[str, str, list[Section]]:
    goal = ", with ".join([f"{answer['direction']} {answer['figure']}", *answer["require"]])
    method = (
        f"The search was to {goal}. It tried {len(answer['history']):,} sets of values. The "
        "figures below, with their 95% intervals, are from a seed that it never saw."
    )
    tables = [Table(*each) for each in tuning_tables(answer)]
    board = {"On a board": "\n".join(answer["agents"])} if answer["agents"] else {}
    keys = list(answer["best"]) if len(answer["best"]) <= _MOST_KEYS_DRAWN else []
    sections = [
        Section("The best values", [*answer["notes"], method], tables, listings=board),
        Section("How they were found", figures=[_dots(answer, key) for key in (None, *keys)]),
    ]
    return f"Tuning for {answer['figure']}", tuning_headline(answer), sections
