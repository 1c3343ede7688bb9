"""The settings of a trial that say which boards take part, and how."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from noma_emulator.config.command import Boards
from noma_emulator.config.settings import validated
from noma_firmware.wire import MAX_PAYLOAD
from noma_host.errors import InputError


class Setup(Boards):
    """The boards of a trial that can start."""

    @model_validator(mode="after")
    def _has_a_board(self) -> Self:
        if not self.boards:
            raise ValueError(
                "a trial needs a board. Name one with --port PORT (`noma boards` lists them), or "
                "try --virtual-boards 2."
            )
        return self

    @model_validator(mode="after")
    def _has_one_clock(self) -> Self:
        if self.real_time and self.frame_rate:
            raise ValueError("real_time takes its pace from frame_ms. Leave out frame_rate.")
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


def setup_of(table: Mapping[str, Any]) -> Setup:
    return validated(Setup, table)
