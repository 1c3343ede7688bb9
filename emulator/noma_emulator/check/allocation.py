"""Reads an agent's source for what allocates memory on a board, or is missing there."""

import ast
from collections.abc import Iterator

from noma_emulator.agents.file import AgentFile
from noma_emulator.agents.interface import STEPS

_ALLOCATING_NODES = {
    ast.List: "a list",
    ast.ListComp: "a list",
    ast.Dict: "a dict",
    ast.DictComp: "a dict",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.GeneratorExp: "a generator",
    ast.JoinedStr: "a string",
    ast.Slice: "a slice",
    ast.Lambda: "a function",
    ast.FunctionDef: "a function",
    ast.Starred: "a tuple",
}
_ALLOCATING_CALLS = {
    *("array", "bytearray", "bytes", "dict", "divmod", "enumerate", "filter", "list", "map"),
    *("range", "reversed", "set", "sorted", "str", "tuple", "zip"),
}
_ON_EVERY_BOARD = {"noma_firmware", "micropython", "array", "math"}


def _step_functions(tree: ast.Module) -> list[ast.FunctionDef]:
    """Return the functions that run in a frame, and those of this file that they name."""
    defined = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    found = [defined[name] for name in STEPS if name in defined]
    for function in found:
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and defined.get(node.id, function) not in found:
                found.append(defined[node.id])
    return found


def _needs_no_memory(nodes: list[ast.AST]) -> set[ast.AST]:
    """Return the ranges and tuples that MicroPython's compiler does away with."""
    free: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.For(iter=ast.Call(func=ast.Name(id="range")) as loop):
                free.add(loop)
            case ast.Assign(targets=[ast.Tuple()], value=ast.Tuple(elts=parts)) if len(parts) < 4:
                free.add(node.value)
            case ast.Tuple(elts=parts, ctx=use):
                constant = all(isinstance(part, ast.Constant | ast.UnaryOp) for part in parts)
                if constant or isinstance(use, ast.Store):
                    free.add(node)
    return free


def _problems(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            module = getattr(statement, "module", None) or statement.names[0].name
            if module.partition(".")[0] not in _ON_EVERY_BOARD:
                yield statement.lineno, f"a board cannot be relied on to have {module}"
    for function in _step_functions(tree):
        nodes = [node for statement in function.body for node in ast.walk(statement)]
        free = _needs_no_memory(nodes)
        for node in (each for each in nodes if each not in free):
            made = _ALLOCATING_NODES.get(type(node))
            match node:
                case ast.Tuple():
                    made = "a tuple"
                case ast.Call(func=ast.Name(id=name)) if name in _ALLOCATING_CALLS:
                    made = f"the result of {name}()"
                case ast.Global():
                    yield node.lineno, "a global is shared by devices. Keep it in the state row."
                case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div()):
                    yield node.lineno, "/ makes a float. Use // and fixed point."
                case ast.Constant(value=float()):
                    yield node.lineno, "a float allocates memory on a board. Use fixed point."
            if made:
                yield getattr(node, "lineno", 0), f"this allocates memory for {made} in a step"


def source_problems(agent: AgentFile) -> list[str]:
    """Return a message for each line that cannot work in a board's frame."""
    lines = dict(_problems(ast.parse(agent.source)))
    return [agent.at_line(line, problem) for line, problem in sorted(lines.items())]
