"""An agent's file: finding it by name or path, as it is today or as it was saved; its settings."""

import math
import os
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from noma_emulator.agents.linking import bundle
from noma_emulator.agents.loader import bounded, load, unchanging
from noma_emulator.agents.source import Source, helpers_of
from noma_emulator.config.settings import parse_value, read_text
from noma_firmware import agents as built_in
from noma_firmware.agent import scaled, settings_row
from noma_host.boards import image
from noma_host.errors import InputError, unknown


class Declared(NamedTuple):
    """A setting, with its values in scaled units. A draft's plain float has no scale."""

    name: str
    scale: int | None
    default: float
    low: float
    high: float

    def word(self, value: float) -> float:
        """Return what the agent reads for a value, or raise a ValueError."""
        if self.scale:
            return scaled(self, value)  # type: ignore[arg-type]
        if not (self.low <= value <= self.high and math.isfinite(value)):
            raise ValueError(f"{self.name} must be from {self.low:g} to {self.high:g}")
        return float(value)

    def value(self, word: float) -> float:
        """Return the shortest decimal that gives a word."""
        if not self.scale or self.scale == 1:
            return word if self.scale else float(word)
        decimals = (float(f"{word / self.scale:.{digits}g}") for digits in range(1, 18))
        return next(decimal for decimal in decimals if abs(decimal * self.scale - word) < 0.5)


def built_in_names() -> list[str]:
    return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(built_in.__path__))


class AgentFile(Source):
    """An agent. A user's is named by its file, which ends in .py."""

    @property
    def module(self) -> Any:
        return load(self)

    @property
    def row_type(self) -> str:
        """Return "i", or "d" for a draft with a floating-point row, which is unfit for a board."""
        return str(getattr(self.module, "ROW_TYPE", "i"))

    @property
    def declared(self) -> dict[str, Declared]:
        return {
            name: Declared(name, scale[0] if scale else None, default, low, high)
            for name, *scale, default, low, high in getattr(self.module, "SETTINGS", ())
        }

    @property
    def has_plain_settings(self) -> bool:
        return any(setting.scale is None for setting in self.declared.values())

    @property
    def board_source(self) -> str | None:
        """Return the text to send to a board, or None if each board has this agent."""
        if self.saved_helpers is not None:
            return bundle(self)
        return None if self.is_built_in else self.source

    def resolve(self, values: Mapping[str, Any]) -> dict[str, float]:
        """Return every setting, as the shortest decimal that gives the integer the agent reads."""
        resolved: dict[str, float] = {}
        for name, declared in self.declared.items():
            value, word = values.get(name), declared.default
            if name in values:
                value = parse_value(value) if isinstance(value, str) else value
                if isinstance(value, bool) or not isinstance(value, int | float):
                    raise InputError(f"{name} = {value!r}: it must be a number")
                try:
                    word = declared.word(value)
                except ValueError as error:
                    raise InputError(f"{name} = {value!r}: for {self.name}, {error}") from None
            resolved[name] = declared.value(word)
        return resolved

    def settings_row(self, slots: int, levels: int, values: Mapping[str, float]) -> Any:
        """Return an array of integers, or a tuple if it holds a draft's plain floats."""
        if not self.has_plain_settings:
            return settings_row(self.module, slots, levels, dict(values))
        words = (self.declared[name].word(value) for name, value in self.resolve(values).items())
        return slots, levels, *words

    def state_words(self, settings: Sequence[int]) -> int:
        if self.is_built_in:
            return int(self.module.state_words(settings))
        words = _own_state_words(self, tuple(settings))
        if not isinstance(words, int) or words < 2:
            raise InputError(
                f"{self.name}: state_words returned {words!r}. It must be a whole number, and at "
                "least 2: words 0 and 1 hold the random generator."
            )
        return words


@lru_cache
def _own_state_words(agent: AgentFile, settings: tuple[int, ...]) -> object:
    return bounded(agent, lambda: unchanging(agent, lambda module: module.state_words(settings)))


def _as_saved(name: str, source: str, folder: Path, today: AgentFile | None) -> AgentFile:
    """Return an agent with the helpers in a folder, or today's if the code is the same."""

    def text_at(path: str) -> str | None:
        file = folder / path
        return read_text(file) if os.path.isfile(file) else image.sources().get(path)

    agent = AgentFile(name, source)
    agent = replace(agent, saved_helpers=helpers_of(agent, text_at))
    return today if today and today.code_digest == agent.code_digest else agent


def find_agent(name: "str | Path | AgentFile", saved: Path | None = None) -> AgentFile:
    """Return a built-in agent by its name in any letter case, or a user's by its path.

    `saved` is the folder of a saved scenario's inputs. An agent that lies in it comes as it was
    saved, with the helpers that it had.
    """
    if isinstance(name, AgentFile):
        return name
    text, agent = str(name).strip(), None
    if text.lower().endswith(".py"):
        agent = AgentFile(Path(text).name, read_text(Path(text)))
        if saved and Path(text).resolve().is_relative_to(saved.resolve()):
            agent = _as_saved(agent.name, agent.source, saved, agent)
    else:
        module = image.agent_module(text)
        plain, path = module.replace("_", "-"), f"{image.AGENTS}/{module}.py"
        if plain in built_in_names():
            agent = AgentFile(plain, image.sources()[path])
        if saved and module.isidentifier() and os.path.isfile(saved / path):
            agent = _as_saved(plain, read_text(saved / path), saved, agent)
    if not agent:
        beside = [f"{text}.py"] if os.path.isfile(f"{text}.py") else []
        raise unknown("agent", text, [*built_in_names(), *beside])
    load(agent)
    return agent
