"""Fixtures for tests with boards."""

import shutil
import time

import pytest
from serial.tools.list_ports_common import ListPortInfo

from noma_host.boards import ports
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


@pytest.fixture
def usb(monkeypatch):
    """What pyserial lists. Call it to add a port, which is a Pico's unless given another id."""
    listed = []

    def add(port, serial_number=None, usb_id=(0x2E8A, 0x0005)):
        listed.append(info := ListPortInfo(str(port), skip_link_detection=True))
        (info.vid, info.pid), info.serial_number = usb_id, serial_number

    monkeypatch.setattr(ports.list_ports, "comports", lambda: listed)
    return add


@pytest.fixture
def pass_time(monkeypatch):
    """A function that lets many seconds of `time.monotonic` pass in a fifth of one."""
    real, skipped = time.monotonic, []

    def skip(seconds):
        for _ in range(20):
            time.sleep(0.01)
            skipped.append(seconds / 20)

    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(skipped))
    return skip
