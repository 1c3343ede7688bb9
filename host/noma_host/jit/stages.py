"""The frame loop: a compiled loop over a list of stages.

A stage is a plain function `(frame, ...)` whose other parameters are bound once, by name, to
arrays and numbers. Python can stop the loop between any two stages, and it holds no GIL.

How it works. A stage's arguments are written to a block of 64-bit words: a number as it is, an
array as its address and shape, a named tuple as its members in turn. The stage is compiled to a C
function `(frame, block)`, which rebuilds the arguments and has the plain function inlined. All
stages thus have one signature, and a single loop can call any list of them.

Why. One compiled function for a whole frame would be compiled anew for each mix of options, for
seconds. Here each stage is compiled and cached by itself, and an option that is off costs neither
compile time nor run time. The price is a call of a few nanoseconds for each stage.

Copies. An address means nothing in a copy, so a stage and a program refuse to be copied or pickled.
What owns them is built anew instead, and takes over the `arrays` of the original's programs.
"""

import platform
import threading
import typing
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NoReturn

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from noma_host.arrays import Ints
from noma_host.errors import InputError
from noma_host.jit.compiled import Function, c_function, kernel, rebound

if platform.machine().lower() in ("x86_64", "amd64"):
    # LLVM would turn our selects back into branches, and an ACK is a coin toss to a predictor.
    binding.set_option("", "--x86-cmov-converter=false")

_compiling = threading.Lock()
_ALWAYS = np.ones(1, np.int64)

# Bound anew in each stage's copy of `_entry`.
_BODY: Any = None
_UNPACK: Any = None


def _entry(frame: int, block: int) -> int:
    arguments = (frame,) + _UNPACK(block)  # noqa: RUF005  Numba can't unpack within a try.
    try:
        _BODY(*arguments)
    except Exception:
        return 1
    return 0


@cache
def _declared(annotation: Any) -> Any:
    """Return the dtype that an array's annotation names, or None if it takes any."""
    match typing.get_args(annotation):
        case (_, dtype) if (scalar := typing.get_args(dtype)[0]) is not Any:
            return np.dtype(scalar)
        case (scalar,) if scalar is not Any:
            return np.dtype(scalar)
    return None


def _checked(name: str, annotation: Any, value: Any) -> Any:
    """Return an argument as the type that its parameter declares, or raise a TypeError."""
    if annotation in (int, float):
        if isinstance(value, np.ndarray) or annotation(value) != value:
            raise TypeError(f"{name} must be a number of the type {annotation.__name__}")
        return annotation(value)
    if hasattr(annotation, "_fields") and isinstance(value, annotation):
        kinds = annotation.__annotations__
        return annotation(*(_checked(f"{name}.{f}", kinds[f], getattr(value, f)) for f in kinds))
    if not isinstance(value, np.ndarray) or not value.flags.c_contiguous:
        raise TypeError(f"{name} must be a contiguous array")
    if (dtype := _declared(annotation)) is not None and value.dtype != dtype:
        raise TypeError(f"{name} must hold {dtype}, not {value.dtype}")
    return value


def _pack(argument: Any) -> list[int]:
    if isinstance(argument, tuple):
        return [word for member in argument for word in _pack(member)]
    if isinstance(argument, np.ndarray):
        return [argument.ctypes.data, *argument.shape]
    return [int(np.float64(argument).view(np.int64)) if isinstance(argument, float) else argument]


def _outline(argument: Any) -> Any:
    """Return what an argument's machine code depends on. A Numba type takes longer to make."""
    if isinstance(argument, tuple):
        return type(argument), tuple(map(_outline, argument))
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim
    return float if isinstance(argument, float) else int


def _kind(outline: Any) -> Any:
    match outline:
        case (np.dtype() as dtype, dimensions):
            return types.Array(numba.from_dtype(dtype), dimensions, "C")
        case (named, members):
            return types.BaseTuple.from_types([*map(_kind, members)], named)
    return types.float64 if outline is float else types.int64


def _align_the_stack(builder: Any) -> None:
    """Keep one aligned variable, or in half of all processes spilt vectors straddle two lines."""
    line = cgutils.alloca_once(builder, ir.VectorType(ir.IntType(8), 64))
    builder.asm(ir.FunctionType(ir.VoidType(), [line.type]), "", "r", [line], side_effect=True)


def _unpacker(kinds: tuple[Any, ...]) -> Any:
    """Return the compiled inverse of `_pack`: from the address of the words to the arguments."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        _align_the_stack(builder)
        block = builder.inttoptr(operands[0], ir.IntType(64).as_pointer())

        def loads() -> Iterator[Any]:
            for word in range(1 << 16):
                yield builder.load(cgutils.gep(builder, block, word))

        words = loads()

        def value(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [value(member) for member in kind])
            if not isinstance(kind, types.Array):
                return builder.bitcast(next(words), context.get_value_type(kind))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next(words), array.data.type)
            shape = [next(words) for _ in range(kind.ndim)]
            strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            layout = {"shape": shape, "strides": strides, "itemsize": strides[-1]}
            context.populate_array(array, data=data, meminfo=None, **layout)
            return array._getvalue()

        return value(signature.return_type)

    return intrinsic(lambda typing, block: (types.Tuple(kinds)(block), generate))


@cache
def _compile(function: Function, outlines: tuple[Any, ...]) -> Any:
    unpack = _unpacker(tuple(map(_kind, outlines)))
    return c_function(rebound(_entry, function.__name__, _BODY=function, _UNPACK=unpack))


def _writable(argument: Any) -> Iterator[NDArray[Any]]:
    if isinstance(argument, tuple):
        yield from (array for member in argument for array in _writable(member))
    elif isinstance(argument, np.ndarray) and argument.flags.writeable:
        yield argument


class _Addressing:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} holds addresses, and cannot be copied or pickled")


class Stage(_Addressing):
    """A function with each parameter but the frame bound by name, to the type that it declares.

    An argument is an int, a float, a C-contiguous array, or a named tuple of these. With
    `only_if`, the stage runs only in a frame in which that array's first item is not 0.
    """

    def __init__(self, function: Function, /, *, only_if: Any = _ALWAYS, **arguments: Any) -> None:
        code = function.__code__
        names = code.co_varnames[1 : code.co_argcount]
        if arguments.keys() != {*names}:
            raise TypeError(f"{function.__name__} takes {', '.join(names)}")
        declared = function.__annotations__
        values = tuple(_checked(name, declared[name], arguments[name]) for name in names)
        self._kept = values, _checked("only_if", Ints, only_if)  # The loop has only addresses.
        self._block = np.array(_pack(values), np.int64)
        self._function = function

    @cached_property
    def addresses(self) -> tuple[int, int, int]:
        """Return those of its code, its block and its `only_if`. The first call compiles it."""
        values, only_if = self._kept
        with _compiling:
            compiled = _compile(self._function, tuple(map(_outline, values)))
        return compiled.address, self._block.ctypes.data, only_if.ctypes.data


def _call_type(typing: Any, address: Any, frame: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(operands[0], ir.FunctionType(word, [word, word]).as_pointer())
        return builder.call(function, operands[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


def _word_type(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(builder.inttoptr(operands[0], ir.IntType(64).as_pointer()))

    return types.int64(types.int64), generate


_call = intrinsic(_call_type)
_word_at = intrinsic(_word_type)


def _loop(calls: Ints, start: int, stop: int, next_frame: Ints) -> tuple[int, int]:
    frame = start
    while frame < stop:
        for stage in range(len(calls)):
            if _word_at(calls[stage, 2]) and _call(calls[stage, 0], frame, calls[stage, 1]):
                return frame, stage
        frame = max(frame + 1, next_frame[0])
    return stop, -1


class StageError(Exception):
    """A stage raised an exception, which only a user's agent can do."""

    def __init__(self, frame: int, stage: Stage) -> None:
        self.frame = frame
        self.stage = stage


class Program(_Addressing):
    """Stages that run in order, once for each frame.

    A stage may write a later frame to `next_frame[0]`. The frames before that one are skipped.
    """

    def __init__(self, stages: Sequence[Stage], next_frame: Ints | None = None) -> None:
        self.stages = list(stages)
        self._calls = np.array([stage.addresses for stage in stages], np.int64).reshape(-1, 3)
        self._next_frame = np.zeros(1, np.int64) if next_frame is None else next_frame
        self._loop = kernel(_loop)

    def run(self, start: int, stop: int) -> None:
        """Run frames start..stop-1."""
        frame, failed = self._loop(self._calls, start, stop, self._next_frame)
        if failed >= 0:
            raise StageError(frame, self.stages[failed])

    def arrays(self) -> list[NDArray[Any]]:
        """Return the arrays of its stages, each once, but for those that are marked read-only."""
        bound = _writable(tuple(stage._kept for stage in self.stages))
        return list({id(array): array for array in bound}.values())


def take_over(own: Sequence[NDArray[Any]], originals: Sequence[NDArray[Any]]) -> None:
    """Fill the arrays of programs with those of others that were built in the same way."""
    if [(a.shape, a.dtype) for a in own] != [(a.shape, a.dtype) for a in originals]:
        raise InputError("this was pickled by another release of noma-aloha. Open it with that.")
    for array, original in zip(own, originals, strict=True):
        array[...] = original
