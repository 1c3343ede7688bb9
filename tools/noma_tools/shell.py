"""What `noma run` and `noma urllc` both do with a scenario: run it, save it and show it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import click

from noma_emulator.config.command import Command
from noma_emulator.shell.request import S
from noma_emulator.shell.system import R, System
from noma_tools.terminal import print_json, progress_bar


def run_and_show(
    system: System[S, R],
    scenario: S,
    command: Command,
    print_summary: Callable[[Mapping[str, Any]], None],
    doing: str = "running",
    advice: str = "`noma report` draws it.",
    brief: Callable[[R], dict[str, Any]] | None = None,
) -> None:
    """The figures are shown even if they cannot be saved. `advice` follows a save.

    `brief` makes a cheaper summary, which is enough to print.
    """
    with ExitStack() as until_saved:
        with progress_bar(doing) as progress:
            result = until_saved.enter_context(system.compute(scenario, command, progress))
        is_kept = command.out or command.as_json
        summary = brief(result) if brief and not is_kept else result.summary()
        try:
            if command.out:
                result.save(command.out, summary=summary)
            until_saved.close()
        finally:
            (print_json if command.as_json else print_summary)(summary)
    if command.out:
        click.echo(f"Saved in {command.out}. {advice}", err=True)
