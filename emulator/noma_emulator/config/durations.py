"""Times in place of frames, such as "2 h", and rates such as "1 / 2 h", given a frame's length."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pydantic import BaseModel

from noma_emulator.config.keys import marked
from noma_emulator.config.settings import Table
from noma_host.errors import InputError

MILLISECONDS = {
    name: length
    for names, length in (
        ("ms millisecond milliseconds", 1),
        ("s sec secs second seconds", 1000),
        ("min mins minute minutes", 60_000),
        ("h hr hrs hour hours", 3_600_000),
        ("d day days", 86_400_000),
        ("week weeks", 604_800_000),
        ("year years", 31_557_600_000),
    )
    for name in names.split()
}
_NUMBER = r"(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e[-+]?\d{1,2})?"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_RATE = re.compile(rf"({_NUMBER})\s*(?:/|per|in|every)\s*(.+)")
_UNITS = "The units are ms, s, min, h, d, week and year."


@dataclass(frozen=True)
class InFrames:
    """The key counts frames, and takes a time too. That goes to the nearest frame, or `down`."""

    down: bool = False


class PerFrame:
    """The key is a chance in each frame, and takes a number in a time too."""


def milliseconds(text: str) -> Fraction | None:
    """Return the length of a time such as "1 h 30 min", or None if the text is not one."""
    parts = _PART.findall(plain := text.strip().lower())
    if not parts or _PART.sub("", plain) or any(unit not in MILLISECONDS for _, unit in parts):
        return None
    return sum((Fraction(number) * MILLISECONDS[unit] for number, unit in parts), Fraction())


def _is_a_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _length_of(frame_ms: float | None) -> Fraction:
    if frame_ms is None:
        raise ValueError("a time needs the length of a frame. Set frame_ms.")
    return Fraction(str(frame_ms))


def _frames(value: Any, mark: InFrames, frame_ms: float | None) -> Any:
    if isinstance(value, list):
        return [_frames(each, mark, frame_ms) for each in value]
    if not isinstance(value, str) or _is_a_number(value):
        return value
    if (length := milliseconds(value)) is None:
        raise ValueError(f'write a number of frames, or a time such as "1.5 s". {_UNITS}')
    exact = length / _length_of(frame_ms)
    if 0 < exact < 1:
        raise ValueError(f"that is less than a frame of {frame_ms:g} ms")
    return math.floor(exact + (0 if mark.down else Fraction(1, 2)))


def _chance(value: Any, frame_ms: float | None) -> Any:
    if not isinstance(value, str) or _is_a_number(value):
        return value
    match = _RATE.fullmatch(value.strip().lower())
    length = match and (milliseconds(match[2]) or milliseconds(f"1 {match[2]}"))
    if not match or not length:
        raise ValueError(f'write a chance in each frame, or a rate such as "1 / 2 h". {_UNITS}')
    if (chance := Fraction(match[1]) * _length_of(frame_ms) / length) > 1:
        raise ValueError(f"that is more than one in a frame of {frame_ms:g} ms")
    return float(chance)


def in_frames(
    table: Mapping[str, Any], model: type[BaseModel], frame_ms: float | None, where: str = ""
) -> Table:
    """Return a table whose times and rates are in frames. `where` starts a refusal's message."""
    counts, chances, converted = marked(InFrames, model), marked(PerFrame, model), dict(table)
    for key, value in table.items():
        try:
            if key in counts:
                converted[key] = _frames(value, counts[key], frame_ms)
            elif key in chances:
                converted[key] = _chance(value, frame_ms)
        except ValueError as error:
            raise InputError(f"{where}{key} = {value!r}: {error}") from None
    return converted


def time_text(seconds: float) -> str:
    """Return a time in the unit that suits it, to three figures."""
    units = ("year", "d", "h", "min", "s", "ms")
    unit = next((u for u in units if 1000 * seconds >= 2 * MILLISECONDS[u]), "ms")
    unit = "s" if 1 <= seconds < 2 else unit
    number = float(f"{1000 * seconds / MILLISECONDS[unit]:.3g}")
    return f"{number:,.10g} {unit}" + "s" * (unit == "year")
