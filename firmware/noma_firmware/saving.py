"""An agent's state as bytes, and as a file that a power cut cannot spoil.

A snapshot is three CRC-32s, and then the state row as little-endian words. The first covers all
that follows it, the second the agent's name and settings, and the third the chip's id.
"""

import os
from binascii import crc32
from struct import calcsize, pack, unpack_from

from noma_firmware import chip
from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.device import Device

_HEADER = const(12)
_NO_SUCH_FILE = const(2)


def _kind(agent: "Device") -> int:
    return int(crc32(agent.settings, crc32(agent.module.__name__.split(".")[-1].encode())))


def _header(agent: "Device") -> bytes:
    about = pack("<II", _kind(agent), crc32(chip.unique_id()))
    return pack("<I", crc32(agent.state, crc32(about))) + about


def snapshot(agent: "Device") -> bytes:
    return _header(agent) + bytes(agent.state)


def restore(agent: "Device", data: bytes) -> bool:
    word = "<" + getattr(agent.module, "ROW_TYPE", "i")
    size = calcsize(word)
    if len(data) != _HEADER + size * len(agent.state):
        return False
    checksum, kind, owner = unpack_from("<III", data)
    if checksum != crc32(memoryview(data)[4:]) or kind != _kind(agent):
        return False
    # A copy from another chip keeps this one's generator, or the two would always collide.
    for index in range(0 if owner == crc32(chip.unique_id()) else 2, len(agent.state)):
        agent.state[index] = unpack_from(word, data, _HEADER + size * index)[0]
    return True


def save(agent: "Device", path: str) -> None:
    with open(path + ".new", "wb") as file:
        file.write(_header(agent))
        file.write(agent.state)
    # On littlefs this is atomic. On FAT it first removes the old file, which `load` allows for.
    getattr(os, "replace", os.rename)(path + ".new", path)


def load(agent: "Device", path: str) -> bool:
    for name in (path, path + ".new"):
        try:
            with open(name, "rb") as file:
                if restore(agent, file.read()):
                    return True
        except OSError as error:
            if error.errno != _NO_SUCH_FILE:
                raise
    return False
