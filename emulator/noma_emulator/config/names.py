"""The devices that a column of a sheet names."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

from noma_emulator.config.columns import Column
from noma_emulator.config.sheets import Sheet, kept
from noma_host.arrays import Ints

_EUI = re.compile(r"(?:eui-|0x|\\x)?((?:[\da-f]{2}[-: ]?){7}[\da-f]{2})")
_FLOAT = re.compile(r"\d+(?:\.(\d+))?(?:e\+(\d\d))?")
_LOST = {
    r"\d(?:[.,]\d+)?e\+\d+": "is a name that a spreadsheet has rounded. Import it as text.",
    r"|nan|n/a|null|none|-?inf|#n/a|#.*[!?]": "stands for a missing name. Mend the row.",
    r"(?s).*[\x00-\x1f].*": "has a control character. Mend the row.",
}


@dataclass(frozen=True)
class Names:
    """A column's names in their sorted order, so that the order of the rows does not matter."""

    column: Column
    keys: list[str]
    """Each name in the form in which it is compared."""
    of_row: Ints
    first_rows: Ints


def _key(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold()
    if eui := _EUI.fullmatch(name):
        return re.sub("[-: ]", "", eui[1])
    number = None if name.isdigit() else _FLOAT.fullmatch(name)
    if number and len(number[1] or "") >= int(number[2] or 0) and float(name).is_integer():
        return str(int(float(name)))  # As pandas and numpy.savetxt write a whole number.
    return name


@kept
def names_in(sheet: Sheet, column: Column) -> Names:
    spellings: dict[str, int] = defaultdict(count().__next__)
    of_row = np.fromiter(map(spellings.__getitem__, sheet.cells(column)), np.int64, len(sheet))
    spelled = list(map(_key, spellings))
    keys = sorted({*spelled}, key=lambda key: (len(key) * key.isdigit(), key))
    numbers = {key: number for number, key in enumerate(keys)}
    of_row = np.array([numbers[key] for key in spelled])[of_row]
    first_rows = np.full(len(keys), len(sheet))
    np.minimum.at(first_rows, of_row, np.arange(len(sheet)))
    return Names(column, keys, of_row, first_rows)


def namings(sheet: Sheet) -> list[Names]:
    """Return each column that names devices, the most trusted first, and those with gaps last."""
    found = (names_in(sheet, column) for column in sheet.columns("device"))
    return sorted((each for each in found if each.keys != [""]), key=lambda each: not each.keys[0])


def refuse_lost_names(sheet: Sheet, names: Names) -> None:
    """Refuse names by which rows cannot be told apart."""
    for pattern, problem in _LOST.items():
        lost = np.fromiter(map(bool, map(re.compile(pattern).fullmatch, names.keys)), bool)
        sheet.refuse(lost[names.of_row], names.column, problem)
