"""Fixtures for tests with boards."""

import shutil

import pytest

from noma_tools.boards.flashing import flash_folder
from tests.support.wired_board import WiredBoard


@pytest.fixture(scope="session")
def flashed(tmp_path_factory):
    """A folder as `noma flash --to` writes it. Do not change it."""
    folder = tmp_path_factory.mktemp("flashed")
    flash_folder(folder)
    return folder


@pytest.fixture
def new_board(micropython, flashed, tmp_path, monkeypatch):
    """Makes boards that are not yet plugged in. Virtual boards get the same MicroPython."""
    monkeypatch.setenv("MICROPYTHON", micropython)
    monkeypatch.chdir(tmp_path)
    boards = []

    def make(blank=False, chip_id=None, options=()):
        folder = tmp_path / f"board{len(boards)}"
        folder.mkdir() if blank else shutil.copytree(flashed, folder)
        if chip_id:
            (folder / "machine.py").write_text(f"def unique_id(): return {chip_id!r}")
        boards.append(WiredBoard(micropython, folder, f"{folder}.tty", options))
        return boards[-1]

    yield make
    for board in boards:
        board.unplug()
