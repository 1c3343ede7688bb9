"""Makes a Scenario from what a user wrote: presets, a trained scheduler, a file and overrides."""

from collections.abc import Collection, Mapping
from typing import Any

from noma_emulator.config import defaults
from noma_emulator.config.keys import Follows, marked, needing
from noma_emulator.config.settings import Table, normalised, validated
from noma_emulator.shell.inputs import Inputs
from noma_emulator.shell.request import Source, request_of
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scheduler_file import find_scheduler
from noma_host.errors import InputError
from noma_host.urllc.cell import DEEP

_HEAVY = {"users": 25, "cluster_cap": 7}
_PUBLISHED = {"reward": "paper", "hidden": 500, "memory": 500, "epsilon_decay": 0.0}
_REPAIRED_DEEP = {"epsilon_decay": 1.0}
_FIXED_BY_TRAINING = ("scheduler", "users", "subchannels", "cluster_cap", "hidden", "as_published")


def load_scenario(source: Source = None, /, **overrides: Any) -> Scenario:
    """Return the scenario of a TOML file, or the light load, with some settings overridden."""
    return request_of(source, overrides).scenario(resolve)


def _name(value: Any) -> str:
    return str(value).strip().lower().replace("_", "-")


def _default(key: str) -> Any:
    return Scenario.model_fields[key].default


def _refuse_overruled_presets(file: Table, flags: Table) -> None:
    """Refuse a flag for a preset if the file's own values stand in place of all that it sets."""
    for preset in ("load", "as_published"):
        keys = {key for key, mark in marked(Follows, Scenario).items() if preset in mark.keys}
        before = file.get(preset, _default(preset))
        is_changed = _name(flags.get(preset, before)) != _name(before)
        if is_changed and keys <= defaults.written(file).keys() - flags.keys():
            raise InputError(f"{preset} has no effect: the file sets {' and '.join(sorted(keys))}")


def _with_presets(table: Table) -> Table:
    published = validated(Scenario, {"as_published": table.get("as_published", False)}).as_published
    name = find_scheduler(table.get("scheduler", DEEP if published else "greedy"))
    presets: Table = dict(_HEAVY) if _name(table.get("load")) == "heavy" else {}
    if published:
        rate = table.get("learning_rate", _default("learning_rate"))
        presets |= _PUBLISHED | {"final_learning_rate": rate}
    elif name == DEEP:
        presets |= _REPAIRED_DEEP
    return presets | table | {"scheduler": name}


def _with_training(table: Table) -> Table:
    """Return a table over the settings that its scheduler was trained with."""
    inherited = {key: value for key, value in table["trained"].settings.items() if key != "runs"}
    is_other_load = "load" in table and _name(table["load"]) != inherited.get("load")
    kept = {key: value for key, value in inherited.items() if not (is_other_load and key in _HEAVY)}
    table = _with_presets(kept | table)
    for key in _FIXED_BY_TRAINING:
        if key in inherited and _name(table.get(key, _default(key))) != _name(inherited[key]):
            raise InputError(
                f"the scheduler was trained with {key} = {inherited[key]}, which must stay. "
                "Train another for this setting."
            )
    return table


def resolve(
    file: Mapping[str, Any],
    flags: Mapping[str, Any],
    spare: Collection[str] = (),
    inputs: Inputs | None = None,
) -> Scenario:
    """Return the scenario of a file under its flags. A setting without effect is refused.

    Keys in `spare` may go without effect, as may a saved scenario's for what a flag replaces.
    """
    file, flags = normalised(file), normalised(flags)
    _refuse_overruled_presets(file, flags)
    table = defaults.without(file, flags, marked(Follows, Scenario))
    table = (inputs or Inputs()).read_in(table | defaults.still_set(flags, file), Scenario)
    values = {key: value for key, value in table.items() if key != defaults.DEFAULTS}
    complete = _with_training if values.get("trained") else _with_presets
    scenario = validated(Scenario, complete(values))

    changed = {*flags, *(["scheduler"] if flags.keys() & {"trained", "as_published"} else [])}
    displaced, unused = needing(changed, Scenario) - {"trained", *flags}, scenario.unused_keys()
    spare = {*spare, *(displaced if defaults.is_saved(file) else ())}
    for key, value in defaults.written(table).items():
        if key in unused and key not in spare and value is not None:
            advice = f".{defaults.how_to_unset(key)}" if key in displaced else ""
            raise InputError(f"{key} {unused[key]}{advice}")
    scenario = scenario.model_copy(update={key: _default(key) for key in unused})
    return scenario.coming_from(defaults.only(table, table.keys() - unused))
