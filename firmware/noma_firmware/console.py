"""The device loop: a board on standard input and output, which is its USB or UART console.

A read waits for all its bytes, so it asks for no more than could end a message. It writes only to
answer, so it cannot block on a host that is gone. It stays bytecode, so Ctrl-C stops it.
"""

import sys
import time

from noma_firmware import wire
from noma_firmware.board import Board
from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ALERT_MS = const(2000)


def _alert_reader(source: "Any") -> "Any":
    """Return a `readinto` that polls for a while before it blocks.

    An ESP32's UART does not wake a blocked reader, which looks again only at the next 10 ms tick.
    """
    import select

    clock: Any = time
    poller: Any = select.poll()
    poller.register(source, select.POLLIN)

    def read(into: memoryview) -> "Any":
        began = clock.ticks_ms()
        while clock.ticks_diff(clock.ticks_ms(), began) < _ALERT_MS:
            for _ in poller.ipoll(0):
                return source.readinto(into)
        return source.readinto(into)

    return read


def serve(board: Board, source: "Any" = None, sink: "Any" = None) -> None:
    """Answer requests until the input ends. The streams default to the console's."""
    console: Any = sys
    read = (source or console.stdin.buffer).readinto
    if source is None:
        sink = getattr(console.stdout.buffer, "raw", console.stdout.buffer)  # CPython buffers.
        if console.platform == "esp32":
            read = _alert_reader(console.stdin.buffer)
    chunk = bytearray(wire.SHORTEST)
    parts = [memoryview(chunk)[:size] for size in range(wire.SHORTEST + 1)]
    request, wanted, scan = board.request, wire.WANTED, wire.scan
    answer, write = board.answer, sink.write
    while count := read(parts[request[wanted]]):
        if scan(request, chunk, 0, count) and (reply := answer()):
            write(reply)


def main() -> None:
    """Serve one host after another."""
    board = Board()
    while True:
        try:
            return serve(board)
        except OSError:  # A pseudo-terminal fails like this while no host has it open.
            time.sleep(0.05)
