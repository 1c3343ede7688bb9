"""Watches an agent under CPython, line by line: for an endless run, and for a changed global.

Steps have guards compiled in. But what runs at import or in `state_words` is any Python at all.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import FrameType, FunctionType, ModuleType
from typing import Any

from noma_host.jit import USER_MODULE

MAX_LINES = 20_000_000
STRICT_MODULE = "strict_"
"""The start of the name of each copy of a module that only CPython runs."""

_WATCHED = USER_MODULE, STRICT_MODULE, "noma_firmware"
_PLAIN = {int, float, bool, str, bytes, type(None)}


class Halt(BaseException):
    """Stops a watched agent. It is no Exception, so the agent's own handlers let it pass."""


@contextmanager
def _tracing(watch: Callable[[FrameType, str], None]) -> Iterator[None]:
    """Call `watch` at each event in an agent or a helper, in this thread."""

    def within(frame: FrameType, event: str, _: Any) -> Any:
        watch(frame, event)
        return within

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        return within if frame.f_globals.get("__name__", "").startswith(_WATCHED) else None

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)


def bounded() -> Any:
    """Return a context in which an agent raises once it has run too many lines."""
    lines = count()

    def watch(frame: FrameType, event: str) -> None:
        if next(lines) > MAX_LINES:
            raise Halt

    return _tracing(watch)


def snapshot(module: ModuleType) -> list[Any]:
    """Return what a module's globals hold, at any depth, in a form that can be compared later."""
    held: list[Any] = []
    values: list[Any] = [module]
    seen = {}  # It keeps each value alive, so that no id is used twice.
    for value in values:
        if type(value) in _PLAIN:
            held.append(value)
        elif id(value) not in seen:
            seen[id(value)] = value
            members = _members(value, value is module)
            if {*map(type, members)} <= _PLAIN:
                held.append(members)
            else:
                held.append(len(members))
                values += members
    return held


def _members(value: Any, is_root: bool) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return [*value]
    with suppress(TypeError, ValueError):
        return [bytes(memoryview(value))]
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not str(home).startswith(_WATCHED) or not hasattr(value, "__dict__"):
        return [repr(value)]
    members = [
        part
        for name, each in vars(value).items()
        if not name.startswith("__") and (is_root or not isinstance(each, ModuleType))
        for part in (name, each)
    ]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        members += [id(value), value.__defaults__, value.__kwdefaults__, *cells]
    return members


def line_of_change(module: ModuleType, call: Callable[[ModuleType], object]) -> int | None:
    """Return the first line of a module that changes its globals during a call."""
    before = snapshot(module)
    line = None

    def watch(frame: FrameType, event: str) -> None:
        nonlocal line
        if snapshot(module) != before:
            raise Halt
        running = frame.f_back if event == "return" else frame
        if running and running.f_globals is vars(module):
            line = running.f_lineno

    try:
        with _tracing(watch):
            call(module)
    except Halt:
        return line
    return None
