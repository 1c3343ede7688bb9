"""Rewrites an agent's functions so that an endless loop or an unset variable raises.

Machine code can't be interrupted, and Numba reads an unset variable as 0. So the checks are put
into the syntax tree, on the line that they guard, and are compiled along with the agent.

Each loop counts its turns in one call of its function, up to a limit. A function that is called
in a loop's n-th turn gets an n-th of that limit, so loops that nest through calls are bounded too.

A variable gets a flag only if some path reaches a read of it without an assignment.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from noma_emulator.agents.interface import LIMIT, STEPS
from noma_emulator.agents.source import statements

MAX_LOOP_TURNS = 5_000_000

_SCOPES = ast.FunctionDef, ast.Lambda, ast.ClassDef
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp


def _if_set(value: Any, is_set: bool) -> Any:
    if not is_set:
        raise UnboundLocalError
    return value


NAMES = {"_noma_if_set": _if_set, "_noma_len": len, "_noma_max": max}
"""The globals that guarded code needs. An agent may use the plain names for its own ends."""


def _expression(text: str, place: ast.AST) -> ast.expr:
    return statements(text, place)[0].value  # type: ignore[attr-defined,no-any-return]


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes below one, but none inside a scope of their own."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES + _COMPREHENSIONS):
            yield from _own_nodes(child)


def _names(node: ast.AST, *uses: type) -> set[str]:
    nodes = (node, *_own_nodes(node))
    return {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, uses)}


def _bound_otherwise(nodes: Iterator[ast.AST]) -> Iterator[str]:
    """Yield the names that are bound by anything but an assignment statement or a `for`."""
    for node in nodes:
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                yield from names
            case ast.withitem(optional_vars=ast.AST() as target) | ast.NamedExpr(target):
                yield from _names(target, ast.Store)
            case ast.arg(name) | ast.alias(asname=str(name)):
                yield name
            case _ if defined := getattr(node, "name", None):
                yield defined


class _InOneScope(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, _SCOPES + _COMPREHENSIONS) else super().visit(node)

    def change_body(self, function: ast.FunctionDef) -> None:
        self.generic_visit(ast.Module(function.body, []))  # This changes the list in place.


def _runs_through_a_range(loop: ast.For) -> bool:
    match loop.iter:
        case ast.Call(func=ast.Name(id="range")):
            exits = ast.Break, ast.Return, ast.Yield
            return not any(isinstance(each, exits) for each in _own_nodes(loop))
    return False


class _CountTurns(_InOneScope):
    """`limited` names the functions that take a limit."""

    def __init__(self, limited: set[str]) -> None:
        self._limited, self._share = limited, LIMIT
        self.counters: list[str] = []

    def visit_For(self, node: ast.For | ast.While) -> list[ast.AST]:
        self.counters.append(turns := f"_noma_turns_{len(self.counters)}")
        outside, self._share = self._share, f"{LIMIT} // _noma_max({turns}, 1)"
        self.generic_visit(node)
        self._share = outside
        guard = f"if {turns} > {LIMIT}: raise RuntimeError('this loop does not end')"
        if not (isinstance(node, ast.For) and _runs_through_a_range(node)):
            node.body[:0] = statements(f"{turns} += 1\n{guard}", node)
            return [node]
        # Counting these beforehand leaves the commonest loop as quick as it was written.
        over = f"{turns}_range"
        ahead: Any = statements(f"{over} = 0\n{turns} += _noma_len({over})\n{guard}", node)
        ahead[0].value, node.iter = node.iter, _expression(over, node)
        return [*ahead, node]

    visit_While = visit_For

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in self._limited:
            node.keywords.append(ast.keyword(LIMIT, _expression(self._share, node)))
        return node


def _limited_functions(tree: ast.Module) -> set[str]:
    """Return the module's functions that may loop, and that their names are sure to mean."""
    bound = Counter(_bound_otherwise(ast.walk(tree)))
    nodes = (each for each in ast.walk(tree) if isinstance(each, ast.Name))
    bound.update(each.id for each in nodes if not isinstance(each.ctx, ast.Load))
    plain = {
        each.name: each
        for each in tree.body
        if isinstance(each, ast.FunctionDef)
        and bound[each.name] == 1
        and not (each.name in STEPS or each.decorator_list or each.args.vararg)
    }
    loops = ast.For, ast.While
    found = [name for name, f in plain.items() if any(isinstance(n, loops) for n in _own_nodes(f))]
    named = {name: _names(function, ast.Load) for name, function in plain.items()}
    for callee in found:
        found += [name for name in plain if callee in named[name] and name not in found]
    return set(found)


def _guard_loops(function: ast.FunctionDef, limited: set[str]) -> None:
    counting, arguments = _CountTurns(limited), function.args
    counting.change_body(function)
    start = [f"{counter} = 0" for counter in counting.counters]
    if function.name in limited:
        arguments.args.append(ast.arg(LIMIT))
        arguments.defaults.append(ast.Constant(MAX_LOOP_TURNS))
    elif LIMIT in _names(function, ast.Load):
        is_step = function.name in STEPS and arguments.args  # It may go through a row of any size.
        words = f"_noma_len({arguments.args[0].arg})" if is_step else 0
        start += [f"{LIMIT} = {MAX_LOOP_TURNS} + {words}"]
    function.body[:0] = statements("\n".join(start), function)


def _risky_reads(block: list[ast.stmt], unset: set[str], risky: set[str]) -> set[str]:
    """Add to `risky` what a block reads while it may be unset. Return what may be so at its end."""
    for statement in block:
        match statement:
            case ast.If(test, body, orelse):
                risky |= _names(test, ast.Load) & unset
                unset = _risky_reads(body, unset, risky) | _risky_reads(orelse, unset, risky)
            case ast.For(target, over, body, orelse):
                risky |= (_names(over, ast.Load) | _names(target, ast.Load)) & unset
                _risky_reads(body, unset - _names(target, ast.Store), risky)
                _risky_reads(orelse, unset, risky)
            case ast.While(test, body, orelse):
                risky |= _names(test, ast.Load) & unset
                _risky_reads(body, unset, risky)
                _risky_reads(orelse, unset, risky)
            case ast.Assign(targets):
                risky |= _names(statement, ast.Load) & unset
                unset = unset.difference(*(_names(each, ast.Store) for each in targets))
            case _:
                risky |= _names(statement, ast.Load, ast.Store) & unset
    return unset


class _FlagVariables(_InOneScope):
    def __init__(self, risky: set[str]) -> None:
        self._risky = risky

    def flags(self, names: set[str], value: bool, place: ast.AST) -> list[ast.stmt]:
        lines = [f"_noma_set_{name} = {value}" for name in sorted(names & self._risky)]
        return statements("\n".join(lines), place)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._risky and isinstance(node.ctx, ast.Load):
            return _expression(f"_noma_if_set({node.id}, _noma_set_{node.id})", node)
        return node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> list[ast.AST]:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target] * bool(node.value)
        assigned = set().union(*(_names(each, ast.Store) for each in targets))
        return [self.generic_visit(node), *self.flags(assigned, True, node)]

    visit_AnnAssign = visit_Assign

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        reads = statements("\n".join(_names(node.target, ast.Store) & self._risky), node)
        return [self.generic_visit(each) for each in (*reads, node)]

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = self.flags(_names(node.target, ast.Store), True, node)
        return node


def _guard_variables(function: ast.FunctionDef) -> None:
    variables = _names(function, ast.Store) - set(_bound_otherwise(_own_nodes(function)))
    risky: set[str] = set()
    _risky_reads(function.body, variables, risky)
    flagging = _FlagVariables(risky)
    flagging.change_body(function)
    function.body[:0] = flagging.flags(risky, False, function)


def guarded(tree: ast.Module) -> ast.Module:
    """Put the guards into each function of a module."""
    limited = _limited_functions(tree)
    for function in [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)]:
        _guard_variables(function)
        _guard_loops(function, limited)
    for loop in [each for each in _own_nodes(tree) if isinstance(each, ast.While)]:
        loop.body[:0] = statements(
            "_noma_len(())", loop
        )  # CPython does not trace `while True: pass`.
    return tree
