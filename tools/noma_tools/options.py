"""The flags that several commands share, and how they combine with a scenario file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from noma_host.errors import InputError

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
    "jobs": click.option("--jobs", metavar="J", help="Cores to use. [all]"),
    "json": click.option("--json", is_flag=True, default=None, help="Print one JSON object."),
    "out": click.option("--out", metavar="DIR", help="Save the result in this folder."),
    "trace": click.option("--trace", metavar="FILE.csv", help="Write the first run, row by row."),
}
CELL = ("scenario", "agent", "devices", "slots", "frames", "runs", "seed", "edge_snr_db", "set")
OUTPUT = ("jobs", "json", "out", "trace")

_TEXT_KEYS = ("agent", "label", "positions", "name", "out", "trace", "port", "cluster", "trained")


def options(*names: str) -> Callable[[F], F]:
    """Add some of the shared flags to a command."""

    def add(command: F) -> F:
        for name in reversed(names):
            command = _OPTIONS[name](command)
        return command

    return add


def value_of(key: str, text: Any) -> Any:
    """Return what a flag's text means for its key."""
    from noma_emulator.config.settings import parse_value

    as_typed = not isinstance(text, str) or key.rpartition(".")[2] in _TEXT_KEYS
    return text if as_typed else parse_value(text)


@dataclass(frozen=True)
class Request:
    """A scenario file's settings, the flags that override them, and the command's own keys."""

    file: dict[str, Any]
    overrides: dict[str, Any]
    own: dict[str, Any]

    def path(self, key: str) -> Path | None:
        value = self.own.get(key)
        if value is not None and not (isinstance(value, str) and value):
            raise InputError(f"{key} = {value!r}: it must be a path")
        return None if value is None else Path(value)


def gather(flags: Mapping[str, Any]) -> Request:
    """Combine a command's flags with its scenario file.

    Keys that steer a command and not the cell go to `own`.
    """
    from noma_emulator.aloha.loading import read_scenario
    from noma_emulator.config.settings import parse_assignments
    from noma_emulator.results.store import RESULT_FILES
    from noma_emulator.trials.setup import KEYS as BOARD_KEYS

    given = {key: value for key, value in flags.items() if value not in (None, ())}
    file = read_scenario(Path(given.pop("scenario"))) if "scenario" in given else {}
    texts = parse_assignments(given.pop("assignments", ()))
    overrides = {key: value_of(key, text) for key, text in (texts | given).items()}
    for key in texts.keys() & given.keys():
        if value_of(key, texts[key]) != overrides[key]:
            raise InputError(f"{key} is given by its flag and by --set. Keep one.")
    own = {
        key: table.pop(key)
        for table in (file, overrides)
        for key in (*OUTPUT, "cluster", *BOARD_KEYS)
        if key in table
    }
    if not isinstance(own.get("json", False), bool):
        raise InputError(f"json = {own['json']!r}: it must be true or false, without quotes")
    request = Request(file, overrides, own)
    out, trace = request.path("out"), request.path("trace")
    if out and trace and trace.resolve() in [out.resolve() / name for name in RESULT_FILES]:
        raise InputError(f"{trace} is a file of the saved result. Give the trace another name.")
    return request
