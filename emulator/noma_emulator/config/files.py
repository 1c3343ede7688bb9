"""The keys that name files, the one walk that rewrites their paths, and a scenario's file."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from noma_emulator.config.defaults import UNSET
from noma_emulator.config.settings import BACKSLASHES, Table, read_table
from noma_host.errors import InputError

FILE_KEYS = ("agent", "positions", "arrivals", "scheduler", "trained")
_NUMBERS = re.compile(r"[-+.,:\de ]+")


def names_a_file(key: str, value: Any) -> bool:
    """Return whether a setting is a path. An agent or a scheduler may be a built-in one."""
    key = key.rpartition(".")[2]
    if key == "arrivals" and _NUMBERS.fullmatch(str(value)):  # An agent's setting of that name.
        return False
    return (
        key in FILE_KEYS
        and value is not None
        and (key not in ("agent", "scheduler") or ".py" in str(value).lower())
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


def read_scenario(path: Path) -> Table:
    """Return a scenario file's table, with the files that it names taken from its folder."""

    def typed(key: str, file: Any) -> str:
        text = str(file)
        if any(character < " " for character in text):
            raise InputError(f"{path}: {key} = {text!r} has a control character. {BACKSLASHES}")
        return text.strip()

    def anchored(key: str, file: Any) -> str:
        return UNSET if file == UNSET else str(path.parent / typed(key, file))

    table = read_table(path)
    for key in table.keys() & {"out", "trace"}:
        typed(key, table[key])
    if isinstance(vary := table.get("vary"), dict):  # A sweep may list its files in one text.
        vary |= {k: v.split(",") for k, v in vary.items() if type(v) is str and names_a_file(k, v)}
    return with_files(table, anchored)
