"""The best fixed assignment that annealing finds when it knows every mean gain.

It is a yardstick for agents, not a proven bound.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from noma_emulator.aloha.result import Result
from noma_emulator.analysis import decode_too, interfere
from noma_host import draws
from noma_host.arrays import Floats, Ints
from noma_host.channel import from_db
from noma_host.jit.compiled import kernel
from noma_host.levels import PAPER_POWERS

_NOBODY = -1
_MOVES_FOR_AN_ACTION = 2500
_FIRST_HEAT, _LAST_HEAT = 0.1, 0.001
_MOVE_WORK = 30
"""A move's own cost. Valuing its slots adds about one for each pair of levels."""
_MOST_RUNS, _MOST_ACTIONS, _MOST_WORK = 100, 3600, 600_000
"""In all the runs for which a result's ceiling is worked out. That work takes a few seconds."""


def _slot_value(holders: Ints, slot: int, gains: Floats, powers: Floats, threshold: float) -> float:
    levels = len(powers)
    total, p, c = 0.0, 1.0, 0.0
    for level in range(levels - 1, -1, -1):
        if holders[slot * levels + level] != _NOBODY:
            p, c = decode_too(
                p, c, powers[level] * gains[holders[slot * levels + level]], threshold
            )
            chance = p * math.exp(-c)
            for below in range(level):
                if holders[slot * levels + below] != _NOBODY:
                    chance = interfere(
                        chance, c, powers[below] * gains[holders[slot * levels + below]]
                    )
            total += chance
    return total


def _move(holders: Ints, action_of: Ints, action: int, device: int) -> None:
    """Put a device, or nobody, on an action. Its holder gets the device's old one, if any."""
    ousted, old_action = holders[action], action_of[device] if device != _NOBODY else _NOBODY
    if ousted != _NOBODY:
        action_of[ousted] = old_action
    if old_action != _NOBODY:
        holders[old_action] = ousted
    holders[action] = device
    if device != _NOBODY:
        action_of[device] = action


def _anneal(
    gains: Floats, powers: Floats, threshold: float, holders: Ints, action_of: Ints
) -> float:
    """Fill `holders` and return their packets per frame. `gains` is sorted, strongest first.

    Actions count from 0 here. `holders` has each one's device, and `action_of` each device's.
    """
    levels, key = len(powers), np.uint64(1)
    values = np.zeros(len(holders) // levels)
    moves = _MOVES_FOR_AN_ACTION * len(holders)
    for move in range(moves):
        action = int(draws.uniform(key, move, 0) * len(holders))
        # Any of the strongest devices, or nobody; now and then a weaker one.
        reach = min(len(gains), len(holders) << (3 if move % 8 == 0 else 0))
        device = int(draws.uniform(key, move, 1) * reach * 1.1)
        device = device if device < reach else _NOBODY
        ousted, old_action = holders[action], action_of[device] if device != _NOBODY else _NOBODY
        slot = action // levels
        other = old_action // levels if old_action != _NOBODY else slot
        _move(holders, action_of, action, device)
        here = _slot_value(holders, slot, gains, powers, threshold)
        there = _slot_value(holders, other, gains, powers, threshold) if other != slot else here
        gain = here - values[slot] + (there - values[other]) * (other != slot)
        heat = _FIRST_HEAT * (_LAST_HEAT / _FIRST_HEAT) ** (move / moves)
        if gain > -heat * draws.exponential(key, move, 2):
            values[slot], values[other] = here, there
        else:
            _move(holders, action_of, action, ousted)
            if old_action != _NOBODY:
                _move(holders, action_of, old_action, device)
    return values.sum()  # type: ignore[no-any-return]


def best_assignment(
    mean_gains: ArrayLike,
    slots: int = 4,
    powers: Sequence[float] = PAPER_POWERS,
    threshold_db: float = -3.0,
) -> tuple[float, Ints]:
    """Return the packets per slot of the best assignment found, and each device's action in it."""
    gains = np.asarray(mean_gains, float)
    order = np.argsort(-gains)
    holders, action_of = np.full(slots * len(powers), _NOBODY), np.full(len(gains), _NOBODY)
    radio = np.array(powers, float), from_db(threshold_db)
    packets = kernel(_anneal)(gains[order], *radio, holders, action_of)
    actions = np.empty_like(action_of)
    actions[order] = action_of + 1
    return packets / slots, actions


def _is_plain(settings: dict[str, Any]) -> bool:
    changes = ("event", "jammer", "replace_rate", "leave_rate", "cancellation_residue")
    kinds = settings.get("fading", "rayleigh"), settings.get("traffic", "saturated")
    radio = settings.get("receiver"), settings.get("power_control")
    if "strongest-first" in radio or "inversion" in radio:
        return False
    return kinds == ("rayleigh", "saturated") and not any(map(settings.get, changes))


def ceiling(result: Result) -> Floats:
    """Return the ceiling of a result's first runs.

    There are none if the closed form does not cover the cell, or if one run is too much work.
    """
    cell = result.scenario
    if not all(map(_is_plain, (cell, *result.groups))) or result.gains_differ_by_slot:
        return np.zeros(0)
    actions = cell["slots"] * cell["levels"]
    work = actions * (_MOVE_WORK + cell["levels"] ** 2)
    runs = result.mean_gains[: min(_MOST_RUNS, _MOST_ACTIONS // actions, _MOST_WORK // work)]
    radio = cell["slots"], cell["powers"], cell["threshold_db"]
    return np.array([best_assignment(gains, *radio)[0] for gains in runs])
