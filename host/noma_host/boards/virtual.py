"""Virtual boards: the firmware in processes of their own."""

import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import noma_firmware
from noma_host.boards import image
from noma_host.boards.ports import READ_S, Port, close_port, open_port
from noma_host.errors import InputError

# Not main.py, which would outlive a killed host to wait for the next.
_SERVE = """
from noma_firmware.board import Board
from noma_firmware.console import serve
serve(Board())
"""
_CPYTHON = """
import sys
sys.path.append(sys.argv[1])
from noma_firmware import compat
sys.modules["micropython"] = compat
"""
_HAS_PTYS = hasattr(os, "openpty")


class _Pipes:
    """A process's standard streams as a port, where there are no pseudo-terminals."""

    def __init__(self, sink: IO[bytes], source: IO[bytes]) -> None:
        self._sink = sink
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._pump, args=(source,), daemon=True).start()

    def _pump(self, source: IO[bytes]) -> None:
        with source:
            while chunk := source.read(256):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    @property
    def in_waiting(self) -> int:
        return self._chunks.qsize()

    def read(self, size: int) -> bytes:
        try:
            chunk = self._chunks.get(timeout=READ_S)
        except queue.Empty:
            return b""
        if not chunk:
            raise BrokenPipeError("the process has ended")
        return chunk

    def write(self, data: bytes) -> int:
        return self._sink.write(data)


class VirtualPlug:
    """A process as a board. One that dies is started again, which is a reboot."""

    is_named = True

    def __init__(self, name: str, command: list[str], folder: str) -> None:
        self.name, self._command, self._folder = name, command, folder
        self.process: subprocess.Popen[bytes] | None = None
        self._serial: Any = None

    def _start(self, stream: int) -> "subprocess.Popen[bytes]":
        # In a group of its own, so that Ctrl-C reaches only the trial.
        self.process = subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=stream,
            stdout=stream,
            stderr=subprocess.STDOUT,
            cwd=self._folder,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        return self.process

    def open(self) -> Port:
        if not _HAS_PTYS:
            process = self._start(subprocess.PIPE)
            assert process.stdin
            assert process.stdout
            return _Pipes(process.stdin, process.stdout)
        board_end, host_end = os.openpty()
        try:
            self._serial = port = open_port(os.ttyname(host_end))
            self._start(board_end)
        finally:
            os.close(board_end)
            os.close(host_end)
        return port

    def find(self) -> Port | None:
        self.close()
        return self.open()

    def confirm(self) -> None:
        """It can be no other board."""

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            if self.process.stdin:
                self.process.stdin.close()
        if self._serial:
            close_port(self._serial)
        self.process = self._serial = None


def desktop_micropython() -> str | None:
    """Return the MicroPython that MICROPYTHON names, or else a recent one on the PATH."""
    named = os.environ.get("MICROPYTHON")
    probe = "import sys; name, version = sys.implementation.name, sys.implementation.version\n"
    probe += f"assert name == 'micropython' and version >= {image.OLDEST_MICROPYTHON}"
    if found := shutil.which(named or "micropython"):
        with suppress(OSError, subprocess.SubprocessError):
            command = [found, "-c", probe]
            quiet = subprocess.DEVNULL
            subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=20, check=True)
            return os.path.abspath(found)
    if named:
        oldest = ".".join(map(str, image.OLDEST_MICROPYTHON))
        raise InputError(f"MICROPYTHON = {named} is not MicroPython {oldest} or later. Unset it.")
    return None


@contextmanager
def virtual_plugs(count: int, cpython: bool = False) -> Iterator[list[VirtualPlug]]:
    """Yield boards that are ready to open: under MicroPython if there is one, else CPython."""
    with tempfile.TemporaryDirectory(prefix="noma-board-", ignore_cleanup_errors=True) as folder:
        if count and not cpython and (micropython := desktop_micropython()):
            for name, data in image.build(library=True).items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            command = [micropython, "-c", _SERVE]
        else:
            home = str(Path(noma_firmware.__file__).parents[1])
            command = [sys.executable, "-c", _CPYTHON + _SERVE, home]
        yield [VirtualPlug(f"virtual-{number}", command, folder) for number in range(count)]
