"""A trial on the terminal: the live view on standard error, and the boards in its summary."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from noma_emulator.trials.faults import fault_text
from noma_emulator.trials.outcome import Glance, Trial, TrialError, Watch
from noma_tools.summary import counted
from noma_tools.terminal import bars, console, print_json, progress_bar, table

_SHOWN_BOARDS = 8
_SHOWN_FAULTS = 3
_SHOWN_LEVELS = 6
_CELL = 5
_COUNTS = {
    "late": "late_frames",
    "retries": "retries",
    "resets": "resets",
    "lost": "lost_frames",
    "mismatches": "twin_mismatches",
}
_STATE_STYLES = {"ok": "green", "silent": "yellow", "lost": "red"}


def health_table(boards: Sequence[Mapping[str, Any]]) -> Table:
    shown = [title for title in _COUNTS if title != "late" or any(b["late_frames"] for b in boards)]
    numbers = ("devices", "trip ms", *shown)
    grid = table("board", "link", *numbers, numbers=numbers)
    for board in boards:
        first, last = board["devices"][0], board["devices"][-1]
        counts = [board[_COUNTS[title]] for title in shown]
        grid.add_row(
            Text(board["port"]),
            Text(board["state"], _STATE_STYLES[board["state"]]),
            f"{first}-{last}" if last > first else str(first),
            f"{board['round_trip_ms']:.2f}",
            *(f"{count:,}" for count in counts),
        )
    return grid


def _runtimes(boards: Sequence[Mapping[str, Any]]) -> str:
    runtimes = [board["runtime"] for board in boards]
    return "Boards: " + "; ".join(f"{runtimes.count(r)} with {r}" for r in dict.fromkeys(runtimes))


def _slot_map(batch: Any, sends: Any, carried: int, width: int) -> list[Text]:
    """Draw a recent frame: who got through on each slot and level, strongest level on top."""
    levels = batch.scenario.levels
    slots = min(batch.scenario.slots, (width - 9) // _CELL)
    senders = np.flatnonzero(sends.actions <= slots * levels)
    actions = sends.actions[senders].astype(np.int64) - 1
    cells = [Text(f"{'·':>{_CELL}}", "dim")] * (slots * levels)
    for action, crowd in zip(*np.unique(actions, return_counts=True), strict=True):
        here = senders[actions == action]
        shown = here[sends.decoded[here].argmax()]
        first = int(sends.indices[shown])
        label, style = (f"x{crowd}", "red") if crowd > 1 else ("-", "yellow")
        if sends.decoded[shown]:
            label, style = str(first), "green"
        cells[action] = Text(" " * max(_CELL - len(label), 1))
        cells[action].append(label[-(_CELL - 1) :], style + " reverse" * (first < carried))
    lines = [Text("slot    " + "".join(f"{slot:>{_CELL}}" for slot in range(slots)), "bold")]
    for level in range(levels)[::-1][:_SHOWN_LEVELS]:
        lines.append(Text(f"level {level:<2}") + Text().join(cells[level::levels]))
    key = "N: device N got through   xN: N collided   -: not decoded   inverse: a board"
    return [*lines, Text(key, "dim")]


class _Screen:
    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque(maxlen=20)
        self._curve: deque[float] = deque(maxlen=50)
        self._counted = (0, 0)

    def _throughput(self, batch: Any) -> Text:
        now = batch.frame, int(batch.timeline.delivered.sum())
        frames, packets = now[0] - self._counted[0], now[1] - self._counted[1]
        if frames > 0 and self._counted[0]:
            self._curve.append(packets / frames / batch.scenario.slots)
        self._counted = now
        recent = list(self._curve) or [0.0]
        mean = sum(recent[-5:]) / len(recent[-5:])
        return Text(f"throughput {mean:.2f} packets/slot  {bars(recent, max(recent), 45)[0]}")

    def draw(self, glance: Glance, width: int) -> RenderableType:
        self._marks.append((time.monotonic(), glance.done))
        (then, before), (now, done) = self._marks[0], self._marks[-1]
        rate = (done - before) / (now - then) if now > then else 0
        parts: list[RenderableType] = [
            Text(f"frame {done:,} of {glance.total:,}, at {rate:,.0f} a second. Ctrl-C saves."),
            ProgressBar(glance.total, done, width=min(width, 76)),
            Text("\n"),
        ]
        if glance.sends:
            carried = glance.boards[-1]["devices"][-1] + 1
            parts += _slot_map(glance.batch, glance.sends, carried, width)
            parts += [Text(), self._throughput(glance.batch), Text()]
        worst = sorted(glance.boards, key=lambda board: board["state"] == "ok")
        parts.append(health_table(worst[:_SHOWN_BOARDS]))
        for fault in glance.faults[-_SHOWN_FAULTS:]:
            parts.append(Text(fault_text(fault), "yellow", no_wrap=True, overflow="ellipsis"))
        return Group(*parts)


@contextmanager
def watching() -> Iterator[Watch]:
    """Yield what shows a trial: a live view, or without a terminal its progress and its faults."""
    out, screen = console(stderr=True), _Screen()
    live = Live(console=out, transient=True, auto_refresh=False, redirect_stdout=False)
    is_live = sys.stderr.isatty()  # Ask now: the live view puts its own stream there.
    shown: int | None = None

    def show(glance: Glance) -> None:
        nonlocal shown
        if shown is None:
            out.print(_runtimes(glance.boards), soft_wrap=True)
            shown = len(glance.faults)
        if is_live:
            live.start()
            live.update(screen.draw(glance, out.width), refresh=True)
            return
        progress(glance.done / glance.total)
        for fault in glance.faults[shown:]:
            print(fault_text(fault), file=sys.stderr)
        shown = len(glance.faults)

    def watch(glance: Glance) -> None:
        with suppress(OSError):  # A terminal that has closed must not end the trial unsaved.
            show(glance)

    with ExitStack() as stack:
        progress = stack.enter_context(progress_bar("trial"))
        stack.callback(live.stop)
        yield watch


def show_trial(
    conduct: Callable[[Watch], Trial[Any]],
    print_summary: Callable[[Mapping[str, Any]], None],
    as_json: bool,
) -> None:
    """Run a trial, and print its results, even those of one that was cut short."""
    failure = None
    try:
        with watching() as watch:
            trial = conduct(watch)
    except TrialError as error:
        trial, failure = error.trial, error
    if as_json:
        print_json(trial.summary)
    else:
        print_summary(trial.summary)
        boards, out = trial.boards, console()
        out.print("", health_table(boards), "", sep="\n")
        out.print(
            f"{_runtimes(boards)}. {trial.summary['frames_per_second']:,.0f} frames a second."
        )
        if trial.summary["real_time"]:
            late = counted(sum(board["late_frames"] for board in boards), "late frame")
            worst_ms = max(board["worst_round_trip_ms"] for board in boards)
            out.print(f"In real time: {late}, and a worst round trip of {worst_ms:,.1f} ms.")
        if not any(board["twin_mismatches"] for board in boards):
            out.print("Every answer of a board was its twin's.")
    for note in trial.summary["pace_notes"]:
        console(stderr=as_json).print(note, style="yellow")
    if failure and failure.interrupted:
        print(f"noma: {failure}", file=sys.stderr)
        sys.exit(130)
    if failure:
        raise failure
    if trial.folder:
        print(f"Saved in {trial.folder}. `noma report` draws it.", file=sys.stderr)
