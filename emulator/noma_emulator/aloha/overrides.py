"""Applies flags to a scenario file's table.

A saved scenario spells out every default. So when a flag replaces an agent, a kind of traffic or
the powers, the file's values that were only the old one's defaults go with it.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import AgentFile, find_agent
from noma_emulator.aloha.scenario import (
    ALL_TRAFFIC_KEYS,
    MAX_PARTS,
    PLACEMENT_KEYS,
    Cell,
    cell_of,
    traffic_defaults,
)
from noma_emulator.config.settings import Table, normal_key
from noma_host.errors import InputError

PARTS = ("group", "event", "jammer")

_DEPENDENTS = {
    "traffic": ALL_TRAFFIC_KEYS,
    "fading": {"rician_k", "fading_correlation"},
    "positions": PLACEMENT_KEYS,
}


@dataclass(frozen=True)
class Overridden:
    top: Table
    parts: dict[str, list[Table]]
    displaced: set[str]
    """The file's keys that a flag may have left without effect."""


def _take_parts(table: Table, name: str) -> list[Table]:
    """Take the tables of `[[name]]` out of a table."""
    parts: list[Any] = []
    for key in (name, name + "s"):
        found = table.pop(key, [])
        parts += found if isinstance(found, list) else [found]
    if not all(isinstance(part, dict) for part in parts):
        raise InputError(f"write each {name} as a table under [[{name}]]")
    if len(parts) > MAX_PARTS:
        raise InputError(f"{len(parts)} [[{name}]] tables are more than the limit of {MAX_PARTS}")
    return [dict(part) for part in parts]


def _drop_old_defaults(table: Table, changes: Table) -> None:
    defaults: Table = {}
    if "agent" in changes and "agent" in table:
        defaults |= find_agent(table["agent"]).resolve({})
    if "traffic" in changes and "traffic" in table:
        defaults |= traffic_defaults(table)
    for key, default in defaults.items():
        if table.get(key) == default:
            del table[key]


def _drop_old_powers(top: Table, changes: Table) -> None:
    if given := {key: value for key, value in changes.items() if key in ("levels", "powers")}:
        before = cell_of(top)
        if before.levels != cell_of(given).levels:
            for key in ("levels", "powers", "send_uj"):
                top.pop(key, None)
        elif before.send_uj == cell_of({"powers": list(before.powers)}).send_uj:
            top.pop("send_uj", None)


def _targets(owner: str, top: Table, parts: dict[str, list[Table]]) -> list[Table]:
    """Return the tables that OWNER.KEY is about: a group, or events or jammers, or the n-th."""

    def name(group: Table) -> str:
        agent = (top | group).get("agent", "ucb")
        default = agent.name if isinstance(agent, AgentFile) else Path(str(agent)).name
        return normal_key(str(group.get("name", default)))

    found = [group for group in parts["group"] if name(group) == owner]
    if not found and (match := re.fullmatch(r"(event|jammer|group)([1-9]\d*)?", owner)):
        found = parts[match[1]][int(match[2]) - 1 :][:1] if match[2] else parts[match[1]]
    if not found:
        raise InputError(f"the scenario has no group, event or jammer that {owner!r} could mean")
    return found


def overridden(top: Table, changes: Table) -> Overridden:
    """Apply changes to a table. Both are normalised, and are used up.

    A plain key applies to every group. `OWNER.KEY` applies to what OWNER names.
    """
    parts = {}
    for name in PARTS:
        in_file, in_changes = _take_parts(top, name), _take_parts(changes, name)
        parts[name] = in_changes or in_file
    changed = {key.rpartition(".")[2] for key in changes}
    displaced = {key for name, keys in _DEPENDENTS.items() if name in changed for key in keys}
    for table in (top, *parts["group"]) if "agent" in changed else ():
        displaced.update(find_agent(table.get("agent", "ucb")).declared)

    aimed = [
        (table, key.rpartition(".")[2], changes[key])
        for key in changes
        if "." in key
        for table in _targets(key.rpartition(".")[0], top, parts)
    ]
    plain = {key: value for key, value in changes.items() if "." not in key}
    _drop_old_defaults(top, plain)
    _drop_old_powers(top, plain)
    for group in parts["group"]:
        _drop_old_defaults(group, plain | {key: v for table, key, v in aimed if table is group})
        for key in plain.keys() - {"devices", "name", *Cell.model_fields}:
            group.pop(key, None)
    for table, key, value in aimed:
        table[key] = value
        if key == "devices":
            top.pop(key, None)  # The file's total no longer holds.
    return Overridden(top | plain, parts, displaced - changed)
