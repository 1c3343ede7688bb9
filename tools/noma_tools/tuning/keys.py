"""Where a searched key stands in a scenario: `p`, `near.p`, `jammer.duty`, or `powers_0`."""

import re
from dataclasses import dataclass
from typing import Any

from noma_emulator.agents.file import Declared
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import normal_key
from noma_host.errors import InputError

_ITEM = re.compile(r"(powers|send_uj)[._\[](\d+)\]?")
_NUMBERED = re.compile(r"(event|jammer)([1-9]\d*)?")


@dataclass(frozen=True)
class Found:
    value: Any
    declared: Declared | None = None
    """If it is an agent's setting."""


def item_of(key: str) -> tuple[str, int] | None:
    """Return the list and the level that a key such as `powers_0` names."""
    match = _ITEM.fullmatch(key)
    return (match[1], int(match[2])) if match else None


def find(key: str, scenario: Resolved) -> Found | None:
    """Return a key's present value, in the first group that has it. None if it has no value."""
    table, (owner, _, name) = scenario.as_table(), key.rpartition(".")
    if (item := item_of(key)) and item[0] in table:
        if item[1] >= len(values := table[item[0]]):
            raise InputError(f"search {key}: the levels are 0 to {len(values) - 1}")
        return Found(values[item[1]])
    for number, group in enumerate(scenario.groups if isinstance(scenario, Scenario) else (), 1):
        if owner in ("", "group", f"group{number}", normal_key(group.name)):
            if name in group.settings:
                return Found(group.settings[name], group.agent.declared[name])
            if name in (own := group.as_table()):
                return Found(own[name])
    if match := _NUMBERED.fullmatch(owner):
        table = next(iter(table.get(match[1], [])[int(match[2] or 1) - 1 :]), {})
    return Found(table[name]) if name in table and (match or not owner) else None
