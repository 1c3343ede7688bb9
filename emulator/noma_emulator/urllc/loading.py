"""Makes a Scenario from what a user wrote: presets, a trained scheduler, a file and overrides."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from noma_emulator.aloha.loading import read_scenario
from noma_emulator.config.settings import Table, normalised, validated
from noma_emulator.urllc.scenario import SCHEDULERS_OF, TRAFFIC_OF, Scenario
from noma_emulator.urllc.trained import read_trained
from noma_host.errors import InputError, unknown
from noma_host.urllc.cell import DEEP, SCHEDULERS

_HEAVY = {"users": 25, "cluster_cap": 7}
_PUBLISHED = {"reward": "paper", "hidden": 500, "memory": 500, "epsilon_decay": 0.0}
_REPAIRED_DEEP = {"epsilon_decay": 1.0}
_SET_BY = {"load": {*_HEAVY}, "as_published": {*_PUBLISHED, "final_learning_rate"}}
_FIXED_BY_TRAINING = ("scheduler", "users", "subchannels", "cluster_cap", "hidden", "as_published")


def load_scenario(source: str | Path | Scenario | None = None, /, **overrides: Any) -> Scenario:
    """Return the scenario of a TOML file, or the light load, with some settings overridden."""
    if isinstance(source, Scenario):
        trained = {"trained": source.trained} if source.trained else {}
        return resolve(source.as_table() | trained, overrides) if overrides else source
    return resolve(read_scenario(Path(source)) if source else {}, overrides)


def _name(value: Any) -> str:
    return str(value).strip().lower().replace("_", "-")


def _overridden(table: Table, changes: Table) -> Table:
    """Apply changes. One to a preset also drops the values that the old preset gave."""
    dropped: set[str] = set()
    defaults = {key: field.default for key, field in Scenario.model_fields.items()}
    for preset, keys in _SET_BY.items():
        before = table.get(preset, defaults[preset])
        if _name(changes.get(preset, before)) != _name(before):
            old = defaults | _with_presets({k: v for k, v in table.items() if k not in keys})
            own = {key for key in keys if table.get(key, old[key]) != old[key]}
            if own == keys and not keys & changes.keys():
                raise InputError(
                    f"{preset} has no effect: the file sets {' and '.join(sorted(own))}"
                )
            dropped |= keys - own
    was = _name(table.get("scheduler"))
    if "scheduler" in table and (_name(changes.get("scheduler", was)) == DEEP) != (was == DEEP):
        dropped.add("epsilon_decay")  # Its default differs between the network and the tables.
    return {key: value for key, value in table.items() if key not in dropped} | changes


def _with_presets(table: Table) -> Table:
    published = validated(Scenario, {"as_published": table.get("as_published", False)}).as_published
    name = _name(table.get("scheduler", DEEP if published else "greedy"))
    if name not in SCHEDULERS:
        raise unknown("scheduler", name, SCHEDULERS)
    presets: Table = dict(_HEAVY) if _name(table.get("load")) == "heavy" else {}
    if published:
        rate = table.get("learning_rate", Scenario.model_fields["learning_rate"].default)
        presets |= _PUBLISHED | {"final_learning_rate": rate}
    elif name == DEEP:
        presets |= _REPAIRED_DEEP
    return presets | table | {"scheduler": name}


def resolve(
    file: Mapping[str, Any], overrides: Mapping[str, Any], spare: Collection[str] = ()
) -> Scenario:
    """Return the scenario of a table. A setting that would have no effect is refused.

    Keys in `spare` may go without effect, as may the file's keys for a scheduler or a traffic
    that an override replaces.
    """
    changes = normalised(overrides)
    table = given = _overridden(normalised(file), changes)
    if given.get("trained") is not None:
        trained = read_trained(given["trained"])
        inherited = {key: value for key, value in trained.settings.items() if key != "runs"}
        table = _with_presets(_overridden(inherited, given)) | {"trained": trained}
        for key in _FIXED_BY_TRAINING:
            if key in inherited and _name(table.get(key)) != _name(inherited[key]):
                raise InputError(
                    f"the scheduler was trained with {key} = {inherited[key]}, which must stay. "
                    "Train another for this setting."
                )
    scenario = validated(Scenario, _with_presets(table))

    displaced = (
        {*SCHEDULERS_OF} - {"trained"} if changes.keys() & {"scheduler", "trained"} else set()
    )
    displaced |= {*TRAFFIC_OF} if "traffic" in changes else set()
    unused = scenario.unused_keys()
    for key in given:
        if key in unused and key not in spare and (key in changes or key not in displaced):
            raise InputError(f"{key} {unused[key]}")
    return scenario.model_copy(update={k: Scenario.model_fields[k].default for k in unused})
