"""Whole messages for the host, through the firmware's codec."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from noma_firmware import wire


class Request(NamedTuple):
    kind: int
    sequence: int
    fields: Sequence[tuple[int, int]] = ()
    """Each number with its width in digits."""
    data: bytes = b""

    def encoded(self) -> bytes:
        line = wire.new_line()
        wire.begin(line, self.kind, self.sequence)
        for value, digits in self.fields:
            wire.put(line, value, digits)
        wire.put_bytes(line, self.data)
        length = wire.finish(line)
        return bytes(line[wire.TEXT : wire.TEXT + length])


class Message:
    """One that has come intact. Its fields are taken in order."""

    def __init__(self, line: bytearray) -> None:
        self._line = line
        header = self.take(wire.HEADER)
        self.version, self.kind = header >> 24, header >> 18 & 63
        self.sequence = header % wire.SEQUENCES

    @property
    def left(self) -> int:
        return wire.left(self._line)

    def take(self, digits: int) -> int:
        return wire.take(self._line, digits)

    def take_bytes(self) -> bytes:
        return wire.take_bytes(self._line)


class Stream:
    def __init__(self) -> None:
        self._line = wire.new_line()

    @property
    def damaged(self) -> int:
        """Return a number that changes with each damaged message."""
        return int(self._line[wire.DAMAGED])

    def messages(self, data: bytes) -> Iterator[Message]:
        """Yield those that end in the next bytes of the stream."""
        at = 0
        while at := wire.scan(self._line, data, at, len(data)):
            yield Message(self._line[:])
