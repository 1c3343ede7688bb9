"""A log of packets, as the frames in which each device's packets arrive."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from noma_emulator.config.names import Names, names_in, namings, refuse_lost_names
from noma_emulator.config.sheets import Sheet, kept, numbers_in, refuse_ambiguous_marks, sheet_of
from noma_emulator.config.survey import Roster, roster_of
from noma_emulator.config.times import times_in
from noma_host.arrays import Counts, Floats, Ints
from noma_host.errors import InputError

_NUMBER = re.compile(r"0|-?[1-9]\d{0,6}")
_ONE_PACKET_US = 500_000
"""Rows of a device that are this close, from two gateways, are of one packet."""


@dataclass(frozen=True)
class Replay:
    """Device d's packets arrive in frames[starts[d] : starts[d + 1]], which are in order."""

    sheet: Sheet
    starts: Ints = field(compare=False, repr=False)
    frames: Counts = field(compare=False, repr=False)

    @property
    def devices(self) -> int:
        return len(self.starts) - 1


@kept
def senders_in(sheet: Sheet) -> Names:
    """Return the names of the devices that send a log's packets."""
    if not sheet.has("device") or not sheet.has("frame", "time", "date"):
        raise InputError(
            f"{sheet.name} has no header row of a log. Name one column device, and another frame "
            "or time."
        )
    names = next(iter(namings(sheet)), None) or names_in(sheet, sheet.columns("device")[0])
    refuse_lost_names(sheet, names)
    if names.column.word == "id" and len(names.keys) == len(sheet):
        raise InputError(f"{sheet.name}: id could be a packet's. Name the devices' column device.")
    return names


def are_numbers(names: Names) -> bool:
    """Return whether these count the devices from 0. Under another title, digits are a name."""
    return names.column.word == "device" and all(map(_NUMBER.fullmatch, names.keys))


def _by_name(sheet: Sheet, site: Sheet, roster: Roster) -> tuple[Names, Ints]:
    """Return the log's names that a site file knows most of, with each one's device or -1."""
    matches = []
    for theirs in namings(site):
        listed = {theirs.keys[n]: device for device, n in enumerate(theirs.of_row[roster.rows])}
        for ours in namings(sheet) if len(listed) == len(roster.rows) else ():
            if ours.column.word != "id" or ours.column == senders_in(sheet).column:
                matches.append((ours, np.array([listed.get(key, -1) for key in ours.keys])))
    nothing = senders_in(sheet), np.full(len(senders_in(sheet).keys), -1)
    return max([nothing, *matches], key=lambda match: (match[1] >= 0)[match[0].of_row].sum())


@kept
def _devices(sheet: Sheet, site: Sheet | None, roster: Roster | None) -> Ints:
    """Return each row's device."""
    names = senders_in(sheet)
    if site is not None and roster:
        matched, devices = _by_name(sheet, site, roster)
        has_numbers = any(all(map(str.isdigit, each.keys)) for each in namings(site))
        if (devices >= 0).all() or has_numbers or not are_numbers(names):
            problem = f"is no device of {site.name}, which must name each once. Add it there."
            sheet.refuse(devices[matched.of_row] < 0, matched.column, problem)
            return devices[matched.of_row]
    if not are_numbers(names):
        return names.of_row
    numbers: Ints = np.array(names.keys, np.int64)[names.of_row]
    sheet.refuse(numbers < 0, names.column, "is no device: they count from 0")
    if site is not None and roster:
        problem = f"is no device of {site.name}, which has 0 to {len(roster.rows) - 1}"
        sheet.refuse(numbers >= len(roster.rows), names.column, problem)
    return numbers


def _has_times(sheet: Sheet, frame_ms: float | None) -> bool:
    return sheet.has("time", "date") and (frame_ms is not None or not sheet.has("frame"))


def first_time(sheet: Sheet) -> int | None:
    """Return the microsecond of a log's first packet, if it is dated."""
    senders_in(sheet)
    if sheet.has("frame") or not times_in(sheet).are_dated:
        return None
    return int(times_in(sheet).microseconds.min())


@kept
def _refuse_echoes(sheet: Sheet) -> None:
    gateways, times = names_in(sheet, sheet.column("gateway")), times_in(sheet).microseconds
    order = np.lexsort((times, devices := senders_in(sheet).of_row))
    echoes = np.zeros(len(sheet), bool)
    echoes[order[1:]] = (np.diff(devices[order]) == 0) & (np.diff(gateways.of_row[order]) != 0)
    echoes[order[1:]] &= np.diff(times[order]) < _ONE_PACKET_US
    problem = "heard a packet that another row has too. Keep one row for each packet."
    sheet.refuse(echoes, gateways.column, problem)


def _frames(sheet: Sheet, frame_ms: float | None, start: int | None) -> Floats:
    """Return each row's frame."""
    if _has_times(sheet, frame_ms):
        if frame_ms is None:
            raise InputError(
                f"{sheet.name} gives times, which need a frame's length. Set frame_ms."
            )
        if sheet.has("gateway"):
            _refuse_echoes(sheet)
        times, are_dated = times_in(sheet)
        elapsed = (times - (start or 0) * are_dated).astype(np.float64)
        timed: Floats = np.floor_divide(elapsed, round(1000 * frame_ms, 9))
        if not sheet.has("frame"):
            return timed
    refuse_ambiguous_marks(sheet, (column := sheet.column("frame"),))
    frames, is_grouped = numbers_in(sheet, column), np.strings.endswith(sheet.cells(column), ".000")
    sheet.refuse(
        (frames < 0) | (frames % 1 > 0) | is_grouped, column, "is no frame: they count 0, 1, 2"
    )
    if _has_times(sheet, frame_ms):
        problem = f"does not fit the row's time at frame_ms = {frame_ms:g}. Delete either column."
        sheet.refuse(abs(frames - frames[0] - timed + timed[0]) > 1, column, problem)
    return frames


@kept
def replay_of(
    sheet: Sheet,
    site: Sheet | None,
    roster: Roster | None,
    frame_ms: float | None,
    start: int | None,
    most_frames: int,
) -> Replay:
    """Return a log's packets. Dated ones count their frames from the microsecond `start`."""
    devices, frames = _devices(sheet, site, roster), _frames(sheet, frame_ms, start)
    if frames.max() >= most_frames:
        raise InputError(
            f"{sheet.at(frames.argmax())}: this packet comes in frame {frames.max():,.0f}, past "
            f"the limit of {most_frames:,}. Shorten the log, or lengthen frame_ms."
        )
    in_order = np.sort(devices << 32 | frames.astype(np.int64))
    return Replay(sheet, np.r_[0, np.bincount(devices).cumsum()], in_order.astype(np.int32))


@kept
def say_what_is_left(sheet: Sheet, left: int, needed: int) -> None:
    """Say once that some of a log's packets come after the last frame."""
    logging.getLogger(__name__).warning(
        "%s: %s of its %s packets come after the last frame, and are not offered. Leave frames out "
        "to play all %s frames.",
        *(sheet.name, f"{left:,}", f"{len(sheet):,}", f"{needed:,}"),
    )


def device_names(group: Mapping[str, Any], files: Mapping[str, str]) -> list[str]:
    """Return the names of a saved group's first devices, as far as its files give them."""
    site, log = (group.get(key, "") for key in ("positions", "arrivals"))
    with suppress(InputError):  # A result of format 1 may hold a file that is refused today.
        if site in files:
            roster = roster_of(sheet := sheet_of(site, files[site]), group["devices"])
            return list(sheet.cells(roster.names.column)[roster.rows]) if roster.names else []
        if log in files:
            names = senders_in(sheet := sheet_of(log, files[log]))
            if not are_numbers(names):
                return list(sheet.cells(names.column)[names.first_rows])
    return []
