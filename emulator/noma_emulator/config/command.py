"""The keys that steer a command and not the cell. Only `real_time` can change a result."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from noma_emulator.config.keys import number_keys
from noma_emulator.config.settings import ONE_OR_MORE, Real, Settings, Table, Whole, validated
from noma_firmware.wire import MAX_PAYLOAD
from noma_host.errors import InputError

MAX_JOBS = 1024
MAX_VIRTUAL_BOARDS = 64


def _path_text(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("it must be a path")
    return os.fspath(value)


_PATH = BeforeValidator(_path_text)


class Boards(Settings):
    """Which boards take part in a trial, and how."""

    port: Annotated[tuple[Annotated[str, _PATH], ...], ONE_OR_MORE] = ()
    virtual_boards: Annotated[Whole, Field(ge=0, le=MAX_VIRTUAL_BOARDS)] = 0
    per_board: Annotated[Whole, Field(ge=1, le=MAX_PAYLOAD)] = 1
    silence_s: Annotated[Real, Field(gt=0)] = 60.0
    keep_going: bool = False
    frame_rate: Annotated[Real, Field(ge=0.01)] | None = None
    real_time: bool = False
    checkpoint_s: Annotated[Real, Field(gt=0)] = 60.0


class Command(Boards):
    jobs: Annotated[Whole, Field(ge=1, le=MAX_JOBS)] | None = None
    out: Annotated[Path, _PATH] | None = None
    trace: Annotated[Path, _PATH] | None = None
    as_json: StrictBool = Field(False, alias="json")
    cluster: str | None = None
    capacity: Table = Field(default_factory=dict)
    tune: Table = Field(default_factory=dict)
    """Each of these two commands checks its own table."""

    @property
    def boards(self) -> Table:
        """Return those keys of `Boards` that were given."""
        return {key: getattr(self, key) for key in BOARD_KEYS if key in self.model_fields_set}


BOARD_KEYS = tuple(Boards.model_fields)
RUN_KEYS = ("jobs", "out", "trace")
TRIAL_KEYS = (*RUN_KEYS, *BOARD_KEYS)
SWEEP_KEYS = ("jobs", "out", "cluster")
NUMBER_KEYS = frozenset(number_keys(Command))
"""No agent may have a setting of these names."""
OTHER_KEYS = frozenset(f.alias or key for key, f in Command.model_fields.items()) - NUMBER_KEYS
"""A number given for one of these is an agent's setting."""


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_the_commands(key: str, value: Any) -> bool:
    return key in NUMBER_KEYS or (key in OTHER_KEYS and not is_number(value))


def command_of(file: Mapping[str, Any], flags: Mapping[str, Any], has: Collection[str]) -> Command:
    """Return the keys that a command has. A file may also hold those of other commands."""
    flags = {key: value for key, value in flags.items() if value is not None}
    for key in sorted(flags.keys() - has):
        offer = f" This one has {', '.join(has)}." if has else ""
        raise InputError(f"{key} is for another command.{offer}")
    given = {**file, **flags}
    validated(Command, given)
    return validated(Command, {key: value for key, value in given.items() if key in has})
