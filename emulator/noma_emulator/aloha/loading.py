"""Makes a Scenario from what a user wrote: its files, and what groups inherit."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import find_agent
from noma_emulator.aloha.overrides import PARTS, overridden
from noma_emulator.aloha.scenario import (
    Cell,
    Event,
    Group,
    Jammer,
    Scenario,
    cell_of,
    traffic_defaults,
)
from noma_emulator.config.settings import Table, normal_key, normalised, read_table, validated
from noma_emulator.config.survey import read_survey
from noma_host.errors import InputError, unknown

_GROUP_KEYS = set(Group.model_fields) - {"settings"}
_FILE_KEYS = ("agent", "positions", "trained")
SCHEDULED_KEYS = {
    "scheduler",
    "load",
    "users",
    "subchannels",
    "cluster_cap",
    "blocklength",
    "trained",
}
"""Keys that show a scenario to be of the scheduled system."""


def load_scenario(source: "str | Path | Scenario | None" = None, /, **overrides: Any) -> Scenario:
    """Return the scenario of a TOML file, or the paper's cell, with some settings overridden."""
    if isinstance(source, Scenario):
        return resolve(_reopened(source), overrides) if overrides else source
    return resolve(read_scenario(Path(source)) if source else {}, overrides)


def read_scenario(path: Path) -> Table:
    """Return a scenario file's table, with the paths in it taken from the file's folder."""

    def anchored(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            if key == "vary":  # A sweep may list its files in one text.
                lists = {
                    n: v.split(",") for n, v in value.items() if n in _FILE_KEYS and type(v) is str
                }
                value = value | lists
            return {name: anchored(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [anchored(each, key) for each in value]
        key = key.rpartition(".")[2]
        is_file = key in _FILE_KEYS and (key != "agent" or ".py" in str(value).lower())
        return str(path.parent / str(value).strip()) if is_file else value

    table: Table = anchored(read_table(path))
    return table


def _reopened(scenario: Scenario) -> Table:
    table = scenario.as_table()
    for part, group in zip(table.get("group", [table]), scenario.groups, strict=True):
        part["agent"] = group.agent
        if group.positions:
            part["positions"] = group.positions
    return table


def _group(table: Table, cell: Cell, where: str) -> Group:
    """Return a group made of those settings in the table that mean something to it."""
    fields = {key: value for key, value in table.items() if key in _GROUP_KEYS}
    agent = fields["agent"] = find_agent(table.get("agent", "ucb"))
    for name in agent.declared:
        if name in _GROUP_KEYS or name in Cell.model_fields or name in {*PARTS, *SCHEDULED_KEYS}:
            raise InputError(f"{agent.name}: {name} is a scenario's key. Rename that setting.")
    fields["settings"] = agent.resolve(table)
    fields["name"] = str(table.get("name", agent.name))
    if "positions" in table:
        survey = fields["positions"] = read_survey(table["positions"])
        survey.check_fits(cell.slots, cell.cell_radius)
        fields.setdefault("devices", len(survey))
    fields = traffic_defaults(table) | fields
    if not where:
        fields.setdefault("devices", 24)
    return validated(Group, fields, where)


def _used_keys(group: Group) -> set[str]:
    return _GROUP_KEYS - group.unused_keys().keys() | {*group.settings}


def _refuse_unused(
    keys: Iterable[str], used: set[str], reasons: Mapping[str, str], where: str = ""
) -> None:
    for key in keys:
        if key not in used:
            known = {*used, *reasons, *PARTS}
            problem = f"{key} {reasons[key]}" if key in reasons else unknown("setting", key, known)
            raise InputError(f"{where}{problem}")


def _events(parts: list[Table], groups: list[Group]) -> list[Event]:
    named = {normal_key(group.name): group for group in groups}
    events = []
    for number, part in enumerate(parts, 1):
        where = f"event {number}: "
        event = validated(Event, part, where)
        group = named.get(normal_key(event.group)) if event.group else groups[0]
        if group is None:
            raise InputError(f"{where}{unknown('group', str(event.group), named)}")
        if not {"replace", "leave", "join"}.intersection(part):
            raise InputError(f"{where}give replace (a share), or leave or join (a number)")
        if event.join and len(groups) > 1 and not event.group:
            raise InputError(f"{where}say which group the devices join, with group = NAME")
        if event.join and group.positions:
            raise InputError(f"{where}devices cannot join a group whose places come from a file")
        name = group.name if event.group and len(groups) > 1 else None
        events.append(event.model_copy(update={"group": name}))
    return sorted(events, key=lambda event: event.frame)


def _named_apart(groups: list[Group], parts: list[Table]) -> list[Group]:
    names = [normal_key(group.name) for group in groups]
    for index, (name, part) in enumerate(zip(names, parts, strict=True)):
        if names.count(name) > 1:
            if "name" in part:
                raise InputError(f"two groups are named {part['name']!r}. Rename one.")
            groups[index] = groups[index].model_copy(update={"name": f"{name}_{index + 1}"})
    files: dict[str, object] = {}
    for file in (each for group in groups for each in (group.agent, group.positions) if each):
        if files.setdefault(file.name.lower(), file) != file:
            raise InputError(f"two different files are named {file.name}. Rename one.")
    return groups


def resolve(
    file: Mapping[str, Any], overrides: Mapping[str, Any], spare: Collection[str] = ()
) -> Scenario:
    """Return the scenario of a table. A setting that would have no effect is refused.

    Keys in `spare` may go without effect.
    """
    given = overridden(normalised(file), normalised(overrides))
    top, parts, spare = given.top, given.parts, {*spare, *given.displaced}
    for keys, command in ((SCHEDULED_KEYS, "urllc"), ({"vary", "variant"}, "sweep")):
        if found := sorted(keys.intersection(top)):
            raise InputError(f"{found[0]} is a setting of `noma {command}`")
    cell = cell_of(top)

    shared = {key: value for key, value in top.items() if key not in ("devices", "name")}
    misplaced = "is for the whole cell: move it above the first [[group]]"
    groups = [] if parts["group"] else [_group(top, cell, "")]
    for number, part in enumerate(parts["group"], 1):
        groups.append(group := _group(shared | part, cell, where := f"group {number}: "))
        reasons = dict.fromkeys(Cell.model_fields, misplaced) | group.unused_keys()
        _refuse_unused(part, _used_keys(group) | spare - {*Cell.model_fields}, reasons, where)
    if parts["group"]:
        groups = _named_apart(groups, parts["group"])
        total = sum(group.devices for group in groups)
        if top.get("devices", total) != total:
            raise InputError(f"devices = {top['devices']!r}, but the groups add up to {total}")

    jammers = [
        validated(Jammer, part, f"jammer {n}: ") for n, part in enumerate(parts["jammer"], 1)
    ]
    rest = {"groups": groups, "events": _events(parts["event"], groups), "jammers": jammers}
    scenario = validated(Scenario, dict(cell) | rest)
    used = (Cell.model_fields.keys() - scenario.unused_keys()).union(
        spare, *map(_used_keys, groups)
    )
    _refuse_unused(top, used, scenario.unused_keys() | groups[0].unused_keys())
    return scenario
