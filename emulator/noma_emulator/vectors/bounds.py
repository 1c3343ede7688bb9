"""The least and the most that a value can be, as far as the code that computes it shows."""

import operator as op
from collections.abc import Callable, Iterable
from itertools import product, starmap
from typing import Any, NamedTuple

from noma_host.jit.row_type import SMALL_INT


class Bounds(NamedTuple):
    low: int
    high: int

    def fit(self, outer: "Bounds") -> bool:
        return outer.low <= self.low and self.high <= outer.high

    def meet(self, other: "Bounds") -> bool:
        return self.low <= other.high and other.low <= self.high

    def cut_to(self, outer: "Bounds") -> "Bounds":
        return Bounds(*(min(max(end, outer.low), outer.high) for end in self))

    @property
    def size(self) -> int:
        return max(-self.low, self.high)


TRUTH = Bounds(0, 1)
SHIFT = Bounds(0, 31)
SMALL = Bounds(-SMALL_INT, SMALL_INT - 1)
ANY_WORD = Bounds(-2 * SMALL_INT, 2 * SMALL_INT - 1)


def around(numbers: Iterable[int]) -> Bounds:
    ordered = sorted(numbers)
    return Bounds(ordered[0], ordered[-1])


def of_result(operator: Callable[..., Any], left: Bounds, right: Bounds) -> Bounds:
    """Return the bounds of `operator(left, right)`, for a shift of 0 to 31 and no division by 0."""
    match operator:
        case op.and_ if highs := [each.high for each in (left, right) if each.low >= 0]:
            return Bounds(0, min(highs))
        case op.and_ | op.or_ | op.xor:
            power = 1 << max(max(end, ~end) for end in (*left, *right)).bit_length()
            return Bounds(-power * (min(left.low, right.low) < 0), power - 1)
        case op.mod:
            return Bounds(min(right.low + 1, 0), max(right.high - 1, 0))
        case op.floordiv if right.low < 0:
            return Bounds(-left.size, left.size)
        case op.floordiv:
            right = right.cut_to(Bounds(1, ANY_WORD.high))
        case op.lshift | op.rshift:
            right = right.cut_to(SHIFT)
    return around(starmap(operator, product(left, right)))
