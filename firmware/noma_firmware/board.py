"""A board's side of the link: it carries devices, and answers requests. It has no I/O.

A request is carried out only if its sequence number is the next one. If it is the last one again,
the reply is repeated. So nothing is learned twice, whatever the wire does.
"""

import sys
from array import array
from binascii import crc32, hexlify
from os import urandom
from struct import pack_into, unpack

from noma_firmware import chip, wire
from noma_firmware.compat import const
from noma_firmware.device import Device
from noma_firmware.rows import MOST_FRAMES_AT_ONCE, action_count
from noma_firmware.wire import (
    ACK,
    ARRIVED,
    CHOOSE,
    DEPARTED,
    NO_ACK,
    WAIT,
    begin,
    finish,
    left,
    put,
    take,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.rows import Row

_LAST_SEQUENCE = const(0x3FFFF)
_SPARE_BYTES = const(4096)  # Restoring a row makes some garbage.


class _RefusedError(Exception):
    """Its arguments are a cause from wire.py, and a text."""


class _Carried(Device):
    """A device on this board. Like its twin, it hears of silent frames only when it next wakes."""

    def __init__(self, module: "Any", settings: "Row", highest: int) -> None:
        super().__init__(module, settings)
        self.digits = wire.digits_for(highest)
        self.queue_digits = wire.QUEUE_DIGITS if self._queued else 0
        self._choose, self._learn = module.choose, module.learn
        self._packets = 0

    def zero(self) -> None:
        super().zero()
        self._silent = self._nap = self._asked = 0

    def catch_up(self) -> None:
        self.wait(self._silent)
        self._silent = 0

    def step(self, orders: int, packets: int) -> int:
        """Learn from the last frame, and return the action for this one."""
        if orders & (ACK | NO_ACK) and self._asked:
            self._learn(self.state, self.settings, 1 if orders & ACK else 0)
            if orders & DEPARTED:
                self.queue_changed(self._packets - 1)
        self._packets, self._asked = packets, 0
        if orders & CHOOSE and (orders & ARRIVED or not self._nap):
            if self._silent:
                self.catch_up()
            if orders & ARRIVED:
                self.queue_changed(packets)
            self._nap = self.may_sleep() if self._sleep else 0
            if not self._nap:
                self._asked = 1
                return int(self._choose(self.state, self.settings))
        if orders & (WAIT | CHOOSE):
            self._nap = self._nap and self._nap - 1
            self._silent += 1
            if self._wait or self._silent == MOST_FRAMES_AT_ONCE:
                self.catch_up()
        return 0


def _unknown() -> None:
    raise _RefusedError(wire.BAD_REQUEST, "unknown type")


def _build() -> int:
    """Return the number that `noma flash` gave this firmware, or 0 if it came another way."""
    try:
        return int(__import__("noma_firmware.build", None, None, ("BUILD",)).BUILD)
    except ImportError:
        return 0


class Board:
    def __init__(self) -> None:
        # A random start, so that a request from before a reboot is not the next one.
        self.sequence = int.from_bytes(urandom(3), "big") % wire.SEQUENCES
        self.request = wire.new_line()
        self._out = wire.new_line()
        self._aside = wire.new_line()  # For the replies that must not displace the last one.
        text = memoryview(self._out)[wire.TEXT :]
        self._texts = [text[:length] for length in range(len(text) + 1)]
        self._out_of_step = memoryview(self._aside)[wire.TEXT : wire.TEXT + wire.SHORTEST]
        self._reply: memoryview | None = None
        self._led = chip.led()
        self._forget()
        self._handlers = {
            wire.FRAME: self._frame,
            wire.GRANT: self._grant,
            wire.CLEAR: self._clear,
            wire.BYTES: self._bytes,
            wire.AGENT: self._agent,
            wire.SOURCE: self._source,
            wire.DEVICE: self._device,
            wire.PACKETS: self._packets,
            wire.ZERO: self._zero,
            wire.WRITE: self._write,
            wire.CHECK: self._check,
        }

    def answer(self) -> "memoryview | None":
        """Return the reply to the message that has just been found in `request`."""
        header = take(self.request, wire.HEADER)
        kind, sequence = header >> 18 & 63, header & _LAST_SEQUENCE
        if kind >= wire.DONE:  # An echo of a reply.
            return None
        if header >> 24 == wire.VERSION:
            if kind == wire.HELLO:
                return self._hello(sequence)
            if sequence == self.sequence + 1 & _LAST_SEQUENCE:
                self.sequence, out = sequence, self._out
                begin(out, wire.DONE, sequence)
                try:
                    self._handlers.get(kind, _unknown)()
                except Exception as error:
                    self._refuse(error)
                self._reply = reply = self._texts[finish(out)]
                return reply
            if sequence == self.sequence and self._reply:
                return self._reply
        begin(self._aside, wire.OUT_OF_STEP, sequence)
        finish(self._aside)
        return self._out_of_step

    def _refuse(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            self._forget()
            cause, text = wire.NO_MEMORY, "out of memory"
        elif isinstance(error, _RefusedError):
            cause, text = error.args
        else:
            cause, text = wire.RAISED, type(error).__name__ + ": " + str(error)
        begin(self._out, wire.ERROR, self.sequence)
        put(self._out, cause, 1)
        wire.put_bytes(self._out, text.encode()[:35])

    def _hello(self, sequence: int) -> memoryview:
        version = ".".join([str(part) for part in sys.implementation.version[:3]])
        runtime = sys.platform if sys.implementation.name == "micropython" else "cpython"
        about = hexlify(chip.unique_id()[:8]) + (" " + runtime + " " + version).encode()
        out = self._aside
        begin(out, wire.DONE, sequence)
        put(out, self.sequence, 3)
        put(out, _build(), 4)
        wire.put_bytes(out, about[:30])
        return memoryview(out)[wire.TEXT : wire.TEXT + finish(out)]

    def _light(self, lit: int) -> None:
        self._lit = lit
        if self._led:
            self._led.value(lit)

    def _frame(self) -> None:
        request, heard = self.request, 0
        if left(request) != self._frame_digits:
            raise _RefusedError(wire.BAD_REQUEST, "wrong length")
        for device in self._devices:
            orders = take(request, 1)
            packets = device.queue_digits and take(request, device.queue_digits)
            put(self._out, device.step(orders, packets), device.digits)
            heard |= orders & ACK
        if heard != self._lit:
            self._light(heard)

    def _grant(self) -> None:
        if left(self.request) != 4 * len(self._devices):
            raise _RefusedError(wire.BAD_REQUEST, "wrong length")
        heard = 0
        for device in self._devices:
            orders = take(self.request, 4)
            ack = orders >> wire.GRANT_ACK_BIT
            grant = orders & ((1 << wire.GRANT_ACK_BIT) - 1)
            device.module.learn(device.state, device.settings, ack)
            bits = device.module.choose(device.state, device.settings, grant)
            put(self._out, bits, device.digits)
            heard |= ack
        self._light(heard)

    def _forget(self) -> None:
        self._devices: list[_Carried] = []
        self._frame_digits = 0
        self._module: Any = None
        self._held = bytearray()
        self._light(0)

    def _clear(self) -> None:
        self._forget()
        put(self._out, min(chip.free_bytes(), 0xFFFFFF), 4)

    def _bytes(self) -> None:
        self._held.extend(wire.take_bytes(self.request))

    def _take_held(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held

    def _agent(self) -> None:
        stamp = take(self.request, 4)
        name = "noma_firmware.agents." + self._take_held().decode()
        try:
            module = __import__(name, None, None, ("reset",))
        except (ImportError, ValueError) as error:  # The second is for a .mpy of another kind.
            sys.modules.pop(name, None)
            raise _RefusedError(wire.NO_AGENT, str(error)) from None
        if getattr(module, "NOMA_STAMP", 0) != stamp:
            raise _RefusedError(wire.NO_AGENT, "another agent has that name")
        self._module = module

    def _source(self) -> None:
        names = {"__name__": "agent", "const": const}
        exec(self._take_held().decode(), names)
        self._module = type("agent", (), names)

    def _take_settings(self) -> "Row":
        held = self._take_held()
        return array("i", unpack("<" + str(len(held) // 4) + "i", held))

    def _add(self, device: _Carried) -> None:
        down = self._frame_digits + 1 + device.queue_digits
        if max(down, (len(self._devices) + 1) * device.digits) > wire.MAX_PAYLOAD:
            raise _RefusedError(wire.BAD_REQUEST, "too many devices")
        self._devices.append(device)
        self._frame_digits = down
        if chip.free_bytes() < _SPARE_BYTES:
            raise MemoryError
        put(self._out, len(device.state), 4)

    def _device(self) -> None:
        settings = self._take_settings()
        self._add(_Carried(self._module, settings, action_count(settings) - 1))

    def _packets(self) -> None:
        from noma_firmware import granted

        settings = self._take_settings()
        self._add(_Carried(granted, settings, settings[1]))

    def _row(self) -> "Row":
        device = self._devices[take(self.request, 1)]
        device.catch_up()
        return device.state

    def _zero(self) -> None:
        self._devices[take(self.request, 1)].zero()

    def _write(self) -> None:
        state = self._row()
        offset = take(self.request, 4)
        data = wire.take_bytes(self.request)
        pack_into(str(len(data)) + "s", state, offset, data)

    def _check(self) -> None:
        put(self._out, crc32(self._row()) & 0xFFFFFF, 4)
