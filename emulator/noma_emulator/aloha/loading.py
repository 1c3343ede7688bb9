"""Makes a Scenario from what a user wrote: its files, and what groups inherit."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from noma_emulator.aloha import fleet_files
from noma_emulator.aloha.overrides import NOT_INHERITED, PARTS, overridden, with_parts
from noma_emulator.aloha.scenario import (
    DEFAULT_AGENT,
    MAX_FRAMES,
    PLACEMENT_KEYS,
    Cell,
    Event,
    Group,
    Jammer,
    Scenario,
    cell_of,
    traffic_defaults,
)
from noma_emulator.config import command
from noma_emulator.config.defaults import (
    DEFAULTS,
    how_to_unset,
    is_saved,
    only,
    spelled_out,
    written,
)
from noma_emulator.config.durations import in_frames
from noma_emulator.config.keys import Yields, marked, needing
from noma_emulator.config.settings import Table, normal_key, normalised, validated
from noma_emulator.shell.inputs import Inputs
from noma_emulator.shell.request import Source, request_of
from noma_host.errors import InputError, unknown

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
_GROUP_KEYS = set(Group.model_fields) - {"settings"}
_RESERVED = {*_GROUP_KEYS, *NOT_INHERITED, *SCHEDULED_KEYS, *command.NUMBER_KEYS, DEFAULTS}
_RESERVED -= marked(Yields, Cell, Group).keys()


def load_scenario(source: Source = None, /, **overrides: Any) -> Scenario:
    """Return the scenario of a TOML file, or the paper's cell, with some settings overridden."""
    return request_of(source, overrides).scenario(resolve)


def _group(table: Table, cell: Cell, start: int | None, where: str) -> Group:
    """Return a group made of those settings in the table that mean something to it."""
    agent = table["agent"]
    own = _GROUP_KEYS - agent.declared.keys()
    fields = in_frames({k: v for k, v in table.items() if k in own}, Group, cell.frame_ms, where)
    for name in sorted(_RESERVED.intersection(agent.declared)):
        raise InputError(f"{agent.name}: {name} is a scenario's key. Rename that setting.")
    fields["settings"] = agent.resolve(table)
    fields["name"] = str(table.get("name", agent.name))
    fields = traffic_defaults(table) | fleet_files.with_files_read(fields, cell, start)
    if not where:
        fields.setdefault("devices", 24)
    return validated(Group, fields, where)


def _used_keys(group: Group) -> set[str]:
    return _GROUP_KEYS - group.unused_keys().keys() | {*group.settings}


def _refuse_unused(
    keys: Iterable[str],
    used: set[str],
    reasons: Mapping[str, str],
    displaced: Collection[str],
    where: str = "",
) -> None:
    reasons = dict.fromkeys(command.OTHER_KEYS, "cannot be a number") | dict(reasons)
    for key in keys:
        if key not in used:
            known = {*used, *reasons, *PARTS, *command.NUMBER_KEYS}
            problem = f"{key} {reasons[key]}" if key in reasons else unknown("setting", key, known)
            if key in displaced:
                reason = reasons.get(key, "is no setting of the new agent").rstrip(".")
                problem = f"{key} {reason}.{how_to_unset(key)}"
            raise InputError(f"{where}{problem}")


def _displaced(file: Table, flags: Table, inputs: Inputs) -> set[str]:
    """Return the file's keys that the flags may leave without effect."""
    changed = {key.rpartition(".")[2] for key in flags}
    keys = needing(changed, Cell, Group) | (PLACEMENT_KEYS if "positions" in changed else set())
    for part in (file["group"] or [file]) if "agent" in changed else ():
        agent = {"agent": (file | part).get("agent", DEFAULT_AGENT)}
        with suppress(InputError):  # An agent that is replaced need not be there.
            keys.update(inputs.read_in(agent, Group)["agent"].declared)
    return keys - changed


def _events(parts: list[Table], groups: list[Group], frame_ms: float | None) -> list[Event]:
    named = {normal_key(group.name): group for group in groups}
    events = []
    for number, part in enumerate(parts, 1):
        where = f"event {number}: "
        event = validated(Event, in_frames(part, Event, frame_ms, where), where)
        group = named.get(normal_key(event.group)) if event.group else groups[0]
        if group is None:
            raise InputError(f"{where}{unknown('group', str(event.group), named)}")
        if not {"replace", "leave", "join"}.intersection(part):
            raise InputError(f"{where}give replace (a share), or leave or join (a number)")
        if event.join and len(groups) > 1 and not event.group:
            raise InputError(f"{where}say which group the devices join, with group = NAME")
        if event.join and group.positions:
            raise InputError(f"{where}devices cannot join a group whose places come from a file")
        if event.join and group.arrivals:
            raise InputError(f"{where}devices cannot join a group whose packets come from a log")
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
    return groups


def _refuse_namesakes(groups: list[Group]) -> None:
    """A saved scenario keeps its files by name, and one copy of each helper of its agents."""
    files: dict[str, object] = {}
    for file in (each for group in groups for each in group.named_files().values()):
        if files.setdefault(file.name.lower(), file) != file:
            raise InputError(f"two different files are named {file.name}. Rename one.")
    for agent in {group.agent for group in groups}:
        for name, text in agent.sources().items():
            if files.setdefault(f"/{name}", text) != text:
                raise InputError(
                    f"{name} has changed since this scenario was saved, so its agents cannot run "
                    "beside today's. Name each group's agent in a flag, to take today's for all."
                )


def _agents_keys(table: Table) -> set[str]:
    """Return the names of the agents' settings that may be those of keys too."""
    agents = {(table | part)["agent"] for part in table["group"] or [table]}
    return {name for agent in agents for name in agent.declared} - _RESERVED


def _jammer(part: Table, frame_ms: float | None, where: str) -> Jammer:
    return validated(Jammer, in_frames(part, Jammer, frame_ms, where), where)


def _groups(
    table: Table, cell: Cell, start: int | None, spare: set[str], displaced: set[str]
) -> list[Group]:
    if not table["group"]:
        return [_group(table, cell, start, "")]
    top = written(table)
    kept_back = NOT_INHERITED - _agents_keys(table)
    shared = {key: value for key, value in top.items() if key not in kept_back}
    misplaced = "is for the whole cell: move it above the first [[group]]"
    groups = []
    for number, part in enumerate(table["group"], 1):
        own, where = written(part), f"group {number}: "
        groups.append(group := _group(spelled_out(part) | shared | own, cell, start, where))
        reasons = dict.fromkeys(Cell.model_fields, misplaced) | group.unused_keys()
        used = _used_keys(group) | spare - {*Cell.model_fields}
        _refuse_unused(own, used, reasons, displaced, where)
    total = sum(group.devices for group in groups)
    if top.get("devices", total) != total:
        raise InputError(f"devices = {top['devices']!r}, but the groups add up to {total}")
    _refuse_namesakes(groups)
    return _named_apart(groups, table["group"])


def resolve(
    file: Mapping[str, Any],
    flags: Mapping[str, Any],
    spare: Collection[str] = (),
    inputs: Inputs | None = None,
) -> Scenario:
    """Return the scenario of a file under its flags. A setting without effect is refused.

    Keys in `spare` may go without effect, as may a saved scenario's for what a flag replaces.
    """
    file, flags = with_parts(normalised(file)), with_parts(normalised(flags))
    table, inputs = overridden(file, flags), inputs or Inputs()
    for keys, other in ((SCHEDULED_KEYS, "urllc"), ({"vary", "variant"}, "sweep")):
        if found := sorted(keys.intersection(table)):
            raise InputError(f"{found[0]} is a setting of `noma {other}`")
    if any("agent" not in part for part in table["group"] or [table]):
        table.setdefault("agent", DEFAULT_AGENT)
    table = inputs.read_in(table, Group)
    table["group"] = [inputs.read_in(part, Group) for part in table["group"]]
    displaced = _displaced(file, flags, inputs)
    spare = {*spare, *(displaced if is_saved(file) else ())}

    hidden = _agents_keys(table)
    named = (fleet_files.log_in(table | part) for part in table["group"] or [table])
    logs = [log for log in named if log is not None]
    for_now = {"frames": MAX_FRAMES} if logs else {}
    cell = cell_of(for_now | {key: value for key, value in table.items() if key not in hidden})
    groups = _groups(table, cell, fleet_files.start_of(logs), spare, displaced)
    if logs:
        frames = fleet_files.frames_to_play(groups, cell.frames if "frames" in table else None)
        cell = cell.model_copy(update={"frames": frames})
    if not is_saved(file) or any(key.endswith(("positions", "noise_dbm")) for key in flags):
        for group in groups:
            fleet_files.refuse_dbm_as_gains(group, cell)
    jammers = [
        _jammer(part, cell.frame_ms, f"jammer {n}: ") for n, part in enumerate(table["jammer"], 1)
    ]
    events = _events(table["event"], groups, cell.frame_ms)
    rest = {"groups": groups, "events": events, "jammers": jammers}
    scenario = validated(Scenario, dict(cell) | rest)
    reasons = scenario.unused_keys()
    used = (Cell.model_fields.keys() - reasons).union(PARTS, *map(_used_keys, groups))
    _refuse_unused(written(table), used | spare, reasons | groups[0].unused_keys(), displaced)
    parts = [only(part, _used_keys(g)) for part, g in zip(table["group"], groups, strict=False)]
    return scenario.coming_from(only(table, used) | {"group": parts})
