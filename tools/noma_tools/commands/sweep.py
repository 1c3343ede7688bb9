"""`noma sweep`."""

from typing import Any

import click

from noma_host.errors import InputError
from noma_tools.options import CELL, axes_of, gather, options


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
    from noma_tools.sweeps.summary import print_sweep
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
        print_sweep(result)
    for point in result.left_out():
        place = ", ".join(f"{key} = {value}" for key, value in point.items() if key != "error")
        click.echo(f"noma: left out {place}: {point['error']}", err=True)
    click.echo(f"Saved in {out / 'results.csv'}. `noma report` draws it.", err=True)
