"""The keys that name files, and the one walk that rewrites their paths."""

from collections.abc import Callable, Mapping
from typing import Any

from noma_emulator.config.settings import Table

FILE_KEYS = ("agent", "positions", "trained")


def names_a_file(key: str, value: Any) -> bool:
    """Return whether a setting is a path. An agent may also be a built-in one's name."""
    key = key.rpartition(".")[2]
    return (
        key in FILE_KEYS and value is not None and (key != "agent" or ".py" in str(value).lower())
    )


def with_files(table: Mapping[str, Any], change: Callable[[str, Any], Any]) -> Table:
    """Return a table in which each file, at any depth, is replaced by `change(key, file)`."""

    def walk(key: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: walk(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [walk(key, each) for each in value]
        return change(key.rpartition(".")[2], value) if names_a_file(key, value) else value

    return {key: walk(key, value) for key, value in table.items()}
