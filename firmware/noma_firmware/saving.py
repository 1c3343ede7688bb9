"""An agent's state as bytes, and as a file that a power cut cannot spoil.

A snapshot is three CRC-32s, and then the state row as little-endian words. The first covers all
that follows it, the second the agent's layout, name and settings, and the third the chip's id.

A layout says what the words mean. A built-in agent declares its `LAYOUT`, and raises it when a word
changes its meaning. That of a user's agent is a checksum of its file, so nobody need remember.
Snapshots of the first release carry no layout, which reads as layout 1.
"""

import os
from binascii import crc32
from struct import calcsize, pack, unpack_from

from noma_firmware import chip
from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.device import Device

_HEADER = const(12)
_NO_SUCH_FILE = const(2)
_BUILT_IN = "noma_firmware.agents."
_FIRST_SETTINGS = {"hold": 2, "share": 3}  # The length of their settings row in the first release.


def layout_of(module: "Any") -> int:
    """Ask this on import, since an update may replace the file while the old code still runs."""
    if hasattr(module, "NOMA_STAMP"):  # `noma flash` took it from the source.
        return int(module.NOMA_STAMP)
    if module.__name__.startswith(_BUILT_IN) and hasattr(module, "LAYOUT"):
        return int(module.LAYOUT)
    checksum = 0
    try:
        with open(module.__file__, "rb") as file:
            while piece := file.read(256):
                checksum = crc32(piece, checksum)
    except (AttributeError, OSError):  # It is frozen into the firmware, or has no file.
        return int(getattr(module, "LAYOUT", 1))
    return 1 + checksum % 0xFFFFFF


def _kind(agent: "Device", layout: int, is_first: bool = False) -> int:
    name = agent.module.__name__.split(".")[-1]
    settings = agent.settings[: _FIRST_SETTINGS.get(name)] if is_first else agent.settings
    return int(crc32(settings, crc32(name.encode(), layout - 1)))


def _header(agent: "Device", layout: int) -> bytes:
    about = pack("<II", _kind(agent, layout), crc32(chip.unique_id()))
    return pack("<I", crc32(agent.state, crc32(about))) + about


def snapshot(agent: "Device", layout: int) -> bytes:
    return _header(agent, layout) + bytes(agent.state)


def restore(agent: "Device", layout: int, data: bytes) -> bool:
    if len(data) < _HEADER:
        return False
    checksum, kind, owner = unpack_from("<III", data)
    if checksum != crc32(memoryview(data)[4:]):
        return False
    if kind != _kind(agent, layout):
        if kind != _kind(agent, 1, True):
            return False
        if layout == getattr(agent.module, "LAYOUT", 1) > 1:
            upgraded = getattr(agent.module, "upgraded", None)
            data = bytes(_HEADER) + upgraded(bytes(data[_HEADER:])) if upgraded else b""
    word = "<" + getattr(agent.module, "ROW_TYPE", "i")
    size = calcsize(word)
    if len(data) != _HEADER + size * len(agent.state):
        return False
    # A copy from another chip keeps this one's generator, or the two would always collide.
    for index in range(0 if owner == crc32(chip.unique_id()) else 2, len(agent.state)):
        agent.state[index] = unpack_from(word, data, _HEADER + size * index)[0]
    return True


def save(agent: "Device", layout: int, path: str) -> None:
    with open(path + ".new", "wb") as file:
        file.write(_header(agent, layout))
        file.write(agent.state)
    # On littlefs this is atomic. On FAT it first removes the old file, which `load` allows for.
    getattr(os, "replace", os.rename)(path + ".new", path)


def load(agent: "Device", layout: int, path: str) -> bool:
    for name in (path, path + ".new"):
        try:
            with open(name, "rb") as file:
                if restore(agent, layout, file.read()):
                    return True
        except OSError as error:
            if error.errno != _NO_SUCH_FILE:
                raise
    return False
