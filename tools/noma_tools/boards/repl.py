"""A board's MicroPython, driven through mpremote."""

import ast
import io
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from noma_host.boards import image
from noma_host.boards.ports import (
    INSTALL_MICROPYTHON,
    PORT_ERRORS,
    close_port,
    limit_writes,
    open_port,
)
from noma_host.boards.remote import BOOT_S
from noma_host.errors import InputError, NomaError

BOOT_PY_S = 120
"""How long a board may take once it is known to be running its boot.py."""

_PROMPT_S = 2
_CODE_S = 60
_RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n"

_ABOUT = """
import sys
_ = sys.implementation
print((_.name, _.version[:3], getattr(_, "_mpy", 0), getattr(_, "_machine", sys.platform)))
"""
_FILES = """
import hashlib, os
def _digest(path):
    try:
        file = open(path, "rb")
    except OSError:
        return None
    with file:
        total = hashlib.sha256()
        while part := file.read(512):
            total.update(part)
    return total.digest()
def _make(folder):
    try:
        os.stat(folder)
    except OSError:
        os.mkdir(folder)
"""
_REMOVE = """
import os
def _remove(path):
    try:
        is_folder = os.stat(path)[0] & 0x4000
    except OSError:
        return
    if not is_folder:
        os.remove(path)
    elif not os.listdir(path):
        os.rmdir(path)
"""


class RunError(NomaError):
    """Code raised an exception on the board, or never came back."""


@dataclass(frozen=True)
class Machine:
    name: str
    version: str
    architecture: str | None
    """None if its MicroPython cannot load native code."""


class Repl:
    def __init__(self, port: str, transport: Any) -> None:
        self.name, self._transport = port, transport
        transport.exec_raw = partial(transport.exec_raw, timeout=_CODE_S)  # For its writes too.

    def restart(self) -> None:
        """Get a fresh interpreter in which boot.py has run, and main.py has not."""
        self.interrupt()
        # Not through mpremote, which gives up on a boot.py that is silent for 10 s.
        self._transport.serial.write(b"\x04")
        for words in (b"soft reboot\r\n", _RAW_BANNER):
            heard = self._transport.read_until(1, words, timeout=None, timeout_overall=BOOT_PY_S)
            if not heard.endswith(words):
                raise InputError(
                    f"the board on {self.name} has not restarted after {BOOT_PY_S} s. Its boot.py "
                    "must end, or no main.py ever runs."
                )

    def interrupt(self) -> None:
        """Stop any program. A board that is still starting misses a Ctrl-C, so it gets more."""
        deadline = time.monotonic() + BOOT_S
        while time.monotonic() < deadline:
            # mpremote prints what it did not expect.
            with suppress(TransportError), redirect_stdout(io.StringIO()):
                self._transport.enter_raw_repl(soft_reset=False, timeout_overall=_PROMPT_S)
                return
        raise InputError(
            f"no MicroPython prompt on {self.name}. Press the board's reset button and try again. "
            "If that does not help, it has no MicroPython, or a main.py that ignores Ctrl-C.\n"
            + INSTALL_MICROPYTHON.replace("PORT", self.name)
        )

    def run(self, code: str) -> Any:
        """Run code, and return the literal that it prints last, if it prints any."""
        try:
            printed, error = self._transport.exec_raw(code)
        except TransportError:
            raise RunError(f"on {self.name}: the board crashed, or stopped answering") from None
        if error:
            raise RunError(f"on {self.name}: {_last_line(error)}")
        return ast.literal_eval(_last_line(printed)) if printed.strip() else None

    def machine(self) -> Machine:
        """Return what the board is, or refuse it if it cannot run the firmware."""
        name, version, mpy, machine = self.run(_ABOUT)
        text = ".".join(map(str, version))
        if name != "micropython" or version < image.OLDEST_MICROPYTHON:
            oldest = ".".join(map(str, image.OLDEST_MICROPYTHON))
            raise InputError(
                f"{self.name} has {name} {text}, and the firmware needs MicroPython {oldest} or "
                f"later.\n{INSTALL_MICROPYTHON.replace('PORT', self.name)}"
            )
        if mpy & 0xFF != (ours := image.compile_module("empty.py", "")[1]):
            raise InputError(
                f"{self.name} loads .mpy files of version {mpy & 0xFF}, and mpy-cross here writes "
                f"version {ours}. Run: pip install 'mpy-cross=={text}.*'"
            )
        return Machine(machine, text, dict(enumerate(image.ARCHITECTURES)).get(mpy >> 10 & 15))

    def digests(self, paths: list[str]) -> list[bytes | None]:
        return list(self.run(f"{_FILES}print([_digest(path) for path in {paths!r}])"))

    def read(self, path: str) -> bytes:
        return bytes(self._transport.fs_readfile(path))

    def make_folders(self, paths: list[str]) -> None:
        self.run(f"{_FILES}for _ in {paths!r}: _make(_)")

    def write(self, path: str, data: bytes) -> None:
        self._transport.fs_writefile(path, data, chunk_size=1024)

    def rename(self, old: str, new: str) -> None:
        self.run(f"import os; os.rename({old!r}, {new!r})")

    def remove(self, paths: list[str]) -> None:
        self.run(f"{_REMOVE}for _ in {paths!r}: _remove(_)")

    def enter_boot_loader(self) -> None:
        self._transport.exec_raw_no_follow("import machine; machine.bootloader()")
        self._transport.in_raw_repl = False


def _reboot(transport: Any) -> None:
    """Reset softly, which runs main.py and, unlike a hard reset, keeps the port's name."""
    transport.serial.write(b"\x03")
    transport.exit_raw_repl()
    transport.read_until(1, b">>> ", timeout_overall=5)
    transport.serial.write(b"\x04")
    transport.read_until(1, b"soft reboot", timeout_overall=5)


def _last_line(output: bytes | str) -> str:
    text = output if isinstance(output, str) else output.decode(errors="replace")
    return text.strip().splitlines()[-1]


@contextmanager
def repl_on(port: str) -> Iterator[Repl]:
    """Yield a board at its raw REPL. Whatever happens, its main.py is started again after."""
    try:
        # A timeout, so that a silent peer cannot hang it.
        transport = SerialTransport(port, timeout=2)
    except (TransportError, ValueError, re.error, *PORT_ERRORS):
        close_port(open_port(port))  # This raises the cause, which mpremote drops.
        raise InputError(f"{port} would not open. Try again.") from None
    try:
        limit_writes(transport.serial, 10)
        repl = Repl(port, transport)
        repl.restart()
        yield repl
    except TransportExecError as error:
        raise NomaError(f"on {port}: {_last_line(error.error_output)}") from None
    except (TransportError, *PORT_ERRORS) as error:
        cause = "its flash is full" if getattr(error, "errno", None) == 28 else error
        raise NomaError(
            f"the work on {port} broke off: {cause}. No file is half written. Try again."
        ) from None
    finally:
        if transport.in_raw_repl:
            with suppress(OSError):
                _reboot(transport)
        close_port(transport.serial)
