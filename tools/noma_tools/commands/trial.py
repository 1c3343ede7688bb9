"""`noma trial`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from noma_host.errors import InputError
from noma_tools.boards.flags import YES, board_flags
from noma_tools.options import CELL, OUTPUT, gather, options


@click.command()
@options(*CELL)
@board_flags
@YES
@click.option("--checkpoint-s", metavar="S", help="Seconds between checkpoints. [60]")
@click.option(
    "--resume",
    metavar="[DIR]",
    is_flag=False,
    flag_value="",
    help="Go on with the trial in DIR, in --out, or else the last one begun here.",
)
@options(*OUTPUT)
def command(resume: str | None, yes: bool, **flags: Any) -> None:
    """Run a cell whose first devices are on boards.

    The result is that of `noma run`. With no hardware, try --virtual-boards 2.
    """
    from noma_emulator.aloha.loading import resolve
    from noma_emulator.config.command import TRIAL_KEYS
    from noma_emulator.trials.keeper import Keeper
    from noma_emulator.trials.resuming import resumed_scenario
    from noma_tools.boards.choosing import chosen_ports

    request = gather(flags, TRIAL_KEYS)
    own, out, boards = request.command, request.command.out, request.command.boards
    if resume and out and Path(resume).resolve() != out.resolve():
        raise InputError(f"a trial goes on in its own folder, {resume}. Leave out --out.")
    is_new = resume is None
    scenario = request.scenario(resolve) if is_new else None
    if is_new and not boards.keys() & {"port", "virtual_boards"}:
        boards["port"] = chosen_ports("Use", yes, "With no hardware, try --virtual-boards 2.")

    with closing(Keeper(Path(resume) if resume else out, not is_new)) as keeper:
        resolved = scenario or resumed_scenario(request, keeper)

        from noma_emulator.trials.runner import conduct
        from noma_tools.boards.view import show_trial
        from noma_tools.summary import print_summary

        show_trial(
            lambda watch: conduct(resolved, boards, keeper, own.trace, watch),
            print_summary,
            own.as_json,
        )
    if keeper.folder and not is_new and (keeper.folder / "report.html").exists():
        from noma_tools.reports import report

        report(keeper.folder)  # It was drawn from the results so far.
