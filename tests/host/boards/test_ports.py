"""Finding and opening ports."""

import errno
import os
import time
from types import SimpleNamespace

import pytest
import serial

from noma_host.boards import ports
from noma_host.errors import InputError


def test_boards_are_known_by_usb_id(monkeypatch):
    class Listed(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    ids = {"a": (0x2E8A, 5), "b": (0x10C4, 0xEA60), "c": (0x2341, 0x43), "d": (None, None)}
    listed = [Listed(device=d, vid=v, pid=p, serial_number=None) for d, (v, p) in ids.items()]
    monkeypatch.setattr(ports.list_ports, "comports", lambda: listed)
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
