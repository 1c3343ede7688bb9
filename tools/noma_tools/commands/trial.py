"""`noma trial`."""

from typing import Any

import click

from noma_tools.boards.flags import YES, board_flags
from noma_tools.boards.resuming import resume_flags, trial_folder
from noma_tools.options import CELL, OUTPUT, gather, options


@click.command()
@options(*CELL)
@board_flags
@click.option(
    "--real-time",
    is_flag=True,
    default=None,
    help="Keep the clock of frame_ms: a board that answers late misses its frame.",
)
@YES
@resume_flags
@options(*OUTPUT)
def command(resume: str | None, yes: bool, **flags: Any) -> None:
    """Run a cell whose first devices are on boards.

    Without --real-time, the result is that of `noma run`. With no hardware, try --virtual-boards 2.
    """
    from noma_emulator.aloha.loading import resolve
    from noma_emulator.config.command import TRIAL_KEYS
    from noma_emulator.trials.resuming import resumed_scenario
    from noma_tools.boards.choosing import chosen_ports

    request = gather(flags, TRIAL_KEYS)
    own, out, boards = request.command, request.command.out, request.command.boards
    is_new = resume is None
    scenario = request.scenario(resolve) if is_new else None
    if is_new and not boards.keys() & {"port", "virtual_boards"}:
        boards["port"] = chosen_ports("Use", yes, "With no hardware, try --virtual-boards 2.")

    with trial_folder("trial", resume, out) as keeper:
        resolved = scenario or resumed_scenario(request, keeper, resolve)

        from noma_emulator.trials.runner import GRANT_FREE
        from noma_tools.boards.view import show_trial
        from noma_tools.summary import print_summary

        show_trial(
            lambda watch: GRANT_FREE.conduct(resolved, boards, keeper, own.trace, watch),
            print_summary,
            own.as_json,
        )
