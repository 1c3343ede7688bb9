"""Positions or measured gains from a CSV file, a row for each device."""

import csv
import io
import math
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.config.settings import read_text
from noma_host.arrays import Floats
from noma_host.errors import InputError

_COLUMN = re.compile(r"(x|y|distance)(?:_m|_km)?|(gain_db(?:_\d+)?)")
_SEPARATORS = ";,\t| "  # With one column, the first wins, so that 0,5 is one cell.
_HEADER_WITHIN = 50
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Survey:
    """A file's name and text, and those of its columns that we use."""

    name: str
    text: str
    columns: dict[str, Floats] = field(compare=False, repr=False)
    lines: list[int] = field(compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def distances(self) -> Floats:
        """Return each device's distance, in the file's unit, or NaN."""
        if "x" in self.columns:
            return np.hypot(self.columns["x"], self.columns["y"])
        return self.columns.get("distance", np.full(len(self), np.nan))

    @property
    def angles(self) -> Floats:
        if "x" in self.columns:
            return np.arctan2(self.columns["y"], self.columns["x"])
        return np.full(len(self), np.nan)

    @property
    def gains_db(self) -> Floats:
        """Return the measured gains [device, column]: none, one, or one for each slot."""
        names = sorted((n for n in self.columns if n.startswith("gain")), key=lambda n: (len(n), n))
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self)).T

    def check_fits(self, slots: int, cell_radius: float) -> None:
        gains = {name for name in self.columns if name.startswith("gain")}
        if gains - {"gain_db"} and gains != {f"gain_db_{slot}" for slot in range(slots)}:
            raise InputError(
                f"{self.name}: with {slots} slots, give either gain_db or all of gain_db_0 to "
                f"gain_db_{slots - 1}"
            )
        share = self.distances / cell_radius
        checks: list[tuple[Any, str]] = [(share < 0, "a distance cannot be negative")]
        if gains:
            checks += [((abs(self.gains_db) > 200).any(axis=1), "a gain must be within +-200 dB")]
        else:
            beyond = f"cell_radius = {cell_radius:g}. Set cell_radius, in the file's unit."
            checks += [(share > 1 + 1e-3, f"the device is farther away than {beyond}")]
            checks += [(share < 1e-9, "the device is at the base station. Move it.")]
        for faulty, problem in checks:
            if faulty.any():
                raise InputError(f"{self.name}, row {self.lines[faulty.argmax()]}: {problem}")


def _column_name(title: str) -> str | None:
    match = _COLUMN.fullmatch(re.sub(r"\W+", "_", title.lower()).strip("_"))
    return (match[1] or match[2]) if match else None


def _find_header(name: str, text: str) -> tuple[str, int, dict[str, int]]:
    """Return the separator, the header's line number, and the position of each column we use."""
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN), 1):
        found: list[tuple[int, int, str, list[str | None]]] = []
        for separator in _SEPARATORS:
            titles = next(csv.reader([line.strip("\n")], _dialect(separator)), [])
            names = [_column_name(title) for title in titles]
            whole_titles = separator != " " or all(names)
            if any(names) and whole_titles:
                found.append((sum(map(bool, names)), len(names), separator, names))
        if found:
            *_, separator, names = max(found, key=lambda each: each[:2])
            for column in filter(None, names):
                if names.count(column) > 1:
                    raise InputError(f"{name}, row {number}: two columns are named {column}")
            if ("x" in names) != ("y" in names):
                raise InputError(f"{name}, row {number}: columns x and y must come together")
            return separator, number, {n: i for i, n in enumerate(names) if n}
    raise InputError(
        f"{name} has no header row. Name its columns x and y, or distance, or gain_db, or "
        "gain_db_0, gain_db_1 and so on."
    )


def _dialect(separator: str) -> type[csv.Dialect]:
    return type("Survey", (csv.excel,), {"delimiter": separator, "skipinitialspace": True})


def _number(cell: str, where: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where}: {cell!r} is not a number" if cell else f"{where} is empty")
    return value


def _refuse_ambiguous_marks(name: str, cells: list[tuple[str, str]]) -> None:
    """Refuse 1,234 unless another cell shows that the comma is a decimal mark; 1.234 likewise."""
    decimal = {m for _, cell in cells for m in ",." if m in cell and not _GROUPED.fullmatch(cell)}
    if "," not in decimal:
        decimal.add(".")
    for where, cell in cells:
        if _GROUPED.fullmatch(cell) and cell[-4] not in decimal:
            raise InputError(
                f"{name}, {where}: {cell!r} could have a decimal mark or a thousands separator. "
                "Write numbers with a decimal point and no separator."
            )


def read_survey(path: "str | Path | Survey") -> Survey:
    if isinstance(path, Survey):
        return path
    name, text = Path(str(path)).name, read_text(Path(str(path)))
    lines: list[int] = []
    cells: list[tuple[str, str]] = []
    try:
        separator, header, positions = _find_header(name, text)
        rows = csv.reader(islice(io.StringIO(text), header - 1, None), _dialect(separator))
        titles = [title.strip() for title in next(rows)]
        for raw in rows:
            row, line = [cell.strip() for cell in raw], header - 1 + rows.line_num
            if not any(row) or row == titles or row[0].startswith("# "):
                continue
            if any(row[len(titles) :]):
                raise InputError(f"{name}, row {line} has more cells than the header")
            if row[0].lower() in ("total", "sum", "mean", "average"):
                raise InputError(f"{name}, row {line}: {row[0]!r} is not a device. Delete the row.")
            lines.append(line)
            row += [""] * (len(titles) - len(row))
            cells += [(f"row {line}, column {titles[i]}", row[i]) for i in positions.values()]
    except csv.Error as error:
        raise InputError(f"{name} is not a CSV file: {error}") from None
    if not lines:
        raise InputError(f"{name} has a header, but no devices")
    _refuse_ambiguous_marks(name, cells)
    values = np.array([_number(cell, f"{name}, {where}") for where, cell in cells])
    return Survey(
        name, text, dict(zip(positions, values.reshape(len(lines), -1).T, strict=True)), lines
    )
