"""Machine code on disk, in the user's cache folder or in NUMBA_CACHE_DIR.

How it works. Numba asks a function's cache for a signature before it compiles, and offers it the
result afterwards. Ours keeps one file for each answer, named by the key from keys.py and the
processor. A file is a checksum and then Numba's pickle. It is written under another name and
renamed, so processes need no lock. Reading it renews its time, and after each write the files with
the oldest times go until the rest fit the limit.

Why. Numba's own cache lies beside the source, grows for ever, and raises if a file is cut short or
the disk is full. A cache only saves time, so here any trouble with a file just means a compile.
The checksum matters because damaged machine code would crash, or give wrong numbers.
"""

import hashlib
import importlib
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

from noma_host.jit.hooks import internal, require
from noma_host.jit.keys import key_of

MAX_BYTES = 128 << 20

_NullCache = internal("caching.NullCache", "load_overload", "save_overload")
_CompileResult = internal("compiler.CompileResult", "_reduce", "_rebuild")
_runtime = internal("runtime:rtsys", "initialize")
_dumps = internal("serialize.dumps")
_normalize = internal("sigutils.normalize_signature")

_NAME = "noma-aloha"
_CHECKSUM_BYTES = 32


def folder() -> Path:
    if chosen := numba.config.CACHE_DIR:
        return Path(chosen, _NAME)
    return platformdirs.user_cache_path(_NAME, appauthor=False) / "compiled"


def _read(path: Path) -> bytes | None:
    """Return what `_write` was given, or None if the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return data if hashlib.sha256(data).digest() == checksum else None


def _write(path: Path, data: bytes) -> None:
    draft = path.with_name(uuid.uuid4().hex)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(data).digest() + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        _trim(path.parent)


def _trim(place: Path) -> None:
    """Remove the files that were used longest ago, until the rest fit."""
    files = []
    for path in place.iterdir():
        with suppress(OSError):  # Another process may be trimming too.
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    room = MAX_BYTES
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with suppress(OSError):
                path.unlink()


def remembered(key: str, make: Callable[[], bytes]) -> bytes:
    """Return something else that is slow to find out about code, and which a key of it fixes."""
    if (data := _read(folder() / key)) is None:
        _write(folder() / key, data := make())
    return data


class Cache(_NullCache):  # type: ignore[misc,valid-type]
    """The cache of the function with this key. `asked` says whether Numba has turned to it."""

    def __init__(self, key: str, before_compiling: Callable[[], None]) -> None:
        self._key, self._before_compiling = key, before_compiling
        self.asked = False

    def attach(self, compiler: Any) -> None:
        """Become the cache of one of Numba's dispatchers or C functions."""
        require(isinstance(getattr(compiler, "_cache", None), _NullCache), "where it keeps a cache")
        compiler._cache = self

    def _path(self, signature: Any, context: Any) -> Path:
        arguments, _ = _normalize(signature)
        return folder() / key_of(self._key, arguments, context.codegen().magic_tuple())

    def load_overload(self, signature: Any, context: Any) -> Any:
        self.asked = True
        data = _read(self._path(signature, context))
        if data is None:
            return self._before_compiling()
        # These two define the symbols that machine code may refer to. Numba's own cache loads all
        # of its compiler for that, which takes half of a short run's time.
        _runtime.initialize(context)
        importlib.import_module("numba.cpython.hashing")
        return _CompileResult._rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # Such code holds addresses of this process.
            data = _dumps(result._replace(type_annotation=None)._reduce())
            _write(self._path(signature, result.target_context), data)
