"""The local names of an inlined call, and what is known of their values."""

import operator as op
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from noma_emulator.vectors.arithmetic import Operator, compute
from noma_emulator.vectors.bounds import ANY_WORD, TRUTH, around
from noma_emulator.vectors.lanes import UNSET, Lanes, UntranslatableError, varies

_IN_ITS_VARIABLE = object()
_KEPT_BY_0 = op.add, op.sub, op.or_, op.xor


class Variable:
    """A vector in memory. `ends` has the bounds of all that it was given."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._address = lanes, lanes.variable(UNSET)
        self.ends: list[int] = []

    def set(self, value: Any, where: Any = -1) -> None:
        lanes, b = self._lanes, self._lanes.builder
        self.ends += lanes.bounds(value)
        b.store(lanes.pick(where, value, b.load(self._address)), self._address)

    def get(self, may_be_unset: bool = False) -> Any:
        lanes = self._lanes
        value = lanes.builder.load(self._address)
        if may_be_unset:
            lanes.small(value)
        return lanes.within(around(self.ends or ANY_WORD), value)


class Locals:
    """Each name has a variable. `_known` has the value that a name is sure to have in the lanes
    of the mask, so constants and shared values stay so until two paths meet."""

    def __init__(self, lanes: Lanes, parameters: Iterable[str], assigned: set[str]) -> None:
        self._lanes, self._assigned = lanes, assigned
        self._variables = {name: Variable(lanes) for name in sorted({*parameters, *assigned})}
        self._known: dict[str, Any] = {}
        self._own: Any = -1
        """The condition for lanes whose variables may change. Others will come back and need them.

        It leaves out the mask of the call, so that fewer steps lie between a test and its effect.
        None stands for the mask.
        """
        self._bound_here: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._variables

    @property
    def _changing(self) -> Any:
        return self._lanes.mask if self._own is None else self._own

    def get(self, name: str) -> Any:
        if (known := self._known.get(name, _IN_ITS_VARIABLE)) is not _IN_ITS_VARIABLE:
            return known
        return self._variables[name].get(may_be_unset=name not in self._known)

    def bind(self, name: str, value: Any) -> None:
        self._known[name] = value
        self._bound_here.add(name)
        if isinstance(value, int | ir.Value):
            self._variables[name].set(value, self._changing)
        elif name in self._assigned:
            raise UntranslatableError(f"{name} holds no integer")

    def change(self, name: str, operator: Operator, operand: Any) -> None:
        """Do `name += operand` or its like. To give other lanes 0 is quicker than to pick."""
        lanes, where = self._lanes, self._changing
        is_first_change = name in self._known and name not in self._bound_here
        if varies(where) and operator in _KEPT_BY_0 and is_first_change:
            variable, is_in = self._variables[name], lanes.within(TRUTH, lanes.builder.neg(where))
            operand = compute(lanes, op.mul, is_in, operand)
            self._known[name] = compute(lanes, operator, variable.get(), operand)
            variable.set(self._known[name])
        else:
            self.bind(name, compute(lanes, operator, self.get(name), operand))

    def forget(self, names: set[str]) -> None:
        """Go on from where paths meet, on some of which these names were assigned."""
        self._known = self._known | dict.fromkeys(names & self._known.keys(), _IN_ITS_VARIABLE)

    def unbound(self, names: set[str]) -> None:
        """Start a loop that assigns these names. A later turn may give them any value."""
        self.forget(names)
        for name in names:
            self._variables[name].ends += ANY_WORD

    @contextmanager
    def aside(self, holds: Any = -1) -> Iterator[None]:
        """Enter code that runs where a condition holds, or with None for the lanes of the mask."""
        before = self._known, self._own, self._bound_here
        self._known, self._bound_here = dict(self._known), set()
        if holds is None or self._own is None:
            self._own = None
        elif varies(holds):
            self._own = self._lanes.builder.and_(self._lanes.spread(self._own), holds)
        with self._lanes.aside():
            yield
        self._known, self._own, self._bound_here = before
