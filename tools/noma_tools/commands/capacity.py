"""`noma capacity`."""

import math
from collections.abc import Mapping
from typing import Any

import click

from noma_tools.options import CELL, gather, options

_BAR = 24
_DECADES = 4


@click.command()
@options(*CELL)
@click.option("--share", metavar="X", help="The share of packets that must get through. [0.99]")
@click.option("--grow", metavar="GROUP", help="The one group of a mixed fleet that grows. [all]")
@click.option("--max-devices", metavar="N", help="Try no more devices than this.")
@options("cluster", "jobs", "json", "out")
def command(share: str | None, grow: str | None, max_devices: str | None, **flags: Any) -> None:
    """Find the most devices at which 99% of packets are on time.

    Without a deadline, they need only be delivered. The answer is confirmed on a seed that the
    search did not use. Unless you give --runs, it chooses them. --out also draws a report.
    """
    from noma_emulator.config.flags import value_of
    from noma_tools.answers import print_answer
    from noma_tools.capacity.running import KEYS, find_capacity, question_of
    from noma_tools.terminal import progress_bar

    request = gather(flags, KEYS)
    numbers = {"share": value_of("share", share), "max_devices": value_of("", max_devices)}
    question = question_of(request, numbers | {"grow": grow})
    with progress_bar("searching") as progress:
        answer = find_capacity(request, question, progress)
    print_answer(answer, request.command.as_json, _print)
    if out := request.command.out:
        click.echo(f"Saved, and drawn in {out / 'report.html'}", err=True)


def _bar(missed: float, allowed: float) -> str:
    """Return a bar on a logarithmic scale, with a mark at its middle for what is allowed."""
    half = _BAR // 2
    length = math.ceil(half + _BAR / _DECADES * math.log10(missed / allowed)) if missed else 0
    bar = ("█" * length).ljust(_BAR)
    return f"{bar[:half]}│{bar[half:_BAR]}"


def _print(answer: Mapping[str, Any]) -> None:
    from noma_tools.answers import capacity_headline, capacity_rows
    from noma_tools.terminal import console, table

    out, rows = console(), table("", "", "")
    for row in capacity_rows(answer):
        rows.add_row(*row)
    titles = ("devices", "load", answer["criterion"])
    curve = table(*titles, "missed, on a log scale", "", numbers=titles)
    for point in {point["devices"]: point for point in answer["curve"]}.values():
        served, is_fresh = point["served"] or 0, point["seed"] == answer["seed"]
        mark = "capacity" if point["devices"] == answer["devices"] else "fresh seed" * is_fresh
        numbers = f"{point['devices']:,}", f"{point['load']:.3f}", f"{served:.3%}"
        curve.add_row(*numbers, _bar(1 - served, 1 - answer["share"]), mark)
    out.print(capacity_headline(answer) + "\n", style="bold")
    out.print(rows, "", curve)
