"""The values that a key is varied over: lists, and linear or logarithmic ranges."""

import math
import re
from decimal import Decimal
from typing import Any

import numpy as np

from noma_emulator.config.flags import value_of
from noma_emulator.config.settings import parse_value
from noma_host.errors import InputError

MAX_POINTS = 100_000

_RANGE = re.compile(r"(?:(lin|log):)?([-+.\d][^:]*):([^:]+)(?::([^:]+))?", re.IGNORECASE)
_FORMS = "write START:STOP:STEP, lin:START:STOP:COUNT or log:START:STOP:COUNT"


def from_percent(value: Any) -> Any:
    """Return 0.99 for "99%", and any other value as it is."""
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", value) if isinstance(value, str) else None
    return float(f"{match[1]}e-2") if match else value


def _range(match: re.Match[str], whole: bool) -> list[Any]:
    scale, *texts = match.groups()
    numbers = [parse_value(text) for text in texts if text is not None]
    if not all(type(n) in (int, float) and math.isfinite(n) for n in numbers):
        raise ValueError(_FORMS)
    if scale and len(numbers) < 3:
        raise ValueError(_FORMS)
    start, stop, third = (Decimal(str(number)) for number in [*numbers, 1][:3])
    if not scale and (third == 0 or (stop - start) / third < 0):
        raise ValueError("this step never leads from the start to the stop")
    count = third if scale else int((stop - start) / third) + 1
    if not 1 <= count <= MAX_POINTS or count != int(count):
        raise ValueError(f"a range must have a whole number of values, from 1 to {MAX_POINTS}")
    if not scale:
        values = [float(start + index * third) for index in range(int(count))]
        return [int(value) if value.is_integer() else value for value in values]
    if scale.lower() == "log" and min(start, stop) <= 0:
        raise ValueError("a logarithmic range must be above 0")
    spaced = np.geomspace if scale.lower() == "log" else np.linspace
    values = spaced(float(start), float(stop), int(count)).tolist()
    return list(dict.fromkeys(round(v) if whole else float(f"{v:.6g}") for v in values))


def values_of(key: str, given: Any, whole: bool) -> list[Any]:
    """Return the values of a list, or of a text like "4,8:24:8,log:32:1024:6".

    A range with a count is rounded for a key that is `whole`.
    """
    if isinstance(given, str):
        nested = parse_value(f"[{given}]") if given.lstrip().startswith("[") else None
        given = nested if isinstance(nested, list) else [part.strip() for part in given.split(",")]
    values = []
    for item in given if isinstance(given, list | tuple | range) else [given]:
        if isinstance(item, str) and (match := _RANGE.fullmatch(item)) and "=" not in item:
            try:
                values += _range(match, whole)
            except ValueError as error:
                raise InputError(f"vary {key} = {item}: {error}") from None
        elif item != "":
            values.append(value_of(key, item))
    if not values:
        raise InputError(f"vary {key}: give at least one value")
    return [int(v) if whole and isinstance(v, float) and v.is_integer() else v for v in values]
