"""Keeps the numbers of a scenario saved in format 1, whose site file would read otherwise today.

Format 1 made a device of every row, converted no unit, took any quotes, and knew few columns.
"""

import logging
import re
from array import array
from contextlib import suppress

import numpy as np

from noma_emulator.config.settings import Table
from noma_emulator.config.sheets import Sheet, header_of, read_sheet, rows_of, sheet_of
from noma_emulator.config.survey import roster_of, survey_of
from noma_host.arrays import Floats
from noma_host.errors import InputError

_KNOWN = re.compile(r"\W*((x|y|distance)([\W_]+k?m)?|gain[\W_]+db([\W_]+\d+)?)\W*", re.IGNORECASE)


def _as_it_was_read(sheet: Sheet) -> Sheet:
    columns = [each for each in header_of(sheet).columns if _KNOWN.fullmatch(each.title)]
    rows = ([row[c.position] for c in columns] for row in rows_of(sheet, array("i"), trusting=True))
    lines = map(";".join, ([column.kind for column in columns], *rows))
    return sheet_of(f"format-1-{sheet.name}", "\n".join(lines) + "\n")


def _numbers(sheet: Sheet, devices: object) -> Floats:
    survey = survey_of(sheet, roster_of(sheet, devices), None, None)
    return np.column_stack([survey.places.distances, survey.places.angles, survey.gains_db])


def with_its_site(group: Table) -> Table:
    """Return a saved group, with its site file read: a plain copy of it, if that is needed."""
    if not isinstance(path := group.get("positions"), str):
        return group
    try:
        plain = _as_it_was_read(sheet := read_sheet(path))
        then = _numbers(plain, None)
    except InputError:  # Resolving says what is wrong, unless a flag replaces the file.
        return group
    if len(then) != group["devices"]:  # The file was changed since.
        return group
    with suppress(InputError):
        if np.array_equal(_numbers(sheet, len(then)), then, equal_nan=True):
            return group | {"positions": sheet}
    logging.getLogger(__name__).warning(
        "%s is read as when this scenario was saved, which may have been wrongly. To read it anew, "
        "add --set positions=%s.",
        *(sheet.name, path),
    )
    return group | {"positions": plain}
