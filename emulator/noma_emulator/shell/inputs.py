"""Reads the files that scenarios name, each once however many scenarios name it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from noma_emulator.config.keys import ReadBy, marked
from noma_emulator.config.settings import Table


@dataclass(frozen=True)
class Inputs:
    _read: dict[tuple[str, str], Any] = field(default_factory=dict, init=False)

    def read_in(self, table: Mapping[str, Any], model: type[BaseModel]) -> Table:
        """Return a table in which each of the model's files stands in place of its name."""
        result = dict(table)
        for key, mark in marked(ReadBy, model).items():
            name = table.get(key)
            if isinstance(name, str | Path):
                if (key, str(name)) not in self._read:
                    self._read[key, str(name)] = mark.reader(name)
                result[key] = self._read[key, str(name)]
            elif name is not None:
                result[key] = mark.reader(name)
        return result
