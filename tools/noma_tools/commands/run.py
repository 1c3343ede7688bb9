"""`noma run`."""

from typing import Any

import click

from noma_tools.options import CELL, OUTPUT, gather, options

_DEMO_AGENTS = ("q1", "q2", "ucb", "hold", "share")
_DEMO_RUNS = 48


@click.command()
@options(*CELL, *OUTPUT)
def command(**flags: Any) -> None:
    """Emulate a fleet of learning devices in one cell.

    With no arguments, this compares the agents in the paper's cell.
    """
    from noma_emulator.aloha.system import ALOHA
    from noma_emulator.config.command import RUN_KEYS
    from noma_tools.shell import run_and_show
    from noma_tools.summary import brief_summary, print_summary

    if not any(flags.values()):
        _demo()
        return
    request = gather(flags, RUN_KEYS)
    scenario = request.scenario(ALOHA.resolve)
    run_and_show(ALOHA, scenario, request.command, print_summary, brief=brief_summary)


def _demo() -> None:
    from noma_emulator.aloha.loading import load_scenario
    from noma_emulator.aloha.system import ALOHA
    from noma_tools.summary import cell_text, side_by_side
    from noma_tools.terminal import console, progress_bar

    scenarios = [load_scenario(agent=agent, runs=_DEMO_RUNS) for agent in _DEMO_AGENTS]
    with progress_bar("running") as progress:
        results = dict(ALOHA.run_all(scenarios, progress=progress))
    summaries = [results[index].summary() for index in range(len(scenarios))]
    out = console()
    out.print(f"The paper's cell: {cell_text(summaries[0])}\n", style="bold")
    out.print(side_by_side(_DEMO_AGENTS, summaries, "agent"))
    out.print(
        "\nq1, q2 and ucb are the paper's. hold seeks throughput, and share fairness."
        "\nNext, try: noma run --agent hold --devices 6000 --slots 1000"
    )
