"""Gives a scenario that was saved in format 1 its `[defaults]` record.

Format 1 did not say which values its user wrote, so one that equals its default counts as a
default. These are that format's keys and defaults: they never change.
"""

from contextlib import suppress

from noma_emulator.agents.file import find_agent
from noma_emulator.config.defaults import DEFAULTS, is_saved
from noma_emulator.config.settings import Table
from noma_emulator.shell.format1_sites import with_its_site
from noma_host.errors import InputError

_ALOHA_KEYS = {
    *("devices", "slots", "frames", "runs", "seed", "levels", "powers", "threshold_db"),
    *("success_threshold", "fading", "shadowing_db", "slot_spread_db", "cancellation_residue"),
    *("ack_loss", "send_uj", "listen_uj", "sleep_uj"),
}
_GROUP_KEYS = {"agent", "devices", "traffic", "replace_rate", "leave_rate", "join_rate"}
_URLLC_KEYS = {
    *("scheduler", "load", "users", "subchannels", "cluster_cap", "blocklength", "traffic"),
    *("fading", "noise_dbm_hz", "bandwidth_hz", "power_dbm", "inner_radius_m", "outer_radius_m"),
    *("path_loss_exponent", "frames", "runs", "seed", "as_published"),
}
_AGENTS: dict[str, Table] = {
    "aloha": {"p": 0.35},
    "bap-ql": {"alpha": 0.1, "gamma": 0, "mu": 1.0},
    "gradient": {"alpha": 0.1, "mu": 1.0},
    "gradient-eps": {"alpha": 0.1, "mu": 1.0, "epsilon": 0.01},
    "hold": {},
    "q1": {"alpha": 0.1, "gamma": 0.05, "mu": 0.001},
    "q2": {"alpha": 0.1, "gamma": 0.05, "mu": 0.001},
    "share": {"target": 0.1},
    "ucb": {"alpha": 0.1, "gamma": 0.0, "mu": 0.7943282},
}


def _group_defaults(group: Table) -> Table:
    defaults: Table = {"arrival_rate": 0.01}
    if group["traffic"] == "alarm":
        defaults = {"arrival_rate": 0.0, "alarm_rate": 0.0 if group.get("alarm_frames") else 0.002}
    if "positions" in group:
        defaults["devices"] = group["devices"]
    if (agent := str(group["agent"])) in _AGENTS:
        return defaults | _AGENTS[agent]
    with suppress(InputError):  # Resolving says what is wrong, unless a flag replaces the agent.
        defaults |= find_agent(agent).resolve({})
    return defaults


def _cell_defaults(cell: Table) -> Table:
    powers = cell["powers"]
    if not isinstance(powers, list) or not all(isinstance(power, float) for power in powers):
        return {}
    steps = [4.5**level for level in range(min(len(powers), 64))]
    return {
        "devices": cell["devices"] if "group" in cell else 24,
        "levels": len(powers),
        "powers": [0.04, 0.16, 0.8] if len(powers) == 3 else [step / sum(steps) for step in steps],
        "send_uj": [round(100 + 1000 * power, 6) for power in powers],
    }


def _urllc_defaults(table: Table) -> Table:
    users, cap = (25, 7) if table["load"] == "heavy" else (20, 5)
    defaults: Table = {"users": users, "cluster_cap": cap}
    if table["as_published"]:
        defaults |= {"reward": "paper", "hidden": 500, "memory": 500, "epsilon_decay": 0.0}
        return defaults | {"final_learning_rate": table.get("learning_rate")}
    defaults |= {"reward": "minus-error", "hidden": 64, "memory": 0, "final_learning_rate": 0.0}
    return defaults | {"epsilon_decay": float(table["scheduler"] == "deep-sarsa-lambda")}


def _recorded(table: Table, defaults: Table) -> Table:
    kept = {key: value for key, value in defaults.items() if key in table and table[key] == value}
    return table | {DEFAULTS: kept}


def _is_spelled_out(group: object) -> bool:
    return isinstance(group, dict) and group.keys() >= _GROUP_KEYS


def migrated(table: Table) -> Table:
    """Return a file's table in today's format. One of format 1 spells out all of its keys."""
    if is_saved(table):
        return table
    if table.keys() >= _URLLC_KEYS:
        return _recorded(table, _urllc_defaults(table))
    if table.keys() >= _ALOHA_KEYS and _is_spelled_out(table):
        return _recorded(with_its_site(table), _cell_defaults(table) | _group_defaults(table))
    groups = table.get("group")
    if table.keys() >= _ALOHA_KEYS and isinstance(groups, list):
        groups = [
            _recorded(with_its_site(g), _group_defaults(g)) if _is_spelled_out(g) else g
            for g in groups
        ]
        return _recorded(table | {"group": groups}, _cell_defaults(table))
    return table
