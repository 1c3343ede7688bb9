"""Finding and opening ports."""

import errno
import os
import termios
import time
from types import SimpleNamespace

import pytest
import serial

from noma_host.boards import ports
from noma_host.errors import InputError, NomaError

pytest_plugins = ["tests.support.board_fixtures"]


def test_boards_are_known_by_usb_id(usb):
    ids = {"a": (0x2E8A, 5), "b": (0x10C4, 0xEA60), "c": (0x2341, 0x43), "d": (None, None)}
    for port, usb_id in ids.items():
        usb(port, usb_id=usb_id)
    found = [(each.port, each.usb_id, bool(each.kind)) for each in ports.usb_ports()]
    assert found == [("a", "2E8A:0005", True), ("b", "10C4:EA60", True), ("c", "2341:0043", False)]


def test_a_busy_a_missing_and_a_false_port_each_get_their_fix(tmp_path):
    ends = os.openpty()
    with ports.open_port(os.ttyname(ends[1])), pytest.raises(InputError, match=r"busy\. Close"):
        ports.open_port(os.ttyname(ends[1]))
    for end in ends:
        os.close(end)
    with pytest.raises(InputError, match=r"there is no port.*noma boards"):
        ports.open_port(str(tmp_path / "ttyACM0"))
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a usable serial port"):
        ports.open_port(str(tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_forbidden_port_gets_its_fix(monkeypatch):
    def forbid(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", forbid)  # Permissions do not bind the root user.
        with pytest.raises(InputError, match="dialout"):
            ports.open_port("board")


@pytest.mark.parametrize("system", ["posix", "nt"])
def test_rts_is_never_set_without_dtr_which_would_reset_an_esp32(monkeypatch, system):
    states = []

    class Lines(serial.SerialBase):
        out_waiting = 0

        def open(self):
            self.is_open = True
            self._update_dtr_state()

        def close(self):
            self.is_open = False

        def _update_dtr_state(self):
            states.append((self.dtr, self.rts))

        _update_rts_state = _update_dtr_state

    monkeypatch.setattr(serial, "Serial", Lines)
    monkeypatch.setattr(ports, "os", SimpleNamespace(name=system))
    port = ports.open_port("board")
    assert states[-1] == (True, True)
    ports.close_port(port)
    assert states[-1] == (False, False)
    assert (False, True) not in states


@pytest.mark.parametrize("linked", [False, True])
def test_a_pseudo_terminal_s_number_is_reopened_only_through_a_new_link(tmp_path, linked):
    ends, link = os.openpty(), tmp_path / "board"
    link.symlink_to(os.ttyname(ends[1]))
    plug = ports.SerialPlug(str(link if linked else link.resolve()))
    plug.open()
    assert plug.find() is None  # For all it knows, this is now somebody's terminal.
    time.sleep(0.02)
    link.unlink()
    link.symlink_to(os.ttyname(ends[1]))
    assert (plug.find() is not None) == linked
    plug.close()
    for end in ends:
        os.close(end)


def test_a_device_that_vanishes_while_ports_are_listed_is_no_failure(usb, monkeypatch):
    def listing():
        if failures:
            raise failures.pop()
        return whole()

    usb("a")
    whole, failures = ports.list_ports.comports, [TypeError("int() of None"), FileNotFoundError()]
    monkeypatch.setattr(ports.list_ports, "comports", listing)
    plug = ports.SerialPlug("a")
    assert not failures
    failures += [TypeError("int() of None")] * 100
    assert plug.find() is None
    with pytest.raises(NomaError, match="could not be listed"):
        ports.usb_ports()


def test_a_device_that_vanishes_while_it_is_opened_is_tried_again(usb, monkeypatch):
    def vanish(*arguments):
        raise termios.error(errno.EIO, "Input/output error")

    ends = os.openpty()
    usb(name := os.ttyname(ends[1]))
    plug = ports.SerialPlug(name)
    with monkeypatch.context() as patch:
        patch.setattr(termios, "tcflush", vanish)
        with pytest.raises(InputError, match="Input/output error"):
            plug.open()
        assert plug.find() is None
    assert plug.find() is not None
    plug.close()
    for end in ends:
        os.close(end)


def test_on_windows_the_file_system_is_never_asked_about_a_port_which_would_open_it(
    usb, monkeypatch
):
    usb("COM4", "E661")
    monkeypatch.setattr(ports, "os", SimpleNamespace(name="nt"))  # Any use of os.path raises.
    monkeypatch.setattr(ports, "open_port", lambda name: name)
    assert ports.usb_port(r"\\.\com4", ports.usb_ports()).serial_number == "E661"
    assert ports.SerialPlug("com4", ["COM4", "COM5"]).find() == "COM4"
