import errno
import os
import sys
from pathlib import Path

import numba
import pytest

from noma_host.jit import cache
from noma_host.jit.compiled import _prove_pipeline, kernel, rebound

_FACTOR = 0


def _scale(value):
    return _FACTOR * value


def compiles(factor=2):
    """Call a kernel as a new process would, and return whether it had to be compiled."""
    scale = kernel(rebound(_scale, "", _FACTOR=factor))
    assert scale(21) == factor * 21
    return not scale.stats.cache_hits


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    _prove_pipeline()  # A process does this once, and it would add a file.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "noma-aloha"


@pytest.mark.skipif(sys.platform != "linux", reason="the folder is named by XDG_CACHE_HOME")
def test_it_lies_in_the_users_cache_folder_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "mine"))
    assert cache.folder().is_relative_to(tmp_path / "mine")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:999] + b"oops" + data[1003:]],
)
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    assert compiles()
    [file] = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert compiles()
    assert not compiles()


def test_it_compiles_each_time_where_no_folder_can_be_made(folder):
    folder.write_text("a file is in the way")
    assert compiles()
    assert compiles()


def test_a_full_disk_leaves_no_file_behind(folder, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert compiles()
    assert list(folder.iterdir()) == []


def test_the_file_that_was_used_longest_ago_goes_first(folder, monkeypatch):
    for factor in (2, 3):
        compiles(factor)
        for file in folder.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 100))
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * file.stat().st_size)
    assert [compiles(factor) for factor in (2, 4, 2, 4, 3)] == [False, True, False, False, True]
    assert len(list(folder.iterdir())) == 2
