"""The key of a function's machine code: a digest of all that shapes it.

How it works. Numba freezes into a function whatever that names: the functions that it calls, and
the values that its globals have. So `key_of` walks from the function through its globals, the
attributes that it names of modules, its closure and its defaults, and on through each function and
intrinsic that it finds. It hashes their loaded bytecode, and every value on the way. To that it
adds the compiler itself: this package's source, the versions below it, and Numba's settings.

Why. Numba's own key is the path and text of the one file that defines a function, so it serves
stale code after an edit to a callee. Ours has no path, time or line number in it. Checkouts thus
share their code, and nobody has to remember to list what a function depends on.
"""

import hashlib
import sys
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba import types

_VERSIONED = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
"""The packages whose code is known by its name and version."""


def digest_of_package(file: str) -> str:
    """Return a hash of the source of a module, and of those beside it."""
    sources = map(Path.read_bytes, sorted(Path(file).parent.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _compiler() -> str:
    versions = sys.version, llvmlite.__version__, numba.__version__, np.__version__
    settings = [
        (name, value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and "CACHE" not in name and "THREAD" not in name
    ]
    return repr((digest_of_package(__file__), versions, settings))


_COMPILER = _compiler()  # At import, as the source may be edited while we run.


def _is_versioned(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _VERSIONED


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def named_by(function: Any) -> list[tuple[str, Any]]:
    """Return a function's closure, and what it names of its globals and of modules among them."""
    code = function.__code__
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    found = list(zip(code.co_freevars, cells, strict=True))
    names = dict.fromkeys(_names(code))
    found += [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    opened = []
    for _, value in found:
        if (
            isinstance(value, ModuleType)
            and value not in opened
            and not _is_versioned(value.__name__)
        ):
            opened.append(value)
            found += [(name, vars(value)[name]) for name in names if name in vars(value)]
    return found


def _outline(value: Any, functions: list[FunctionType]) -> Any:
    """Return what a value means to the compiler. A function is its place in a growing list."""

    def each(values: Any) -> list[Any]:
        return [_outline(member, functions) for member in values]

    match value:
        case str() | bytes() | int() | float() | None:
            return repr(value)
        case tuple() | list():
            return getattr(value, "_fields", type(value).__name__), each(value)
        case FunctionType() if not _is_versioned(value.__module__):
            if value not in functions:
                functions.append(value)
            return functions.index(value)
        case CodeType():
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code, value.co_exceptiontable, arguments, names, each(value.co_consts)
        case ModuleType():
            return value.__name__
        case set() | frozenset():
            return sorted(each(value), key=repr)  # Their order changes with the process.
        case dict():
            return each(value.items())
        case np.ndarray():
            return value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
        case types.BaseTuple():
            return each([getattr(value, "instance_class", None), *value])
        case EnumType():
            return repr(list(value))
        case type() if hasattr(value, "_fields"):
            return repr(value), each([value._fields, value._field_defaults])  # type: ignore[attr-defined]
        case _ if hasattr(value, "__wrapped__"):  # An intrinsic, or what a user compiled.
            return each([value.__wrapped__, getattr(value, "targetoptions", None)])
        case FunctionType():
            return value.__module__, value.__qualname__
    return repr(value)


def key_of(*values: Any) -> str:
    """Return a hash of functions or other values, of all that they reach, and of the compiler."""
    functions: list[FunctionType] = []
    parts = [_COMPILER, _outline(values, functions)]
    for function in functions:
        own = function.__module__, function.__qualname__, function.__code__
        defaults = function.__defaults__, function.__kwdefaults__
        parts.append(_outline((own, defaults, named_by(function)), functions))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
