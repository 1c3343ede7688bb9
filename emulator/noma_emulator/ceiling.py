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
_MOVES_FOR_A_SEAT = 2500
_FIRST_HEAT, _LAST_HEAT = 0.1, 0.001
_MOST_SEATS = 3600
"""In all the runs for which a result's ceiling is worked out."""


def _slot_value(seats: Ints, slot: int, gains: Floats, powers: Floats, threshold: float) -> float:
    levels = len(powers)
    total, p, c = 0.0, 1.0, 0.0
    for level in range(levels - 1, -1, -1):
        if seats[slot * levels + level] != _NOBODY:
            p, c = decode_too(p, c, powers[level] * gains[seats[slot * levels + level]], threshold)
            chance = p * math.exp(-c)
            for below in range(level):
                if seats[slot * levels + below] != _NOBODY:
                    chance = interfere(
                        chance, c, powers[below] * gains[seats[slot * levels + below]]
                    )
            total += chance
    return total


def _move(seats: Ints, seat_of: Ints, seat: int, device: int) -> None:
    """Put a device, or nobody, on a seat. Whoever was there gets the device's old one, if any."""
    ousted, old_seat = seats[seat], seat_of[device] if device != _NOBODY else _NOBODY
    if ousted != _NOBODY:
        seat_of[ousted] = old_seat
    if old_seat != _NOBODY:
        seats[old_seat] = ousted
    seats[seat] = device
    if device != _NOBODY:
        seat_of[device] = seat


def _anneal(gains: Floats, powers: Floats, threshold: float, seats: Ints, seat_of: Ints) -> float:
    """Fill `seats` and return their packets per frame. `gains` is sorted, strongest first."""
    levels, key = len(powers), np.uint64(1)
    values = np.zeros(len(seats) // levels)
    moves = _MOVES_FOR_A_SEAT * len(seats)
    for move in range(moves):
        seat = int(draws.uniform(key, move, 0) * len(seats))
        # Any of the strongest devices, or nobody; now and then a weaker one.
        reach = min(len(gains), len(seats) << (3 if move % 8 == 0 else 0))
        device = int(draws.uniform(key, move, 1) * reach * 1.1)
        device = device if device < reach else _NOBODY
        ousted, old_seat = seats[seat], seat_of[device] if device != _NOBODY else _NOBODY
        slot = seat // levels
        other = old_seat // levels if old_seat != _NOBODY else slot
        _move(seats, seat_of, seat, device)
        here = _slot_value(seats, slot, gains, powers, threshold)
        there = _slot_value(seats, other, gains, powers, threshold) if other != slot else here
        gain = here - values[slot] + (there - values[other]) * (other != slot)
        heat = _FIRST_HEAT * (_LAST_HEAT / _FIRST_HEAT) ** (move / moves)
        if gain > -heat * draws.exponential(key, move, 2):
            values[slot], values[other] = here, there
        else:
            _move(seats, seat_of, seat, ousted)
            if old_seat != _NOBODY:
                _move(seats, seat_of, old_seat, device)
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
    seats, seat_of = np.full(slots * len(powers), _NOBODY), np.full(len(gains), _NOBODY)
    radio = np.array(powers, float), from_db(threshold_db)
    packets = kernel(_anneal)(gains[order], *radio, seats, seat_of)
    actions = np.empty_like(seat_of)
    actions[order] = seat_of + 1
    return packets / slots, actions


def _is_plain(table: dict[str, Any]) -> bool:
    changes = ("event", "jammer", "replace_rate", "leave_rate", "cancellation_residue")
    kinds = table.get("fading", "rayleigh"), table.get("traffic", "saturated")
    return kinds == ("rayleigh", "saturated") and not any(map(table.get, changes))


def ceiling(result: Result) -> Floats:
    """Return the ceiling of a result's first runs; of none if the closed form does not cover it."""
    cell = result.scenario
    if not all(map(_is_plain, (cell, *result.groups))) or result.gains_differ_by_slot:
        return np.zeros(0)
    runs = result.mean_gains[: min(100, _MOST_SEATS // (cell["slots"] * cell["levels"]))]
    radio = cell["slots"], cell["powers"], cell["threshold_db"]
    return np.array([best_assignment(gains, *radio)[0] for gains in runs])
