"""Progress on standard error, and the pieces of a readable summary."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_QUIET_S = 0.3
_LOG_EVERY_S = 10.0
_BLOCKS = " ▁▂▃▄▅▆▇█"


def console(stderr: bool = False) -> "Console":
    """Return a console on which users' text stays text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(summary: Mapping[str, Any]) -> None:
    print(json.dumps(summary, allow_nan=False))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. A job that ends quickly shows nothing.

    Without a terminal, a line every ten seconds takes the bar's place.
    """
    began = logged = time.monotonic()
    bar: Any = None

    def update(share: float) -> None:
        nonlocal bar, logged
        now = time.monotonic()
        if bar:
            bar.update(bar.task_ids[0], completed=share, description=title if share else "starting")
        elif sys.stderr.isatty() and now - began > _QUIET_S:
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=console(stderr=True), transient=True))
            bar.add_task("starting", total=1)
        elif now - logged > _LOG_EVERY_S and share:
            logged, left = now, (now - began) * (1 - share) / share
            print(f"{title}: {share:.0%}, about {left:.0f} s left", file=sys.stderr)

    with ExitStack() as stack:
        yield update


def table(*titles: str, numbers: Sequence[str] = ()) -> "Table":
    """Return a borderless table. The columns in `numbers` are set to the right."""
    from rich.table import Table

    grid = Table(box=None, show_header=any(titles), pad_edge=False, header_style="bold")
    for title in titles:
        grid.add_column(title, justify="right" if title in numbers else "left", overflow="fold")
    return grid


def figure(summary: Mapping[str, Any], key: str, form: str = ".3f") -> str:
    """Return a figure of a summary, with its interval if it has one."""
    value, interval = summary[key], summary.get(f"{key}_ci95")
    if value is None:
        return "-"
    return f"{value:{form}}" + ("" if interval is None else f" ±{interval:{form}}")


def bars(values: Sequence[float], top: float, width: int, height: int = 1) -> list[str]:
    """Return the lines of a bar chart from 0 to `top`, with the values averaged into columns."""
    width = min(width, len(values))
    spans = [
        values[i * len(values) // width : (i + 1) * len(values) // width] for i in range(width)
    ]
    eighths = [round(8 * height * sum(span) / len(span) / (top or 1)) for span in spans]
    return [
        "".join(_BLOCKS[max(0, min(8, filled - 8 * line))] for filled in eighths)
        for line in reversed(range(height))
    ]


def chart(title: str, values: Sequence[float], end: str) -> str:
    """Return a small chart with axes. `end` labels the right end of the horizontal one."""
    if not values:
        return ""
    top = max(values)
    lines = bars(values, top, 50, 6)
    labels = [f"{top:.3g}", *[""] * (len(lines) - 2), "0"]
    rows = [f"{label:>9} │{line}" for label, line in zip(labels, lines, strict=True)]
    return "\n".join([title, *rows, f"{'':9}  0{end:>{max(len(lines[0]) - 1, len(end) + 1)}}"])
