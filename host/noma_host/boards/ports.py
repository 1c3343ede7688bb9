"""Finds serial ports by USB id, opens them without resetting a board, and follows a replug."""

import errno
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import serial
from serial.tools import list_ports

from noma_host.errors import InputError

BAUD = 115200
READ_S = 0.004
_WRITE_S = 0.05
_SURVEY_S = 5.0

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

INSTALL_MICROPYTHON = """To install MicroPython, which erases the board:
  Pico, Pico 2: hold BOOTSEL while you plug it in. Copy the .uf2 file from
    https://micropython.org/download/RPI_PICO (or RPI_PICO2, RPI_PICO_W) to the drive that appears.
  ESP32: take the .bin file from https://micropython.org/download/ESP32_GENERIC, and run
    pip install esptool
    esptool --port PORT erase-flash
    esptool --port PORT write-flash 0x1000 FILE.bin
  ESP32-C3, ESP32-S3: the same with ESP32_GENERIC_C3 or ESP32_GENERIC_S3, and 0 for 0x1000."""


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
    return [
        UsbPort(p.device, f"{p.vid:04X}:{p.pid:04X}", p.serial_number, _KINDS.get((p.vid, p.pid)))
        for p in sorted(list_ports.comports())
        if p.vid is not None and p.pid is not None
    ]


def refusal(name: str, error: Exception) -> InputError:
    """Return why a port would not open, and the fix."""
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


def open_port(name: str) -> serial.Serial:
    """Open a port for this program alone. An ESP32 resets if RTS is ever set without DTR."""
    port = serial.Serial(baudrate=BAUD, timeout=READ_S, write_timeout=_WRITE_S, exclusive=True)
    port.port = name
    by_hand = os.name == "nt"  # Windows may set the two at different times.
    try:
        port.dtr = port.rts = not by_hand
        port.open()
        if by_hand:
            port.dtr = True  # A Pico sends nothing without it.
            port.rts = True
    except (OSError, ValueError) as error:
        raise refusal(name, error) from None
    return port


def close_port(port: serial.Serial) -> None:
    with suppress(Exception):  # Or closing waits until a stuck board has taken it all.
        if port.out_waiting:
            port.reset_output_buffer()
    with suppress(OSError):  # A pseudo-terminal or an unplugged port has no such lines.
        port.rts = False
        port.dtr = False
    with suppress(OSError):
        port.close()


def _made_ns(name: str) -> int | None:
    """Return when a symbolic link was made, or None for anything else."""
    with suppress(OSError):
        return os.lstat(name).st_ctime_ns if os.path.islink(name) else None
    return None


class SerialPlug:
    """A port that the user named. A USB board is followed to a port that newly appears.

    It may also come back on one of the `named` ports, when boards swap their ports' names.
    """

    def __init__(self, name: str, named: Iterable[str] = ()) -> None:
        self._named = {os.path.realpath(each) for each in named}
        self.name, self.is_named = name, True
        self._trying = name
        self._port: serial.Serial | None = None
        self._made: int | None = None
        self._survey()
        here = os.path.realpath(name)
        self._usb = next((p for p in self._seen if os.path.realpath(p.port) == here), None)

    def _survey(self) -> None:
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
        is_pty = re.fullmatch(r"/dev/(pts/|ttys)\d+", os.path.realpath(self.name))
        candidates = [] if is_pty and _made_ns(self.name) == self._made else [self.name]
        if self._usb:
            present, own = usb_ports(), self._usb
            stayed = self._seen.intersection(present) - {own}
            self._seen = {p for p in stayed if os.path.realpath(p.port) not in self._named}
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
