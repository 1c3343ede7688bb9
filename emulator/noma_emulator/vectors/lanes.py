"""A board's arithmetic on vectors, under a mask, with checks that need no branch.

A value is a Python integer, an LLVM integer that all lanes share, or a vector. Each is a small
integer in the lanes of the mask, so no sum can wrap. Other lanes hold anything, and must not trap.
"""

import operator as op
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from noma_host.jit.row_type import SMALL_INT

LANES = 16
WORD = ir.IntType(32)
VECTOR = ir.VectorType(WORD, LANES)
NOBODY = VECTOR(None)
UNSET = VECTOR([-2 * SMALL_INT] * LANES)

_WORTH_A_BRANCH = 96
"""So few instructions, once optimised, run sooner than a processor recovers from a wrong guess."""
_BITWISE = {op.and_: "and_", op.or_: "or_", op.xor: "xor"}
_COMPARISONS = {op.lt: "<", op.le: "<=", op.gt: ">", op.ge: ">=", op.eq: "==", op.ne: "!="}


class UntranslatableError(Exception):
    """The code is not one for vectors. The text says why."""


class Row(NamedTuple):
    """With `in_lanes`, each word is a vector. A spare word at the end is for the idle lanes."""

    data: Any
    length: Any
    in_lanes: bool
    head: tuple[int, ...] = ()
    """Its first words, where they are known."""


def varies(value: Any) -> bool:
    return isinstance(getattr(value, "type", None), ir.VectorType)


def _like(value: Any, element: Any) -> Any:
    return ir.VectorType(element, LANES) if varies(value) else element


class Lanes:
    """Builds a function that returns 1 if a check has failed."""

    def __init__(self, builder: Any, checked: bool) -> None:
        self.builder, self.checked = builder, checked
        self._mask = self.variable(NOBODY)
        self._doubts, self._faults = self.variable(VECTOR(None)), self.variable(NOBODY)
        self._shared_doubts = self.variable(WORD(0))
        self._furthest: dict[Row, int] = {}
        """The highest constant index into each row, which is checked once, at the gate."""
        self._failed, self._gate, self._start = (builder.append_basic_block() for _ in range(3))
        builder.branch(self._gate)
        builder.position_at_end(self._start)
        with builder.goto_block(self._failed):
            builder.ret(WORD(1))

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def word(self, value: Any) -> Any:
        if isinstance(value, ir.Value):
            return value
        if not isinstance(value, int) or not -SMALL_INT <= value < SMALL_INT:
            raise UntranslatableError(f"{value!r} is no small integer")
        return WORD(int(value))

    def spread(self, value: Any) -> Any:
        if varies(value := self.word(value)):
            return value
        first = self.builder.insert_element(ir.VectorType(value.type, LANES)(None), value, WORD(0))
        return self.builder.shuffle_vector(first, first, VECTOR(None))

    def _alike(self, *values: Any) -> list[Any]:
        return [*map(self.spread if any(map(varies, values)) else self.word, values)]

    def test(self, left: Any, relation: str = "!=", right: Any = 0) -> Any:
        return self.builder.icmp_signed(relation, *self._alike(left, right))

    def pick(self, condition: Any, chosen: Any, other: Any) -> Any:
        return self.builder.select(*self._alike(condition, chosen, other))

    def _intrinsic(self, name: str, value: Any) -> Any:
        element = value.type.element if varies(value) else value.type
        name = f"llvm.{name}.{f'v{LANES}' * varies(value)}{element.intrinsic_name}"
        kind = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, [value])

    def mask_of(self, condition: Any) -> Any:
        """Return -1 where a condition holds. Without the fence, LLVM packs masks into bytes."""
        b = self.builder
        words = b.bitcast(
            b.sext(self.spread(condition), VECTOR), ir.VectorType(ir.FloatType(), LANES)
        )
        return b.bitcast(self._intrinsic("arithmetic.fence", words), VECTOR)

    def anyone(self, mask: Any) -> Any:
        bits = self.builder.bitcast(self.test(mask, "<"), ir.IntType(LANES))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    @property
    def mask(self) -> Any:
        return self.builder.load(self._mask)

    @mask.setter
    def mask(self, mask: Any) -> None:
        """Doubts become faults only here, which saves masking each of them."""
        b = self.builder
        faults = b.and_(self.mask, b.load(self._doubts))
        b.store(b.or_(b.load(self._faults), faults), self._faults)
        b.store(VECTOR(None), self._doubts)
        b.store(mask, self._mask)

    @contextmanager
    def under(self, mask: Any) -> Iterator[None]:
        """Set the mask, and skip the code within if it is long and for no lane."""
        b, self.mask = self.builder, mask
        is_needed, before, blocks = self.anyone(mask), b.block, len(b.function.blocks)
        b.position_at_end(inside := b.append_basic_block())
        yield
        length = sum(len(block.instructions) for block in b.function.blocks[blocks:])
        is_long = length > _WORTH_A_BRANCH or b.block is not inside
        b.branch(after := b.append_basic_block())
        b.position_at_end(before)
        b.cbranch(is_needed if is_long else cgutils.true_bit, inside, after)
        b.position_at_end(after)

    def doubt(self, signs: Any) -> None:
        """Fail if a number is negative in a lane of the mask, or a condition holds there."""
        if not self.checked:
            return
        b, kind = self.builder, _like(signs, WORD)
        signs = signs if signs.type == kind else b.sext(signs, kind)
        doubts = self._doubts if varies(signs) else self._shared_doubts
        b.store(b.or_(b.load(doubts), signs), doubts)

    def stop_if(self, condition: Any) -> None:
        """Fail at once, where to go on would not be safe."""
        if self.checked:
            passed = self.builder.append_basic_block()
            self.builder.cbranch(condition, self._failed, passed)
            self.builder.position_at_end(passed)

    def finish(self) -> None:
        b, self.mask = self.builder, NOBODY
        faults = b.or_(b.load(self._faults), self.spread(b.load(self._shared_doubts)))
        b.ret(b.zext(self.anyone(faults), WORD))
        b.position_at_end(self._gate)
        for row, index in self._furthest.items():
            self.stop_if(self.test(index, ">=", row.length))
        b.branch(self._start)

    def small(self, value: Any) -> Any:
        self.doubt(self.builder.sub(*self._alike(value, -SMALL_INT)))
        return value

    def _product(self, left: Any, right: Any) -> Any:
        b = self.builder
        for one, other in ((left, right), (right, left)):
            if getattr(one, "opname", None) == "zext":  # A comparison's 0 or 1.
                return self.pick(one.operands[0], other, 0)
            if isinstance(one, int) and self.word(other) and not one:
                return 0
            if isinstance(one, int):
                most = (SMALL_INT - 1) // abs(one)
                self.doubt(b.or_(self.test(other, ">", most), self.test(other, "<", -most)))
                return b.mul(*self._alike(one, other))
        # Scaled so, a product that is too large has the top bit of a float's exponent set.
        left, right = self._alike(left, right)
        real = _like(left, ir.FloatType())
        scale = self._alike(left, ir.FloatType()((1 + 2**-21) * 2 / SMALL_INT))[1]
        size = b.fmul(b.fmul(b.sitofp(left, real), scale), b.sitofp(right, real))
        self.doubt(b.shl(*self._alike(b.bitcast(size, left.type), 1)))
        return b.mul(left, right)

    def _quotient(self, left: Any, right: Any) -> Any:
        """Vectors divide only floats, and 53 bits are enough to round down rightly."""
        b, real = self.builder, _like(left, ir.DoubleType())
        self.doubt(is_zero := self.test(right, "=="))
        exact = b.fdiv(b.sitofp(left, real), b.sitofp(self.pick(is_zero, 1, right), real))
        return self.small(b.fptosi(self._intrinsic("floor", exact), left.type))

    def _shifted(self, left: Any, right: Any, upwards: bool) -> Any:
        b = self.builder
        bits = b.and_(*self._alike(right, 31))
        self.doubt(self.test(bits, "!=", right))
        if not upwards:
            return b.ashr(left, bits)
        self.doubt(self.test(b.ashr(result := b.shl(left, bits), bits), "!=", left))
        return self.small(result)

    def compute(self, operator: Callable[..., Any], left: Any, right: Any) -> Any:
        """Return `operator(left, right)` as Python would have it."""
        is_power = isinstance(right, int) and right > 0 and right.bit_count() == 1
        if is_power and operator is op.floordiv:
            return self.compute(op.rshift, left, right.bit_length() - 1)
        if is_power and operator is op.mod:
            return self.compute(op.and_, left, right - 1)
        if operator is op.add and isinstance(right, int) and not right:
            return self.word(left)
        if operator is op.mul:
            return self._product(left, right)
        b, (left, right) = self.builder, self._alike(left, right)
        match operator:
            case op.add:
                return self.small(b.add(left, right))
            case op.sub:
                return self.small(b.sub(left, right))
            case op.floordiv:
                return self._quotient(left, right)
            case op.mod:
                return b.sub(left, b.mul(self._quotient(left, right), right))
            case op.lshift | op.rshift:
                return self._shifted(left, right, operator is op.lshift)
            case _ if operator in _BITWISE:
                return getattr(b, _BITWISE[operator])(left, right)
            case _ if operator in _COMPARISONS:
                return b.zext(self.test(left, _COMPARISONS[operator], right), left.type)
            case _ if operator in (min, max):
                return b.select(
                    self.test(left, "<" if operator is min else ">", right), left, right
                )
        raise UntranslatableError(f"it uses {operator.__name__}")

    def table(self, values: tuple[Any, ...]) -> Row:
        words = ir.ArrayType(WORD, len(values) + 1)([*map(self.word, (*values, 0))])
        name = self.builder.module.get_unique_name("table")
        data = cgutils.global_constant(self.builder, name, words)
        return Row(self.builder.bitcast(data, WORD.as_pointer()), len(values), False, values)

    def _addresses(self, row: Row, index: Any) -> list[Any]:
        """Return the address of a word or a vector, or one for each lane."""
        is_constant = isinstance(index, int) and index >= 0
        if is_constant:
            self._furthest[row] = max(self._furthest.get(row, 0), index)
        b, (index, length) = self.builder, self._alike(index, row.length)
        is_outside, stride = b.icmp_unsigned(">=", index, length), LANES if row.in_lanes else 1
        if not varies(index):
            if not is_constant:
                self.stop_if(is_outside)
            data = b.bitcast(row.data, VECTOR.as_pointer()) if row.in_lanes else row.data
            return [b.gep(data, [b.zext(index, cgutils.intp_t)])]
        self.doubt(is_outside)
        index = b.select(is_outside, length, index) if self.checked else index
        index = self.pick(self.test(self.mask, "<"), index, length)
        words = b.mul(index, self.spread(stride))
        offsets = (b.zext(b.extract_element(words, WORD(n)), cgutils.intp_t) for n in range(LANES))
        return [
            b.gep(b.gep(row.data, [offset]), [WORD(lane * row.in_lanes)])
            for lane, offset in enumerate(offsets)
        ]

    def read(self, row: Row, index: Any) -> Any:
        if isinstance(index, int) and 0 <= index < len(row.head):
            return row.head[index]
        words, vector = [self.builder.load(a, align=4) for a in self._addresses(row, index)], UNSET
        for lane, word in enumerate(words * varies(index)):
            vector = self.builder.insert_element(vector, word, WORD(lane))
        return vector if varies(index) else words[0]

    def write(self, row: Row, index: Any, value: Any) -> None:
        b, addresses, value = self.builder, self._addresses(row, index), self.spread(value)
        if not varies(index):
            self.assign(addresses[0], value)
            return
        for lane, address in enumerate(addresses):
            b.store(b.extract_element(value, WORD(lane)), address)

    def assign(self, address: Any, value: Any) -> None:
        """Store a vector's lanes of the mask."""
        kept = self.builder.load(address)
        self.builder.store(self.pick(self.test(self.mask, "<"), value, kept), address)
