"""The host's view of one board: the conversations that set it up, restore it and step it."""

import random
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from struct import pack
from typing import TypeVar

from noma_firmware import wire
from noma_host.boards import image
from noma_host.boards.link import Link, ReconnectError, Report, Talk, serve
from noma_host.boards.messages import Message, Request
from noma_host.boards.ports import Plug, SerialPlug
from noma_host.errors import InputError, NomaError

T = TypeVar("T")

BOOT_S = 25.0
MAX_SOURCE_BYTES = 32 << 10

_HELD_BYTES = 36
_ROW_BYTES = 32
_MOST_RESETS_IN_A_FRAME = 50


@dataclass(frozen=True)
class Identity:
    chip_id: str
    """In hexadecimal; empty for a desktop process."""
    platform: str
    version: str
    build: int

    @property
    def runtime(self) -> str:
        if self.platform == "cpython":
            return f"CPython {self.version}"
        return f"MicroPython {self.version} on {self.platform}"


@dataclass(frozen=True)
class Load:
    """What a board needs to carry one device. With no `agent`, it is a user of granted frames."""

    agent: str | None
    settings: tuple[int, ...]
    row_bytes: int
    digits: int
    """The width of its answer in a frame."""
    source: str | None = None
    """The text of a user's agent."""
    row_type: str = "i"


class BoardError(NomaError):
    """A board refused a request."""

    def __init__(self, port: str, cause: int, text: str) -> None:
        super().__init__(f"the board on {port} failed with {text}")
        self.cause, self.text = cause, text


class LostError(NomaError):
    """A board no longer takes part."""


def _reflash(port: str, problem: str) -> InputError:
    return InputError(f"the board on {port} {problem}. Run `noma flash --port {port}`.")


class Remote:
    """`rows` returns the bytes that the state row of one of its devices should now hold."""

    def __init__(
        self,
        plug: Plug,
        report: Report = lambda port, what: None,
        loads: Sequence[Load] = (),
        rows: Callable[[int], bytes] = bytes,
    ) -> None:
        self.link = Link(plug, report)
        self.plug, self.loads, self._rows, self._report = plug, loads, rows, report
        self.identity: Identity | None = None
        self.resets = 0
        self.round_trip_s = 0.0
        self.is_set_up = self.is_current = False
        self._sequence = 0

    def _ask(
        self, kind: int, fields: Sequence[tuple[int, int]] = (), data: bytes = b""
    ) -> Talk[Message]:
        self._sequence = (self._sequence + 1) % wire.SEQUENCES
        reply = yield Request(kind, self._sequence, fields, data)
        if reply.kind == wire.OUT_OF_STEP:
            raise ReconnectError
        if reply.kind == wire.ERROR:
            cause, text = reply.take(1), reply.take_bytes().decode(errors="replace")
            raise BoardError(self.plug.name, cause, _printable(text))
        return reply

    def hello(self) -> Talk[Identity]:
        """Ask who is there, which changes nothing on a board. Insist on the same chip as before."""
        while True:
            try:
                reply = yield Request(wire.HELLO, random.SystemRandom().randrange(wire.SEQUENCES))
            except ReconnectError:
                continue
            if reply.version != wire.VERSION:
                versions = f"version {reply.version} of the link, and this noma {wire.VERSION}"
                raise _reflash(self.plug.name, f"has firmware that speaks {versions}")
            if reply.left < 7:
                continue
            sequence, build = reply.take(3), reply.take(4)
            words = _printable(reply.take_bytes().decode(errors="replace")).split(" ") + [""] * 2
            identity = Identity(words[0], words[1], words[2], build)
            if not self.identity or identity.chip_id == self.identity.chip_id:
                break
            self.link.drop(f"another board answered, with id {identity.chip_id}")
        self.plug.confirm()
        if self.identity and (self._sequence - sequence) % wire.SEQUENCES > 1:
            self.resets += 1
            self._report(self.plug.name, "the board has rebooted: restoring it from its twins")
        self.identity, self._sequence = identity, sequence
        return identity

    def _hold(self, data: bytes) -> Talk[None]:
        for at in range(0, len(data), _HELD_BYTES):
            yield from self._ask(wire.BYTES, data=data[at : at + _HELD_BYTES])

    def _select(self, agent: str, source: str | None) -> Talk[None]:
        """Use the flashed agent. A user's that is not flashed, or was edited since, goes to RAM."""
        yield from self._hold(image.agent_module(agent).encode())
        try:
            yield from self._ask(wire.AGENT, [(image.stamp(source) if source else 0, 4)])
        except BoardError as error:
            if error.cause == wire.NO_MEMORY:
                raise
            if not source:
                raise _reflash(self.plug.name, f"cannot load {agent} ({error.text})") from None
            yield from self._hold(source.encode())
            yield from self._ask(wire.SOURCE)

    def set_up(self) -> Talk[None]:
        """Greet the board, and have it make room for its devices."""
        identity = yield from self.hello()
        if identity.build not in (0, image.build_number()):
            raise _reflash(self.plug.name, "has the firmware of another version of noma")
        free = (yield from self._ask(wire.CLEAR)).take(4)
        needed, selected = sum(load.row_bytes for load in self.loads), None
        too_large = InputError(
            f"the agents' tables need {needed:,} bytes on {self.plug.name}, which will not fit in "
            f"its {free:,} bytes of free memory beside the agents' code. Use fewer slots or "
            "devices on a board, or an agent whose state does not grow with the slots, like hold."
        )
        if needed > free:
            raise too_large
        try:
            for load in self.loads:
                if load.agent and load.agent != selected:
                    yield from self._select(selected := load.agent, load.source)
                yield from self._hold(pack(f"<{len(load.settings)}i", *load.settings))
                yield from self._ask(wire.DEVICE if load.agent else wire.PACKETS)
        except BoardError as error:
            if error.cause == wire.NO_MEMORY:
                raise too_large from None
            advice = f" Run `noma check` on {load.agent}." if load.source else ""
            raise InputError(f"{error}.{advice}") from None
        self.is_set_up = True

    @property
    def requests_to_restore(self) -> int:
        """Return the most that it takes to restore all of its devices."""
        return sum(2 + load.row_bytes // _ROW_BYTES for load in self.loads)

    def _restore(self, device: int, row: bytes) -> Talk[None]:
        yield from self._ask(wire.ZERO, [(device, 1)])
        for at in range(0, len(row), _ROW_BYTES):
            if chunk := row[at : at + _ROW_BYTES].rstrip(b"\0"):
                yield from self._ask(wire.WRITE, [(device, 1), (at, 4)], chunk)

    def persist(self, attempt: Callable[[], Talk[T]]) -> Talk[T]:
        """Have a conversation, from its start again whenever the board reboots."""
        for _ in range(_MOST_RESETS_IN_A_FRAME):
            try:
                return (yield from attempt())
            except ReconnectError:
                self.is_set_up = self.is_current = False
        raise LostError(f"the board on {self.plug.name} keeps rebooting. Check its power.")

    def exchange(
        self, kind: int, fields: Callable[[bool], Sequence[tuple[int, int]]], stale: Iterable[int]
    ) -> Talk[list[int]]:
        """Step the devices, after restoring the `stale` ones, or all if the board has lost them.

        `fields` returns the request, and is told whether all were restored: a restored row has
        already learned from the last frame.
        """
        if not self.is_set_up:
            yield from self.set_up()
        anew = not self.is_current
        devices = range(len(self.loads)) if anew else stale
        rows = {device: self._rows(device) for device in devices}
        return (yield from self.step(kind, fields(anew), rows))

    def step(
        self, kind: int, fields: Sequence[tuple[int, int]], rows: Mapping[int, bytes]
    ) -> Talk[list[int]]:
        """Restore these rows, which must be all that it lacks, and then step the devices."""
        for device, row in rows.items():
            yield from self._restore(device, row)
        self.is_current = True
        began = time.perf_counter()
        reply = yield from self._ask(kind, fields)
        self.round_trip_s = time.perf_counter() - began
        self.plug.confirm()
        if reply.left != sum(load.digits for load in self.loads):
            raise BoardError(self.plug.name, wire.BAD_REQUEST, "a reply of the wrong length")
        return [reply.take(load.digits) for load in self.loads]

    def differing(self) -> Talk[list[int]]:
        """Return the devices whose rows are not what they should be."""
        found = []
        for device in range(len(self.loads)):
            reply = yield from self._ask(wire.CHECK, [(device, 1)])
            if reply.take(4) != zlib.crc32(self._rows(device)) & 0xFFFFFF:
                found.append(device)
        return found

    def release(self) -> Talk[None]:
        """Have the board forget its devices, and turn its LED off."""
        yield from self._ask(wire.CLEAR)

    def no_answer(self) -> InputError:
        """Return the error for a board that has never answered."""
        words = self.link.last_words
        if words == "waiting for download":
            return InputError(
                f"the ESP32 on {self.plug.name} is in its boot loader. Press its reset button."
            )
        said = f"does not answer, and printed {words!r}" if words else "does not answer"
        return _reflash(self.plug.name, f"{said}: it is still booting, or lacks the firmware")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def identify(port: str, patience_s: float = BOOT_S) -> Identity:
    """Return who answers on a port, or raise an InputError that says what to do."""
    with closing(SerialPlug(port)) as plug:
        remote = Remote(plug)
        remote.link.start(remote.hello())
        serve([remote.link], lambda link: link.will_not_boot(patience_s))
        if not remote.identity:
            raise remote.no_answer()
        return remote.identity
