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
from noma_firmware.agent import zeros
from noma_firmware.compat import const
from noma_firmware.rows import action_count
from noma_firmware.wire import ACK, CHOOSE, NO_ACK, WAIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.rows import Row

_SPARE_BYTES = const(4096)  # Restoring a row makes some garbage.


class _RefusedError(Exception):
    """Its arguments are a cause from wire.py, and a text."""


class _Device:
    """The two rows, and the functions in `names` that step them."""

    def __init__(self, names: "dict[str, Any]", settings: "Row", words: int, highest: int) -> None:
        self.settings = settings
        self.state = zeros(words, names.get("ROW_TYPE", "i"))
        self.digits = wire.digits_for(highest)
        self.choose: Any = names.get("choose")
        self.learn: Any = names.get("learn")
        self.wait = names.get("wait")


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

    def _expect(self, digits_each: int) -> None:
        if self.request.left != digits_each * len(self._devices):
            raise _RefusedError(wire.BAD_REQUEST, "wrong length")

    def _frame(self) -> None:
        self._expect(1)
        heard = 0
        for device in self._devices:
            orders = self.request.take(1)
            if orders & (ACK | NO_ACK):
                device.learn(device.state, device.settings, 1 if orders & ACK else 0)
                heard |= orders
            action = 0
            if orders & CHOOSE:
                action = device.choose(device.state, device.settings)
            elif orders & WAIT and device.wait:
                device.wait(device.state, device.settings)
            self._encoder.put(action, device.digits)
        self._light(heard & ACK)

    def _grant(self) -> None:
        self._expect(4)
        heard = 0
        for device in self._devices:
            orders = self.request.take(4)
            ack = orders >> wire.GRANT_ACK_BIT
            grant = orders & ((1 << wire.GRANT_ACK_BIT) - 1)
            device.learn(device.state, device.settings, ack)
            bits = device.choose(device.state, device.settings, grant)
            self._encoder.put(bits, device.digits)
            heard |= ack
        self._light(heard)

    def _clear(self) -> None:
        self._devices: list[_Device] = []
        self._names: dict[str, Any] = {}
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
        self._names = module.__dict__

    def _source(self) -> None:
        self._names = {"__name__": "agent", "const": const}
        exec(self._take_held().decode(), self._names)

    def _take_settings(self) -> "Row":
        held = self._take_held()
        return array("i", unpack("<" + str(len(held) // 4) + "i", held))

    def _add(self, device: _Device) -> None:
        self._devices.append(device)
        if len(self._devices) * device.digits > wire.MAX_PAYLOAD:
            self._devices.pop()
            raise _RefusedError(wire.BAD_REQUEST, "too many devices")
        if chip.free_bytes() < _SPARE_BYTES:
            raise MemoryError
        self._encoder.put(len(device.state), 4)

    def _device(self) -> None:
        settings = self._take_settings()
        words = self._names["state_words"](settings)
        self._add(_Device(self._names, settings, words, action_count(settings) - 1))

    def _packets(self) -> None:
        from noma_firmware import granted

        settings = self._take_settings()
        self._add(_Device(granted.__dict__, settings, granted.WORDS, settings[1]))

    def _row(self) -> "Row":
        return self._devices[self.request.take(1)].state

    def _zero(self) -> None:
        state = self._row()
        for word in range(len(state)):
            state[word] = 0

    def _write(self) -> None:
        state = self._row()
        offset = self.request.take(4)
        data = self.request.take_bytes()
        pack_into(str(len(data)) + "s", state, offset, data)

    def _check(self) -> None:
        self._encoder.put(crc32(self._row()) & 0xFFFFFF, 4)
