"""`noma report`."""

from pathlib import Path
from typing import Any

import click

_SCALE = click.Choice(["log", "linear"], case_sensitive=False)


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--figure", metavar="NAME", multiple=True, help="Draw only these, by file name.")
@click.option("--size", metavar="WxH", help="Of each figure: 3.5x2.5 in inches, or 88x60mm.")
@click.option("--x", metavar="KEY", help="A sweep's key on the x axis. [that with most values]")
@click.option("--y", metavar="RESULT", multiple=True, help="Draw these columns of results.csv.")
@click.option("--series", metavar="KEY", help="The key that tells the lines apart. [the agent]")
@click.option("--only", metavar="KEY=A,B", multiple=True, help="Draw only these values of a key.")
@click.option("--x-scale", type=_SCALE, help="For a result against a key.")
@click.option("--y-scale", type=_SCALE, help="Likewise.")
def command(folder: Path, only: tuple[str, ...], **choices: Any) -> None:
    """Draw a saved run, trial or sweep as DIR/report.html.

    Each figure is also written to DIR/figures as PDF and SVG, with its data as CSV.
    """
    from noma_emulator.config.flags import parse_assignments
    from noma_tools.reports import report

    print(report(folder, only=parse_assignments(only, "--only"), **choices))
