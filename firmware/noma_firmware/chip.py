"""What the firmware asks of the chip. A desktop has no id and no LED."""

import gc
import sys
from struct import pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# On an ESP32 with an 802.15.4 radio, MicroPython's id is the first 6 bytes of an EUI-64: the
# vendor, ff and fe, and one byte that a batch shares. The MAC's last 4 bytes are in an eFuse word,
# which esptool names MAC_EFUSE_REG.
_MAC_WORDS = {"C6": 0x600B0844, "H2": 0x600B0844, "C5": 0x600B4844, "C61": 0x600B4844}


def unique_id() -> bytes:
    """Return the chip's id. An ESP32's is its MAC address."""
    try:
        from machine import unique_id
    except ImportError:
        return b""
    chip_id = bytes(unique_id())
    name = getattr(sys.implementation, "_machine", "").replace("-", "").split("ESP32")[-1]
    if name in _MAC_WORDS:
        from machine import mem32

        return chip_id[:2] + pack(">I", mem32[_MAC_WORDS[name]] & 0xFFFFFFFF)
    return chip_id


def led() -> "Any":
    """Return the pin that the board's MicroPython names LED, or None. No pin is guessed."""
    try:
        from machine import Pin

        return Pin("LED", Pin.OUT)
    except (ImportError, ValueError, TypeError):
        return None


def free_bytes() -> int:
    """Return the free heap. Under CPython it is a megabyte, as under desktop MicroPython."""
    if not hasattr(gc, "mem_free"):
        return 1 << 20
    gc.collect()
    return gc.mem_free()
