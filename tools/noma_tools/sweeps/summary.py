"""The readable summary of a sweep: the columns that suit its traffic, and what to beware of."""

from collections.abc import Sequence
from pathlib import Path

from noma_emulator.aloha.record import SHARES, with_infinities
from noma_emulator.aloha.system import ALOHA
from noma_emulator.urllc.tail import SHARE_ABOVE
from noma_tools.summary import alone, camps_text, leading_keys
from noma_tools.sweeps.table import Row, SweepResult
from noma_tools.terminal import Form, console, figure, table
from noma_tools.wording import costs_notes, form_of, title_of, traffic_kinds

_MOST_ROWS_SHOWN = 60
_MOST_CAMPS_NAMED = 10
_LONGEST_YARDSTICK = 24


def readable_rows(sweep: SweepResult) -> list[Row]:
    """Return the rows to show. Format 1's delays are left out, as they skip the lost packets."""
    rows = list(map(with_infinities, sweep.rows()))
    if has_saturated(sweep):  # Then users per slot are shown, which a queue alone does not have.
        for row, (_, record) in zip(rows, sweep.finished(), strict=True):
            row |= {} if traffic_kinds(record["scenario"])[0] else {"users_per_slot": None}
    if sweep.index["format"] == 1:
        return [{k: v for k, v in row.items() if not k.startswith("delay_p")} for row in rows]
    return rows


def has_saturated(sweep: SweepResult) -> bool:
    scenarios = (record["scenario"] for record in sweep.records.values())
    return sweep.system.name == ALOHA.name and any(traffic_kinds(s)[0] for s in scenarios)


def result_keys(sweep: SweepResult, rows: Sequence[Row]) -> list[str]:
    """Return the columns that say most, the foremost first. The second may be a paired one."""
    is_aloha = sweep.system.name == ALOHA.name
    keys = (
        leading_keys(rows, has_saturated(sweep))
        if is_aloha
        else [*sweep.system.metrics, SHARE_ABOVE]
    )
    keys = [key for key in keys if any(row.get(key) is not None for row in rows)]
    paired = [f"{key}_diff" for key in (*SHARES, *keys)]
    paired = [key for key in paired if any(row.get(key) is not None for row in rows)]
    return [*keys[:1], *paired[:1], *keys[1:]]


def form_in(sweep: SweepResult, key: str) -> Form:
    return sweep.system.metrics.get(key.removesuffix("_diff")) or form_of(key)


def value_names(sweep: SweepResult, key: str) -> dict[str, str]:
    """Return what to call each value of a varied key. A file goes by its name, if that is clear."""
    values = list(dict.fromkeys(str(point["place"][key]) for point in sweep.index["points"]))
    names = [Path(each).name if each.endswith((".py", ".csv")) else each for each in values]
    return dict(zip(values, names if len(set(names)) == len(names) else values, strict=True))


def yardstick(sweep: SweepResult) -> str:
    """Return the name of the series from which the paired differences are."""
    name = next(iter(value_names(sweep, sweep.series).values())) if sweep.series else ""
    return name if len(name) <= _LONGEST_YARDSTICK else "the first"


def place_text(sweep: SweepResult, row: Row) -> str:
    return ", ".join(f"{key} = {row[key]}" for axis in sweep.axes for key in axis)


def sweep_notes(sweep: SweepResult, rows: Sequence[Row], keys: Sequence[str]) -> list[str]:
    """Return what a reader must know before trusting these columns."""
    split = [row for row in rows if row.get("camps")]
    notes = ["* The runs split into two camps, and a mean describes neither."] * bool(split)
    notes += [f"At {place_text(sweep, r)}: {camps_text(r)}." for r in split[:_MOST_CAMPS_NAMED]]
    if len(split) > _MOST_CAMPS_NAMED:
        notes.append("The column camps of results.csv marks the others.")
    if any("battery" in key or "energy" in key for key in keys):
        notes += costs_notes(sweep.finished()[0][1]["scenario"])
    return notes


def cells(
    sweep: SweepResult, rows: Sequence[Row], keys: Sequence[str], full: int
) -> list[list[str]]:
    """Return a table's rows: each place, and its figures. The first `full` have intervals."""
    names = {key: value_names(sweep, key) for axis in sweep.axes for key in axis}
    return [
        [names[key][str(row[key])] for key in names]
        + [
            (figure(row, key, form_in(sweep, key)) if n < full else alone(row, key))
            + " *" * (n == 0 and bool(row.get("camps")))
            for n, key in enumerate(keys)
        ]
        for row in rows
    ]


def print_sweep(sweep: SweepResult) -> None:
    """Print as many of the leading columns as fit the terminal."""
    out, rows = console(), readable_rows(sweep)
    keys, varied = result_keys(sweep, rows), [key for axis in sweep.axes for key in axis]
    full = next((n for n, key in enumerate(keys) if key.startswith("delay_")), len(keys))
    lines = cells(sweep, rows[:_MOST_ROWS_SHOWN], keys, full)
    titles = [
        f"{title_of(key.removesuffix('_diff'))} vs {yardstick(sweep)}"
        if key.endswith("_diff")
        else title_of(key)
        for key in keys
    ]
    least = [[*varied, *(max(title.split(), key=len) for title in titles)], *lines]
    widths = [max(map(len, column)) for column in zip(*least, strict=True)]
    while len(widths) > len(varied) + 2 and sum(widths) + 2 * (len(widths) - 1) > out.width:
        widths.pop()
    grid = table(*[*varied, *titles][: len(widths)], numbers=titles)
    for column, width in zip(grid.columns, widths, strict=True):
        column.max_width = width
    for line in lines:
        grid.add_row(*line[: len(widths)])
    out.print(grid)
    if len(rows) > _MOST_ROWS_SHOWN:
        out.print(f"and {len(rows) - _MOST_ROWS_SHOWN} more")
    if notes := sweep_notes(sweep, rows, keys[: len(widths) - len(varied)]):
        out.print("", *notes, sep="\n", style="yellow")
