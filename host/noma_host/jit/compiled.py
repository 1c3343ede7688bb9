"""Compiles plain Python functions with Numba.

How it works. No function of ours has a Numba decorator. `kernel` and `c_function` take one, find
all the functions of ours that it may call, and register each with Numba, to be inlined. A user's
function gets checked arithmetic (see integers.py). The machine code is kept by cache.py.

Numba treats a global as a constant. So to specialise a function, `rebound` copies it with other
globals: a stage that calls `_CHOOSE` becomes one agent's stage, with that agent inlined.

Why. The firmware's files must stay plain MicroPython, and the fleet compiles those very files.
Undecorated functions also stay callable from Python, on arrays and in tests.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeGuard

import numba
from numba import types
from numba.extending import register_jitable

from noma_host.jit import USER_MODULE
from noma_host.jit.cache import Cache
from noma_host.jit.hooks import internal, require
from noma_host.jit.integers import CheckedCompiler
from noma_host.jit.keys import key_of, named_by

Function = Callable[..., Any]

_CFunc = internal("ccallback.CFunc", "compile", "address", "ctypes")


def is_ours(value: object) -> TypeGuard[FunctionType]:
    """Return whether a value is a plain function of this project or of a user's agent."""
    return isinstance(value, FunctionType) and (value.__module__ or "").startswith("noma_")


def call_graph(function: Function) -> list[Any]:
    """Return a function, and every function of ours that it may call."""
    found = [function]
    for caller in found:
        for _, value in named_by(caller):
            if is_ours(value) and value not in found:
                found.append(value)
    return found


@cache
def _register(function: Function) -> None:
    options: dict[str, object] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    if function.__module__.startswith(USER_MODULE) or function is _doubled:
        options |= {"error_model": "python", "boundscheck": True, "pipeline_class": CheckedCompiler}
    else:
        options |= {"error_model": "numpy"}
    register_jitable(_nrt=False, forceinline=True, **options)(function)


def rebound(function: Any, suffix: str, **names: object) -> Any:
    """Return a copy of a function with a longer name, in which some globals are replaced."""
    scope = function.__globals__ | names
    rest = function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, scope, *rest)
    copy.__qualname__ = f"{function.__qualname__}_{suffix}"
    copy.__annotations__ = function.__annotations__
    return copy


def _prepared(function: Function) -> tuple[Function, Cache]:
    """Return a copy of a function that Numba can compile, and its cache."""

    def before_compiling() -> None:
        for callee in call_graph(function)[1:]:
            _register(callee)
        if function is not _probe:
            _prove_pipeline()

    key = key_of(function)
    # All machine code in a process shares one table of symbols, so the name must be unique too.
    return rebound(function, key), Cache(key, before_compiling)


@cache
def kernel(function: Function) -> Function:
    """Return a function compiled for calls from Python, and free of the GIL.

    What it calls must be plain functions that allocate nothing.
    """
    copy, its_cache = _prepared(function)
    compiled: Function = numba.njit(nogil=True, error_model="numpy")(copy)
    its_cache.attach(compiled)
    return compiled


def c_function(function: Function) -> Any:
    """Return a function from 64-bit integers to one, compiled for calls through its `address`."""
    copy, its_cache = _prepared(function)
    signature = (types.int64,) * function.__code__.co_argcount, types.int64
    compiled = _CFunc(copy, signature, locals={}, options={"_nrt": False})
    its_cache.attach(compiled)
    try:
        compiled.compile()
    finally:
        require(its_cache.asked, "how it asks a cache")
    return compiled


def _doubled(value: int) -> int:
    return value + value


def _probe(value: int) -> int:
    """Return 1 for 2^62 + 1, only if checked arithmetic raises."""
    try:
        return _doubled(value)
    except Exception:
        return 1


@cache
def _prove_pipeline() -> None:
    probe = c_function(_probe)
    require(probe.ctypes((1 << 62) + 1) == 1, "how it lowers integer arithmetic")
