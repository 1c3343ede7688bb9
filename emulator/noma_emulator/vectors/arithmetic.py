"""Python's integer operators in 32 bits. One is checked only if its bounds do not fit in those."""

import operator as op
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from noma_emulator.vectors.bounds import ANY_WORD, SHIFT, SMALL, TRUTH, Bounds, of_result
from noma_emulator.vectors.lanes import Lanes, UntranslatableError, like, varies

Operator = Callable[..., Any]

_PLAIN = {op.add: "add", op.sub: "sub", op.and_: "and_", op.or_: "or_", op.xor: "xor"}
_COMPARISONS = {op.lt: "<", op.le: "<=", op.gt: ">", op.ge: ">=", op.eq: "==", op.ne: "!="}
_NEVER_WRAPS_TO_SMALL = Bounds(3 * SMALL.low, 3 * SMALL.high + 2)
"""A sum within this is either small or fails the check for that, even if it wraps."""
_NEUTRAL = {op.add: 0, op.mul: 1}
_MAY_RAISE = op.floordiv, op.mod, op.lshift, op.rshift


def _doubt_product(lanes: Lanes, left: Any, right: Any) -> None:
    """Scaled so, a product that is not small has the top bit of a float's exponent set."""
    b, (left, right) = lanes.builder, lanes.alike(left, right)
    real, any_order = like(left, ir.FloatType()), {"flags": ("reassoc", "nsz")}
    scale = lanes.alike(left, ir.FloatType()((1 + 2**-21) * 2 / -SMALL.low))[1]
    size = b.fmul(b.sitofp(left, real), scale, **any_order)
    lanes.doubt(b.bitcast(b.fmul(size, b.sitofp(right, real), **any_order), left.type), 30)


def _exceeds(lanes: Lanes, value: Any, bits: int) -> Any:
    """Return whether a value has more than so many bits and a sign, in a lane of the mask."""
    b = lanes.builder
    most, value = lanes.alike((1 << bits) - 1, lanes.spread(value))
    return lanes.anyone(b.and_(lanes.mask, b.or_(b.sub(most, value), b.add(most, value))))


def _product(lanes: Lanes, left: Any, right: Any, may_wrap: bool) -> Any:
    b = lanes.builder
    for one, other in ((left, right), (right, left)):
        if lanes.bounds(one) == TRUTH:
            return b.and_(*lanes.alike(lanes.truth(one), other))
    short, long = sorted((left, right), key=lambda each: lanes.bounds(each).size)
    bits = 30 - (lanes.bounds(short).size - 1).bit_length()
    if may_wrap and lanes.checked and bits >= 15 and varies(short):
        # Half a word was cut out to be multiplied, often in a loop, by what fits in the other half.
        is_long = lanes.once(("exceeds", long, bits), lambda: _exceeds(lanes, long, bits))
        with b.if_then(is_long, likely=False):
            _doubt_product(lanes, left, right)
    elif may_wrap and lanes.checked:
        _doubt_product(lanes, left, right)
    return b.mul(*lanes.alike(left, right))


def _quotient(lanes: Lanes, left: Any, right: Any) -> Any:
    b, divisor = lanes.builder, lanes.bounds(right)
    left, right = lanes.alike(left, right)
    if divisor.low == divisor.high > 0:  # LLVM makes a product of this.
        signs = b.ashr(*lanes.alike(left, 31))
        return b.xor(b.udiv(b.xor(left, signs), right), signs)
    is_zero = lanes.test(right, "==")
    if divisor.low <= 0:
        lanes.doubt(is_zero)
    right = b.select(is_zero, *lanes.alike(1, right))
    # Vectors divide only floats, and 53 bits are enough to round down rightly.
    real = like(left, ir.DoubleType())
    exact = b.fdiv(b.sitofp(left, real), b.sitofp(right, real))
    return b.fptosi(lanes.intrinsic("floor", exact), left.type)


def _shifted(lanes: Lanes, left: Any, right: Any, upwards: bool, may_wrap: bool) -> Any:
    b, is_valid = lanes.builder, lanes.bounds(right).fit(SHIFT)
    left, right, most = lanes.alike(left, right, SHIFT.high)
    bits = b.and_(right, most)
    if not is_valid:
        lanes.doubt(lanes.test(bits, "!=", right))
    result = (b.shl if upwards else b.ashr)(left, bits)
    if may_wrap:
        lanes.doubt(lanes.test(b.ashr(result, bits), "!=", left))
    return result


def _emit(lanes: Lanes, operator: Operator, left: Any, right: Any, may_wrap: bool) -> Any:
    b = lanes.builder
    match operator:
        case op.mul:
            return _product(lanes, left, right, may_wrap)
        case op.floordiv:
            return _quotient(lanes, left, right)
        case op.mod:
            whole = b.mul(*lanes.alike(_quotient(lanes, left, right), right))
            return b.sub(*lanes.alike(left, whole))
        case op.lshift | op.rshift:
            return _shifted(lanes, left, right, operator is op.lshift, may_wrap)
        case _ if operator in (min, max):
            is_first = lanes.test(left, "<" if operator is min else ">", right)
            return b.select(is_first, *lanes.alike(left, right))
    return getattr(b, _PLAIN[operator])(*lanes.alike(left, right))


def compute(lanes: Lanes, operator: Operator, left: Any, right: Any) -> Any:
    """Return `operator(left, right)` as Python would have it."""
    if not isinstance(left, int | ir.Value) or not isinstance(right, int | ir.Value):
        raise UntranslatableError("it computes with what is no integer")
    is_constant = isinstance(right, int)
    if is_constant and isinstance(left, int) and (0 < right < 64 or operator not in _MAY_RAISE):
        return operator(left, right)
    if is_constant and right > 0 and right.bit_count() == 1:
        if operator is op.floordiv:
            operator, right = op.rshift, right.bit_length() - 1
        elif operator is op.mod:
            operator, right = op.and_, right - 1
    if is_constant and right == _NEUTRAL.get(operator):
        return lanes.word(left)
    if operator is op.eq and is_constant and not right and lanes.bounds(left).fit(TRUTH):
        return compute(lanes, op.sub, 1, left)
    return lanes.once((operator, left, right), lambda: _computed(lanes, operator, left, right))


def _computed(lanes: Lanes, operator: Operator, left: Any, right: Any) -> Any:
    if operator in _COMPARISONS:
        holds = lanes.condition(lanes.test(left, _COMPARISONS[operator], right))
        return lanes.within(TRUTH, lanes.builder.neg(holds))

    def bounds() -> Bounds:
        return of_result(operator, lanes.bounds(left), lanes.bounds(right))

    is_sum = operator in (op.add, op.sub)
    if is_sum and not bounds().fit(_NEVER_WRAPS_TO_SMALL):
        lanes.small(max(left, right, key=lambda each: lanes.bounds(each).size))
    if operator in (op.floordiv, op.mod) and lanes.bounds(right).low < 0:
        lanes.small(left)
    may_wrap = not (found := bounds()).fit(ANY_WORD)
    result = _emit(lanes, operator, left, right, may_wrap)
    lanes.within(found.cut_to(SMALL if may_wrap and operator is op.mul else ANY_WORD), result)
    return lanes.small(result) if may_wrap and is_sum else result
