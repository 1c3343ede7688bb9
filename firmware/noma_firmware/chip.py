"""What the firmware asks of the chip. A desktop has no id and no LED."""

import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def unique_id() -> bytes:
    try:
        from machine import unique_id
    except ImportError:
        return b""
    return bytes(unique_id())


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
