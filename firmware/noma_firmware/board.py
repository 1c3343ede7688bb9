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
from noma_firmware.wire import ACK, ARRIVED, CHOOSE, DEPARTED, NO_ACK, WAIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.rows import Row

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
        self.request = wire.Decoder()
        self._encoder = wire.Encoder()
        self._aside = wire.Encoder()  # For the replies that must not displace the last one.
        self._reply: memoryview | None = None
        self._led = chip.led()
        self._lit = 1
        self._clear()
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
        """Return the reply to the message that `request` has just found."""
        request = self.request
        kind = request.kind
        if kind >= wire.DONE:  # An echo of a reply.
            return None
        if request.version == wire.VERSION:
            if kind == wire.HELLO:
                return self._hello()
            ahead = (request.sequence - self.sequence) % wire.SEQUENCES
            if ahead == 1:
                self.sequence = request.sequence
                self._carry_out(kind)
                self._reply = self._encoder.finish()
            if ahead <= 1 and self._reply:
                return self._reply
        self._aside.begin(wire.OUT_OF_STEP, request.sequence)
        return self._aside.finish()

    def _carry_out(self, kind: int) -> None:
        self._encoder.begin(wire.DONE, self.sequence)
        try:
            if kind not in self._handlers:
                raise _RefusedError(wire.BAD_REQUEST, "unknown type")
            self._handlers[kind]()
        except _RefusedError as error:
            self._refuse(error.args[0], error.args[1])
        except MemoryError:
            self._clear()
            self._refuse(wire.NO_MEMORY, "out of memory")
        except Exception as error:
            self._refuse(wire.RAISED, type(error).__name__ + ": " + str(error))

    def _refuse(self, cause: int, text: str) -> None:
        self._encoder.begin(wire.ERROR, self.sequence)
        self._encoder.put(cause, 1)
        self._encoder.put_bytes(text.encode()[:35])

    def _hello(self) -> memoryview:
        version = ".".join([str(part) for part in sys.implementation.version[:3]])
        runtime = sys.platform if sys.implementation.name == "micropython" else "cpython"
        about = hexlify(chip.unique_id()[:8]) + (" " + runtime + " " + version).encode()
        self._aside.begin(wire.DONE, self.request.sequence)
        self._aside.put(self.sequence, 3)
        self._aside.put(_build(), 4)
        self._aside.put_bytes(about[:30])
        return self._aside.finish()

    def _light(self, lit: int) -> None:
        if self._led and lit != self._lit:
            self._lit = lit
            self._led.value(lit)

    def _expect(self, digits: int) -> None:
        if self.request.left != digits:
            raise _RefusedError(wire.BAD_REQUEST, "wrong length")

    def _frame(self) -> None:
        self._expect(self._frame_digits)
        heard = 0
        for device in self._devices:
            orders = self.request.take(1)
            packets = device.queue_digits and self.request.take(device.queue_digits)
            self._encoder.put(device.step(orders, packets), device.digits)
            heard |= orders
        self._light(heard & ACK)

    def _grant(self) -> None:
        self._expect(4 * len(self._devices))
        heard = 0
        for device in self._devices:
            orders = self.request.take(4)
            ack = orders >> wire.GRANT_ACK_BIT
            grant = orders & ((1 << wire.GRANT_ACK_BIT) - 1)
            device.module.learn(device.state, device.settings, ack)
            bits = device.module.choose(device.state, device.settings, grant)
            self._encoder.put(bits, device.digits)
            heard |= ack
        self._light(heard)

    def _clear(self) -> None:
        self._devices: list[_Carried] = []
        self._frame_digits = 0
        self._module: Any = None
        self._held = bytearray()
        self._light(0)
        self._encoder.put(min(chip.free_bytes(), 0xFFFFFF), 4)

    def _bytes(self) -> None:
        self._held.extend(self.request.take_bytes())

    def _take_held(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held

    def _agent(self) -> None:
        stamp = self.request.take(4)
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
        self._encoder.put(len(device.state), 4)

    def _device(self) -> None:
        settings = self._take_settings()
        self._add(_Carried(self._module, settings, action_count(settings) - 1))

    def _packets(self) -> None:
        from noma_firmware import granted

        settings = self._take_settings()
        self._add(_Carried(granted, settings, settings[1]))

    def _row(self) -> "Row":
        device = self._devices[self.request.take(1)]
        device.catch_up()
        return device.state

    def _zero(self) -> None:
        self._devices[self.request.take(1)].zero()

    def _write(self) -> None:
        state = self._row()
        offset = self.request.take(4)
        data = self.request.take_bytes()
        pack_into(str(len(data)) + "s", state, offset, data)

    def _check(self) -> None:
        self._encoder.put(crc32(self._row()) & 0xFFFFFF, 4)
