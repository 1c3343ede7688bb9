"""What a user may choose about a report's figures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from noma_host.errors import InputError
from noma_tools.reports.page import Section, Size

_INCHES = {"in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72}
_SIZE = re.compile(r"(\d*\.?\d+)(in|cm|mm|pt)?[x×*,](\d*\.?\d+)(in|cm|mm|pt)?")  # noqa: RUF001
_LEAST_INCHES, _MOST_INCHES = 1, 50
_MOST_PANELS, _MOST_PANELS_IF_NAMED = 24, 120


@dataclass(frozen=True)
class View:
    """How to draw a sweep. What is not given follows from its keys and its traffic."""

    x: str | None = None
    y: Sequence[str] = ()
    series: str | None = None
    only: Mapping[str, Any] = field(default_factory=dict)
    x_scale: str | None = None
    y_scale: str | None = None

    def log(self) -> tuple[bool | None, bool | None]:
        scales = {None: None, "log": True, "linear": False}
        for each in (self.x_scale, self.y_scale):
            if each not in scales:
                raise InputError(f"a scale is log or linear, not {each!r}")
        return scales[self.x_scale], scales[self.y_scale]


def names_in(given: str | Sequence[str]) -> list[str]:
    """Return the names in a text with commas, or in several."""
    texts = [given] if isinstance(given, str) else given
    names = (name.strip().lower() for text in texts for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def size_of(given: str | Size | None) -> Size | None:
    """Return a size such as "3.5x2.5" or "88x60mm" in inches."""
    if given is None:
        return None
    text = given if isinstance(given, str) else "x".join(map(str, given))
    if not (match := _SIZE.fullmatch("".join(text.lower().split()))):
        raise InputError(f"write a size as 3.5x2.5 in inches, or as 88x60mm, not as {given!r}")
    unit = match[4] or match[2] or "in"
    size = float(match[1]) * _INCHES[match[2] or unit], float(match[3]) * _INCHES[unit]
    if not all(_LEAST_INCHES <= side <= _MOST_INCHES for side in size):
        raise InputError(
            f"each side of a figure must be {_LEAST_INCHES} to {_MOST_INCHES} inches, not "
            f"{size[0]:.3g} by {size[1]:.3g}. For another unit, write it: 88x60mm."
        )
    return size


def chosen(sections: Sequence[Section], names: Sequence[str]) -> list[Section]:
    """Return the sections with the named figures, or with all that are not too large."""
    known = [figure.name for section in sections for figure in section.figures]
    for name in names:
        if name not in map(str.lower, known):
            listed = ", ".join(known) or "none"
            raise InputError(f"this report has no figure {name!r}. It has: {listed}.")
    kept, most = [], _MOST_PANELS_IF_NAMED if names else _MOST_PANELS
    for section in sections:
        wanted = [each for each in section.figures if each.name.lower() in names or not names]
        notes = list(section.notes)
        if large := [each.name for each in wanted if each.panels > most]:
            advice = "Choose some points with --only KEY=A,B."
            if names:
                raise InputError(f"{large[0]} would need more than {most} panels. {advice}")
            notes.append(
                f"Too large for this page: {', '.join(large)}. Ask for one with --figure. {advice}"
            )
        figures = [each for each in wanted if each.panels <= most]
        kept.append(replace(section, notes=notes, figures=figures))
    return kept
