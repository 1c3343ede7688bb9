"""`noma report`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
def command(folder: Path) -> None:
    """Draw a saved run, trial or sweep as DIR/report.html.

    Each figure is also written to DIR/figures as PDF and SVG, with its data as CSV.
    """
    from noma_tools.reports import report

    print(report(folder))
