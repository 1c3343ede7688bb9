"""Keeps what a user wrote apart from the defaults that a saved scenario spells out.

A saved scenario gives every value, so that no later default can alter it. Its `[defaults]` table,
and each group's, repeats those that followed from another key and that the user did not write.
Such a value goes when a flag sets the key that it followed. Once edited, it is the user's.
"""

from collections.abc import Collection, Mapping
from typing import Any

from noma_emulator.config.keys import Follows
from noma_emulator.config.settings import Table
from noma_host.errors import InputError

DEFAULTS = "defaults"
UNSET = "default"
"""A flag with this value takes the file's own value away."""


def is_saved(table: Mapping[str, Any]) -> bool:
    return DEFAULTS in table


def spelled_out(table: Mapping[str, Any]) -> Table:
    """Return the values of a table that are only recorded defaults."""
    record = table.get(DEFAULTS, {})
    if not isinstance(record, dict):
        raise InputError(f"{DEFAULTS} is the table in which a saved scenario lists its defaults")
    return {key: value for key, value in record.items() if table.get(key) == value}


def written(table: Mapping[str, Any]) -> Table:
    """Return the values of a table that its user wrote."""
    ours = {DEFAULTS, *spelled_out(table)}
    return {key: value for key, value in table.items() if key not in ours}


def without(
    table: Mapping[str, Any], keys: Collection[str], follows: Mapping[str, Follows]
) -> Table:
    """Return a table without these keys, and without the recorded defaults that follow them."""
    record = spelled_out(table)
    gone = {*keys, *(k for k in record if k in follows and follows[k].keys.intersection(keys))}
    rest = {key: value for key, value in table.items() if key not in gone}
    return rest | ({DEFAULTS: {k: record[k] for k in record if k in rest}} if record else {})


def only(table: Mapping[str, Any], keys: Collection[str]) -> Table:
    """Return these keys of a table, with its record."""
    return {key: value for key, value in table.items() if key in keys or key == DEFAULTS}


def still_set(changes: Mapping[str, Any], *tables: Mapping[str, Any]) -> Table:
    """Return the changes, less those that only take a value of these tables away."""
    return {
        key: value
        for key, value in changes.items()
        if key != DEFAULTS
        and (key == "name" or value not in (None, UNSET) or all(key not in t for t in tables))
    }


def how_to_unset(key: str) -> str:
    return f" The file sets {key}: delete it there, or add --set {key}={UNSET}."


def with_defaults(table: Mapping[str, Any], record: Mapping[str, Any] | None) -> Table:
    """Return a resolved table as it is saved. Format 1 kept no record."""
    if record is None:
        return dict(table)
    saved = {**table, DEFAULTS: {key: value for key, value in record.items() if key != "group"}}
    if "group" in record:
        saved["group"] = list(map(with_defaults, table["group"], record["group"]))
    return saved
