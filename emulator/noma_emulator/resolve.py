"""Makes a Scenario from what a user wrote: defaults, inheritance by groups, and overrides."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from noma_emulator.agents import AgentFile, find_agent
from noma_emulator.scenario import (
    ALL_TRAFFIC_KEYS,
    MAX_PARTS,
    TRAFFIC_KEYS,
    Cell,
    Event,
    Group,
    Jammer,
    Scenario,
)
from noma_emulator.settings import Table, normal_key, normalised, read_table, validated
from noma_emulator.survey import read_survey
from noma_host.errors import InputError, unknown
from noma_host.levels import default_powers

_GROUP_KEYS = set(Group.model_fields) - {"settings"}
_FILE_KEYS = ("agent", "positions", "trained")
_PARTS = ("group", "event", "jammer")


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


def _parts(table: Table, name: str) -> list[Table]:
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


def _cell(table: Table) -> Cell:
    given = {key: value for key, value in table.items() if key in Cell.model_fields}
    if "powers" in given:
        given.setdefault("levels", len(p) if isinstance(p := given["powers"], list) else 1)
    cell = validated(Cell, given)
    powers = cell.powers or default_powers(cell.levels)
    send_uj = cell.send_uj or tuple(round(100 + 1000 * power, 6) for power in powers)
    return cell.model_copy(update={"powers": powers, "send_uj": send_uj})


def _group(table: Table, cell: Cell, where: str) -> Group:
    """Return a group made of those settings in the table that mean something to it."""
    fields = {key: value for key, value in table.items() if key in _GROUP_KEYS}
    agent = fields["agent"] = find_agent(table.get("agent", "ucb"))
    for name in agent.declared:
        if name in _GROUP_KEYS or name in Cell.model_fields or name in _PARTS:
            raise InputError(f"{agent.name}: {name} is a scenario's key. Rename that setting.")
    fields["settings"] = agent.resolve(table)
    fields["name"] = str(table.get("name", agent.name))
    if "positions" in table:
        survey = fields["positions"] = read_survey(table["positions"])
        survey.check_fits(cell.slots, cell.cell_radius)
        fields.setdefault("devices", len(survey))
    if str(table.get("traffic")).strip().lower() == "alarm":
        fields.setdefault("arrival_rate", 0.0)
        if table.get("alarm_frames", []) != []:
            fields.setdefault("alarm_rate", 0.0)
    if not where:
        fields.setdefault("devices", 24)
    return validated(Group, fields, where)


def _used_keys(group: Group) -> set[str]:
    return _GROUP_KEYS - ALL_TRAFFIC_KEYS | {*TRAFFIC_KEYS[group.traffic], *group.settings}


def _refuse_unused(keys: Collection[str], used: set[str], cell: Cell, where: str = "") -> None:
    for key in keys:
        if key in used:
            continue
        if key in ALL_TRAFFIC_KEYS:
            kinds = " or ".join(kind for kind, own in TRAFFIC_KEYS.items() if key in own)
            raise InputError(f"{where}{key} needs traffic = {kinds}")
        if key in Cell.model_fields:
            reason = "is for the whole cell: move it above the first [[group]]"
            reason = reason if where else f"has no effect with fading = {cell.fading}"
            raise InputError(f"{where}{key} {reason}")
        known = used | ALL_TRAFFIC_KEYS | {*Cell.model_fields, *_PARTS}
        raise InputError(f"{where}{unknown('setting', key, known)}")


def _displaced(tables: list[Table], changes: Table) -> set[str]:
    """Return the file's keys that belong to an agent, traffic or fading that a flag replaces."""
    changed = {key.rpartition(".")[2] for key in changes}
    keys = set(ALL_TRAFFIC_KEYS) if "traffic" in changed else set()
    if "fading" in changed:
        keys |= {"rician_k", "fading_correlation"}
    if "agent" in changed:
        keys.update(*(find_agent(table.get("agent", "ucb")).declared for table in tables))
    return keys - changed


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

    An override applies to every group, or with the key `NAME.KEY` to one. Keys in `spare` may go
    without effect.
    """
    top, changes = normalised(file), normalised(overrides)
    parts = {}
    for name in _PARTS:
        in_file, in_changes = _parts(top, name), _parts(changes, name)
        parts[name] = in_changes or in_file
    spare = {*spare, *_displaced([top, *parts["group"]], changes)}
    if "levels" in changes or "powers" in changes:
        before = _cell(top)
        after = _cell({key: changes[key] for key in ("levels", "powers") if key in changes})
        if before.levels != after.levels:
            top = {k: v for k, v in top.items() if k not in ("levels", "powers", "send_uj")}
    aimed = {key: changes.pop(key) for key in list(changes) if "." in key}
    top |= changes
    cell = _cell(top)

    groups = []
    if parts["group"]:
        shared = {key: value for key, value in top.items() if key not in ("devices", "name")}
        forced = {key: value for key, value in changes.items() if key in shared}
        for number, part in enumerate(parts["group"], 1):
            agent = (shared | part).get("agent", "ucb")
            name = part.get(
                "name", agent.name if isinstance(agent, AgentFile) else Path(agent).name
            )
            prefix = normal_key(str(name)) + "."
            own = {k[len(prefix) :]: aimed.pop(k) for k in list(aimed) if k.startswith(prefix)}
            where = f"group {number}: "
            groups.append(_group(shared | part | forced | own, cell, where))
            _refuse_unused(part | own, _used_keys(groups[-1]) | spare, cell, where)
        groups = _named_apart(groups, parts["group"])
        total = sum(group.devices for group in groups)
        if top.get("devices", total) != total and not any(".devices" in k for k in overrides):
            raise InputError(f"devices = {top['devices']!r}, but the groups add up to {total}")
    else:
        groups.append(_group(top, cell, ""))
    for key in aimed:
        raise InputError(f"{key}: no [[group]] is named {key.rpartition('.')[0]!r}")
    used = set(Cell.model_fields) - cell.unused_keys()
    _refuse_unused(top, used.union(spare, *map(_used_keys, groups)), cell)

    jammers = [
        validated(Jammer, part, f"jammer {n}: ") for n, part in enumerate(parts["jammer"], 1)
    ]
    rest = {"groups": groups, "events": _events(parts["event"], groups), "jammers": jammers}
    return validated(Scenario, dict(cell) | rest)
