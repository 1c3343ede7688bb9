"""Walks the syntax tree of a step, and builds its code for vectors."""

import ast
import builtins
import operator as op
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import FunctionType, ModuleType
from typing import Any

from llvmlite import ir

from noma_emulator.agents.source import assigned
from noma_emulator.vectors import rows
from noma_emulator.vectors.arithmetic import Operator, compute
from noma_emulator.vectors.bounds import ANY_WORD, around
from noma_emulator.vectors.lanes import NOBODY, WORD, Lanes, UntranslatableError, varies
from noma_emulator.vectors.rows import Row
from noma_emulator.vectors.variables import Locals, Variable

_OPERATORS: dict[type, Operator] = {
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
_MOST_CALLS = 1000
_MOST_UNROLLED = 500
"""The operations of a loop. Unrolled, its counts have bounds, and need no checks."""
_MOST_UNROLLED_WHILE = 32


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(each, kinds) for each in ast.walk(node))


class Translator:
    """`tree_of` gives a function's definition."""

    def __init__(self, lanes: Lanes, tree_of: Callable[[FunctionType], ast.FunctionDef]) -> None:
        self.lanes, self.tree_of = lanes, tree_of
        self.turns = lanes.variable(WORD(0))
        self.calls = 0
        self.shared_loops = 0
        """The loops around this point whose range all lanes share."""
        self.searches = False
        """Whether each lane goes through a table at a place of its own, which is slow."""

    def call(self, function: FunctionType, arguments: Sequence[Any]) -> Any:
        """Inline a call for the lanes of the mask, and return its value."""
        self.calls += 1
        tree = self.tree_of(function)
        if len(tree.args.args) != len(arguments) or self.calls > _MOST_CALLS:
            raise UntranslatableError(f"of a call of {tree.name}")
        return _Call(self, function, tree).result(arguments)


class _Call:
    """One inlined call."""

    def __init__(
        self, translator: Translator, function: FunctionType, tree: ast.FunctionDef
    ) -> None:
        self._translator, self._tree = translator, tree
        self._lanes = lanes = translator.lanes
        self._b, self._compute = lanes.builder, partial(compute, lanes)
        self._scope = vars(builtins) | function.__globals__
        self._locals = Locals(lanes, (each.arg for each in tree.args.args), assigned(tree))
        self._answer, self._returned = Variable(lanes), lanes.variable(NOBODY)
        self._continued: Any = None

    def result(self, arguments: Sequence[Any]) -> Any:
        for parameter, value in zip(self._tree.args.args, arguments, strict=True):
            self._locals.bind(parameter.arg, value)
        *body, last = self._tree.body
        if not any(_has(each, ast.Return) for each in body) and isinstance(last, ast.Return):
            self._run(body)
            return last.value and self._value(last.value)
        entered = self._lanes.mask
        self._run(self._tree.body)
        if not _has(self._tree, ast.Return):
            return None
        self._lanes.mask = entered
        return self._answer.get(may_be_unset=True) if self._answer.ends else None

    def _either(self, holds: Any, *sides: Callable[[], object], exits: bool = False) -> None:
        """Run the first side where a condition holds, and the second elsewhere."""
        lanes, b = self._lanes, self._b
        if not varies(holds):
            with b.if_else(lanes.test(holds, "<")) as branches:
                for branch, side in zip(branches, sides, strict=True):
                    with branch, self._locals.aside():
                        side()
            return
        entered, left = lanes.mask, []
        for own, side in zip((holds, b.not_(holds)), sides, strict=True):
            with lanes.under(b.and_(entered, own)), self._locals.aside(own):
                side()
            left.append(lanes.mask)
        lanes.mask = b.or_(*left) if exits else entered

    def _choice(self, condition: Any, *sides: Callable[[], Any]) -> Any:
        if not isinstance(condition, ir.Value):
            return sides[not condition]()
        lanes = self._lanes
        holds, (first, second) = lanes.truth(condition), (Variable(lanes) for _ in sides)
        self._either(holds, lambda: first.set(sides[0]()), lambda: second.set(sides[1]()))
        either = lanes.pick(holds, first.get(), second.get())
        return lanes.within(around(first.ends + second.ends), either)

    def _value(self, node: ast.expr) -> Any:
        value = self._value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in self._locals:
                return self._locals.get(name)
            case ast.Name(name) if name in self._scope:
                return self._scope[name]
            case ast.Attribute(owner, name) if isinstance(module := value(owner), ModuleType):
                return getattr(module, name, None)
            case ast.Tuple(members):
                return tuple(map(value, members))
            case ast.BinOp(left, kind, right) if type(kind) in _OPERATORS:
                return self._compute(_OPERATORS[type(kind)], value(left), value(right))
            case ast.Compare(left, [kind], [right]) if type(kind) in _OPERATORS:
                return self._compute(_OPERATORS[type(kind)], value(left), value(right))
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
                return self._item(value(owner), value(index))
            case ast.Call(function, arguments, []):
                return self._called(value(function), [*map(value, arguments)])
        raise UntranslatableError(f"of {ast.unparse(node)}")

    def _item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, tuple) and not isinstance(owner, Row):
            if any(isinstance(each, ir.Value) for each in owner):
                raise UntranslatableError("it indexes a tuple that is not constant")
            owner = rows.constant_row(self._lanes, owner)
        if not isinstance(owner, Row):
            raise UntranslatableError("it indexes what is no row or tuple")
        if varies(index) and owner.in_lanes and self._translator.shared_loops:
            self._translator.searches = True
        return rows.read(self._lanes, owner, index)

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
                return self._locals.bind(name, value)
            case ast.Tuple(parts) if type(value) is tuple and len(value) == len(parts):
                for part, each in zip(parts, value, strict=True):
                    self._store(part, each)
                return None
            case ast.Subscript(owner, index) if getattr(row := self._value(owner), "in_lanes", 0):
                return rows.write(self._lanes, row, self._value(index), value)
        raise UntranslatableError(f"it assigns to {ast.unparse(target)}")

    def _leave(self, gone: Any = None) -> None:
        """Take the lanes out of the mask, and note them in a variable."""
        if gone:
            self._b.store(self._b.or_(self._b.load(gone), self._lanes.mask), gone)
        self._lanes.mask = NOBODY

    def _run(self, block: Sequence[ast.stmt]) -> None:
        for number, statement in enumerate(block):
            self._do(statement)
            if _has(statement, *_EXITS) and (rest := block[number + 1 :]):
                with self._lanes.under(self._lanes.mask), self._locals.aside():
                    self._run(rest)
                self._locals.forget(assigned(ast.Module([*rest], [])))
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
            case ast.AugAssign(ast.Name(name), kind, right) if type(kind) in _OPERATORS:
                self._locals.change(name, _OPERATORS[type(kind)], value(right))
            case ast.AugAssign(target, kind, right) if not _has(target, ast.Call):
                self._store(target, value(ast.BinOp(target, kind, right)))
            case ast.If(test, body, orelse):
                if not isinstance(condition := value(test), ir.Value):
                    return self._run(body if condition else orelse)
                sides = (lambda: self._run(body)), (lambda: self._run(orelse))
                self._either(lanes.truth(condition), *sides, exits=_has(node, *_EXITS))
                self._locals.forget(assigned(node))
            case ast.While(_, _, []):
                self._while(node)
            case ast.For(ast.Name(name), ast.Call(function, bounds, []), _, []) if (
                value(function) is range and 0 < len(bounds) < 4
            ):
                self._for(node, name, *map(value, bounds))
            case ast.Return(answer):
                if answer:
                    self._answer.set(value(answer), lanes.mask)
                self._leave(self._returned)
            case ast.Break() | ast.Continue():
                self._leave(self._continued if isinstance(node, ast.Continue) else None)
            case ast.Raise():
                lanes.doubt(lanes.spread(-1))
            case _:
                raise UntranslatableError(f"of {ast.unparse(node)}")
        return None

    def _turn(self, node: ast.For | ast.While) -> None:
        b, turns = self._b, self._translator.turns
        b.store(b.add(b.load(turns), WORD(1)), turns)
        self._run(node.body)

    def _while(self, node: ast.While) -> None:
        """Unroll it while its test is a constant."""
        lanes, size = self._lanes, self._lanes.size
        is_plain = not _has(node, *_EXITS) and not _has(node.test, ast.Call)
        for _ in range(_MOST_UNROLLED_WHILE * is_plain):
            holds = self._value(node.test)
            if isinstance(holds, ir.Value) or lanes.size - size > _MOST_UNROLLED:
                break
            if not holds:
                return
            self._turn(node)
        self._loop(node, lambda: self._value(node.test), lambda: None, parts=True)

    def _unroll(self, node: ast.For, name: str, turns: range) -> range:
        """Return the turns that are left: none, unless they would make too much code."""
        while turns:
            size = self._lanes.size
            self._locals.bind(name, turns[0])
            self._turn(node)
            turns = turns[1:]
            if (1 + self._lanes.size - size) * len(turns) > _MOST_UNROLLED:
                break
        return turns

    def _for(self, node: ast.For, name: str, *ends: Any) -> None:
        lanes, b = self._lanes, self._b
        start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
        if not isinstance(step, int) or not step:
            raise UntranslatableError("a range's step is not a constant")
        start, stop = lanes.small(start), lanes.small(stop)
        if isinstance(start, int) and isinstance(stop, int) and not _has(node, *_EXITS):
            if not (turns := self._unroll(node, name, range(start, stop, step))):
                return
            start = turns[0]
        counter, last = lanes.variable(lanes.word(start)), -1 if step > 0 else 1
        counts = around([*lanes.bounds(start), *(end + last for end in lanes.bounds(stop))])

        def goes_on() -> Any:
            return self._compute(op.lt if step > 0 else op.gt, b.load(counter), stop)

        def begin() -> None:
            self._locals.bind(name, now := lanes.within(counts, b.load(counter)))
            b.store(b.add(*lanes.alike(now, step)), counter)

        parts = varies(start) or varies(stop) or _has(node, *_EXITS)
        self._translator.shared_loops += (is_shared := not varies(stop))
        self._loop(node, goes_on, begin, parts)
        self._translator.shared_loops -= is_shared

    def _loop(
        self, node: ast.For | ast.While, goes_on: Callable[[], Any], begin: Any, parts: bool
    ) -> None:
        """`parts` says whether lanes may leave the loop at different times."""
        lanes, b, turns = self._lanes, self._b, self._translator.turns
        entered, outer, self._continued = lanes.mask, self._continued, lanes.variable(NOBODY)
        self._locals.unbound(assigned(node))
        rows.forget(lanes, ANY_WORD)
        head, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(head)
        b.position_at_end(head)
        with self._locals.aside(None if parts else -1):
            holds = lanes.truth(goes_on())
            if parts:
                lanes.mask = b.and_(lanes.mask, lanes.spread(holds))
            b.cbranch(lanes.anyone(lanes.mask) if parts else lanes.test(holds, "<"), body, after)
            b.position_at_end(body)
            lanes.stop_if(lanes.test(b.load(turns), ">", _MOST_TURNS))
            begin()
            self._turn(node)
            if parts:
                lanes.mask = b.or_(lanes.mask, b.load(self._continued))
                b.store(NOBODY, self._continued)
        b.branch(head)
        b.position_at_end(after)
        if parts:
            lanes.mask = b.and_(entered, b.not_(b.load(self._returned)))
        self._continued = outer
