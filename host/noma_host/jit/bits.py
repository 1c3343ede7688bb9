"""One machine instruction that Numba has no public name for."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _signature(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.cttz(operands[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


lowest_bit = intrinsic(_signature)
"""lowest_bit(word) is the position of the lowest 1 in a word that is not 0."""
