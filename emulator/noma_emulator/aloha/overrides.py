"""Lays flags over a scenario file's table, and over its groups, events and jammers."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import AgentFile
from noma_emulator.aloha.scenario import DEFAULT_AGENT, MAX_PARTS, Cell, follows_in
from noma_emulator.config.defaults import still_set, without
from noma_emulator.config.settings import Table, normal_key
from noma_host.errors import InputError

PARTS = ("group", "event", "jammer")
NOT_INHERITED = frozenset({"devices", "name", *Cell.model_fields, *PARTS})
"""The keys that a group does not take from the top of the file."""


def with_parts(table: Table) -> Table:
    """Return a table with a list of tables under each of `PARTS`, however it spelled them."""
    table = dict(table)
    for name in PARTS:
        parts: list[Any] = []
        for found in (table.pop(name, []), table.pop(name + "s", [])):
            parts += found if isinstance(found, list) else [found]
        if not all(isinstance(part, dict) for part in parts):
            raise InputError(f"write each {name} as a table under [[{name}]]")
        if len(parts) > MAX_PARTS:
            raise InputError(
                f"{len(parts)} [[{name}]] tables are more than the limit of {MAX_PARTS}"
            )
        table[name] = parts
    return table


def _targets(owner: str, table: Table) -> list[tuple[str, int]]:
    """Return the parts that OWNER.KEY is about: a group, or events or jammers, or the n-th."""

    def name(group: Table) -> str:
        agent = (table | group).get("agent", DEFAULT_AGENT)
        default = agent.name if isinstance(agent, AgentFile) else Path(str(agent)).name
        return normal_key(str(group.get("name", default)))

    found = [("group", n) for n, group in enumerate(table["group"]) if name(group) == owner]
    if not found and (match := re.fullmatch(r"(event|jammer|group)([1-9]\d*)?", owner)):
        every = [(match[1], n) for n in range(len(table[match[1]]))]
        found = every[int(match[2]) - 1 :][:1] if match[2] else every
    if not found:
        raise InputError(f"the scenario has no group, event or jammer that {owner!r} could mean")
    return found


def _without(table: Table, keys: Collection[str]) -> Table:
    return without(table, keys, follows_in(table))


def overridden(file: Table, flags: Table) -> Table:
    """Return a file's table under its flags. Both come from `with_parts`.

    A plain key applies to every group. `OWNER.KEY` applies to what OWNER names.
    """
    table = file | {name: list(flags[name] or file[name]) for name in PARTS}
    plain = {key: value for key, value in flags.items() if "." not in key and key not in PARTS}
    result = _without(table, plain) | still_set(plain, table, *table["group"])
    result["group"] = [_without(group, plain.keys() - NOT_INHERITED) for group in table["group"]]
    for owner, _, key in (each.rpartition(".") for each in flags if "." in each):
        for name, index in _targets(owner, table):
            part = result[name][index]
            change = still_set({key: flags[f"{owner}.{key}"]}, part)
            result[name][index] = _without(part, [key]) | change
    return result
