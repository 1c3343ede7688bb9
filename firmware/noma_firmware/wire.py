"""The link's codec, used by both ends. It has no I/O, and allocates only for `bytes` fields.

A message is one line of printable ASCII, so no byte of it is Ctrl-C, and a REPL reads a comment:

    #  version  type  sequence  payload  checksum  LF
          1      1       3       0..48      4        digits of 6 bits, each sent as "0" + digit

docs/wire.md is the specification. A message is built or found in a buffer from `new_line`:

    0       the next byte to take
    1       the end of the digits
    2       the fewest further bytes that could end a message; SHORTEST only between two
    3       the damaged messages, modulo 256
    4..62   the message

`noma flash` restates STEPS as native code, like an agent's. So they keep to small integers, and no
loop of theirs outlasts a message: Ctrl-C is seen when they return.
"""

from array import array

from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

    Bytes = bytes | bytearray

STEPS = ("begin", "put", "finish", "scan", "take", "left")

VERSION = const(1)
MAX_PAYLOAD = const(48)
SEQUENCES = const(1 << 18)
HEADER = const(5)  # Taken as one number, it is version << 24 | type << 18 | sequence.
SHORTEST = const(11)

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

_AT = const(0)
_END = const(1)
WANTED = const(2)
DAMAGED = const(3)
TEXT = const(4)
_DIGITS = const(TEXT + 1)
_FULL = const(_DIGITS + HEADER + MAX_PAYLOAD + 4)

_START = const(35)
_LF = const(10)
_CR = const(13)
_ZERO = const(48)
_POLYNOMIAL = const(0x1864CFB)
_CRC_START = const(0xB704CE)
_CRC_MASK = const(0xFFFFFF)


def _crc_step(digit: int) -> int:
    crc = digit << 18
    for _ in range(6):
        crc = (crc << 1) ^ (_POLYNOMIAL if crc >> 23 else 0)
    return crc


_CRC_STEPS = array("i", [_crc_step(digit) for digit in range(64)])


def _checksum(line: bytearray, end: int, steps: "Row") -> int:
    crc = _CRC_START
    for at in range(_DIGITS, end):
        crc = ((crc & 0x3FFFF) << 6) ^ steps[(crc >> 18) ^ (line[at] - _ZERO)]
    return crc ^ _CRC_MASK


def digits_for(highest: int) -> int:
    """Return the width of a field that holds 0..highest."""
    digits = 1
    while highest > 63:
        highest >>= 6
        digits += 1
    return digits


def new_line() -> bytearray:
    line = bytearray(_FULL + 1)
    line[WANTED] = SHORTEST
    line[TEXT] = _START
    return line


def begin(line: bytearray, kind: int, sequence: int) -> None:
    line[_END] = _DIGITS
    put(line, (VERSION << 24) | (kind << 18) | sequence, HEADER)


def put(line: bytearray, value: int, digits: int) -> None:
    """Add a number's lowest digits, the most significant first."""
    start = line[_END]
    at = start + digits
    if at > _FULL:
        raise ValueError("the message is too long")
    line[_END] = at
    while at > start:
        at -= 1
        line[at] = _ZERO + (value & 63)
        value >>= 6


def put_bytes(line: bytearray, data: bytes) -> None:
    """Add bytes as the last field: three in four digits, with zero bits to fill the last."""
    for at in range(0, len(data), 3):
        part = data[at : at + 3]
        put(line, int.from_bytes(part, "big") << (6 - 2 * len(part)), len(part) + 1)


def finish(line: bytearray) -> int:
    """End the message, and return its length. It starts at TEXT."""
    put(line, _checksum(line, line[_END], _CRC_STEPS), 4)
    line[line[_END]] = _LF
    return line[_END] + 1 - TEXT


def scan(line: bytearray, data: "Bytes", at: int, stop: int) -> int:
    """Read on in a stream. If an intact message ends, return the index after it, and else 0.

    Take its header and its fields before scanning on.
    """
    end = line[_END] if line[WANTED] < SHORTEST else 0
    while at < stop:
        byte = data[at]
        at += 1
        if end and end < _FULL and (byte - _ZERO) >> 6 == 0:
            line[end] = byte
            end += 1
        elif byte != _CR:
            if byte == _LF and end >= TEXT + SHORTEST - 1:
                line[_AT] = end - 4
                line[_END] = end
                if take(line, 4) == _checksum(line, end - 4, _CRC_STEPS):
                    line[_AT] = _DIGITS
                    line[_END] = end - 4
                    line[WANTED] = SHORTEST
                    return at
            if end:
                line[DAMAGED] = (line[DAMAGED] + 1) & 255
            end = _DIGITS if byte == _START else 0
    line[_END] = end
    line[WANTED] = max(TEXT + SHORTEST - end, 1) if end else SHORTEST
    return 0


def left(line: bytearray) -> int:
    """Return the digits that are still to take."""
    return line[_END] - line[_AT]


def take(line: bytearray, digits: int) -> int:
    """Return the next number."""
    at = line[_AT]
    end = at + digits
    if end > line[_END]:
        raise ValueError("the message is too short")
    line[_AT] = end
    value = 0
    while at < end:
        value = (value << 6) | (line[at] - _ZERO)
        at += 1
    return value


def take_bytes(line: bytearray) -> bytes:
    """Return the rest of the payload as bytes."""
    data = b""
    while left(line) > 1:
        size = min(left(line), 4) - 1
        data += (take(line, size + 1) >> (6 - 2 * size)).to_bytes(size, "big")
    return data
