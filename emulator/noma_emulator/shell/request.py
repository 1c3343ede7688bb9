"""The one way in for a file, flags and keywords, from the command line and from Python."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from noma_emulator.config.command import Command, command_of, is_the_commands
from noma_emulator.config.defaults import is_saved
from noma_emulator.config.files import read_scenario
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import Table, normalised
from noma_emulator.results.store import INPUTS, RESULT_FILES, SCENARIO, SWEEP_INDEX
from noma_emulator.shell.format1 import migrated
from noma_emulator.shell.inputs import Inputs
from noma_host.errors import InputError

S = TypeVar("S", bound=Resolved)
S_co = TypeVar("S_co", bound=Resolved, covariant=True)

Source = str | Path | Resolved | None


class Resolve(Protocol[S_co]):
    def __call__(
        self,
        file: Mapping[str, Any],
        flags: Mapping[str, Any],
        spare: Collection[str] = (),
        inputs: Inputs | None = None,
    ) -> S_co:
        """Return the scenario of a file under its flags. Keys in `spare` may go without effect."""


@dataclass(frozen=True)
class Request:
    """What a user wrote: a file's settings, those that override them, and the command's keys."""

    file: Table
    flags: Table
    command: Command
    inputs: Inputs
    source: Source

    def scenario(self, resolve: Resolve[S]) -> S:
        if isinstance(self.source, Resolved) and not self.flags:
            return cast(S, self.source)
        return resolve(self.file, self.flags, (), self.inputs.under(self.flags))


def _split(*tables: Mapping[str, Any]) -> tuple[Table, Table]:
    """Return the settings in some tables, and the command's keys."""
    settings: Table = {}
    command: Table = {}
    for key, value in (item for table in tables for item in table.items()):
        kind = command if is_the_commands(key, value) else settings
        if key in kind and kind[key] != value:
            raise InputError(f"{key} is given by its flag and by --set. Keep one.")
        kind[key] = value
    return settings, command


def _opened(source: Source) -> tuple[Table, Path | None]:
    """Return a source's table, and the folder of its inputs if we saved it."""
    if isinstance(source, Resolved):
        return source.origin, None
    if not source:
        return {}, None
    table = migrated(read_scenario(path := Path(source)))
    is_ours = is_saved(table) or (path.name == SCENARIO and path.with_name(SWEEP_INDEX).is_file())
    return table, path.with_name(INPUTS) if is_ours else None


def request_of(source: Source, *flags: Mapping[str, Any], has: Collection[str] = ()) -> Request:
    """Return the request of a source under some flags, for a command that `has` these keys."""
    table, saved = _opened(source)
    (file, in_file), (settings, in_flags) = _split(table), _split(*map(normalised, flags))
    command = command_of(in_file, in_flags, has)
    out, trace = command.out, command.trace
    if out and trace and trace.resolve() in [out.resolve() / name for name in RESULT_FILES]:
        raise InputError(f"{trace} is a file of the saved result. Give the trace another name.")
    return Request(file, settings, command, Inputs(saved), source)
