"""What an agent's row is in compiled code: a pointer, with its stride and checks in its type.

How it works. RowType is a Numba type of our own, whose value is an address and a length. Its only
operations are `row[i]`, `row[i] = value` and `len(row)`, and `_install` tells Numba which LLVM
instructions each one is. The rest is in the type, and so is known when compiling:

- `stride` is the distance between a row's words. The fleet keeps states[block, word, lane], so the
  same word of neighbouring devices lies side by side.
- `checked` makes a stray index, or a stored value beyond a board's small integers, raise.
- `head` is the first settings, the slots and levels, as constants. Loops over the actions then
  have a known length, and unroll.

Why. A NumPy view for each device would cost more than most agents' steps, and wrap a negative
index.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SMALL_INT = 1 << 30


class RowType(types.Type):  # type: ignore[misc]
    """`head` holds leading words that are known when compiling; a row with one is read-only."""

    def __init__(
        self, dtype: Any, stride: int, checked: bool, head: tuple[int, ...] | None = None
    ) -> None:
        self.dtype, self.stride, self.checked, self.head = dtype, stride, checked, head
        self.value = types.int64 if checked and dtype == types.int32 else dtype
        super().__init__(f"Row({dtype}, {stride}, {checked}, {head})")


class _RowModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: RowType) -> None:
        members = [("data", types.CPointer(kind.dtype)), ("length", types.intp)]
        super().__init__(manager, kind, members)


def _raise_if(context: Any, builder: Any, condition: Any) -> None:
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, IndexError)


def _address(context: Any, builder: Any, kinds: Any, operands: Any) -> tuple[Any, Any]:
    row = cgutils.create_struct_proxy(kinds[0])(context, builder, operands[0])
    index = context.cast(builder, operands[1], kinds[1], types.intp)
    if kinds[0].checked:  # Unsigned, so that a negative index is out of range too.
        _raise_if(context, builder, builder.icmp_unsigned(">=", index, row.length))
    offset = builder.mul(index, index.type(kinds[0].stride), flags=["nsw"])
    return index, builder.gep(row.data, [offset], inbounds=True)


def _load(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    kind = signature.args[0]
    index, address = _address(context, builder, signature.args, operands)
    value = context.cast(builder, builder.load(address), kind.dtype, kind.value)
    for position, known in enumerate(kind.head or ()):
        is_known = builder.icmp_signed("==", index, index.type(position))
        value = builder.select(is_known, value.type(known), value)
    return value


def _store(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    kind = signature.args[0]
    _, address = _address(context, builder, signature.args, operands)
    value = context.cast(builder, operands[2], signature.args[2], kind.value)
    if kind.checked and kind.value == types.int64:
        shifted = builder.add(value, value.type(SMALL_INT))
        _raise_if(context, builder, builder.icmp_unsigned(">=", shifted, value.type(2 * SMALL_INT)))
    builder.store(context.cast(builder, value, kind.value, kind.dtype), address)
    return context.get_dummy_value()


def _length(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    return cgutils.create_struct_proxy(signature.args[0])(context, builder, operands[0]).length


def _indexes(row: Any, index: Any) -> bool:
    return isinstance(row, RowType) and isinstance(index, types.Integer | types.Boolean)


def _store_type(row: Any, index: Any, value: Any) -> Any:
    fits = _indexes(row, index) and row.head is None
    whole = isinstance(value, types.Integer | types.Boolean)
    return types.none if fits and (whole or value == row.value) else None


def _make(context: Any, builder: Any, kind: RowType, data: Any, length: Any) -> Any:
    row = cgutils.create_struct_proxy(kind)(context, builder)
    row.data, row.length = data, length
    return row._getvalue()


def state_row(lanes: int, checked: bool) -> Any:
    """Return a compiled `(states, block, lane) -> row`, over states[block, word, lane].

    With several lanes, the last word is a spare one.
    """

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        states = context.make_array(signature.args[0])(context, builder, operands[0])
        words = builder.extract_value(states.shape, 1)
        block = builder.mul(builder.mul(operands[1], words), words.type(lanes))
        data = builder.gep(states.data, [builder.add(block, operands[2])], inbounds=True)
        length = builder.sub(words, words.type(int(lanes > 1)))
        return _make(context, builder, signature.return_type, data, length)

    def signature(typing: Any, states: Any, block: Any, lane: Any) -> Any:
        return RowType(states.dtype, lanes, checked)(states, types.intp, types.intp), generate

    return intrinsic(signature)


def settings_row(words: int, head: tuple[int, ...], checked: bool) -> Any:
    """Return a compiled `(settings) -> row`. It copies them, so that they stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        settings = context.make_array(signature.args[0])(context, builder, operands[0])
        copy = cgutils.alloca_once(builder, ir.IntType(32), size=words)
        for word in range(words):
            value = builder.load(cgutils.gep(builder, settings.data, word))
            builder.store(value, cgutils.gep(builder, copy, word))
        length = context.get_constant(types.intp, words)
        return _make(context, builder, signature.return_type, copy, length)

    kind = RowType(types.int32, 1, checked, head)
    return intrinsic(lambda typing, settings: (kind(settings), generate))


def mixed_row(is_float: tuple[bool, ...]) -> Any:
    """Return a compiled `(floats) -> tuple`, whose members are integers but for those marked."""
    kind = types.Tuple([types.float64 if each else types.int64 for each in is_float])

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, operands[0]).data
        floats = (builder.load(cgutils.gep(builder, data, word)) for word in range(len(kind)))
        pairs = zip(floats, kind, strict=True)
        members = [context.cast(builder, value, types.float64, to) for value, to in pairs]
        return context.make_tuple(builder, kind, members)

    return intrinsic(lambda typing, settings: (kind(settings), generate))


def _install() -> None:
    register_model(RowType)(_RowModel)
    type_callable(operator.getitem)(
        lambda _: lambda row, i: row.value if _indexes(row, i) else None
    )
    type_callable(operator.setitem)(lambda _: _store_type)
    type_callable(len)(lambda _: lambda row: types.intp if isinstance(row, RowType) else None)
    lower_builtin(operator.getitem, RowType, types.Any)(_load)
    lower_builtin(operator.setitem, RowType, types.Any, types.Any)(_store)
    lower_builtin(len, RowType)(_length)


_install()
