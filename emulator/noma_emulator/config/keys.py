"""What a key declares about itself, in its field's annotation, so that it stands in one place.

period: Annotated[Frame, Needs("traffic", ("periodic",))] = 100
send_uj: Annotated[tuple[Energy, ...], Follows("levels", "powers")] = ()
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel

Mark = TypeVar("Mark")


@dataclass(frozen=True)
class Needs:
    """The key has an effect only while another has one of these values."""

    key: str
    values: tuple[str, ...]
    reason: str = "needs {key} = {values}"


class Follows:
    """The key's default depends on these other keys."""

    def __init__(self, *keys: str) -> None:
        self.keys = frozenset(keys)


class Yields:
    """An agent's setting of this name hides the key. Mark each new key so, or it breaks agents."""


@dataclass(frozen=True)
class ReadBy:
    """The key names a file, which this reads. List it in `files.FILE_KEYS` too."""

    reader: Callable[[Any], Any]


@cache
def _metadata(model: type[BaseModel]) -> list[tuple[str, object]]:
    return [(key, mark) for key, field in model.model_fields.items() for mark in field.metadata]


def marked(kind: type[Mark], *models: type[BaseModel]) -> dict[str, Mark]:
    """Return the keys that have a mark of this kind, each with its mark."""
    return {key: mark for each in models for key, mark in _metadata(each) if isinstance(mark, kind)}


def unmet_needs(settings: BaseModel) -> dict[str, str]:
    """Return the keys whose need is not met, each with the reason."""
    return {
        key: need.reason.format(key=need.key, value=value, values=" or ".join(need.values))
        for key, need in marked(Needs, type(settings)).items()
        if (value := getattr(settings, need.key)) not in need.values
    }


def needing(keys: Collection[str], *models: type[BaseModel]) -> set[str]:
    """Return the keys whose effect depends on one of these."""
    return {key for key, need in marked(Needs, *models).items() if need.key in keys}


def number_keys(*models: type[BaseModel]) -> dict[str, type]:
    """Return the keys that take one number, each with `int` or `float`."""

    def kind(annotation: Any) -> Any:
        inner = get_args(annotation)
        is_wrapped = get_origin(annotation) is Annotated or type(None) in inner
        return kind(inner[0]) if is_wrapped else annotation

    kinds = ((key, kind(f.annotation)) for each in models for key, f in each.model_fields.items())
    return {key: each for key, each in kinds if each in (int, float)}
