"""Files that grow while the work goes on, such as traces.

A hidden mark lies beside one until its result is saved. So what Ctrl-C, a kill or a full disk left
is told from a whole file, and makes way for the next try. The mark holds a random token and moves
with its file, so a job that resumes finds its own file, and never cuts another job's.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import IO, NamedTuple

from noma_emulator.results.ledger import write_whole
from noma_emulator.results.store import open_new
from noma_host.errors import InputError

_log = logging.getLogger(__name__)


class Stream(NamedTuple):
    file: IO[str]
    token: str
    """Empty if none could be written."""


def _mark_of(path: Path) -> Path:
    return path.parent / f".{path.name}.unfinished"


def _found(path: Path, token: str) -> Path | None:
    """Return where the file that began under a path is now."""
    near = chain([path], path.parent.glob("*-unfinished-*"))
    return next(
        (p for p in near if _mark_of(p).is_file() and _mark_of(p).read_text() == token), None
    )


def _unmark(path: Path, token: str) -> None:
    if found := _found(path, token):
        _mark_of(found).unlink()


@contextmanager
def streaming(path: Path) -> Iterator[Stream]:
    """Yield a new file, which counts as unfinished unless the block ends well."""
    mark, token = _mark_of(path), ""
    if mark.exists() and path.is_file() and path.stat().st_size:
        names = (path.with_stem(f"{path.stem}-unfinished-{n}") for n in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        mark.replace(_mark_of(kept))
        _log.warning("%s was left by a job that did not finish. It is now %s.", path, kept)
    with open_new(path) as file:
        if path.is_file() and not path.is_symlink():  # Not a pipe, nor /dev/stdout.
            with suppress(OSError):  # A folder may allow no file but this one.
                mark.touch()  # A full disk may have room for no more.
                write_whole(mark, text := secrets.token_hex())
                token = text
        yield Stream(file, token)
    _unmark(path, token)


@contextmanager
def streaming_on(path: Path, size: int, token: str, header: str) -> Iterator[Stream]:
    """Yield an unfinished file, wherever it has moved aside to, cut back to an earlier size."""
    try:
        if not (found := _found(path, token) if token else path):
            raise InputError(f"the trace {path} has gone, or is now another job's")
        path = found
        with path.open("r+b") as raw:
            if raw.read(len(header)) != header.encode() or path.stat().st_size < size:
                raise InputError(f"{path} is no longer this trial's trace. Put that back.")
            raw.truncate(size)
        file = path.open("a", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"cannot go on with the trace {path}: {error.strerror}") from None
    with file:
        yield Stream(file, token)
    _unmark(path, token)
