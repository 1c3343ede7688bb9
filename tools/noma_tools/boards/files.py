"""Puts the firmware's files on a board or in a folder, and takes them off, losing no user's file.

A file is ours if the manifest lists its digest. Each file is written under another name, read
back, and only then renamed, so a power cut leaves the old file or the new. A user's file that is in
the way is renamed, and gets its name back when ours goes.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Protocol

from noma_host.boards.image import AGENTS, MAIN, PACKAGE
from noma_host.errors import InputError, NomaError

MANIFEST = f"{PACKAGE}/flashed.json"

_DRAFT = f"{PACKAGE}/flashing.part"
_BACKUPS = ".backups"

Consent = Callable[[str, list[str]], bool]
"""Takes the place and the user's files there, and says whether they may be set aside."""


class Place(Protocol):
    name: str

    def digests(self, paths: list[str]) -> list[bytes | None]: ...
    def read(self, path: str) -> bytes: ...
    def make_folders(self, paths: list[str]) -> None: ...
    def write(self, path: str, data: bytes) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def remove(self, paths: list[str]) -> None:
        """Remove those that are files or empty folders."""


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

    def remove(self, paths: list[str]) -> None:
        for path in map(self._root.joinpath, paths):
            if path.is_file():
                path.unlink()
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _short(digest: bytes) -> str:
    return digest[:4].hex()


def _key(path: str) -> str:
    """Return a module's name in the manifest, which is the same for its .py and its .mpy."""
    return path.removeprefix(f"{PACKAGE}/").rpartition(".")[0]


def _path(key: str) -> str:
    return MAIN if key == _key(MAIN) else f"{PACKAGE}/{key}.mpy"


def _with_shadows(paths: Collection[str]) -> list[str]:
    """A .py file is imported in place of the .mpy beside it."""
    return [*paths, *(path[:-3] + "py" for path in paths if path.endswith(".mpy"))]


def _backup(path: str, number: int) -> str:
    return f"{path}.backup{number or ''}"


def original(backup: str) -> str:
    return backup.rpartition(".backup")[0]


class Installer:
    """Making one changes nothing."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._present: dict[str, bytes | None] = {}
        self._theirs: list[str] = []
        self.written: set[str] = set()
        self.removed: list[str] = []
        self.backups: list[str] = []
        self.given_back: list[str] = []
        """These four tell what this installer has done."""
        self._manifest: dict[str, str] = {}
        if self._look([MANIFEST]):
            with suppress(ValueError, TypeError):
                self._manifest = dict(json.loads(place.read(MANIFEST)))
        # Names with dots could lead out of the folder.
        self._ours = {k: str(v) for k, v in self._manifest.items() if re.fullmatch(r"[\w/]+", k)}
        listed = re.findall(r"\b\w[\w/]*\.m?py\.backup\d*", str(self._manifest.get(_BACKUPS)))
        self._aside: list[str] = listed if _BACKUPS in self._manifest else self._unlisted_backups()

    @property
    def ours(self) -> list[str]:
        """Return the files that were flashed, and have not been edited since."""
        return [path for path in self._look(map(_path, self._ours)) if self._is_ours(path)]

    def _look(self, paths: Iterable[str]) -> list[str]:
        """Return those that exist. Each is asked for only once."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._present]:
            self._present.update(zip(new, self._place.digests(new), strict=True))
        return [path for path in paths if self._present[path]]

    def _is_ours(self, path: str) -> bool:
        digest = self._present[path]
        return digest is not None and _short(digest) in self._ours.get(_key(path), "")

    def _backups_of(self, path: str) -> list[str]:
        names = (_backup(path, number) for number in count())
        return list(takewhile(lambda name: self._look([name]), names))

    def _unlisted_backups(self) -> list[str]:
        """The first manifests listed none. The last of a file's backups is the one to give back."""
        firsts = [_backup(path, 0) for path in _with_shadows(list(map(_path, self._ours)))]
        return [self._backups_of(original(first))[-1] for first in self._look(firsts)]

    def clear_way(self, files: Mapping[str, bytes], consent: Consent) -> None:
        """Ask for any consent that putting these files needs."""
        self._theirs = [
            path
            for path in self._look(_with_shadows(files))
            if not self._is_ours(path) and self._present[path] != _digest(files.get(path, b"\0"))
        ]
        if self._theirs and not consent(self._place.name, self._theirs):
            library = "--library to leave main.py alone, or " * (self._theirs == [MAIN])
            raise InputError(
                f"{self._place.name} has files that `noma flash` did not write: "
                f"{', '.join(self._theirs)}. Nothing was changed. Use {library}--force to rename "
                "them with .backup and go on."
            )

    def put(self, files: Mapping[str, bytes], progress: Callable[[float], None]) -> None:
        """Write the files that differ from what is there, in order."""
        self._place.make_folders([PACKAGE, AGENTS])
        new = {_key(path): _short(_digest(data)) for path, data in files.items()}
        changed = {p: data for p, data in files.items() if self._present[p] != _digest(data)}
        in_the_way = [path for path in self._theirs if _key(path) in new]
        backups = [_backup(path, len(self._backups_of(path))) for path in in_the_way]
        self._aside += backups
        # Until all are written, the old file and the new are both ours.
        both = {k: f"{self._ours.get(k, '')} {new[k]}" for k in map(_key, changed)}
        self._write_manifest(self._ours | new | both)
        for path, backup in zip(in_the_way, backups, strict=True):
            self.backups.append(backup)  # First, since a rename may be done and not confirmed.
            self._rename(path, backup)
            self._theirs.remove(path)
        done, total = 0, sum(map(len, changed.values()))
        for path, data in changed.items():
            self._write(path, data)
            self.written.add(path)
            progress((done := done + len(data)) / total)
        self._write_manifest(self._ours | new)

    def keep_only(self, keep: Callable[[str], bool]) -> None:
        """Remove our other files, main.py first, and give back those that they had displaced."""
        gone = {key for key in self._ours if not keep(_path(key))}
        if not gone:
            return
        paths = sorted((p for p in self.ours if _key(p) in gone), key=lambda p: p != MAIN)
        self._place.remove(paths)
        self._present.update(dict.fromkeys(paths))
        self.removed += paths
        for backup in self._look(reversed(self._aside)):
            if _key(path := original(backup)) in gone and not self._look([path]):
                self._rename(backup, path)
                self.given_back.append(path)
        self._aside = self._look(self._aside)
        self._write_manifest({key: v for key, v in self._ours.items() if key not in gone})

    def remove_all(self) -> list[str]:
        """Return the backups that stay, since the user has put other files in their place."""
        self.keep_only(lambda path: False)
        self._place.remove([_DRAFT, MANIFEST, AGENTS, PACKAGE])
        return self._aside

    def _write_manifest(self, ours: dict[str, str]) -> None:
        manifest = ours | {_BACKUPS: " ".join(self._aside)}
        if ours and manifest != self._manifest:
            self._write(MANIFEST, json.dumps(manifest, separators=(",", ":")).encode())
        self._ours, self._manifest = ours, manifest

    def _rename(self, old: str, new: str) -> None:
        self._place.rename(old, new)
        self._present[new], self._present[old] = self._present[old], None

    def _write(self, path: str, data: bytes) -> None:
        self._place.write(_DRAFT, data)
        [self._present[_DRAFT]] = self._place.digests([_DRAFT])
        if self._present[_DRAFT] != _digest(data):
            raise NomaError(
                f"{path} did not arrive whole on {self._place.name}. Check the cable, and retry."
            )
        self._rename(_DRAFT, path)
