"""MicroPython's `const`, which is the identity on a desktop."""

try:
    from micropython import const as const
except ImportError:

    def const(value: int) -> int:  # type: ignore[misc]
        return value
