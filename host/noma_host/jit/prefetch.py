"""A hint to the processor, for compiled loops over more memory than its caches hold."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _signature(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        data = context.make_array(array)(context, builder, operands[0]).data
        address = builder.bitcast(builder.gep(data, [operands[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


prefetch = intrinsic(_signature)
"""prefetch(array, flat_index) starts to load an item. An index past the end does no harm."""
