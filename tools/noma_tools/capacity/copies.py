"""More or fewer devices than a site file or a log has: each is a copy of one of theirs.

A copy of a logged device sends the same packets, all shifted by one random time. A free shift would
flatten the bursts of a fleet that reports on the hour, and no shift would make all copies collide.
So the shift is as wide as the log's own bursts, and free only where it has none.
"""

from dataclasses import replace

import numpy as np

from noma_emulator.aloha.scenario import Group
from noma_emulator.config.replay import Replay
from noma_host.arrays import Ints

_BURST_SHARE = 1 / 8
"""A burst is as many packets as this share of the devices."""
_BUSIEST = 0.05
_SHUFFLES = 19
_CLEARLY = 0.9


def _shifted(log: Replay, rows: Ints, shifts: Ints) -> Replay:
    """Return some devices' packets. Those that pass one end of the log come in at the other."""
    starts = np.pad(log.starts, (0, max(rows.max() + 1 - log.devices, 0)), "edge")
    counts = np.diff(starts)[rows]
    ends, device = counts.cumsum(), np.repeat(np.arange(len(rows)), counts)
    frames = log.frames[np.arange(len(device)) + (starts[rows] - ends + counts)[device]]
    moved = (frames + shifts[device]) % (int(log.frames.max()) + 1)
    in_order = np.sort(device << 32 | moved).astype(np.int32)
    return replace(log, starts=np.r_[0, ends], frames=in_order)


def _burst_frames(log: Replay) -> float:
    """Return the frames that a burst takes, at the log's busiest."""
    frames, packets = np.sort(log.frames), max(int(_BURST_SHARE * log.devices), 1)
    spans = frames[packets:] - frames[:-packets]
    return float(np.quantile(spans, _BUSIEST)) if len(spans) else np.inf


def reach_of(log: Replay) -> int | None:
    """Return the most that a copy is shifted, or None if the log is no burstier than by chance."""
    rows, draw = np.arange(log.devices), np.random.default_rng(0)
    shuffles = draw.integers(int(log.frames.max()) + 1, size=(_SHUFFLES, log.devices))
    by_chance = min(_burst_frames(_shifted(log, rows, shifts)) for shifts in shuffles)
    return round(own) if (own := _burst_frames(log)) < _CLEARLY * by_chance else None


def _rows(group: Group, devices: int) -> Ints:
    """Return devices at even steps from the weakest to the strongest, the weakest always."""
    order = np.arange(group.devices)
    if site := group.positions:
        strength = site.gains_db.mean(axis=1) if site.gains_db.size else -site.places.distances
        order = np.argsort(strength, kind="stable")
    return np.sort(order[np.arange(devices) * group.devices // devices])


def resized(group: Group, devices: int, reach: int | None, draw: np.random.Generator) -> Group:
    changes: dict[str, object] = {"devices": devices}
    if group.positions or group.arrivals:
        rows = _rows(group, devices)
        changes["positions"] = group.positions and group.positions.at(rows)
    if log := group.arrivals:
        most = int(log.frames.max()) // 2 if reach is None else reach
        is_further = np.r_[False, rows[1:] == rows[:-1]]
        shifts = is_further * draw.integers(-most, most, devices, endpoint=True)
        changes["arrivals"] = _shifted(log, rows, shifts)
    return group.model_copy(update=changes)
