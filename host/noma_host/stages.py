"""The frame loop: a compiled loop over a table of stages.

A stage is a plain function `(frame, *arguments)`, bound once to its arrays and numbers. Each is
compiled by itself, so an option that is off costs neither compile time nor run time. The loop
holds no GIL, and Python can stop it between any two stages.
"""

import platform
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from noma_host.compiled import Function, digest, kernel, keyed

# LLVM vectorises across devices only if it has unrolled the loops over their actions.
binding.set_option("", "--unroll-threshold-aggressive=1500")
if platform.machine().lower() in ("x86_64", "amd64"):
    # LLVM would turn our selects back into branches, and an ACK is a coin toss to a predictor.
    binding.set_option("", "--x86-cmov-converter=false")

_compiling = threading.Lock()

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


def _pack(argument: Any) -> list[int]:
    if isinstance(argument, np.ndarray):
        if not argument.flags.c_contiguous:
            raise ValueError("a stage's arrays must be contiguous")
        return [argument.ctypes.data, *argument.shape]
    return [int(np.float64(argument).view(np.int64)) if isinstance(argument, float) else argument]


def _kind(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return types.Array(numba.from_dtype(argument.dtype), argument.ndim, "C")
    return types.float64 if isinstance(argument, float) else types.int64


def _unpacker(kinds: tuple[Any, ...]) -> Any:
    """Return the compiled inverse of `_pack`: from the address of the words to the arguments."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        block = builder.inttoptr(operands[0], ir.IntType(64).as_pointer())
        count = sum(1 + getattr(kind, "ndim", 0) for kind in kinds)
        words = (builder.load(cgutils.gep(builder, block, i)) for i in range(count))
        values = []
        for kind in kinds:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder)
                data = builder.inttoptr(next(words), array.data.type)
                shape = [next(words) for _ in range(kind.ndim)]
                strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
                for length in shape[:0:-1]:
                    strides.insert(0, builder.mul(strides[0], length))
                layout = {"shape": shape, "strides": strides, "itemsize": strides[-1]}
                context.populate_array(array, data=data, meminfo=None, **layout)
                values.append(array._getvalue())
            else:
                values.append(builder.bitcast(next(words), context.get_value_type(kind)))
        return context.make_tuple(builder, signature.return_type, values)

    return intrinsic(lambda typing, block: (types.Tuple(kinds)(block), generate))


@cache
def _compile(function: Function, kinds: tuple[Any, ...]) -> Any:
    entry = keyed(_entry, (kinds, digest(_unpacker)), _BODY=function, _UNPACK=_unpacker(kinds))
    return numba.cfunc("int64(int64, int64)", cache=True, _nrt=False)(entry)


class Stage:
    """A function bound to its arguments: C-contiguous arrays, ints and floats."""

    def __init__(self, function: Function, *arguments: Any) -> None:
        self._arguments = arguments  # The block holds only their addresses.
        self._block = np.array([word for each in arguments for word in _pack(each)], np.int64)
        with _compiling:
            code = _compile(function, tuple(map(_kind, arguments)))
        self.addresses = (code.address, self._block.ctypes.data)


def _call_type(typing: Any, address: Any, frame: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(operands[0], ir.FunctionType(word, [word, word]).as_pointer())
        return builder.call(function, operands[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


_call = intrinsic(_call_type)


def _loop(table: NDArray[np.int64], start: int, stop: int) -> tuple[int, int]:
    for frame in range(start, stop):
        for stage in range(len(table)):
            if _call(table[stage, 0], frame, table[stage, 1]):
                return frame, stage
    return stop, -1


class StageError(Exception):
    """A stage raised an exception, which only a user's agent can do."""

    def __init__(self, frame: int, stage: Stage) -> None:
        self.frame = frame
        self.stage = stage


class Program:
    """Stages that run in order, once for each frame."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.stages = list(stages)
        self._table = np.array([stage.addresses for stage in stages], np.int64).reshape(-1, 2)
        self._loop = kernel(_loop)

    def run(self, start: int, stop: int) -> None:
        """Run frames start..stop-1."""
        frame, failed = self._loop(self._table, start, stop)
        if failed >= 0:
            raise StageError(frame, self.stages[failed])
