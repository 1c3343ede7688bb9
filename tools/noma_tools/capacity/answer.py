"""A search's answer, with all that a planner should know before relying on it."""

from collections.abc import Iterator
from typing import Any

from noma_emulator.config.durations import time_text
from noma_emulator.config.settings import normal_key
from noma_emulator.results.record import Record
from noma_tools.capacity.search import Search
from noma_tools.summary import counted
from noma_tools.sweeps.points import Asking

_AT_THAT_LOAD = (
    *("throughput", "delivery_ratio", "on_time", "delay_frames", "delay_s"),
    *("energy_per_packet_uj", "battery_years", "worst_5_percent"),
)
_CUT_OFF = 0.25
"""A run is too short if its end alone takes this much of the misses that are allowed."""
_FEW_RUNS = 12
_FEW_MISSES = 20


def _criterion(search: Search) -> str:
    groups = search.fleet.scenario.groups
    words = {"on time" if g.deadline else "delivered" for g in groups if g.traffic != "saturated"}
    return " or ".join(sorted(words, reverse=True))


def _frames_needed(search: Search, record: Record) -> int | None:
    """Return a run's proper length, if it is too short.

    Even a cell that loses nothing ends with the packets of about one mean delay in its queues.
    """
    cell, allowed = search.fleet.scenario, 1 - search.share
    counted_frames = cell.frames - cell.warmup
    delay = record["mean_delay_frames"] or 0
    if min(record["queued_share"] or 0, delay / counted_frames) <= _CUT_OFF * allowed:
        return None
    return cell.warmup + int(float(f"{2 * delay / (_CUT_OFF * allowed):.2g}"))


def _doubts(search: Search, record: Record, needed: int | None) -> Iterator[str]:
    cell, runs = search.fleet.scenario, record["runs"]
    if needed:
        time = f" ({time_text(needed * cell.frame_ms / 1000)})" if cell.frame_ms else ""
        yield (
            f"The run is too short for this answer to mean much. {record['queued_share']:.2%} of "
            "the packets were still queued at its end, and count as undelivered. Set a deadline, "
            f"or try --frames {needed}{time}."
        )
    if record["packets"] * (1 - search.share) < _FEW_MISSES:
        yield (
            f"{counted(record['packets'], 'packet')} are too few to judge this share. Raise "
            "frames or runs."
        )
    if record["collapses"]:
        yield f"{record['collapses']} of {runs} runs did far worse than the others."
    elif runs < _FEW_RUNS:
        yield (
            f"{runs} runs can hide a collapse that comes in {1 - 0.05 ** (1 / runs):.0%} of all "
            "runs. Raise runs, or leave it out."
        )


def _remarks(search: Search, size: int, record: Record) -> Iterator[str]:
    fleet, criterion = search.fleet, _criterion(search)
    if not size:
        who = "one device" if fleet.least == 1 else "one device in each group"
        yield (
            f"No size passed. Even with {who}, {record['served'] or 0:.2%} were {criterion}, and "
            "the other figures are for that. Look at the SNR, the deadline, the retry limit, the "
            "agent and any other devices."
        )
    if size == search.most:
        yield f"The search ended at its limit of {size:,} devices. The cell may carry more."
    if failed := [n for n, each in search.searched.items() if n < size and not search.passes(each)]:
        sizes = ", ".join(f"{n:,}" for n in sorted(failed))
        yield f"A smaller fleet is not always safe: the search fell short at {sizes} devices."
    for group in fleet.scenario.groups if size else ():
        name = f"{normal_key(group.name)}.{'on_time' if group.deadline else 'delivery_ratio'}"
        own = record["figures"].get(name, {}).get("value")
        if own is not None and own < search.share:
            yield f"The fleet passes as a whole, but the group {group.name} has only {own:.2%}."
    for index in fleet.growing:
        if survey := fleet.scenario.groups[index].positions:
            yield (
                f"Devices stand at the {len(survey):,} places of {survey.sheet.name}, taken evenly "
                "from the weakest to the strongest, and more than once where needed."
            )
        if log := fleet.scenario.groups[index].arrivals:
            shift, reach = "any time, as the log has no bursts", fleet.reaches[index]
            if reach is not None:
                shift = f"up to {counted(reach, 'frame')}, which keeps the log's bursts"
            yield (
                f"Each further device repeats the packets of one in {log.sheet.name}, shifted by "
                f"{shift}. All runs of a seed share those times, so the interval leaves them out."
            )


def _at_that_load(record: Record) -> dict[str, Any]:
    """Return some figures in the form that `noma run --json` gives them."""
    figures: dict[str, Any] = {}
    for name, figure in record["figures"].items():
        outer, _, inner = name.partition(".")
        if outer in _AT_THAT_LOAD and inner:
            figures.setdefault(outer, {})[inner] = figure["value"]
        elif outer in _AT_THAT_LOAD:
            figures[outer] = figure["value"]
    return figures


def _point(size: int, record: Record, seed: int) -> dict[str, Any]:
    keys = ("load", "served", "served_interval", "runs")
    return {"devices": size, "seed": seed} | {k: record[k] for k in keys} | _at_that_load(record)


def answer(search: Search) -> Asking[dict[str, Any]]:
    """Search, confirm, and return what `noma capacity --json` prints."""
    found = yield from search.find()
    size = yield from search.confirm(found)
    interval = yield from search.bounds(size)
    fleet, cell = search.fleet, search.fleet.scenario
    shown = max(size, fleet.least)
    record = search.confirmed[shown]
    needed = _frames_needed(search, record)
    doubts = _doubts(search, record, needed) if needed or interval[1] != 0 else ()
    groups = fleet.at(shown, 1, 0).groups
    curve = [_point(n, each, cell.seed) for n, each in search.searched.items()]
    curve += [_point(n, each, search.confirming_seed) for n, each in search.confirmed.items()]
    return _point(shown, record, search.confirming_seed) | {
        "devices": size,
        "devices_interval": interval,
        "share": search.share,
        "criterion": _criterion(search),
        "growing": [groups[index].name for index in fleet.growing],
        "groups": {group.name: group.devices for group in groups},
        "searched_devices": found,
        "at_limit": size == search.most,
        "too_short": needed is not None,
        "notes": [*_remarks(search, size, record), *doubts],
        "curve": sorted(curve, key=lambda point: point["devices"]),
        "scenario": cell.as_table(),
    }
