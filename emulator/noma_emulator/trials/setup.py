"""The settings of a trial that say which boards take part, and how."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from noma_emulator.config.settings import ONE_OR_MORE, Real, Settings, Whole, validated
from noma_firmware.wire import MAX_PAYLOAD
from noma_host.errors import InputError

MAX_VIRTUAL_BOARDS = 64


class Setup(Settings):
    """None of these changes a result."""

    port: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], ONE_OR_MORE] = ()
    virtual_boards: Annotated[Whole, Field(ge=0, le=MAX_VIRTUAL_BOARDS)] = 0
    per_board: Annotated[Whole, Field(ge=1, le=MAX_PAYLOAD)] = 1
    silence_s: Annotated[Real, Field(gt=0)] = 60.0
    keep_going: bool = False
    frame_rate: Annotated[Real, Field(ge=0.01)] | None = None
    checkpoint_s: Annotated[Real, Field(gt=0)] = 60.0

    @model_validator(mode="after")
    def _has_each_board_once(self) -> Self:
        if not self.boards:
            raise ValueError(
                "a trial needs a board. Name one with --port PORT (`noma boards` lists them), or "
                "try --virtual-boards 2."
            )
        if len({os.path.realpath(port) for port in self.port}) < len(self.port):
            raise ValueError("one port is named twice. Give each board once.")
        return self

    @property
    def boards(self) -> int:
        return len(self.port) + self.virtual_boards

    @property
    def carried(self) -> int:
        """Return the number of devices on boards. They are the first of the cell's."""
        return self.boards * self.per_board

    def check_fits(self, count: int, noun: str, digits: int) -> None:
        """Refuse more devices than the cell has, or than a message holds at `digits` each."""
        if self.carried > count:
            raise InputError(
                f"{self.boards} boards with {self.per_board} each carry {self.carried} {noun}, but "
                f"the cell has {count}. Raise --{noun}, or use fewer boards."
            )
        if self.per_board > MAX_PAYLOAD // digits:
            raise InputError(
                f"per_board = {self.per_board}: in this cell a message has room for "
                f"{MAX_PAYLOAD // digits} {noun}. Use more boards with fewer on each."
            )


KEYS = tuple(Setup.model_fields)


def setup_of(table: Mapping[str, Any]) -> Setup:
    """Return the setup in a table, which may hold other keys too."""
    given = {key: table[key] for key in KEYS if table.get(key) is not None}
    if ports := given.get("port"):
        ports = ports if isinstance(ports, list | tuple) else [ports]
        given["port"] = [os.fspath(p) if isinstance(p, os.PathLike) else p for p in ports]
    return validated(Setup, given)
