"""The colour, marker and dashes of a series. An agent has the same colour in every report."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib import colormaps

Look = dict[str, Any]

# The first six are Okabe and Ito's, which suit colour-blind readers.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#004d40", "#8c510a", "#888888", "#5e3c99", "#b2182b"),
)
_USERS_COLOURS = (
    *("#e7298a", "#808000", "#00c2c7", "#1a237e", "#7cb518", "#b388ff"),
    *("#ff8a80", "#d4c400", "#46606b", "#6d1b4b", "#9b30d9", "#3d5afe"),
)
_AGENTS = "q1 q2 ucb hold share aloha gradient gradient-eps bap-ql serve backoff"
_SCHEDULERS = "balanced q sarsa deep-sarsa-lambda sarsa-lambda oma greedy oma-weak random oma-aware"
_BUILT_IN = {
    name: position
    for names in (_AGENTS, f"{_SCHEDULERS} bound")
    for position, name in enumerate(names.split())
}
_MARKERS = "os^Dv<>Ph*X"
_DASHES = ("-", "--", ":", "-.")
_MOST_VARIANTS_OF_A_COLOUR = 3
_MOST_SHADES = 6
"""That can be told apart without dashes."""

WHOLE: Look = {"color": "#000000", "marker": "o", "linestyle": "-"}
"""Of a whole that has several agents in it."""


def _look(colours: Sequence[str], position: int, variant: int) -> Look:
    marker = _MARKERS[(position + variant) % len(_MARKERS)]
    return {"color": colours[position], "marker": marker, "linestyle": _DASHES[variant % 4]}


def look(style: int) -> Look:
    """Return the look for a position, among series that are not agents."""
    return _look(COLOURS, style % len(COLOURS), style // len(COLOURS))


def ordered_looks(count: int) -> list[Look]:
    """Return looks from dark to light, for series that are a number's values."""
    colours = colormaps["viridis"](np.linspace(0, 0.85, count))
    dashes = _DASHES if count > _MOST_SHADES else _DASHES[:1]
    return [
        look(n) | {"color": tuple(each), "linestyle": dashes[n % len(dashes)]}
        for n, each in enumerate(colours)
    ]


def is_agent(name: str) -> bool:
    return name in _BUILT_IN or name.endswith(".py")


def agents_looks(agents: Mapping[str, str]) -> dict[str, Look]:
    """Return a look for each label, given its agent or scheduler. No two are alike.

    A few variants of an agent share its colour, and differ in dashes and marker. The colour of a
    user's agent follows from its file's name, or is the next that is free.
    """
    names = {label: PurePath(agent).name for label, agent in agents.items()}
    many = {name for name, n in Counter(names.values()).items() if n > _MOST_VARIANTS_OF_A_COLOUR}
    names = {label: label if name in many else name for label, name in names.items()}
    count, places = len(_USERS_COLOURS), dict[str, int]()
    for name in sorted({*names.values()} - _BUILT_IN.keys()):
        first, taken = zlib.crc32(name.encode()), list(places.values())
        places[name] = min(((first + step) % count for step in range(count)), key=taken.count)
    looks, used = {}, Counter[str]()
    for label in sorted(names, key=lambda label: label != names[label]):
        name = names[label]
        colours = COLOURS if name in _BUILT_IN else _USERS_COLOURS
        position = _BUILT_IN[name] if name in _BUILT_IN else places[name]
        looks[label] = _look(colours, position, used[colours[position]])
        used[colours[position]] += 1
    return looks
