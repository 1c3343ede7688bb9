"""`noma reproduce`."""

from typing import Any

import click

from noma_tools.options import gather, options


@click.command()
@click.argument("paper", metavar="aloha|urllc")
@click.option("--quick", is_flag=True, help="Fewer runs and less training: a noisy first look.")
@click.option("--cluster", metavar="ADDRESS", help="Compute on this Dask scheduler.")
@options("jobs", "json", "out")
def command(paper: str, quick: bool, **flags: Any) -> None:
    """Make a paper's figures and test its claims, in DIR/report.html.

    The same command resumes. DIR is named after the paper unless --out says otherwise.
    """
    from dataclasses import asdict

    from noma_emulator.config.command import SWEEP_KEYS
    from noma_tools.papers.claims import claims_table
    from noma_tools.papers.reproduce import reproduce
    from noma_tools.terminal import console, print_json, progress_bar, table

    own = gather(flags, SWEEP_KEYS).command
    out = own.out or paper.lower() + "-quick" * quick
    page, claims = reproduce(paper, out, quick, own.jobs, own.cluster, progress_bar)
    if own.as_json:
        print_json({"report": str(page), "claims": [asdict(claim) for claim in claims]})
        return
    grid = table("agree?", "the paper says")
    for says, _, verdict in claims_table(claims).rows:
        grid.add_row(str(verdict), str(says))
    console().print(grid)
    print(f"\nThe figures, and what was measured: {page}")
