"""Puts the firmware's files on a board or in a folder, without losing a file of the user's.

A file is ours if the manifest lists its digest. Each file is written under another name, read
back, and only then renamed, so a power cut leaves the old file or the new.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Protocol

from noma_host.boards.image import AGENTS, PACKAGE
from noma_host.errors import InputError, NomaError

MANIFEST = f"{PACKAGE}/flashed.json"

_DRAFT = f"{PACKAGE}/flashing.part"

Consent = Callable[[str, list[str]], bool]
"""Takes the place and the user's files there, and says whether they may be set aside."""


class Place(Protocol):
    name: str

    def digests(self, paths: list[str]) -> list[bytes | None]: ...
    def read(self, path: str) -> bytes: ...
    def make_folders(self, paths: list[str]) -> None: ...
    def write(self, path: str, data: bytes) -> None: ...
    def rename(self, old: str, new: str) -> None: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self.name, self._root = str(root), root

    def digests(self, paths: list[str]) -> list[bytes | None]:
        return [_digest(self.read(p)) if (self._root / p).is_file() else None for p in paths]

    def read(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def make_folders(self, paths: list[str]) -> None:
        try:
            for path in paths:
                (self._root / path).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.name}: {error.strerror}") from None

    def write(self, path: str, data: bytes) -> None:
        (self._root / path).write_bytes(data)

    def rename(self, old: str, new: str) -> None:
        (self._root / old).replace(self._root / new)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _short(digest: bytes) -> str:
    return digest[:4].hex()


class Installer:
    """Making one asks for any consent that is needed, and changes nothing."""

    def __init__(self, place: Place, files: Mapping[str, bytes], consent: Consent) -> None:
        self._place = place
        # A .py file is imported in place of the .mpy beside it.
        shadows = [path[:-3] + "py" for path in files if path.endswith(".mpy")]
        paths = [*files, *shadows, MANIFEST]
        self._present = dict(zip(paths, place.digests(paths), strict=True))
        self._ours: dict[str, str] = {}
        if self._present[MANIFEST]:
            with suppress(ValueError, TypeError):
                self._ours = dict(json.loads(place.read(MANIFEST)))
        self._theirs = [
            path
            for path in paths[:-1]
            if (digest := self._present[path])
            and _short(digest) not in self._ours.get(_key(path), "")
            and digest != _digest(files.get(path, b"\0"))
        ]
        if self._theirs and not consent(place.name, self._theirs):
            library = "--library to leave main.py alone, or " * (self._theirs == ["main.py"])
            raise InputError(
                f"{place.name} has files that `noma flash` did not write: "
                f"{', '.join(self._theirs)}. Nothing was changed. Use {library}--force to rename "
                "them with .backup and go on."
            )
        self.backups: list[str] = []

    def put(self, files: Mapping[str, bytes], progress: Callable[[float], None]) -> None:
        """Write the files that differ from what is there, in order."""
        self._place.make_folders([PACKAGE, AGENTS])
        new = {_key(path): _short(_digest(data)) for path, data in files.items()}
        changed = {p: data for p, data in files.items() if self._present[p] != _digest(data)}
        # Until all are written, the old file and the new are both ours.
        both = {k: f"{self._ours.get(k, '')} {new[k]}" for k in map(_key, changed)}
        self._write_manifest(self._ours | new | both)
        for path in [path for path in self._theirs if _key(path) in new]:
            self._set_aside(path)
        done, total = 0, sum(map(len, changed.values()))
        for path, data in changed.items():
            self._write(path, data)
            progress((done := done + len(data)) / total)
        self._write_manifest(self._ours | new)

    def _set_aside(self, path: str) -> None:
        names = (f"{path}.backup{number or ''}" for number in count())
        backup = next(name for name in names if not self._place.digests([name])[0])
        self._place.rename(path, backup)
        self._theirs.remove(path)
        self.backups.append(backup)

    def _write_manifest(self, ours: dict[str, str]) -> None:
        if ours != self._ours:
            self._write(MANIFEST, json.dumps(ours, separators=(",", ":")).encode())
            self._ours = ours

    def _write(self, path: str, data: bytes) -> None:
        self._place.write(_DRAFT, data)
        if self._place.digests([_DRAFT]) != [_digest(data)]:
            raise NomaError(
                f"{path} did not arrive whole on {self._place.name}. Check the cable, and retry."
            )
        self._place.rename(_DRAFT, path)
        self._present[path] = _digest(data)


def _key(path: str) -> str:
    """Return a module's name in the manifest, which is the same for its .py and its .mpy."""
    return path.removeprefix(f"{PACKAGE}/").rpartition(".")[0]
