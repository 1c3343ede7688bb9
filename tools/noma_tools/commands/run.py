"""`noma run`."""

from typing import Any

import click

from noma_tools.options import CELL, OUTPUT, gather, options


@click.command()
@options(*CELL, *OUTPUT)
def command(**flags: Any) -> None:
    """Emulate a fleet of learning devices in one cell.

    With no arguments, this compares the agents in the paper's cell and in a fleet of meters.
    """
    from noma_emulator.aloha.system import ALOHA
    from noma_emulator.config.command import RUN_KEYS
    from noma_tools import demo
    from noma_tools.shell import run_and_show
    from noma_tools.summary import brief_summary, print_summary

    if not any(flags.values()):
        demo.show()
        return
    request = gather(flags, RUN_KEYS)
    scenario = request.scenario(ALOHA.resolve)
    run_and_show(ALOHA, scenario, request.command, print_summary, brief=brief_summary)
