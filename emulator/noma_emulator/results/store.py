"""Results on disk. A folder holds one, which is never overwritten.

result.json     the format, the package's version, the kind of result, and its summary
arrays.npz      every array, by the keys of its system's layout, without pickle
scenario.toml   the scenario that makes it again
inputs/         the agents and position files that it used
*.csv           tables for other programs; never read back

result.json is written last, so a folder that has it is whole.
"""

import csv
import io
import json
import os
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import tomli_w
from pydantic_core import to_json

from noma_emulator.config.defaults import DEFAULTS, with_defaults
from noma_emulator.config.files import with_files
from noma_emulator.results import ledger, migrations
from noma_emulator.results.arrays import Arrays, read_arrays, write_arrays
from noma_host.errors import InputError

FORMAT = 2
INDEX = "result.json"
SWEEP_INDEX = "sweep.json"
INPUTS = "inputs"
_ROWS_AT_ONCE = 20_000
SCENARIO = "scenario.toml"
_ARRAYS = "arrays.npz"
RESULT_FILES = (INDEX, _ARRAYS, SCENARIO, INPUTS, "runs.csv", "devices.csv", "curve.csv")


@dataclass(frozen=True)
class Saved:
    """`kind` is the command that made it. `summary["scenario"]` holds every setting."""

    kind: str
    summary: dict[str, Any]
    arrays: Arrays
    files: dict[str, str]
    beside: Mapping[str, ledger.Content] = field(default_factory=dict)
    """Further files, such as CSV, by name. `load` does not read them."""
    defaults: dict[str, Any] | None = None
    """The record for the scenario's `[defaults]`. Format 1 has none."""


def package_version() -> str:
    from importlib.metadata import version

    return version("noma-aloha")


def stamp() -> dict[str, Any]:
    """Return what every stored file says of its own format."""
    return {"format": FORMAT, "version": package_version()}


def format_of(path: Path, about: Mapping[str, Any]) -> int:
    """Return the format in a file's stamp, unless a later release wrote it."""
    if about["format"] > FORMAT:
        raise InputError(f"{path} is from noma-aloha {about.get('version')}. Upgrade to open it.")
    return int(about["format"])


@contextmanager
def reading(what: str | Path) -> Iterator[None]:
    """Turn whatever goes wrong with stored data into the message that it is damaged."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{what} is damaged: {error} is missing") from None
    except (
        *(OSError, EOFError, zipfile.BadZipFile, zlib.error),
        *(ValueError, TypeError, IndexError, AttributeError),
    ) as error:
        raise InputError(f"{what} is damaged: {error}") from None


def open_new(path: Path) -> IO[str]:
    """Open a text file for writing, unless that would destroy what is in it."""
    try:
        if path.is_file() and path.stat().st_size:
            raise InputError(f"{path} already exists. Choose another name, or delete it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def claim(folder: Path, names: Iterable[str] = RESULT_FILES) -> None:
    """Make a folder ready for a result, or refuse it. Call this before the work starts."""
    written = ledger.Ledger(folder)
    for name in names:
        # Without an index, files of our own are what a failed save has left.
        if (folder / name).exists() and (name == INDEX or written.holds_others(name)):
            raise InputError(
                f"{folder} already holds {name}, which is kept. Choose another folder."
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in {folder}. Choose another folder.")


@lru_cache(maxsize=1024)
def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([text, None])
    return line.getvalue().removesuffix(",\r\n")


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _quoted("'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value)
    return _quoted(str(value)) if value is not None and value == value else ""


def _cells(column: Any) -> Iterable[str]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        # Numbers need no quotes. This spells them as exactly as `csv`, and many times as fast.
        text = to_json(np.ma.masked_invalid(column).tolist()).decode()
        return text[1:-1].replace("null", "").split(",")
    return map(_cell, column)


def _csv_pieces(columns: Mapping[str, Any]) -> Iterator[str]:
    yield ",".join(map(_cell, columns)) + "\r\n"
    rows = max(len(column) for column in columns.values() if column is not None)
    for start in range(0, rows, _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, rows)
        cells = (
            [""] * (stop - start) if column is None else _cells(column[start:stop])
            for column in columns.values()
        )
        yield "\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n"


def csv_text(columns: Mapping[str, Any]) -> str:
    """Return columns as CSV. A None is an empty column. No text can become a formula."""
    return "".join(_csv_pieces(columns))


def write_csv(columns: Mapping[str, Any], file: IO[bytes]) -> None:
    """Write the same piece by piece, which takes little memory for any number of rows."""
    file.writelines(piece.encode() for piece in _csv_pieces(columns))


def _write_json(table: Mapping[str, Any], file: IO[bytes]) -> None:
    """Write key by key: the text of a million devices' figures would be held twice."""
    for number, (key, value) in enumerate(table.items()):
        file.write(f"{', ' if number else '{'}{json.dumps(key)}: ".encode())
        file.write(json.dumps(value).encode())
    file.write(b"}")


def scenario_text(scenario: Mapping[str, Any], files: Collection[str]) -> str:
    """Return a scenario as TOML that finds its files under inputs/."""

    def without_none(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: without_none(each) for key, each in value.items() if each is not None}
        return list(map(without_none, value)) if isinstance(value, list) else value

    moved = with_files(scenario, lambda _, name: f"{INPUTS}/{name}" if name in files else name)
    return tomli_w.dumps(without_none(moved))


def input_files(scenario: Mapping[str, Any], files: Mapping[str, str]) -> dict[str, str]:
    """Return the text of scenario.toml and of the files that it needs, by their paths."""
    texts = {f"{INPUTS}/{name}": text for name, text in files.items()}
    return texts | {SCENARIO: scenario_text(scenario, files)}


def inside(folder: Path, name: str) -> Path:
    """Return the path of a file that stored data names, which must not lead out of its folder."""
    if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
        raise ValueError(f"it names a file outside {folder.name}/")
    return path


def save(folder: Path, saved: Saved, replacing: bool = False) -> None:
    """Write a result. Only a trial that goes on is `replacing` one: its own so far."""
    about = stamp() | {"kind": saved.kind, "files": list(saved.files), DEFAULTS: saved.defaults}
    files: dict[str, ledger.Content] = {
        **input_files(with_defaults(saved.summary["scenario"], saved.defaults), saved.files),
        **saved.beside,
        _ARRAYS: partial(write_arrays, saved.arrays),
        INDEX: partial(_write_json, about | saved.summary),
    }
    names = [*RESULT_FILES, *saved.beside]
    if not replacing:
        claim(folder, names)
    with ledger.locked(folder) as written:
        if not replacing:
            claim(folder, [INDEX])  # Of two programs that save at once, only one gets past this.
            for name in names:
                written.discard(name)
        written.write(files)


def read_index(path: Path) -> dict[str, Any]:
    """Return the JSON file that describes a saved folder, once its format is known to be ours."""
    if not path.is_file():
        raise InputError(f"{path.parent} holds no saved result: {path.name} is missing")
    with reading(path):
        index: dict[str, Any] = json.loads(path.read_bytes())
        format_of(path, index)
    return index


def load(folder: Path) -> Saved:
    index = read_index(folder / INDEX)
    with reading(f"the result in {folder}"):
        arrays = read_arrays(folder / _ARRAYS)
        if index["format"] == 1:
            index, arrays = migrations.result(folder, index, arrays)
        paths = {name: inside(folder / INPUTS, name) for name in index.pop("files")}
        files = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
        return Saved(index.pop("kind"), index, arrays, files, defaults=index.pop(DEFAULTS, None))
