"""What the scenarios of both systems have in common."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Self

from pydantic import PrivateAttr

from noma_emulator.config.defaults import with_defaults
from noma_emulator.config.settings import Settings, Table


@dataclass(frozen=True)
class _Origin:
    """Two scenarios with the same settings are equal, however they were written."""

    table: Table = field(default_factory=dict, compare=False)


class Resolved(Settings):
    """A checked scenario, which remembers the table that it was resolved from."""

    _origin: _Origin = PrivateAttr(_Origin())

    @property
    def origin(self) -> Table:
        """Return what was written: the file under its flags, with the files that it names read."""
        return self._origin.table

    def coming_from(self, table: Table) -> Self:
        self._origin = _Origin(table)
        return self

    @property
    @abstractmethod
    def total_work(self) -> int:
        """Return what the ticks of all its runs add up to."""

    @abstractmethod
    def as_table(self) -> Table:
        """Return every setting that has an effect, in the form of a scenario file."""

    @abstractmethod
    def defaults(self) -> Table:
        """Return the settings that followed from another key, with each group's under `group`."""

    @abstractmethod
    def files(self) -> dict[str, str]:
        """Return the text of each file that the scenario uses, by its name."""

    def as_saved(self) -> Table:
        """Return the table of its scenario.toml."""
        return with_defaults(self.as_table(), self.defaults())
