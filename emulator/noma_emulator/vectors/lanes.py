"""The function that is being built: its values, its mask, and checks that need no branch.

A value is a Python integer, an LLVM integer that all lanes share, or a vector. In the lanes of the
mask it is exact and within its bounds, unless a check has failed. Other lanes hold anything, and
must not trap. A condition is a value that is -1 where it holds, and else 0.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from noma_emulator.vectors.bounds import ANY_WORD, SMALL, TRUTH, Bounds

LANES = 16
WORD = ir.IntType(32)
VECTOR = ir.VectorType(WORD, LANES)
NOBODY = VECTOR(None)
UNSET = VECTOR([ANY_WORD.low] * LANES)

_WORTH_A_BRANCH = 20
"""So few operations run sooner than a processor recovers from a wrong guess."""


class UntranslatableError(Exception):
    """The code is not one for vectors. The text says why."""


def varies(value: Any) -> bool:
    return isinstance(getattr(value, "type", None), ir.VectorType)


def like(value: Any, element: Any) -> Any:
    """Return a type, or a vector of it if the value is one."""
    return ir.VectorType(element, LANES) if varies(value) else element


class Lanes:
    """Builds a function that returns 1 if a check has failed."""

    def __init__(self, builder: Any, checked: bool) -> None:
        self.builder, self.checked = builder, checked
        self._bounds: dict[Any, Bounds] = {}
        self.at_hand: dict[tuple[Any, ...], Any] = {}
        """Values that are computed and checked for all lanes of the mask, by what they are."""
        self.size = 0
        """About how many operations it has so far, without the checks."""
        self._mask, self._faults = self.variable(NOBODY), self.variable(NOBODY)
        self._doubts = {bit: self.variable(NOBODY) for bit in (30, 31)}
        self._shared_doubts = self.variable(WORD(0))
        self.furthest: dict[Any, int] = {}
        """The highest constant index for each row's length. It is checked once, at the gate."""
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
        if not isinstance(value, int) or not SMALL.low <= value <= SMALL.high:
            raise UntranslatableError(f"{value!r} is no small integer")
        return WORD(int(value))

    def bounds(self, value: Any) -> Bounds:
        if isinstance(word := self.word(value), ir.Constant):
            return Bounds(word.constant, word.constant)
        bounds = self._bounds.get(value, ANY_WORD)
        return bounds.cut_to(SMALL) if ("small", value) in self.at_hand else bounds

    def within(self, bounds: Bounds, value: Any) -> Any:
        """Return a new value, whose bounds are these from now on."""
        self._bounds[value] = bounds
        self.size += 1
        return value

    def spread(self, value: Any) -> Any:
        if varies(value := self.word(value)):
            return value
        first = self.builder.insert_element(ir.VectorType(value.type, LANES)(None), value, WORD(0))
        return self.builder.shuffle_vector(first, first, NOBODY)

    def alike(self, *values: Any) -> list[Any]:
        return [*map(self.spread if any(map(varies, values)) else self.word, values)]

    def intrinsic(self, name: str, value: Any) -> Any:
        element = value.type.element if varies(value) else value.type
        name = f"llvm.{name}.{f'v{LANES}' * varies(value)}{element.intrinsic_name}"
        kind = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, [value])

    def _opaque(self, value: Any) -> Any:
        """Return a vector of which LLVM knows nothing, and which it thus leaves in its register."""
        b = self.builder
        real = b.bitcast(value, like(value, ir.FloatType()))
        return b.bitcast(self.intrinsic("arithmetic.fence", real), VECTOR)

    def test(self, left: Any, relation: str, right: Any = 0) -> Any:
        """Return LLVM's own kind of truth, which is one bit."""
        return self.builder.icmp_signed(relation, *self.alike(left, right))

    def condition(self, bits: Any) -> Any:
        """Return the condition for a test. Left to itself, LLVM would pack it into bytes."""
        words = self.builder.sext(bits, like(bits, WORD))
        return self._opaque(words) if varies(bits) else words

    def truth(self, value: Any) -> Any:
        """Return the condition that a value is not 0."""
        if self.bounds(value).fit(TRUTH):
            return self.builder.neg(self.word(value))
        return self.condition(self.test(value, "!="))

    def pick(self, condition: Any, chosen: Any, other: Any) -> Any:
        return self.builder.select(*self.alike(self.test(condition, "<"), chosen, other))

    def anyone(self, signs: Any) -> Any:
        b, half = self.builder, ir.VectorType(WORD, LANES // 2)
        halves = (half([*range(first, first + half.count)]) for first in (0, half.count))
        either = b.or_(*(b.shuffle_vector(signs, signs, each) for each in halves))
        bits = b.bitcast(b.icmp_signed("<", either, half(None)), ir.IntType(half.count))
        return b.icmp_unsigned("!=", bits, bits.type(0))

    @property
    def mask(self) -> Any:
        return self.builder.load(self._mask)

    @mask.setter
    def mask(self, mask: Any) -> None:
        """Doubts become faults only here, which saves masking each of them."""
        b = self.builder
        for bit, doubts in self._doubts.items() if self.checked else ():
            signs = b.shl(*self.alike(b.load(doubts), 31 - bit))
            self._note(self._faults, b.and_(self.mask, signs))
            b.store(NOBODY, doubts)
        b.store(mask, self._mask)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Enter code that may not run, or only for some lanes. What it computes stays there."""
        before, self.at_hand = self.at_hand, dict(self.at_hand)
        yield
        self.at_hand = {key: each for key, each in before.items() if self.at_hand.get(key) is each}

    def once(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self.at_hand:
            self.at_hand[key] = make()
        return self.at_hand[key]

    @contextmanager
    def under(self, mask: Any) -> Iterator[None]:
        """Set the mask, and skip the code within if it is long and for no lane."""
        b, self.mask = self.builder, mask
        is_needed, before, size = self.anyone(mask), b.block, self.size
        b.position_at_end(inside := b.append_basic_block())
        yield
        is_long = self.size - size >= _WORTH_A_BRANCH
        b.branch(after := b.append_basic_block())
        b.position_at_end(before)
        b.cbranch(is_needed if is_long else cgutils.true_bit, inside, after)
        b.position_at_end(after)

    def assign(self, address: Any, value: Any, where: Any) -> None:
        """Store in a row where a condition holds. A masked store is slow on many processors."""
        kept = self._opaque(self.builder.load(address))
        self.builder.store(self.pick(where, value, kept), address)

    def _note(self, variable: Any, bits: Any) -> None:
        self.builder.store(self.builder.or_(self.builder.load(variable), bits), variable)

    def doubt(self, words: Any, bit: int = 31) -> None:
        """Fail if a number has this bit set in a lane of the mask, or a test holds there."""
        if not self.checked:
            return
        b, kind = self.builder, like(words, WORD)
        words = words if words.type == kind else b.sext(words, kind)
        if varies(words):
            self._note(self._doubts[bit], words)
        else:
            self._note(self._shared_doubts, b.shl(words, WORD(31 - bit)))

    def stop_if(self, test: Any) -> None:
        """Fail at once, where to go on would not be safe."""
        self.size += _WORTH_A_BRANCH  # It must not be reached for no lane.
        if self.checked:
            passed = self.builder.append_basic_block()
            self.builder.cbranch(test, self._failed, passed)
            self.builder.position_at_end(passed)

    def small(self, value: Any) -> Any:
        """Return a value that is checked to be one of a board's small integers."""
        if not self.bounds(value).fit(SMALL):
            self.doubt(self.builder.sub(*self.alike(value, SMALL.low)))
            self.at_hand["small", value] = True
        return value

    def finish(self) -> None:
        b, self.mask = self.builder, NOBODY
        faults = b.or_(b.load(self._faults), self.spread(b.load(self._shared_doubts)))
        b.ret(b.zext(self.anyone(faults), WORD))
        b.position_at_end(self._gate)
        for length, index in self.furthest.items():
            self.stop_if(self.test(index, ">=", length))
        b.branch(self._start)
