"""The flags that several commands share, and how they combine with a scenario file."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from noma_emulator.shell.request import Request

F = TypeVar("F", bound=Callable[..., Any])

# Values stay text here: a scenario checks them, so that a flag and a file obey the same rules.
_OPTIONS = {
    "scenario": click.argument("scenario", required=False, metavar="[SCENARIO.toml]"),
    "agent": click.option("--agent", metavar="NAME", help="A built-in agent or a .py file. [ucb]"),
    "devices": click.option("--devices", metavar="N", help="Devices in the cell. [24]"),
    "slots": click.option("--slots", metavar="K", help="Slots in a frame. [4]"),
    "frames": click.option("--frames", metavar="T", help="Frames in a run. [5000]"),
    "runs": click.option("--runs", metavar="R", help="Runs, each with new places. [1]"),
    "seed": click.option("--seed", metavar="S", help="The seed of every random draw. [0]"),
    "edge_snr_db": click.option("--edge-snr-db", metavar="X", help="SNR at the cell's edge. [0]"),
    "set": click.option(
        "--set", "assignments", metavar="KEY=VALUE", multiple=True, help="Any other setting."
    ),
    "vary": click.option(
        "--vary",
        metavar="KEY=A,B,C",
        multiple=True,
        help="A list, START:STOP:STEP, lin:START:STOP:COUNT or log:START:STOP:COUNT. "
        "An agent may bring settings, as in agent=ucb,ucb:mu=0.4:label=fair.",
    ),
    "together": click.option(
        "--together", metavar="KEY,KEY", multiple=True, help="Keys that move in step."
    ),
    "scheduler": click.option("--scheduler", metavar="NAME", help="Use the scheduled system."),
    "cluster": click.option("--cluster", metavar="ADDRESS", help="Compute on this Dask scheduler."),
    "jobs": click.option("--jobs", metavar="J", help="Cores to use. [all]"),
    "json": click.option("--json", is_flag=True, default=None, help="Print one JSON object."),
    "out": click.option("--out", metavar="DIR", help="Save the result in this folder."),
    "trace": click.option("--trace", metavar="FILE.csv", help="Write the first run, row by row."),
}
CELL = ("scenario", "agent", "devices", "slots", "frames", "runs", "seed", "edge_snr_db", "set")
OUTPUT = ("jobs", "json", "out", "trace")


def options(*names: str) -> Callable[[F], F]:
    """Add some of the shared flags to a command."""

    def add(command: F) -> F:
        for name in reversed(names):
            command = _OPTIONS[name](command)
        return command

    return add


def axes_of(vary: Collection[str], together: Collection[str]) -> dict[str, Any]:
    """Return what --vary and --together say, as a scenario file would."""
    from noma_emulator.config.flags import parse_assignments

    varied = parse_assignments(vary, "--vary")
    return {"vary": varied} | ({"together": list(together)} if together else {})


def gather(flags: Mapping[str, Any], has: Collection[str]) -> "Request":
    """Return the request of a command's flags. It `has` these keys of its own, and `json`."""
    from noma_emulator.config.flags import parse_assignments, value_of
    from noma_emulator.shell.request import request_of

    given = {key: value for key, value in flags.items() if value not in (None, ())}
    source, texts = given.pop("scenario", None), parse_assignments(given.pop("assignments", ()))
    by_set = {key: value_of(key, text) for key, text in texts.items()}
    named = {key: value_of(key, text, has_flag=True) for key, text in given.items()}
    return request_of(source, by_set, named, has=(*has, "json"))
