"""Writes into a folder that the user also works in, and never over a file of theirs.

.noma/written.json holds the hash of each file that we wrote. A file that still has its hash is
ours to replace; any other is the user's. All new files are first drafted in .noma/, and are entered
in the ledger before they take their names. So whatever a kill or a full disk leaves is known to be
ours, and does not stand in the way of the next try.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

Content = str | bytes | Callable[[IO[bytes]], None]
"""A file's text or bytes, or a function that writes them."""

_HIDDEN = ".noma"
_KEPT = "kept"
_log = logging.getLogger(__name__)


def _write(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        if callable(content):
            content(file)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, content: Content) -> None:
    """Write a file that appears under its name only when it is whole and on the disk.

    This is for files that nobody edits, and that one program at a time writes.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        _write(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """Names are paths from the folder, with forward slashes. To write, get one from `locked`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _HIDDEN / "written.json"
        self._hashes: dict[str, list[str]]
        """A file that is being replaced has its old hash and its new one."""
        try:
            self._hashes = dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):  # Then no file counts as ours.
            self._hashes = {}

    def _is_ours(self, name: str) -> bool:
        path = self._folder / name
        return name in self._hashes and path.is_file() and _hash(path) in self._hashes[name]

    def _under(self, name: str) -> list[str]:
        path = self._folder / name
        paths = filter(Path.is_file, [path, *path.glob("**/[!.]*")])
        return [each.relative_to(self._folder).as_posix() for each in paths]

    def holds_others(self, name: str) -> bool:
        """Return whether a file, or any in a subfolder, is there and is not as we wrote it."""
        return not all(map(self._is_ours, self._under(name)))

    def discard(self, name: str) -> None:
        """Delete a file, or those in a subfolder, where they are as we wrote them."""
        for each in filter(self._is_ours, self._under(name)):
            (self._folder / each).unlink()

    def write(self, files: Mapping[str, Content], staying: Collection[str] = ()) -> None:
        """Write files. The last one vouches for the others: it is missing while they change.

        A user's file stays where it is if we have nothing new to put there, or if it is in
        `staying`. Otherwise it moves to kept/.
        """
        drafts = {name: self._path.with_name(f"{n}.part") for n, name in enumerate(files)}
        try:
            for name, draft in drafts.items():
                _write(draft, files[name])
            hashes = {name: _hash(draft) for name, draft in drafts.items()}
            names = self._make_way(hashes, staying)
            self._enter({name: [*self._hashes.get(name, ()), hashes[name]] for name in names})
            if len(names) > 1:
                (self._folder / names[-1]).unlink(missing_ok=True)
            for name in names:
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                drafts[name].replace(self._folder / name)
            self._enter({name: [hashes[name]] for name in names})
        finally:
            for draft in self._path.parent.glob("*.part"):
                draft.unlink()

    def _enter(self, hashes: Mapping[str, list[str]]) -> None:
        self._hashes |= hashes
        write_whole(self._path, json.dumps(self._hashes))

    def _make_way(self, hashes: Mapping[str, str], staying: Collection[str]) -> list[str]:
        """Return the names that may be written, once any user's file has left them."""
        free, moved = [], []
        places = (self._folder / (f"{_KEPT}-{n}" if n > 1 else _KEPT) for n in count(1))
        kept = next(place for place in places if not place.exists())
        for name, new in hashes.items():
            path, known = self._folder / name, self._hashes.get(name, [])
            if path.is_file() and _hash(path) not in [*known, new]:
                if known == [new] or name in staying:
                    _log.warning("%s was edited, and is left as it is.", path)
                    continue
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(kept / name)
                moved.append(name)
            free.append(name)
        if moved:
            _log.warning("Moved to %s, with any edits of yours: %s", kept, ", ".join(moved))
        return free


@contextmanager
def locked(folder: Path) -> Iterator[Ledger]:
    """Yield a folder's ledger, once no other program is writing there."""
    from filelock import FileLock

    (folder / _HIDDEN).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _HIDDEN / "lock"):
        yield Ledger(folder)
