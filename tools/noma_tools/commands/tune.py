"""`noma tune`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from noma_tools.options import CELL, axes_of, gather, options


@click.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO.toml]...")
@options(*CELL[1:], "scheduler")
@click.option(
    "--search",
    metavar="KEY=LOW:HIGH",
    multiple=True,
    help="A key and its range, or KEY=log:LOW:HIGH. The weakest power is powers_0.",
)
@click.option("--maximize", metavar="FIGURE", help="Such as throughput, on_time or capacity.")
@click.option("--minimize", metavar="FIGURE", help="Such as delay_frames.p99.")
@click.option("--require", metavar="'FIGURE>=X'", multiple=True, help="A constraint; or with <=.")
@click.option("--combine", metavar="mean|worst", help="Of several scenarios' figures. [mean]")
@click.option("--budget", metavar="N", help="Sets of values to try. [30, and 30 for each key]")
@options("vary", "together", "cluster", "jobs", "json", "out")
def command(
    scenarios: tuple[str, ...],
    search: tuple[str, ...],
    vary: tuple[str, ...],
    together: tuple[str, ...],
    **flags: Any,
) -> None:
    """Search some keys for the best of a figure, and write DIR/best.toml.

    Several files, or --vary, give several scenarios. The winner is confirmed on a seed that the
    search never saw. Each set of values gets 8 runs, unless you give --runs. The same command
    resumes a search that was stopped.
    """
    from noma_emulator.config.flags import parse_assignments
    from noma_tools.answers import print_answer
    from noma_tools.terminal import progress_bar
    from noma_tools.tuning.running import KEYS, Question, find_best, joined, question_of

    ranges = parse_assignments(search, "--search")
    asked = {key: flags.pop(key, ranges) for key in Question.model_fields}
    request = joined([gather(flags | {"scenario": each}, KEYS) for each in scenarios or [None]])
    request = replace(request, flags=request.flags | axes_of(vary, together))
    question = question_of(request, asked)
    with progress_bar("searching") as progress:
        answer = find_best(request, question, progress)
    print_answer(answer, request.command.as_json, _print)
    click.echo(f"Saved in {request.command.out}: see best.toml and report.html.", err=True)


def _print(answer: Mapping[str, Any]) -> None:
    from noma_tools.answers import tuning_headline, tuning_tables
    from noma_tools.terminal import console, table

    out = console()
    out.print(tuning_headline(answer), style="bold")
    for titles, rows in tuning_tables(answer):
        grid = table(*titles)
        for row in rows:
            grid.add_row(*row)
        out.print("", grid)
    if answer["agents"]:
        out.print("\nOn a board:", *answer["agents"], sep="\n  ", soft_wrap=True)
