"""`noma urllc`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from noma_tools.boards.flags import board_flags
from noma_tools.boards.resuming import resume_flags, trial_folder
from noma_tools.options import OUTPUT, gather, options

_SCHEDULERS = (
    "greedy, random, balanced, q, sarsa, sarsa-lambda, deep-sarsa-lambda, oma, oma-weak, "
    "oma-aware, bound for the lower bound, or a file that defines schedule(gains, bits). [greedy]"
)


@click.command()
@options("scenario")
@click.option("--scheduler", metavar="NAME|FILE.py", help=_SCHEDULERS)
@click.option("--load", metavar="light|heavy", help="20 users, 5 a cluster; or 25 and 7. [light]")
@click.option("--users", metavar="N", help="Users in the cell. [by load]")
@click.option("--subchannels", metavar="S", help="Sub-channels, each with one cluster. [5]")
@click.option("--cluster-cap", metavar="K", help="The most users in a cluster. [by load]")
@click.option("--blocklength", metavar="M", help="Symbols in a frame. [100]")
@click.option("--traffic", metavar="bursty|static", help="20 to 100 bits, or 60. [bursty]")
@click.option("--fading", metavar="flat|independent", help="Across sub-channels. [flat]")
@click.option("--reward", metavar="minus-error|paper", help="A learner's reward. [minus-error]")
@click.option("--as-published", is_flag=True, default=None, help="Learn as the paper does.")
@click.option("--episodes", metavar="E", help="Episodes of training. [500]")
@click.option("--steps", metavar="T", help="Steps in an episode. [500]")
@click.option("--trained", metavar="DIR", help="Score the learner that --out saved there.")
@click.option("--frames", metavar="T", help="Frames to score, after any training. [500000]")
@options("runs", "seed", "set")
@board_flags
@resume_flags
@options(*OUTPUT)
def command(resume: str | None, **flags: Any) -> None:
    """Schedule short packets over NOMA, and measure their decoding error.

    With --port or --virtual-boards, the first users are on boards, and the result is the same.
    """
    from noma_emulator.config.command import TRIAL_KEYS
    from noma_emulator.urllc.system import URLLC
    from noma_tools.shell import run_and_show

    request = gather(flags, TRIAL_KEYS)
    own = request.command
    scenario = request.scenario(URLLC.resolve) if resume is None else None
    if own.boards or not scenario:
        from noma_emulator.trials.granted import GRANTED
        from noma_emulator.trials.resuming import resumed_scenario
        from noma_tools.boards.view import show_trial

        with trial_folder(URLLC.command, resume, own.out) as keeper:
            resolved = scenario or resumed_scenario(request, keeper, URLLC.resolve)
            trial = partial(GRANTED.conduct, resolved, own.boards, keeper, own.trace)
            show_trial(trial, print_summary, own.as_json)
    elif scenario.trains:
        advice = "Give that folder to --trained to score the scheduler again."
        run_and_show(URLLC, scenario, own, print_summary, "training", advice)
    else:
        run_and_show(URLLC, scenario, own, print_summary)


def print_summary(summary: Mapping[str, Any]) -> None:
    from noma_host.urllc.cell import sees_gains
    from noma_tools.scheduled import scheduled_rows
    from noma_tools.summary import counted
    from noma_tools.terminal import chart, console, table

    out, scenario = console(), summary["scenario"]
    name = scenario["scheduler"]
    cell = f"{scenario['users']:,} users on {counted(scenario['subchannels'], 'sub-channel')}"
    kinds = f"{scenario['traffic']} traffic, {scenario['fading']} fading"
    size = f"{counted(summary['frames'], 'frame')}, {counted(scenario['runs'], 'run')}"
    out.print(f"{name}: {cell}, {kinds}\n{size}, seed {scenario['seed']}\n", style="bold")
    grid = table("", "", "")
    for row in scheduled_rows(summary):
        grid.add_row(*row)
    out.print(grid)
    if training := summary.get("training"):
        title = f"Mean error in training, with the reward {scenario['reward']!r}"
        out.print(
            "", chart(title, training["error"], f"episode {scenario['episodes']:,}"), sep="\n"
        )
    if scenario["runs"] > 1:
        out.print("\n± is the 95% confidence interval of the mean of the runs.")
    if name == "bound":
        out.print("\nNo scheduler can beat this: each user has a sub-channel to itself.")
    elif sees_gains(name):
        out.print(f"\n{name} sees each frame's gains and packet sizes. The learners do not.")
