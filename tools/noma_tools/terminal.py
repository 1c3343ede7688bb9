"""Progress on standard error, and the pieces of a readable summary."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

Form = str | Callable[[float], str]
"""A format, or a function that writes a number."""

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
    began = logged = moving = time.monotonic()
    bar: Any = None

    def update(share: float) -> None:
        nonlocal bar, logged, moving
        now = time.monotonic()
        moving = moving if share else now  # Compiling says nothing of the pace.
        if bar:
            bar.update(bar.task_ids[0], completed=share, description=title if share else "starting")
        elif sys.stderr.isatty() and now - began > _QUIET_S:
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=console(stderr=True), transient=True))
            bar.add_task("starting", total=1)
        elif now - max(logged, moving) > _LOG_EVERY_S:
            logged, left = now, (now - moving) * (1 - share) / share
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


def _decimals(gap: float, least: int) -> int:
    """Return the decimals that show two figures of a gap, such as a share's from 0 or from 1."""
    return max(least, 1 - math.floor(math.log10(gap) + 1e-9)) if gap > 0 else least


def percent(share: float) -> str:
    """Return a share in percent. Only 0 and 1 themselves read as 0% and 100%."""
    gap = 100 * min(abs(share), abs(1 - abs(share)))
    return f"{100 * share:.{_decimals(gap, 1) if gap else 0}f}%"


def number(value: float, form: Form) -> str:
    """Return a value in a format, with more decimals if it would read as a 0 that it is not."""
    if not isinstance(form, str):
        return form(value)
    text = f"{value:{form}}"
    return text if text.strip("+-0.") or not value else f"{value:.{_decimals(abs(value), 0)}f}"


def index_text(index: float) -> str:
    """Return an index of at most 1, which reads as 1 only if it is."""
    rest = round(1 - index, 12)
    return number(index, f".{_decimals(rest, 2) - 1 if 0 < rest < 0.01 else 2}f")


def figure(summary: Mapping[str, Any], key: str, form: Form = ".3f") -> str:
    """Return a figure of a summary or of a sweep's row, with its interval if it has one.

    That is a ± where it is even, and otherwise its two ends.
    """
    value, half = summary.get(key), summary.get(f"{key}_ci95")
    if value is None:
        return "-"
    low, high = summary.get(f"{key}_interval") or map(summary.get, (f"{key}_low", f"{key}_high"))
    if low is None or high is None:
        if half is None:
            return number(value, form)
        low, high = max(value - half, 0), value + half
    middle, first, last = (number(each, form) for each in (value, low, high))
    if low == high:
        return middle
    if high == math.inf:
        return f"{middle} (≥ {first})"
    if math.isclose(value - low, high - value, rel_tol=1e-6):
        return f"{middle} ±{number(high - value, form)}"
    unit = middle.lstrip("+-0123456789.,")
    if first.endswith(unit) and last.endswith(unit):
        first, last = first.removesuffix(unit), last.removesuffix(unit)
    return f"{middle} ({first} to {last})"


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
