"""What the text of a flag means."""

import re
from collections.abc import Iterable
from typing import Any

from noma_emulator.config.command import OTHER_KEYS, is_number
from noma_emulator.config.files import FILE_KEYS
from noma_emulator.config.settings import normal_key, parse_value
from noma_host.errors import InputError

_TEXT_KEYS = {*FILE_KEYS, "label", "name"} - {"arrivals"}  # An agent may have that setting.
_PATH_KEYS = OTHER_KEYS - {"json", "keep_going", "capacity", "tune"}


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> dict[str, str]:
    """Return the keys and texts of KEY=VALUE arguments. Only a later --set overrides another."""
    texts = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {assignment}: write it as KEY=VALUE")
        if (key := normal_key(key)) in texts and flag != "--set":
            raise InputError(f"{flag} names {key} twice. Give all its values at once.")
        texts[key] = text
    return texts


def name_and_settings(value: Any) -> list[str]:
    """Return the name in a value like "ucb:mu=0.4", and then each of its assignments."""
    return re.split(r":(?=\w+=)", str(value))


def value_of(key: str, text: Any, has_flag: bool = False) -> Any:
    """Return what a text means for its key. `--out 5` is a folder, but `--set out=5` a number."""
    key = key.rpartition(".")[2]
    if not isinstance(text, str) or key in _TEXT_KEYS:
        return text
    value = parse_value(text)
    return text if key in _PATH_KEYS and (has_flag or not is_number(value)) else value
