"""The link's codec, used by both ends. It has no I/O, and allocates only for `bytes` fields.

A message is one line of printable ASCII, so no byte of it is Ctrl-C, and a REPL reads a comment:

    #  version  type  sequence  payload  checksum  LF
          1      1       3       0..48      4        digits of 6 bits, each sent as "0" + digit

docs/wire.md is the specification.
"""

from array import array

from noma_firmware.compat import const

VERSION = const(1)
MAX_PAYLOAD = const(48)
SEQUENCES = const(1 << 18)

# Requests. Each type's digit is sent as the letter beside it.
AGENT = const(17)  # A
BYTES = const(18)  # B
CLEAR = const(19)  # C
DEVICE = const(20)  # D
FRAME = const(22)  # F
GRANT = const(23)  # G
HELLO = const(24)  # H
CHECK = const(27)  # K
PACKETS = const(32)  # P
SOURCE = const(35)  # S
WRITE = const(39)  # W
ZERO = const(42)  # Z

# Replies, which are the types from DONE up.
DONE = const(52)  # d
ERROR = const(53)  # e
OUT_OF_STEP = const(63)  # o

# The causes in an ERROR.
BAD_REQUEST = const(0)
NO_AGENT = const(1)
NO_MEMORY = const(2)
RAISED = const(3)

# A device's digit in a FRAME is the sum of what came of the last frame, and what to do in this.
NO_ACK = const(1)
ACK = const(2)
WAIT = const(4)
CHOOSE = const(8)
DEPARTED = const(16)
ARRIVED = const(32)
QUEUE_DIGITS = const(3)  # Its queue's length follows, if its agent has `queue_changed`.

# A user's field in a GRANT has the last frame's ACK in this bit, and its grant below.
GRANT_ACK_BIT = const(23)

_START = const(35)
_LF = const(10)
_CR = const(13)
_ZERO = const(48)
_HEADER = const(5)
_MAX_DIGITS = const(_HEADER + MAX_PAYLOAD + 4)
_POLYNOMIAL = const(0x1864CFB)
_CRC_START = const(0xB704CE)
_CRC_MASK = const(0xFFFFFF)


def _crc_step(digit: int) -> int:
    crc = digit << 18
    for _ in range(6):
        crc = (crc << 1) ^ (_POLYNOMIAL if crc >> 23 else 0)
    return crc


_CRC_STEPS = array("i", [_crc_step(digit) for digit in range(64)])


def _checksum(line: bytearray, end: int) -> int:
    crc = _CRC_START
    steps = _CRC_STEPS
    for at in range(1, end):
        crc = ((crc & 0x3FFFF) << 6) ^ steps[(crc >> 18) ^ (line[at] - _ZERO)]
    return crc ^ _CRC_MASK


def digits_for(highest: int) -> int:
    """Return the width of a field that holds 0..highest."""
    digits = 1
    while highest > 63:
        highest >>= 6
        digits += 1
    return digits


class Encoder:
    """Builds one message at a time, in a buffer of its own."""

    def __init__(self) -> None:
        self._line = bytearray(_MAX_DIGITS + 2)
        self._line[0] = _START
        view = memoryview(self._line)
        self._views = [view[:length] for length in range(_HEADER + 6, _MAX_DIGITS + 3)]
        self._end = 1

    def begin(self, kind: int, sequence: int, version: int = VERSION) -> None:
        self._end = 1
        self.put((version << 24) | (kind << 18) | sequence, _HEADER)

    def put(self, value: int, digits: int) -> None:
        """Add a number's lowest digits, the most significant first."""
        line = self._line
        start = self._end
        self._end = at = start + digits
        while at > start:
            at -= 1
            line[at] = _ZERO + (value & 63)
            value >>= 6

    def put_bytes(self, data: bytes) -> None:
        """Add bytes as the last field: three in four digits, with zero bits to fill the last."""
        for at in range(0, len(data), 3):
            part = data[at : at + 3]
            self.put(int.from_bytes(part, "big") << (6 - 2 * len(part)), len(part) + 1)

    def finish(self) -> memoryview:
        """Return the whole message, which is valid until the next `begin`."""
        self.put(_checksum(self._line, self._end), 4)
        self._line[self._end] = _LF
        return self._views[self._end - _HEADER - 5]


class Decoder:
    """Finds the intact messages in a stream, and counts the `damaged` ones."""

    def __init__(self) -> None:
        self._line = bytearray(_MAX_DIGITS + 1)
        self._end = 0  # 0 between messages.
        self._at = 0
        self.left = 0
        self.version = self.kind = self.sequence = self.damaged = 0

    def feed(self, byte: int) -> bool:
        """Take a byte. If it ends a message, return True: read that before feeding more."""
        end = self._end
        if _ZERO <= byte < _ZERO + 64 and 0 < end <= _MAX_DIGITS:
            self._line[end] = byte
            self._end = end + 1
        elif byte != _CR:
            self._end = 1 if byte == _START else 0
            if byte == _LF and end >= _HEADER + 5 and self._open(end - 4):
                return True
            if end:
                self.damaged = (self.damaged + 1) & _CRC_MASK
        return False

    def _open(self, end: int) -> bool:
        self._at = end
        self.left = 4
        if self.take(4) != _checksum(self._line, end):
            return False
        self._at = 1
        self.left = end - 1
        header = self.take(_HEADER)
        self.version = header >> 24
        self.kind = (header >> 18) & 63
        self.sequence = header & (SEQUENCES - 1)
        return True

    def take(self, digits: int) -> int:
        """Return the payload's next number. `left` counts the digits that remain."""
        if digits > self.left:
            raise ValueError("the message is too short")
        self.left -= digits
        line = self._line
        start = self._at
        self._at = end = start + digits
        value = 0
        for at in range(start, end):
            value = (value << 6) | (line[at] - _ZERO)
        return value

    def take_bytes(self) -> bytes:
        """Return the rest of the payload as bytes."""
        data = b""
        while self.left > 1:
            size = min(self.left, 4) - 1
            data += (self.take(size + 1) >> (6 - 2 * size)).to_bytes(size, "big")
        return data
