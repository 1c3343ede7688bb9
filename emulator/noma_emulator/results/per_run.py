"""What both systems' results share: arrays, some of which have the run as their first axis."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

PER_RUN = {"per_run": True}
"""The metadata of a field whose first axis is the run."""


def joined(parts: Sequence[Any]) -> dict[str, Any]:
    """Return each per-run field of some results, with all their runs in order."""
    names = [each.name for each in fields(parts[0]) if each.metadata == PER_RUN]
    return {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}


def arrays_of(result: object) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)}
