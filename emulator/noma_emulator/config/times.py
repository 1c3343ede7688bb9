"""The times in a log: timestamps as servers and spreadsheets write them, or numbers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from noma_emulator.config.columns import MICROSECONDS, Column
from noma_emulator.config.sheets import (
    Sheet,
    Texts,
    kept,
    number_in,
    numbers_in,
    refuse_ambiguous_marks,
)
from noma_host.arrays import Floats, Ints
from noma_host.errors import InputError

_UNIX_US = 3e14, 1e16
"""1979 to 2286. No number is in this range in two of the units s, ms, us and ns."""
_SPREADSHEET_DAYS = 36_526, 55_000
_AS_ISO = "Write times as 2024-02-01T09:30:00Z."
_STAMP = re.compile(
    r"(?P<day>[^:]+)(?<![T, _])(?:[T, _]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?(?: UTC)?)?"
)
_DAYS = [
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %d %b %Y"),
]
_EPOCHS = {False: datetime(1970, 1, 1), True: datetime(1970, 1, 1, tzinfo=UTC)}


class Times(NamedTuple):
    """Each row's time in microseconds: from 1970 if they are dated, or else from the start."""

    microseconds: Ints
    are_dated: bool


def _from_numbers(sheet: Sheet, column: Column) -> Times:
    refuse_ambiguous_marks(sheet, (column,))
    values = numbers_in(sheet, column)
    sheet.refuse(values < 0, column, "is before the start")
    middle, (early, late) = float(np.median(values)), _UNIX_US
    units = [column.unit] if column.unit in MICROSECONDS else ["s", "ms", "us", "ns"]
    unix = next((unit for unit in units if early <= middle * MICROSECONDS[unit] < late), None)
    if not unix and len(units) > 1:
        are_days = _SPREADSHEET_DAYS[0] < values.min() <= values.max() < _SPREADSHEET_DAYS[1]
        if are_days or column.word not in ("time", "elapsed", "t"):
            problem = "is no Unix time. Give its unit in the header, as time_s or time_ms."
            sheet.refuse(values >= 0, column, problem + f" {_AS_ISO}" * bool(are_days))
    times = values * MICROSECONDS[unix or units[0]]
    strays = (times < early) | (times >= late) if unix else times >= early
    sheet.refuse(strays, column, "is not in the unit of the other rows, or is no time")
    return Times(np.rint(times).astype(np.int64), bool(unix))


def _day(text: str, form: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(re.sub(r"[-/., ]+", " ", text).strip(), form)
    return None


def _days(sheet: Sheet, column: Column, rows: dict[str, int]) -> dict[str, datetime]:
    """Return the day of each text, in the one form that fits them all. `rows` has their places."""
    days = {text: day for text in rows if (day := _day(text, _DAYS[0]))}
    readings: dict[str, dict[str, datetime]] = {form: {} for form in _DAYS[1:]}
    others = [text for text in rows if text not in days]
    for text in others:
        fitting = {form: day for form in readings if (day := _day(text, form))}
        if not fitting:
            where = sheet.at(rows[text], column)
            raise InputError(f"{where}: {text[:60]!r} is no date like the others. {_AS_ISO}")
        readings = {form: readings[form] for form in fitting}
        for form, day in fitting.items():
            readings[form][text] = day
    first, *rivals = readings.values()
    for text in others:  # Where dots are used, the day comes first.
        if "." not in text and any(rival[text] != first[text] for rival in rivals):
            where = sheet.at(rows[text], column)
            raise InputError(f"{where}: {text!r} could start with the day or the month. {_AS_ISO}")
    return days | first


def _in_any_form(sheet: Sheet, column: Column, cells: Texts) -> Floats:
    """Return the seconds of timestamps that are not ISO's: each one's clock, plus its day."""
    rows: dict[str, int] = {}
    first_of_day = np.empty(len(cells), np.int64)

    def clocks() -> Iterator[datetime]:
        for row, cell in enumerate(cells):
            match = _STAMP.fullmatch(" ".join(cell[:80].upper().split()))
            if not match:
                problem = f"{cell[:60]!r} is no date and time, or its zone is unknown"
                raise InputError(f"{sheet.at(row, column)}: {problem}. {_AS_ISO}")
            day, hour, rest, half, utc, offset = match.groups("")
            first_of_day[row] = rows.setdefault(day, row)
            hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour or 0)
            try:
                yield datetime.fromisoformat(
                    f"1970-01-01T{hours:02}{rest}{offset or (utc and 'Z')}"
                )
            except ValueError as error:
                raise InputError(f"{sheet.at(row, column)}: {error}") from None

    seconds, midnights = _seconds(sheet, column, clocks()), np.zeros(len(cells))
    for text, day in _days(sheet, column, rows).items():
        midnights[rows[text]] = (day - _EPOCHS[False]).total_seconds()
    return seconds + midnights[first_of_day]


def _seconds(sheet: Sheet, column: Column, stamps: Iterator[datetime]) -> Floats:
    first = next(stamps)
    epoch = _EPOCHS[has_zone := first.tzinfo is not None]
    seconds = np.empty(len(sheet))
    seconds[0] = (first - epoch).total_seconds()
    for row, stamp in enumerate(stamps, 1):
        try:
            seconds[row] = (stamp - epoch).total_seconds()
        except TypeError:
            problem = "no time zone, but the first has one"
            problem = problem if has_zone else "a time zone, but the first has none"
            raise InputError(
                f"{sheet.at(row, column)}: this time has {problem}. Give every row its zone, as Z "
                "or +01:00."
            ) from None
    return seconds


@kept
def times_in(sheet: Sheet) -> Times:
    """Return the times of a sheet with a column of times, of dates, or of each."""
    column = sheet.column("time" if sheet.has("time") else "date")
    cells = sheet.cells(column)
    sheet.refuse(cells == "", column, "")
    if not np.isnan(number_in(cells[0])):
        return _from_numbers(sheet, column)
    if sheet.has("date") and re.match(r"\d\d?:", cells[0]):
        cells = sheet.cells(sheet.column("date")) + " " + cells
    if not any(re.search(r":|\dT\d", cell) for cell in cells):
        sheet.refuse(cells != "", column, f"is not a number, and has no time of day. {_AS_ISO}")
    try:
        seconds = _seconds(sheet, column, map(datetime.fromisoformat, cells))
    except InputError:
        raise
    except ValueError:
        seconds = _in_any_form(sheet, column, cells)
    times = np.rint(seconds * 1e6).astype(np.int64)
    if np.median(times) >= _UNIX_US[0]:
        sheet.refuse(times < _UNIX_US[0], column, "is from a clock that was not set. Mend the row.")
    return Times(times, True)
