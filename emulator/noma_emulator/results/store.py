"""Results on disk. A folder holds one, which is never overwritten.

result.json     the format, the package's version, the kind of result, and its summary
arrays.npz      every array, without pickle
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
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import tomli_w
from numpy.typing import NDArray

from noma_host.errors import InputError

FORMAT = 1
INDEX = "result.json"
INPUTS = "inputs"
RESULT_FILES = (
    INDEX,
    "arrays.npz",
    "scenario.toml",
    INPUTS,
    "runs.csv",
    "devices.csv",
    "curve.csv",
)


@dataclass(frozen=True)
class Saved:
    """`kind` is the command that made it. `summary["scenario"]` holds every setting."""

    kind: str
    summary: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    files: dict[str, str]


def package_version() -> str:
    from importlib.metadata import version

    return version("noma-aloha")


def stamp() -> dict[str, Any]:
    """Return what every stored file says of its own format."""
    return {"format": FORMAT, "version": package_version()}


def too_new(path: Path, about: Mapping[str, Any]) -> InputError:
    return InputError(f"{path} is from noma-aloha {about.get('version')}. Upgrade to open it.")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that appears under its name only when it is whole and on the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(text.encode())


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
    for name in names:
        if (folder / name).exists():
            raise InputError(
                f"{folder} already holds {name}, which is kept. Choose another folder."
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in {folder}. Choose another folder.")


def csv_text(columns: Mapping[str, Any]) -> str:
    """Return columns as CSV. A None is an empty column. No text can become a formula."""

    def inert(cell: Any) -> Any:
        if isinstance(cell, str):
            return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
        return cell if cell == cell else None

    lists = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    rows = max(len(column) for column in lists if column is not None)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, columns))
    writer.writerows(zip(*(map(inert, c or [None] * rows) for c in lists), strict=True))
    return text.getvalue()


def scenario_text(scenario: Mapping[str, Any], files: Collection[str]) -> str:
    """Return a scenario as TOML that finds its files under inputs/."""

    def moved(value: Any, key: str = "") -> Any:
        if isinstance(value, Mapping):
            return {name: moved(each, name) for name, each in value.items() if each is not None}
        if isinstance(value, list):
            return [moved(each, key) for each in value]
        is_file = key.rpartition(".")[2] in ("agent", "positions", "trained") and value in files
        return f"{INPUTS}/{value}" if is_file else value

    return tomli_w.dumps(moved(scenario))


def write_inputs(folder: Path, scenario: Mapping[str, Any], files: Mapping[str, str]) -> None:
    """Write scenario.toml and the files that it needs."""
    for name, text in files.items():
        write_text(folder / INPUTS / name, text)
    write_text(folder / "scenario.toml", scenario_text(scenario, files))


def save(folder: Path, saved: Saved, tables: Mapping[str, Mapping[str, Any]] | None = None) -> None:
    tables = tables or {}
    claim(folder, [*RESULT_FILES, *tables])
    try:
        (folder / INPUTS).mkdir()  # Of two programs that save at once, only one gets past this.
    except FileExistsError:
        raise InputError(f"another result is being saved in {folder}") from None
    write_inputs(folder, saved.summary["scenario"], saved.files)
    for name, columns in tables.items():
        write_text(folder / name, csv_text(columns))
    with replacing(folder / "arrays.npz") as file:
        np.savez(file, allow_pickle=False, **saved.arrays)
    about = stamp() | {"kind": saved.kind}
    write_text(folder / INDEX, json.dumps(about | {"files": list(saved.files)} | saved.summary))


def read_index(path: Path) -> dict[str, Any]:
    """Return the JSON file that describes a saved folder, once its format is known to be ours."""
    if not path.is_file():
        raise InputError(f"{path.parent} holds no saved result: {path.name} is missing")
    try:
        index: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = index["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or not a saved result: {error}") from None
    if is_newer:
        raise too_new(path, index)
    return index


def load(folder: Path) -> Saved:
    index = read_index(folder / INDEX)
    try:
        with np.load(folder / "arrays.npz", allow_pickle=False) as archive:
            arrays = dict(archive)
        inputs = (folder / INPUTS).resolve()
        paths = {name: (inputs / name).resolve() for name in index.pop("files")}
        if not all(path.is_relative_to(inputs) for path in paths.values()):
            raise ValueError(f"it names a file outside {INPUTS}/")
        files = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
        return Saved(index.pop("kind"), index, arrays, files)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"the result in {folder} is damaged: {error}") from None
