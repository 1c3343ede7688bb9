"""Compiles plain functions with Numba, and keys the disk cache on all the code that they reach.

Numba's own key misses an edit to a function that the cached one merely calls. Ours is a digest
of the loaded bytecode and constants of the whole call graph, and it names the cache file, so
neither a stale entry nor one that another process is writing can be served.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard

import numba
import numpy as np
from numba.extending import register_jitable

from noma_host.jit.integers import CheckedCompiler, NarrowCompiler

Function = Callable[..., Any]

_NARROW = "narrow"
USER_MODULE = "noma_user_"
"""The start of a user's module's name. Only in these do overflow and division by zero raise."""


def is_ours(value: object) -> TypeGuard[FunctionType]:
    """Return whether a value is a plain function of this project or of a user's agent."""
    return isinstance(value, FunctionType) and (value.__module__ or "").startswith("noma_")


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _reached(function: Any) -> Iterator[Any]:
    """Yield the globals that a function names, and the attributes that it names of our modules."""
    names = [name for code in _codes(function.__code__) for name in code.co_names]
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if not isinstance(value, ModuleType):
                yield value
            elif value.__name__.startswith("noma_") and all(vars(value) is not s for s in scopes):
                scopes.append(vars(value))


def call_graph(function: Function) -> list[Any]:
    """Return a function, and every function of ours that it may call."""
    found = [function]
    for caller in found:
        for value in _reached(caller):
            if is_ours(value) and value not in found:
                found.append(value)
    return found


def digest(*functions: Function) -> str:
    """Return a hash of the code and the constants that these functions reach."""
    parts: list[object] = []
    for function in (reached for root in functions for reached in call_graph(root)):
        parts += [function.__module__, function.__qualname__, function.__defaults__]
        for code in _codes(function.__code__):
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            parts += [code.co_name, code.co_code, code.co_names, *constants]
        parts += [v for v in _reached(function) if not callable(v) and not isinstance(v, dict)]
    # The order of a set changes from one process to the next.
    parts = [sorted(map(repr, p)) if isinstance(p, set | frozenset) else p for p in parts]
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _register(function: Function) -> None:
    options: dict[str, object] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    if function.__module__.startswith(USER_MODULE):
        options |= {"error_model": "python", "boundscheck": True, "pipeline_class": CheckedCompiler}
    elif function.__qualname__.endswith(_NARROW):
        options |= {"error_model": "numpy", "pipeline_class": NarrowCompiler}
    else:
        options |= {"error_model": "numpy"}
    register_jitable(_nrt=False, forceinline=True, **options)(function)


def rebound(function: Any, suffix: str, **names: object) -> Any:
    """Return a copy of a function with a longer name, in which some globals are replaced."""
    scope = function.__globals__ | names
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
    copy.__qualname__ = f"{function.__qualname__}_{suffix}"
    copy.__annotations__ = function.__annotations__
    return copy


@cache
def narrowed(function: Any) -> Function:
    """Return a copy of a function, and of all that it calls, to be compiled for 32-bit integers."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    callees = {name: narrowed(value) for name, value in named.items() if is_ours(value)}
    copy: Function = rebound(function, _NARROW, **callees)
    return copy


def keyed(function: Function, extra: object = "", **names: object) -> Any:
    """Return a copy of a function that is ready for Numba with `cache=True`.

    `names` replace globals in the copy. `extra` is whatever else its machine code depends on.
    """
    copy = rebound(function, "", **names)
    for callee in call_graph(copy)[1:]:
        _register(callee)
    copy.__qualname__ += hashlib.sha256(f"{digest(copy)}{extra}".encode()).hexdigest()[:20]
    return copy


@cache
def kernel(function: Function) -> Function:
    """Return a function compiled for calls from Python, cached on disk, and free of the GIL.

    What it calls must be plain functions that allocate nothing.
    """
    compiled: Function = numba.njit(cache=True, nogil=True, error_model="numpy")(keyed(function))
    return compiled
