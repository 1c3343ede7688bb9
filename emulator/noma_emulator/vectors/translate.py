"""Walks the syntax tree of a step, and builds its code for vectors."""

import ast
import builtins
import operator as op
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any

from llvmlite import ir

from noma_emulator.agents.source import assigned
from noma_emulator.vectors.lanes import (
    NOBODY,
    UNSET,
    WORD,
    Lanes,
    Row,
    UntranslatableError,
    varies,
)

_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: op.add, ast.Sub: op.sub, ast.Mult: op.mul, ast.FloorDiv: op.floordiv},
    **{ast.Mod: op.mod, ast.LShift: op.lshift, ast.RShift: op.rshift},
    **{ast.BitAnd: op.and_, ast.BitOr: op.or_, ast.BitXor: op.xor},
    **{ast.Lt: op.lt, ast.LtE: op.le, ast.Gt: op.gt, ast.GtE: op.ge},
    **{ast.Eq: op.eq, ast.NotEq: op.ne},
}
_UNARY = {
    ast.USub: (op.sub, 0),
    ast.UAdd: (op.add, 0),
    ast.Invert: (op.xor, -1),
    ast.Not: (op.eq, 0),
}
_EXITS = ast.Return, ast.Break, ast.Continue
_MOST_TURNS = 4_000_000
_MOST_CALLS = 400
_IN_ITS_VARIABLE = object()


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))


class Translator:
    """`tree_of` gives a function's definition."""

    def __init__(self, lanes: Lanes, tree_of: Callable[[FunctionType], ast.FunctionDef]) -> None:
        self.lanes, self.tree_of = lanes, tree_of
        self.turns = lanes.variable(WORD(0))
        self.calls = 0
        self.long_loops = 0
        """The loops around this point whose range is shared, but not known."""

    def call(self, function: FunctionType, arguments: Sequence[Any]) -> Any:
        """Inline a call for the lanes of the mask, and return its value."""
        self.calls += 1
        tree = self.tree_of(function)
        if len(tree.args.args) != len(arguments) or self.calls > _MOST_CALLS:
            raise UntranslatableError(f"of a call of {tree.name}")
        return _Call(self, function, tree).result(arguments)

    def compute(self, operator: Callable[..., Any], left: Any, right: Any) -> Any:
        is_plain = isinstance(left, int) and isinstance(right, int)
        if is_plain and (
            0 < right < 64 or operator not in (op.floordiv, op.mod, op.lshift, op.rshift)
        ):
            return operator(left, right)
        return self.lanes.compute(operator, left, right)


class _Call:
    """One inlined call.

    Each local name has a vector variable. `_known` has the value that a name is sure to have in the
    lanes of the mask, so constants and shared values stay so until two paths meet.
    """

    def __init__(
        self, translator: Translator, function: FunctionType, tree: ast.FunctionDef
    ) -> None:
        self._translator, self._tree = translator, tree
        self._lanes = lanes = translator.lanes
        self._b, self._compute = lanes.builder, translator.compute
        self._scope = vars(builtins) | function.__globals__
        self._assigned = assigned(tree)
        names = sorted(self._assigned | {each.arg for each in tree.args.args})
        self._variables = {name: lanes.variable(UNSET) for name in names}
        self._known: dict[str, Any] = {}
        self._answer, self._returned = lanes.variable(UNSET), lanes.variable(NOBODY)
        self._continued: Any = None
        self._has_parted = False
        """Whether lanes outside the mask will come back to this call, and need their variables."""

    def result(self, arguments: Sequence[Any]) -> Any:
        for parameter, value in zip(self._tree.args.args, arguments, strict=True):
            self._bind(parameter.arg, value)
        *body, last = self._tree.body
        if not any(_has(each, ast.Return) for each in body) and isinstance(last, ast.Return):
            self._run(body)
            return last.value and self._value(last.value)
        entered = self._lanes.mask
        self._run(self._tree.body)
        if not _has(self._tree, ast.Return):
            return None
        self._lanes.mask = entered
        returns = (each for each in ast.walk(self._tree) if isinstance(each, ast.Return))
        has_value = any(each.value for each in returns)
        return self._lanes.small(self._b.load(self._answer)) if has_value else None

    def _bind(self, name: str, value: Any) -> None:
        self._known[name] = value
        if isinstance(value, int | ir.Value) and self._has_parted:
            self._lanes.assign(self._variables[name], value)
        elif isinstance(value, int | ir.Value):
            self._b.store(self._lanes.spread(value), self._variables[name])
        elif name in self._assigned:
            raise UntranslatableError(f"{name} holds no integer")

    def _forget(self, node: ast.AST) -> dict[str, Any]:
        """Return what is known wherever paths through a statement meet."""
        return self._known | dict.fromkeys(assigned(node) & self._known.keys(), _IN_ITS_VARIABLE)

    @contextmanager
    def _parted(self, is_so: bool = True) -> Iterator[None]:
        before, self._has_parted = self._has_parted, self._has_parted or is_so
        yield
        self._has_parted = before

    def _either(self, condition: Any, *sides: Callable[[], object], exits: bool = False) -> None:
        """Run the first side where a condition holds, and the second elsewhere."""
        lanes, b, known = self._lanes, self._b, self._known
        holds = lanes.test(condition)
        if not varies(holds):
            with b.if_else(holds) as branches:
                for branch, side in zip(branches, sides, strict=True):
                    with branch:
                        self._known = dict(known)
                        side()
        else:
            entered, left, holds = lanes.mask, [], lanes.mask_of(holds)
            for own, side in zip((holds, b.not_(holds)), sides, strict=True):
                with self._parted(), lanes.under(b.and_(entered, own)):
                    self._known = dict(known)
                    side()
                left.append(lanes.mask)
            lanes.mask = b.or_(*left) if exits else entered
        self._known = known

    def _choice(self, condition: Any, *sides: Callable[[], Any]) -> Any:
        if not isinstance(condition, ir.Value):
            return sides[not condition]()
        lanes = self._lanes
        kept = [lanes.variable(UNSET) for _ in sides]

        def keeping(side: int) -> Callable[[], object]:
            return lambda: self._b.store(lanes.spread(sides[side]()), kept[side])

        self._either(condition, keeping(0), keeping(1))
        return lanes.pick(lanes.test(condition), *map(self._b.load, kept))

    def _value(self, node: ast.expr) -> Any:
        value = self._value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self._variables:
                if (known := self._known.get(name, _IN_ITS_VARIABLE)) is not _IN_ITS_VARIABLE:
                    return known
                kept = self._b.load(self._variables[name])
                return kept if name in self._known else self._lanes.small(kept)
            case ast.Name(name) if name in self._scope:
                return self._scope[name]
            case ast.Attribute(owner, name) if isinstance(module := value(owner), ModuleType):
                return getattr(module, name, None)
            case ast.Tuple(members):
                return tuple(map(value, members))
            case ast.BinOp(left, kind, right) if type(kind) in _OPERATORS:
                return self._compute(_OPERATORS[type(kind)], value(left), value(right))
            case ast.Compare(left, [kind], [right]) if type(kind) in _OPERATORS:
                return self._compute(_OPERATORS[type(kind)], self._loose(left), self._loose(right))
            case ast.Compare(left, [first, second], [middle, right]) if not _has(middle, ast.Call):
                pairs = ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right])
                return value(ast.BoolOp(ast.And(), [*pairs]))
            case ast.UnaryOp(sign, operand):
                return self._compute(*_UNARY[type(sign)], value(operand))
            case ast.BoolOp(_, [only]):
                return value(only)
            case ast.BoolOp(joint, [head, *rest]):
                given = value(head)
                sides = [lambda: value(ast.BoolOp(joint, rest)), lambda: given]
                return self._choice(given, *sides[:: 1 if isinstance(joint, ast.And) else -1])
            case ast.IfExp(test, body, orelse):
                return self._choice(value(test), lambda: value(body), lambda: value(orelse))
            case ast.Subscript(owner, index):
                return self._item(value(owner), self._loose(index))
            case ast.Call(function, arguments, []):
                return self._called(value(function), [*map(value, arguments)])
        raise UntranslatableError(f"of {ast.unparse(node)}")

    def _loose(self, node: ast.expr) -> Any:
        """Return a value that is only compared. It may be a sum beyond the small integers."""
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)):
            return self._value(node)
        terms = self._value(node.left), self._value(node.right)
        checked, self._lanes.checked = self._lanes.checked, False
        total = self._compute(op.add, *terms)
        self._lanes.checked = checked
        return total

    def _item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, tuple) and not isinstance(owner, Row):
            if any(isinstance(each, ir.Value) for each in owner):
                raise UntranslatableError("it indexes a tuple that is not constant")
            owner = self._lanes.table(owner)
        if not isinstance(owner, Row):
            raise UntranslatableError("it indexes what is no row or tuple")
        if varies(index) and owner.in_lanes and self._translator.long_loops:
            raise UntranslatableError("each lane would go through a long table of its own, slowly")
        return self._lanes.read(owner, index)

    def _called(self, function: Any, arguments: list[Any]) -> Any:
        match function, arguments:
            case FunctionType(), _:
                return self._translator.call(function, arguments)
            case builtins.min | builtins.max, [_, _, *_]:
                return reduce(lambda a, b: self._compute(function, a, b), arguments)
            case builtins.abs, [number]:
                return self._compute(max, number, self._compute(op.sub, 0, number))
            case builtins.int, [number]:
                return self._compute(op.or_, number, 0)
            case builtins.bool, [number]:
                return self._compute(op.ne, number, 0)
            case builtins.len, [Row(length=length)]:
                return length
            case builtins.len, [tuple(members)]:
                return len(members)
        raise UntranslatableError(f"it calls {function}")

    def _store(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                return self._bind(name, value)
            case ast.Tuple(parts) if type(value) is tuple and len(value) == len(parts):
                for part, each in zip(parts, value, strict=True):
                    self._store(part, each)
                return None
            case ast.Subscript(owner, index) if getattr(row := self._value(owner), "in_lanes", 0):
                return self._lanes.write(row, self._loose(index), value)
        raise UntranslatableError(f"it assigns to {ast.unparse(target)}")

    def _leave(self, gone: Any = None) -> None:
        """Take the lanes out of the mask, and note them in a variable."""
        if gone:
            self._b.store(self._b.or_(self._b.load(gone), self._lanes.mask), gone)
        self._lanes.mask = NOBODY

    def _run(self, block: Sequence[ast.stmt]) -> None:
        for number, statement in enumerate(block):
            self._do(statement)
            if _has(statement, *_EXITS) and block[number + 1 :]:
                known = dict(self._known)
                with self._lanes.under(self._lanes.mask):
                    self._run(block[number + 1 :])
                self._known = known
                self._known = self._forget(ast.Module([*block[number + 1 :]], []))
                return

    def _do(self, node: ast.stmt) -> None:
        lanes, value = self._lanes, self._value
        match node:
            case ast.Pass():
                pass
            case ast.Expr(expression):
                value(expression)
            case ast.Assign(targets, expression):
                result = value(expression)
                for target in targets:
                    self._store(target, result)
            case ast.AnnAssign(target, _, ast.expr() as expression):
                self._store(target, value(expression))
            case ast.AugAssign(target, kind, right) if not _has(target, ast.Call):
                self._store(target, value(ast.BinOp(target, kind, right)))
            case ast.If(test, body, orelse):
                if not isinstance(condition := value(test), ir.Value):
                    return self._run(body if condition else orelse)
                sides = (lambda: self._run(body)), (lambda: self._run(orelse))
                self._either(condition, *sides, exits=_has(node, *_EXITS))
                self._known = self._forget(node)
            case ast.While(test, _, []):
                self._loop(node, lambda: value(test), lambda: None, parts=True)
            case ast.For(ast.Name(name), ast.Call(function, bounds, []), _, []) if (
                value(function) is range and 0 < len(bounds) < 4
            ):
                self._for(node, name, *map(value, bounds))
            case ast.Return(answer):
                if answer:
                    lanes.assign(self._answer, value(answer))
                self._leave(self._returned)
            case ast.Break() | ast.Continue():
                self._leave(self._continued if isinstance(node, ast.Continue) else None)
            case ast.Raise():
                lanes.doubt(lanes.spread(-1))
            case _:
                raise UntranslatableError(f"of {ast.unparse(node)}")
        return None

    def _for(self, node: ast.For, name: str, *bounds: Any) -> None:
        lanes, b = self._lanes, self._b
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        if not isinstance(step, int) or not step:
            raise UntranslatableError("a range's step is not a constant")
        counter = lanes.variable(lanes.word(start))

        def goes_on() -> Any:
            return self._compute(op.lt if step > 0 else op.gt, b.load(counter), stop)

        def begin() -> None:
            self._bind(name, now := b.load(counter))
            b.store(b.add(now, lanes.spread(step) if varies(now) else lanes.word(step)), counter)

        parts = varies(start) or varies(stop) or _has(node, *_EXITS)
        is_long = isinstance(stop, ir.Value) and not varies(stop)
        self._translator.long_loops += is_long
        self._loop(node, goes_on, begin, parts)
        self._translator.long_loops -= is_long

    def _loop(
        self, node: ast.For | ast.While, goes_on: Callable[[], Any], begin: Any, parts: bool
    ) -> None:
        """`parts` says whether lanes may leave the loop at different times."""
        lanes, b, turns = self._lanes, self._b, self._translator.turns
        entered, outer = lanes.mask, self._continued
        self._continued, known = lanes.variable(NOBODY), self._forget(node)
        head, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(head)
        b.position_at_end(head)
        self._known = dict(known)
        with self._parted(parts):
            holds = lanes.test(goes_on())
            if parts:
                lanes.mask = b.and_(lanes.mask, lanes.mask_of(holds))
            b.cbranch(lanes.anyone(lanes.mask) if parts else holds, body, after)
            b.position_at_end(body)
            b.store(count := b.add(b.load(turns), WORD(1)), turns)
            lanes.stop_if(lanes.test(count, ">", _MOST_TURNS))
            begin()
            self._run(node.body)
            if parts:
                lanes.mask = b.or_(lanes.mask, b.load(self._continued))
                b.store(NOBODY, self._continued)
        b.branch(head)
        b.position_at_end(after)
        if parts:
            lanes.mask = b.and_(entered, b.not_(b.load(self._returned)))
        self._continued, self._known = outer, known
