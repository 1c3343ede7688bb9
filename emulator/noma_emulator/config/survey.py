"""A site file: where its devices stand, and their measured gains."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noma_emulator.config.columns import METRES, Column
from noma_emulator.config.names import Names, names_in, namings, refuse_lost_names
from noma_emulator.config.sheets import Sheet, header_of, kept, numbers_in, refuse_ambiguous_marks
from noma_host.arrays import Floats, Ints
from noma_host.errors import InputError

_PLACES = ("x", "y", "distance", "latitude", "longitude")
_EARTH_RADIUS_M = 6_371_008.8
_STRAYS_SHARE, _STRAYS_M = 0.1, 100
"""A device's rows may stray by this share of its distance, or by this much if they are from GPS."""

Station = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Roster:
    """A site's devices: each row's, and each one's first row."""

    of_row: Ints
    rows: Ints
    names: Names | None

    @property
    def is_log(self) -> bool:
        return len(self.rows) < len(self.of_row)


class Places(NamedTuple):
    """Distances are in `unit`. What the file does not say is NaN."""

    distances: Floats
    angles: Floats
    unit: str = "the file's unit"


@dataclass(frozen=True)
class Survey:
    """A site file as a scenario reads it."""

    sheet: Sheet
    rows: Ints = field(compare=False, repr=False)
    places: Places = field(compare=False, repr=False)
    gains_db: Floats = field(compare=False, repr=False)
    """[device, column]: no column, one, or one for each slot."""
    uses: frozenset[str]
    """Those of `station`, `noise_dbm` and `cell_radius` that have an effect on it."""

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, devices: Ints) -> "Survey":
        """Return the survey of these devices, which may repeat."""
        distances, angles, unit = self.places
        places = Places(distances[devices], angles[devices], unit)
        return replace(
            self, rows=self.rows[devices], places=places, gains_db=self.gains_db[devices]
        )

    def check_fits(self, slots: int, cell_radius: float) -> None:
        gains = {column.kind for column in _gain_columns(self.sheet)}
        if gains - {"gain_db"} and gains != {f"gain_db_{slot}" for slot in range(slots)}:
            raise InputError(
                f"{self.sheet.name}: with {slots} slots, give either gain_db or all of gain_db_0 "
                f"to gain_db_{slots - 1}"
            )
        distances, _, unit = self.places
        share = distances / cell_radius
        checks: list[tuple[Any, str]] = [(share < 0, "a distance cannot be negative")]
        if not self.gains_db.size:
            beyond = (
                f"the device is farther away than cell_radius = {cell_radius:g}. Set cell_radius, "
                f"in {unit}: the farthest is at {distances.max():g}."
            )
            checks += [(share > 1 + 1e-3, beyond)]
            checks += [(share < 1e-9, "the device is at the base station. Move it.")]
        for faulty, problem in checks:
            if faulty.any():
                raise InputError(f"{self.sheet.at(self.rows[faulty.argmax()])}: {problem}")


def _gain_columns(sheet: Sheet) -> list[Column]:
    kinds = {each.kind for each in header_of(sheet).columns if each.kind.startswith("gain")}
    return [sheet.column(kind) for kind in sorted(kinds, key=lambda kind: (len(kind), kind))]


def _is_log(sheet: Sheet, names: Names) -> bool:
    """Return whether rows that share a name are one device, and not devices that share a label."""
    if len(names.keys) + (sheet.cells(names.column) == "")[1:].sum() >= len(sheet):
        return False
    if sheet.has("time", "frame"):
        return True
    places = (sheet.cells(column) for kind in _PLACES for column in sheet.columns(kind))
    if any((cells != cells[names.first_rows[names.of_row]]).any() for cells in places):
        return False
    return sheet.has("snr", "rssi") or names.column.word not in ("name", "tag", "label")


@kept
def _rosters(sheet: Sheet) -> list[Roster]:
    """Return a site's devices, and then, if it is a log, its rows as devices."""
    if not sheet.has(*_PLACES, "snr", "rssi") and not _gain_columns(sheet):
        raise InputError(
            f"{sheet.name} has no header row that places its devices. Name its columns x and y, or "
            "distance, or latitude and longitude, or snr, rssi or gain_db."
        )
    every, found = np.arange(len(sheet)), namings(sheet)
    distinct = (n for n in found if len(n.keys) == len(sheet) and n.column.word != "id")
    names = next(distinct, found[0] if found else None)
    by_row = Roster(every, every, names)
    if not names or not _is_log(sheet, names):
        return [by_row]
    refuse_lost_names(sheet, names)
    return [Roster(names.of_row, names.first_rows, names), by_row]


def roster_of(sheet: Sheet, devices: object = None) -> Roster:
    """Return a site's devices. Where `devices` is the number of its rows, each row is one."""
    return _rosters(sheet)[-1 if devices == len(sheet) else 0]


def _of_each_device(sheet: Sheet, roster: Roster, column: Column, values: Floats) -> Ints:
    """Return the number of values that each device has. In a log, some of its rows may lack one."""
    counts = np.bincount(roster.of_row[~np.isnan(values)], minlength=len(roster.rows))
    sheet.refuse(counts[roster.of_row] == 0, column, "")
    return counts


def _medians(sheet: Sheet, roster: Roster, column: Column, values: Floats) -> Floats:
    counts = _of_each_device(sheet, roster, column, values)
    ordered, sizes = values[np.lexsort((values, roster.of_row))], np.bincount(roster.of_row)
    starts = sizes.cumsum() - sizes
    medians: Floats = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return medians


def _pair(sheet: Sheet, *kinds: str) -> list[Column]:
    if not all(map(sheet.has, kinds)):
        where = f"{sheet.name}, row {header_of(sheet).line}"
        raise InputError(f"{where}: columns {' and '.join(kinds)} must come together")
    return list(map(sheet.column, kinds))


def _east_and_north(sheet: Sheet, columns: list[Column], station: Station) -> list[Floats]:
    """Return each row's metres from the station, along the great circle."""
    if station is None or abs(station[0]) > 90 or abs(station[1]) > 360:
        raise InputError(
            f"{sheet.name} gives latitude and longitude. Give the base station's too, in degrees, "
            "as station = [latitude, longitude]."
        )
    degrees = [numbers_in(sheet, column, True) for column in columns]
    for column, values, most in zip(columns, degrees, (90, 360), strict=True):
        sheet.refuse(abs(values) > most, column, f"is no {column.kind} in degrees")
    if abs(station[0]) + abs(station[1]) > 1:
        no_fix = (degrees[0] == 0) & (degrees[1] == 0)
        sheet.refuse(no_fix, columns[0], "is what a GPS gives with no fix. Empty both cells.")
    home, there = np.radians(station[0]), np.radians(degrees[0])
    apart = np.radians(degrees[1] - station[1])
    east = np.cos(there) * np.sin(apart)
    north = np.cos(home) * np.sin(there) - np.sin(home) * np.cos(there) * np.cos(apart)
    up = np.sin(home) * np.sin(there) + np.cos(home) * np.cos(there) * np.cos(apart)
    metres = _EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up)
    angles = np.arctan2(north, east)
    return [metres * np.cos(angles), metres * np.sin(angles)]


def _lengths(sheet: Sheet, columns: list[Column]) -> tuple[list[Floats], str]:
    """Return each row's lengths in the file's unit, which is the metre if it has several."""
    others = *_gain_columns(sheet), *sheet.columns("distance")
    refuse_ambiguous_marks(sheet, tuple(columns), *others)
    lengths = [numbers_in(sheet, column, True) for column in columns]
    if len(units := {column.unit for column in columns} - {""}) < 2:
        return lengths, units.pop() if units else "the file's unit"
    return [each * METRES[column.unit] for column, each in zip(columns, lengths, strict=True)], "m"


@kept
def _places(sheet: Sheet, roster: Roster, station: Station, has_gains: bool) -> Places:
    unknown, leeway = np.full(len(roster.rows), np.nan), 0
    if sheet.has("x", "y"):
        axes, unit = _lengths(sheet, columns := _pair(sheet, "x", "y"))
        axes = [each - at for each, at in zip(axes, station or (0, 0), strict=True)]
    elif sheet.has("latitude", "longitude") and (
        station or not (has_gains or sheet.has("distance"))
    ):
        columns, unit, leeway = _pair(sheet, "latitude", "longitude"), "m", _STRAYS_M
        axes = _east_and_north(sheet, columns, station)
    elif sheet.has("distance"):
        axes, unit = _lengths(sheet, columns := [sheet.column("distance")])
    else:
        return Places(unknown, unknown)
    for column in columns:
        _of_each_device(sheet, roster, column, numbers_in(sheet, column, True))
    middles = [_medians(sheet, roster, *each) for each in zip(columns, axes, strict=True)]
    distances = np.hypot(*middles) if len(middles) == 2 else middles[0]
    strays = np.linalg.norm(np.array(axes) - np.array(middles)[:, roster.of_row], axis=0)
    sheet.refuse(
        strays > np.maximum(_STRAYS_SHARE * abs(distances), leeway)[roster.of_row],
        columns[0],
        "is far from this device's other rows, and a device stands still. If each row is a device "
        f"of its own, set devices = {len(sheet)}.",
    )
    angles = np.arctan2(middles[1], middles[0]) if len(middles) == 2 else unknown
    return Places(distances, angles, unit)


@kept
def _mean_db(sheet: Sheet, roster: Roster, column: Column) -> Floats:
    """Return each device's mean power, in dB."""
    values = numbers_in(sheet, column, True)
    sheet.refuse(abs(values) > 200, column, "is no gain: that must be within +-200 dB")
    if column.kind == "rssi":
        sheet.refuse(values >= 0, column, "is no received power in dBm, which is below 0")
    if column.kind in ("rssi", "snr") and sheet.has("gateway"):
        gateways = names_in(sheet, sheet.column("gateway"))
        problem = "is a second gateway, and a cell has one. Keep the rows of one."
        sheet.refuse(gateways.of_row != gateways.of_row[0], gateways.column, problem)
    counts = _of_each_device(sheet, roster, column, values)
    if not roster.is_log:
        return values
    means: Floats = np.bincount(roster.of_row, np.nan_to_num(10 ** (values / 10))) / counts
    return (10 * np.log10(means)).round(9)  # So that the order of the rows does not show.


def _measured(sheet: Sheet, roster: Roster, noise_dbm: float | None) -> list[Column]:
    """Return the columns that give the gains. With none, they follow from the path loss."""
    if gains := _gain_columns(sheet):
        return gains
    if sheet.has("rssi") and noise_dbm is not None:
        return [sheet.column("rssi")]
    if sheet.has("snr") and (roster.is_log or not sheet.has("x", "distance")):
        return [sheet.column("snr")]
    if not sheet.has(*_PLACES):
        raise InputError(
            f"{sheet.name} gives RSSI in dBm. Give the base station's noise too, as "
            "noise_dbm = -117."
        )
    for column in (*sheet.columns("snr"), *sheet.columns("rssi"))[:1]:
        how = "name it gain_db" if column.kind == "snr" else "set noise_dbm"
        logging.getLogger(__name__).warning(
            "%s: gains follow from the distances. To use %s instead, %s.",
            *(sheet.name, column.title, how),
        )
    return []


@kept
def survey_of(sheet: Sheet, roster: Roster, station: Station, noise_dbm: float | None) -> Survey:
    columns = _measured(sheet, roster, noise_dbm)
    places = _places(sheet, roster, station, bool(columns))
    gains: NDArray[Any] = np.array([_mean_db(sheet, roster, column) for column in columns])
    gains = gains.reshape(-1, len(roster.rows)).T
    uses = {
        "noise_dbm": any(column.kind == "rssi" for column in columns),
        "station": not np.isnan(places.angles[0]),
        "cell_radius": not np.isnan(places.distances[0]),
    }
    gains = gains - noise_dbm if uses["noise_dbm"] else gains
    return Survey(sheet, roster.rows, places, gains, frozenset(filter(uses.get, uses)))
