"""A table of text as people save it: the one reader of site files and of logs of packets.

A sheet is parsed when it is first used, and keeps what was worked out from it. So a sweep's points
share that work, and a pickled sheet is only its name and text.
"""

import csv
import gzip
import io
import re
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from noma_emulator.config.columns import Column, column_of
from noma_host.arrays import Floats
from noma_host.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINES = 20_000_000

_SEPARATORS = ";,\t| "  # With one column, the first wins, so that 0,5 is one cell.
_HEADER_WITHIN = 50
_ROWS_AT_ONCE = 500  # Larger batches outlive the collector's youngest generation, which is slow.
_PACKED = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz", ".xlsx", ".xls", ".ods")
_SUMS = ("total", "sum", "mean", "average")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TEXT = np.dtypes.StringDType()

Texts = NDArray[Any]
Work = TypeVar("Work", bound=Callable[..., Any])


class Header(NamedTuple):
    line: int
    separator: str
    titles: list[str]
    columns: list[Column]


@dataclass(frozen=True)
class Sheet:
    name: str
    text: str = field(repr=False)
    known: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return sheet_of, (self.name, self.text)

    def columns(self, kind: str) -> list[Column]:
        """Return the columns of a kind, the most trusted first."""
        return [column for column in header_of(self).columns if column.kind == kind]

    def column(self, kind: str) -> Column:
        """Return the most trusted column of a kind that the sheet has."""
        first, *others = self.columns(kind)
        if others and others[0].rank == first.rank and not first.rank[0]:
            line = header_of(self).line
            raise InputError(f"{self.name}, row {line}: two columns are named {first.word}")
        return first

    def has(self, *kinds: str) -> bool:
        """Return whether it has a column of any of these kinds."""
        return any(map(self.columns, kinds))

    def __len__(self) -> int:
        return len(_body(self)[0])

    def cells(self, column: Column) -> Texts:
        return _body(self)[1][column]

    def at(self, row: Any, column: Column | None = None) -> str:
        """Return where a row or a cell is, to start a message. The first row of data is 0."""
        where = f"{self.name}, row {_body(self)[0][row]}"
        return f"{where}, column {column.title}" if column else where

    def refuse(self, faulty: NDArray[Any], column: Column, problem: str) -> None:
        """Refuse the first faulty cell of a column, if there is one."""
        if faulty.any():
            cell = self.cells(column)[row := faulty.argmax()]
            problem = f": {cell[:60]!r} {problem}" if cell else " is empty"
            raise InputError(self.at(row, column) + problem)


_IN_USE: WeakValueDictionary[tuple[str, str], Sheet] = WeakValueDictionary()


def sheet_of(name: str, text: str) -> Sheet:
    """Return a text's sheet: the one in use, if there is one, with what it has worked out."""
    return _IN_USE.setdefault((name, text), Sheet(name, text))


def kept(work: Work) -> Work:
    """Keep a function's results with the sheet that is its first argument."""

    @wraps(work)
    def once(sheet: Sheet, *arguments: Any) -> Any:
        if (key := (work, *arguments)) not in sheet.known:
            sheet.known[key] = work(sheet, *arguments)
        return sheet.known[key]

    return cast(Work, once)


def read_sheet(source: Any) -> Any:
    """Return the sheet at a path. One from `log.csv.gz` is named `log.csv`."""
    if not isinstance(source, str | Path):
        return source
    path = Path(source)
    if path.suffix.lower() in _PACKED:
        raise InputError(f"{path} is compressed, or a workbook. Give a CSV file, or a .csv.gz.")
    is_gzip = path.suffix.lower() == ".gz"
    too_large = InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB of text")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with (gzip.open if is_gzip else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None)
        raise InputError(
            f"cannot read {path}: {reason}. Check the path." if reason else f"{path}: {error}"
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, not compressed.") from None
    if len(text) > MAX_BYTES:
        raise too_large
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more lines than the limit of {MAX_LINES:,}")
    return sheet_of(path.stem if is_gzip else path.name, text)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":  # numpy.savetxt starts its header with #, and a unit is no column.
        line = re.sub(r" (?=[(\[])", "", line.strip("# "))
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _headers(lines: list[str]) -> Iterator[Header]:
    """Yield each way in which one of these lines could be the header."""
    seen = set()
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for separator in _SEPARATORS if line not in seen else ():
            titles = _split(line, separator)
            if separator == " ":  # Any sentence splits at spaces, so the next row must fit it.
                below = (each for each in lines[number:] if each.strip() and each[0] != "#")
                if len(_split(next(below, line), " ")) != len(titles):
                    continue
            columns = sorted(filter(None, map(column_of, range(len(titles)), titles)))
            if any(column.kind != "device" for column in columns):
                yield Header(number, separator, titles, columns)
        seen.add(line)


@kept
def header_of(sheet: Sheet) -> Header:
    """Return the line that is most like a header. Without one, there are no columns."""
    lines = sheet.text[: 1 << 20].split("\n", 2 * _HEADER_WITHIN)[: 2 * _HEADER_WITHIN]

    def likeness(header: Header) -> tuple[int, ...]:
        is_data = any(re.match(r"[-+.]?\d", title) for title in header.titles)
        is_remark = lines[header.line - 1].startswith("#")
        plain = not is_data, not is_remark, header.separator != " "
        return len(header.columns), *plain, header.line, len(header.titles)

    return max(_headers(lines), key=likeness, default=Header(0, ",", [], []))


def _has_open_quote(lines: list[str], header: Header) -> bool:
    """Return whether a row of several lines has swallowed others, or only has a long note."""
    tight = (re.sub(r'" +', '"', line) for line in lines)
    try:
        list(csv.reader(tight, delimiter=header.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return all(line.count(header.separator) >= len(header.titles) - 1 for line in lines)


def _is_data(row: list[str], header: Header, where: str) -> bool:
    """Return whether an unusual row holds data, and pad it to the header's width."""
    cells, width = [cell.strip() for cell in row], len(header.titles)
    if not any(cells) or cells == header.titles or cells[0].startswith("# "):
        return False
    if cells[0].startswith("#") and (header.separator == " " or len(cells) == 1 < width):
        return False
    if any(cells[width:]):
        raise InputError(f"{where} has more cells than the header")
    if header.separator == " " and sum(map(bool, cells)) < width:
        raise InputError(f"{where} has fewer cells than the header")
    if cells[0].lower() in _SUMS:
        raise InputError(f"{where}: {cells[0]!r} is not a device. Delete the row.")
    row[:] = (cells + [""] * width)[:width]
    return True


def rows_of(sheet: Sheet, numbers: "array[int]", trusting: bool = False) -> Iterator[list[str]]:
    """Yield the rows of data, and add each one's line to `numbers`. `trusting` takes any quotes."""
    header, data = header_of(sheet), sheet.text.encode()
    file, again = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for _ in range(2))
    lines = islice(file, header.line, None)
    rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    width, line, passed = len(header.titles), header.line, 0
    unusual = {"", *_SUMS, header.titles[0].lower()}
    open_quote = 'a quote (") opens here, and does not close. Close it, or delete it.'
    try:
        for row in rows:
            start, line = line + 1, header.line + rows.line_num
            if line > start and not trusting:
                spanned, passed = list(islice(again, start - 1 - passed, line - passed)), line
                if _has_open_quote(spanned, header):
                    raise InputError(f"{sheet.name}, row {start}: {open_quote}")
            first = row[0].strip().lower() if len(row) == width else ""
            is_usual = first not in unusual and first[0] != "#"
            if is_usual or _is_data(row, header, f"{sheet.name}, row {start}"):
                numbers.append(start)
                yield row
    except csv.Error as error:
        problem = open_quote if header.line + rows.line_num > line + 1 else error
        raise InputError(f"{sheet.name}, row {line + 1}: {problem}") from None


@kept
def _body(sheet: Sheet) -> tuple[Sequence[int], dict[Column, Texts]]:
    """Return each row's line, and the cells of the columns that we know."""
    numbers, most = array("i"), sheet.text.count("\n")
    cells = {column: np.empty(most, _TEXT) for column in header_of(sheet).columns}
    rows = rows_of(sheet, numbers)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        for column, texts in cells.items():
            at = column.position
            texts[len(numbers) - len(some) : len(numbers)] = [row[at].strip() for row in some]
    if not numbers:
        raise InputError(f"{sheet.name} has a header, but no devices")
    return numbers, {column: texts[: len(numbers)] for column, texts in cells.items()}


def number_in(cell: str) -> float:
    """Return a cell's number, or NaN."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


@kept
def numbers_in(sheet: Sheet, column: Column, may_be_empty: bool = False) -> Floats:
    """Return a column's numbers. An empty cell is NaN."""
    cells = sheet.cells(column)
    try:
        values: Floats = cells.astype(float)
    except ValueError:
        values = np.fromiter(map(number_in, cells), float, len(cells))
    faulty = ~np.isfinite(values)
    sheet.refuse(faulty & (cells != "") if may_be_empty else faulty, column, "is not a number")
    return values


@kept
def refuse_ambiguous_marks(sheet: Sheet, doubted: tuple[Column, ...], *others: Column) -> None:
    """Refuse 1,234 unless another cell shows that the comma is a decimal mark; 1.234 likewise."""

    def with_mark(column: Column, mark: str) -> Texts:
        return (cells := sheet.cells(column))[np.strings.find(cells, mark) >= 0]

    def is_decimal(mark: str) -> bool:
        marked = (cell for column in (*doubted, *others) for cell in with_mark(column, mark))
        return not all(map(_GROUPED.fullmatch, marked))

    mark = "," if not is_decimal(",") else None if is_decimal(".") else "."
    for column in doubted if mark else ():
        sheet.refuse(
            np.strings.find(sheet.cells(column), str(mark)) >= 0,
            column,
            "could have a decimal mark or a thousands separator. Write numbers with a decimal "
            "point and no separator.",
        )
