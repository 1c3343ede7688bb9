"""`noma sweep`."""

from typing import TYPE_CHECKING, Any

import click

from noma_host.errors import InputError
from noma_tools.options import CELL, axes_of, gather, options

if TYPE_CHECKING:
    from noma_tools.sweeps import SweepResult

_MOST_ROWS_SHOWN = 60


@click.command()
@options(*CELL, "scheduler")
@click.option("--load", metavar="light|heavy", help="The scheduled system's load.")
@click.option("--fading", metavar="NAME", help="The kind of fading.")
@options("vary", "together", "cluster", "jobs", "json", "out")
def command(vary: tuple[str, ...], together: tuple[str, ...], **flags: Any) -> None:
    """Run every combination of some settings, and write DIR/results.csv.

    The same command resumes a sweep that was stopped.
    """
    from noma_emulator.config.command import SWEEP_KEYS
    from noma_tools.sweeps.grid import make_grid
    from noma_tools.sweeps.running import run_grid
    from noma_tools.terminal import print_json, progress_bar

    request = gather(flags, SWEEP_KEYS)
    own = request.command
    grid = make_grid(request.file, request.flags | axes_of(vary, together), request.inputs)
    if not (out := own.out):
        raise InputError("a sweep saves each point as it ends. Say where, with --out DIR.")
    with progress_bar(f"{len(grid.points)} points") as progress:
        result = run_grid(grid, out, own.jobs, own.cluster, progress)
    if own.as_json:
        print_json({"points": result.rows(), "left_out": result.left_out()})
    else:
        _print_table(result)
    for point in result.left_out():
        place = ", ".join(f"{key} = {value}" for key, value in point.items() if key != "error")
        click.echo(f"noma: left out {place}: {point['error']}", err=True)
    click.echo(f"Saved in {out / 'results.csv'}. `noma report` draws it.", err=True)


def _print_table(result: "SweepResult") -> None:
    from noma_tools.terminal import console, figure, table

    rows, keys = result.rows(), [key for axis in result.axes for key in axis]
    columns = {name: (name, form) for name, form in result.system.metrics.items()}
    main, form = next(iter(columns.values()))
    if result.series:
        columns[f"vs {result.index['points'][0]['place'][result.series]}"] = f"{main}_diff", form
    grid = table(*keys, *columns, numbers=list(columns))
    for row in rows[:_MOST_ROWS_SHOWN]:
        figures = (figure(row, *each) if each[0] in row else "-" for each in columns.values())
        grid.add_row(*(str(row[key]) for key in keys), *figures)
    console().print(grid)
    if len(rows) > _MOST_ROWS_SHOWN:
        console().print(f"and {len(rows) - _MOST_ROWS_SHOWN} more")
