"""Files that grow while the work goes on, such as traces.

A hidden mark lies beside one until its result is saved. So what Ctrl-C, a kill or a full disk left
is told from a whole file, and makes way for the next try.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from noma_emulator.results.store import open_new

_log = logging.getLogger(__name__)


@contextmanager
def streaming(path: Path) -> Iterator[IO[str]]:
    """Yield a new file, which counts as unfinished unless the block ends well."""
    mark = path.parent / f".{path.name}.unfinished"
    if mark.exists() and path.is_file() and path.stat().st_size:
        names = (path.with_stem(f"{path.stem}-unfinished-{n}") for n in count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        _log.warning("%s was left by a job that did not finish. It is now %s.", path, kept)
    with open_new(path) as file:
        if path.is_file() and not path.is_symlink():  # Not a pipe, nor /dev/stdout.
            with suppress(OSError):  # A folder may allow no file but this one.
                mark.touch()
        yield file
    mark.unlink(missing_ok=True)
