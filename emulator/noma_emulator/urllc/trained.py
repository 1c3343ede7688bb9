"""A trained scheduler on disk: JSON that holds its settings and a flat list of its weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from noma_emulator.config.settings import Table, read_text
from noma_emulator.results import store
from noma_host.arrays import Floats
from noma_host.errors import InputError
from noma_host.urllc.cell import LEARNERS

NAME = "scheduler.json"


@dataclass(frozen=True)
class Trained:
    text: str = field(repr=False)
    settings: Table = field(compare=False, repr=False)
    weights: Floats = field(compare=False, repr=False)


def trained_text(settings: Table, weights: Floats) -> str:
    about = store.stamp()
    return json.dumps(about | {"settings": settings, "weights": weights.tolist()})


def read_trained(source: object) -> Trained:
    """Return the scheduler in a file, or in the folder of a learner's result."""
    if isinstance(source, Trained):
        return source
    if not isinstance(source, str | Path):
        raise InputError(f"trained = {source!r}: it must be a path")
    path = Path(source) / NAME if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise InputError(f"there is no {path}. Save one by running a learner with --out.")
    text, index = read_text(path), store.read_index(path)
    try:
        settings, weights = dict(index["settings"]), np.array(index["weights"], float)
        if settings["scheduler"] not in LEARNERS or not np.isfinite(weights).all():
            raise ValueError("it holds no learner's weights")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or not a trained scheduler: {error}") from None
    return Trained(text, settings, weights)
