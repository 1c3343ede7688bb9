"""Finds serial ports by USB id, opens them without resetting a board, and follows a replug.

A port's name is a device's, or one of pyserial's URLs.
"""

import errno
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import serial
from serial import rfc2217
from serial.tools import list_ports

from noma_host.errors import InputError, NomaError

if sys.platform == "win32":
    PORT_ERRORS = (OSError,)
else:
    import termios

    PORT_ERRORS = (OSError, termios.error)  # pyserial lets the second out as a device vanishes.

BAUD = 115200
READ_S = 0.004
_WRITE_S = 0.05
_SURVEY_S = 5.0
_LISTINGS = 5

# Most USB-to-serial bridges are not on an ESP32, which is why a found port needs confirming.
_KINDS = {
    (0x2E8A, 0x0005): "Pico with MicroPython",
    (0x303A, 0x1001): "ESP32 (built-in USB serial)",
    (0x303A, 0x4001): "ESP32 with MicroPython",
    (0x10C4, 0xEA60): "CP210x bridge, as on an ESP32",
    (0x1A86, 0x7523): "CH340 bridge, as on an ESP32",
    (0x1A86, 0x55D3): "CH343 bridge, as on an ESP32",
    (0x1A86, 0x55D4): "CH9102 bridge, as on an ESP32",
    (0x0403, 0x6001): "FTDI bridge, as on an ESP32",
    (0x0403, 0x6010): "FTDI bridge, as on an ESP32",
}

INSTALL_MICROPYTHON = """To install MicroPython, take your board's image from \
https://micropython.org/download
  Pico, Pico 2 (RPI_PICO, RPI_PICO2): hold BOOTSEL while you plug it in, and run
    noma flash --micropython FILE.uf2
  ESP32 (ESP32_GENERIC, ESP32_GENERIC_C3 and so on), through esptool:
    noma flash --micropython FILE.bin --port PORT"""


class Port(Protocol):
    """The pyserial calls that the link uses. They all work on Linux, macOS and Windows."""

    @property
    def in_waiting(self) -> int: ...
    def read(self, size: int, /) -> bytes: ...
    def write(self, data: bytes, /) -> int | None: ...


class Plug(Protocol):
    """Where a board is attached. It holds at most one open port."""

    name: str
    is_named: bool
    """False while the port is one that was found after a replug, and may be another device's."""

    def open(self) -> Port: ...
    def find(self) -> Port | None:
        """After the port was lost, return one that may have the board."""

    def confirm(self) -> None:
        """The right board has answered."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class UsbPort:
    port: str
    usb_id: str
    serial_number: str | None
    kind: str | None
    """None for a device that is not known as a board."""


def usb_ports() -> list[UsbPort]:
    """Return the USB serial ports. This opens none of them."""
    for _ in range(_LISTINGS):
        try:
            listed = sorted(list_ports.comports())
            break
        except (TypeError, ValueError, OSError) as error:  # A device left while it was being read.
            cause = error
            time.sleep(READ_S)
    else:
        raise NomaError(f"the USB ports could not be listed ({cause}). Try again.")
    return [
        UsbPort(p.device, f"{p.vid:04X}:{p.pid:04X}", p.serial_number, _KINDS.get((p.vid, p.pid)))
        for p in listed
        if p.vid is not None and p.pid is not None
    ]


def _is_path(name: str) -> bool:
    """On Windows, even to ask the file system about COM4 opens it."""
    return os.name != "nt" and "://" not in name


def canonical(name: str) -> str:
    """Return the one name that all of a port's names have. This does not open it."""
    return os.path.realpath(name) if _is_path(name) else name.lower().removeprefix("\\\\.\\")


def usb_port(name: str, among: Iterable[UsbPort]) -> UsbPort | None:
    return next((each for each in among if canonical(each.port) == canonical(name)), None)


def refusal(name: str, error: Exception) -> InputError:
    """Return why a port would not open, and the fix."""
    if "://" in name:
        cause = str(error).removeprefix(f"Could not open port {name}: ")
        return InputError(
            f"cannot reach {name} ({cause}). Check that its bridge is running and free, and is "
            "named like socket://HOST:PORT or rfc2217://HOST:PORT."
        )
    # On Windows, pyserial gives no errno, and a port that is in use is "denied".
    code = getattr(error, "errno", None)
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return InputError(
            f"{name} is busy. Close the program that has it open, such as Thonny, mpremote, a "
            "serial monitor or another trial."
        )
    if code in (errno.EACCES, errno.EPERM):
        return InputError(
            f"no permission to open {name}. Join the group that owns it, as with `sudo usermod "
            "-aG dialout $USER`, and log in again."
        )
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError" in str(error):
        return InputError(
            f"there is no port {name}. Plug the board in with a data cable; `noma boards` lists "
            "the ports."
        )
    return InputError(f"{name} is not a usable serial port ({error}). `noma boards` lists them.")


def limit_writes(port: serial.Serial, seconds: float) -> None:
    if not isinstance(port, rfc2217.Serial):  # That has its socket's timeout, and refuses another.
        port.write_timeout = seconds


def open_port(name: str) -> serial.Serial:
    """Open a port for this program alone. An ESP32 resets if RTS is ever set without DTR."""
    by_hand = os.name == "nt"  # Windows may set the two at different times.
    try:
        port = serial.serial_for_url(name, BAUD, timeout=READ_S, exclusive=True, do_not_open=True)
        limit_writes(port, _WRITE_S)
        port.dtr = port.rts = not by_hand
        port.open()
        if by_hand:
            port.dtr = True  # A Pico sends nothing without it.
            port.rts = True
    except (*PORT_ERRORS, ValueError, re.error) as error:
        raise refusal(name, error) from None
    return port


def close_port(port: serial.Serial) -> None:
    with suppress(Exception):  # Or closing waits until a stuck board has taken it all.
        if port.out_waiting:
            port.reset_output_buffer()
    with suppress(OSError, ValueError):  # A pseudo-terminal or an unplugged port has no such lines.
        port.rts = False
        port.dtr = False
    with suppress(OSError):
        port.close()


def _made_ns(name: str) -> int | None:
    """Return when a symbolic link was made, or None for anything else."""
    with suppress(OSError):
        return os.lstat(name).st_ctime_ns if _is_path(name) and os.path.islink(name) else None
    return None


class SerialPlug:
    """A port that the user named. A USB board is followed to a port that newly appears.

    It may also come back on one of the `named` ports, when boards swap their ports' names.
    """

    def __init__(self, name: str, named: Iterable[str] = ()) -> None:
        self._named = set(map(canonical, named))
        self.name, self.is_named = name, True
        self._trying = name
        self._port: serial.Serial | None = None
        self._made: int | None = None
        self._seen: set[UsbPort] = set()
        self._survey()
        self._usb = usb_port(name, self._seen)

    def _survey(self) -> None:
        with suppress(NomaError):
            self._seen = set(usb_ports())
        self._surveyed = time.monotonic()

    def open(self) -> Port:
        self._port = open_port(self._trying)
        self._made = _made_ns(self._trying)
        return self._port

    def find(self) -> Port | None:
        self.close()
        # A closed pseudo-terminal's number goes to the next terminal that anyone opens. So one is
        # opened again only through a symbolic link that has been made anew.
        is_pty = re.fullmatch(r"/dev/(pts/|ttys)\d+", canonical(self.name))
        candidates = [] if is_pty and _made_ns(self.name) == self._made else [self.name]
        if self._usb:
            try:
                present, own = usb_ports(), self._usb
            except NomaError:
                return None
            stayed = self._seen.intersection(present) - {own}
            self._seen = {p for p in stayed if canonical(p.port) not in self._named}
            alike = (p for p in present if p.usb_id == own.usb_id and p not in self._seen)
            candidates = [p.port for p in alike if p.serial_number == own.serial_number]
        # Start after the last one tried, so that a wrong port cannot hide the right one.
        candidates.sort(key=lambda name: (name <= self._trying, name))
        for name in candidates:
            self._trying, self.is_named = name, not self._usb
            with suppress(InputError):
                return self.open()
        return None

    def confirm(self) -> None:
        if self._usb and (
            self._trying != self.name or time.monotonic() > self._surveyed + _SURVEY_S
        ):
            self._survey()
            self._usb = next((p for p in self._seen if p.port == self._trying), self._usb)
        self.name, self.is_named = self._trying, True

    def close(self) -> None:
        if self._port:
            close_port(self._port)
            self._port = None
