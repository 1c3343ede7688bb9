"""Reads settings from TOML files and flags, and turns a refusal into one clear line."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from noma_host.errors import InputError, TooLargeError, unknown

Table = dict[str, Any]

MAX_FILE_BYTES = 256 << 20

BACKSLASHES = (
    "In double quotes, a backslash starts an escape. Write a path with /, or in single quotes."
)

_SIZES = ("devices", "slots", "users", "subchannels")
_REASONS = {"is_instance_of": "it must name a file", "int_parsing_size": "that is far too large"}


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Real = Annotated[float, BeforeValidator(_no_truth_value)]
Whole = Annotated[int, BeforeValidator(_no_truth_value)]
Share = Annotated[Real, Field(ge=0, le=1)]
Decibels = Annotated[Real, Field(ge=-200, le=200)]
Seed = Annotated[Whole, Field(ge=0, lt=1 << 63)]
ANY_CASE = BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
ONE_OR_MORE = BeforeValidator(_listed)


class Settings(BaseModel):
    """A frozen table of settings, with no unknown key and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=Settings)


def read_text(path: Path) -> str:
    """Return the text of a user's file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_table(path: Path) -> Table:
    """Return a TOML file's settings, normalised."""
    text = read_text(path)
    try:
        return normalised(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1]
        hint = f". {BACKSLASHES}" if "\\" in line else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None


def normal_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def normalised(table: Mapping[str, Any]) -> Table:
    """Return a table in plain Python types, with lower-case keys, and with `[set]` merged in."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        return normalised(value) if isinstance(value, Mapping) else value

    result: Table = {}
    for key, value in table.items():
        inner = normal_key(key) in ("set", "settings") and isinstance(value, Mapping)
        for name, item in (plain(value) if inner else {normal_key(key): plain(value)}).items():
            if name in result:
                raise InputError(f"{name} is given twice. Keep one.")
            result[name] = item
    return result


def parse_value(text: str) -> Any:
    """Return what a flag's text means in TOML. A list needs no brackets, nor a name quotes."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    try:
        return [float(part) for part in text.split(",")] if "," in text else float(text)
    except ValueError:
        return text


def validated(model: type[Model], table: Mapping[str, Any], where: str = "") -> Model:
    """Return a model made from a table. `where` starts the message of a refusal."""
    keys = {field.alias or key for key, field in model.model_fields.items()}
    for key in table:
        if key not in keys:
            raise InputError(f"{where}{unknown('setting', key, keys)}")
    try:
        return model.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        reason = _REASONS.get(first["type"], reason)
        if first["type"] == "missing":
            raise InputError(f"{where}{first['loc'][0]} is missing") from None
        subject = f"{first['loc'][0]} = {first['input']!r}: " if first["loc"] else ""
        too_large = first["type"] == "less_than_equal" and first["loc"][0] in _SIZES
        too_large |= isinstance(first.get("ctx", {}).get("error"), TooLargeError)
        raise (TooLargeError if too_large else InputError)(where + subject + reason) from None
