"""An agent's file: finding it by name or path, its settings, and messages about its lines."""

import ast
import os
import pkgutil
import traceback
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from noma_emulator.agents.loader import load, parse
from noma_emulator.config.settings import parse_value, read_text
from noma_firmware import agents as built_in
from noma_firmware.agent import scaled, settings_row
from noma_host.boards import image
from noma_host.errors import InputError, unknown

Declared = tuple[str, int, int, int, int]
"""A setting: its name and scale, then its default, lowest and highest value in scaled units."""


def built_in_names() -> list[str]:
    return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(built_in.__path__))


@dataclass(frozen=True)
class AgentFile:
    """An agent's name and source. A user's agent is named by its file, ending in .py."""

    name: str
    source: str

    @property
    def is_built_in(self) -> bool:
        return not self.name.lower().endswith(".py")

    @property
    def file_name(self) -> str:
        return self.name.replace("-", "_") + ".py" if self.is_built_in else self.name

    @property
    def module(self) -> Any:
        return load(self)

    @property
    def row_type(self) -> str:
        """Return "i", or "d" for a draft with a floating-point row, which is unfit for a board."""
        return str(getattr(self.module, "ROW_TYPE", "i"))

    @property
    def declared(self) -> dict[str, Declared]:
        return {setting[0]: setting for setting in getattr(self.module, "SETTINGS", ())}

    def sources(self) -> dict[str, str]:
        """Return its source, and that of each firmware module that it imports, by file name."""
        own = f"{image.AGENTS}/{self.file_name}" if self.is_built_in else self.name
        return {own: self.source} | _firmware_imports(self.source)

    def resolve(self, values: Mapping[str, Any]) -> dict[str, float]:
        """Return every setting, as the shortest decimal that gives the integer the agent reads."""
        resolved: dict[str, float] = {}
        for name, declared in self.declared.items():
            value, scale, word = values.get(name), declared[1], declared[2]
            if name in values:
                value = parse_value(value) if isinstance(value, str) else value
                if isinstance(value, bool) or not isinstance(value, int | float):
                    raise InputError(f"{name} = {value!r}: it must be a number")
                try:
                    word = scaled(declared, value)
                except ValueError as error:
                    raise InputError(f"{name} = {value!r}: for {self.name}, {error}") from None
            decimals = (float(f"{word / scale:.{digits}g}") for digits in range(1, 18))
            resolved[name] = (
                word
                if scale == 1
                else next(decimal for decimal in decimals if abs(decimal * scale - word) < 0.5)
            )
        return resolved

    def settings_row(self, slots: int, levels: int, values: Mapping[str, float]) -> "array[int]":
        return settings_row(self.module, slots, levels, dict(values))

    def state_words(self, settings: "array[int]") -> int:
        try:
            words = self.module.state_words(settings)
        except Exception as error:
            raise self.blame(error) from None
        if not isinstance(words, int) or words < 2:
            raise InputError(
                f"{self.name}: state_words returned {words!r}. It must be a whole number, and at "
                "least 2: words 0 and 1 hold the random generator."
            )
        return words

    def at_line(self, line: int | None, problem: str) -> str:
        """Return a message that names a line of this file, and shows it."""
        lines = self.source.split("\n")
        if line is None or not 0 < line <= len(lines):
            return f"{self.name}: {problem}"
        return f"{self.name}, line {line}: {problem}\n    {lines[line - 1].strip()}"

    def line_of(self, error: BaseException) -> int | None:
        """Return the last line of this file that was running when an error was raised."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f.lineno for f in frames if Path(f.filename).name == self.file_name]
        return lines[-1] if lines else None

    def blame(self, error: BaseException) -> InputError:
        return InputError(self.at_line(self.line_of(error), f"{type(error).__name__}: {error}"))


@cache
def _firmware_imports(source: str) -> dict[str, str]:
    sources: dict[str, str] = {}
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("noma_firmware"):
            for module in (node.module, *(f"{node.module}.{each.name}" for each in node.names)):
                name = str(module).replace(".", "/") + ".py"
                if name in image.sources():
                    sources[name] = image.sources()[name]
                    sources |= _firmware_imports(sources[name])
    return sources


def find_agent(name: "str | Path | AgentFile") -> AgentFile:
    """Return a built-in agent by its name in any letter case, or a user's by its path."""
    if isinstance(name, AgentFile):
        return name
    text = str(name).strip()
    if text.lower().endswith(".py"):
        agent = AgentFile(Path(text).name, read_text(Path(text)))
    elif (plain := text.lower().replace("_", "-")) in built_in_names():
        agent = AgentFile(plain, image.sources()[f"{image.AGENTS}/{image.agent_module(plain)}.py"])
    else:
        beside = [f"{text}.py"] if os.path.isfile(f"{text}.py") else []
        raise unknown("agent", text, [*built_in_names(), *beside])
    load(agent)
    return agent
