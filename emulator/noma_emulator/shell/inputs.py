"""Reads the files that scenarios name, each once however many scenarios name it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from noma_emulator.agents.file import find_agent
from noma_emulator.config.flags import name_and_settings
from noma_emulator.config.keys import ReadBy, marked
from noma_emulator.config.settings import Table, normal_key
from noma_emulator.shell.policy import refuse_policy


def _agents_in(key: str, value: Any) -> Iterator[str]:
    """Yield the agents that a flag names, at any depth, and in a sweep's "q1,ucb:mu=0.4" too."""
    if isinstance(value, Mapping):
        yield from (name for item in value.items() for name in _agents_in(*item))
    elif isinstance(value, list):
        yield from (name for each in value for name in _agents_in(key, each))
    elif key.rpartition(".")[2] == "agent" and isinstance(value, str | Path):
        yield from (normal_key(name_and_settings(each)[0]) for each in str(value).split(","))


@dataclass(frozen=True)
class Inputs:
    saved: Path | None = None
    """The inputs of a saved scenario. Its agents come as they were saved there."""
    anew: frozenset[str] = frozenset()
    """The agents that a flag names, which come as they are today."""
    _read: dict[tuple[str, str], Any] = field(default_factory=dict, init=False)

    def under(self, flags: Mapping[str, Any]) -> Self:
        return replace(self, anew=frozenset(_agents_in("", flags)))

    def _file(self, key: str, name: Any, mark: ReadBy) -> Any:
        if not isinstance(name, str | Path):
            return mark.reader(name)
        refuse_policy(key, name)
        if (known := (key, str(name))) not in self._read:
            is_saved = key == "agent" and normal_key(str(name)) not in self.anew
            self._read[known] = find_agent(name, self.saved) if is_saved else mark.reader(name)
        return self._read[known]

    def read_in(self, table: Mapping[str, Any], model: type[BaseModel]) -> Table:
        """Return a table in which each of the model's files stands in place of its name."""
        named = {k: mark for k, mark in marked(ReadBy, model).items() if table.get(k) is not None}
        return {**table, **{key: self._file(key, table[key], mark) for key, mark in named.items()}}
