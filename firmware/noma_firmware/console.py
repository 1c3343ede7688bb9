"""The device loop: a board on standard input and output, which is its USB or UART console.

It reads one byte at a time and never polls, so no read waits for bytes that were lost. It writes
only to answer, so it cannot block on a host that is gone. It stays bytecode, so Ctrl-C stops it.
"""

import sys
import time

from noma_firmware.board import Board

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve(board: Board, source: "Any" = None, sink: "Any" = None) -> None:
    """Answer requests until the input ends. The streams default to the console's."""
    if source is None:
        console: Any = sys
        source = console.stdin.buffer
        sink = getattr(console.stdout.buffer, "raw", console.stdout.buffer)  # CPython buffers.
    byte = bytearray(1)
    read = source.readinto
    feed = board.request.feed
    while read(byte):
        if feed(byte[0]):
            reply = board.answer()
            if reply:
                sink.write(reply)


def main() -> None:
    """Serve one host after another."""
    board = Board()
    while True:
        try:
            return serve(board)
        except OSError:  # A pseudo-terminal fails like this while no host has it open.
            time.sleep(0.05)
