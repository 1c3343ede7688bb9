"""Compiles agents and the codec to machine code when flashing. The device loop stays bytecode.

A user's agent and its helpers go through MicroPython's native emitter unchanged, which keeps
every check. A built-in agent's steps are first restated for that emitter's viper mode, which works
on machine words and checks no index. That is exact because they keep to the small integers and to
their rows. The restating is mechanical, so each agent is still written once. The codec's steps are
restated in the same way.
"""

import ast
import importlib
import inspect
from collections.abc import Collection
from pathlib import PurePosixPath
from types import FunctionType, ModuleType
from typing import Any

from noma_firmware import wire
from noma_host.boards import image

_STEPS = ("choose", "learn", "wait", "elapse", "may_sleep", "queue_changed")
_CODEC = f"{image.PACKAGE}/wire.py"
_POINTERS = {"Row": "ptr32", "Bytes": "ptr8", bytearray: "ptr8"}
_IMPORTED_AT_BOOT = ("rows.py", "compat.py", "__init__.py")


def _expression(text: str, **parts: ast.expr) -> ast.expr:
    filled = text.format(**{name: f"({ast.unparse(part)})" for name, part in parts.items()})
    return ast.parse(filled, mode="eval").body


class _Viper(ast.NodeTransformer):
    """Restates one function so that every value in it is a machine word."""

    def __init__(self, function: FunctionType, bundle: "_Bundle") -> None:
        self._globals, self._bundle = function.__globals__, bundle
        self._locals = function.__code__.co_varnames
        kinds = function.__annotations__.items()
        self._rows = {name: _POINTERS[kind] for name, kind in kinds if kind in _POINTERS}
        self._indexed: dict[str, None] = {}
        self._temporaries = 0

    def _known(self, node: ast.expr) -> Any:
        """Return what a global name, or an attribute of a module, stands for."""
        if isinstance(node, ast.Name) and node.id not in self._locals:
            return self._globals.get(node.id)
        if isinstance(node, ast.Attribute) and isinstance(self._known(node.value), ModuleType):
            return getattr(self._known(node.value), node.attr)
        return None

    def _literal(self, node: ast.expr) -> ast.expr:
        known = self._known(node)
        return _expression(repr(known)) if isinstance(known, int | tuple) else node

    visit_Name = visit_Attribute = _literal

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(int(node.value)) if isinstance(node.value, bool) else node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        return _expression("int({test})", test=node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        is_not = isinstance(node.op, ast.Not)
        return _expression("int({value} == 0)", value=node.operand) if is_not else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not (isinstance(node.value, ast.Name) and node.value.id in self._rows):
            return _expression("int({item})", item=node)
        self._indexed[node.value.id] = None
        node.value = ast.Name(f"{node.value.id}_words")
        return node

    def _once(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Return an expression that works a value out, and one that only reads it again."""
        if isinstance(value, ast.Name | ast.Constant):
            return value, value
        self._temporaries += 1
        name = f"_{self._temporaries}"
        return _expression(f"({name} := {{value}})", value=value), ast.Name(name)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [self.visit(argument) for argument in node.args]
        if isinstance(helper := self._known(node.func), FunctionType):
            node.func = ast.Name(self._bundle.name_of(helper))
            gives_none = helper.__annotations__["return"] is None
            return node if gives_none else _expression("int({call})", call=node)
        name = ast.unparse(node.func)
        if name in ("min", "max"):
            (first, a), (second, b) = map(self._once, node.args)
            text = f"{{a}} if {{first}} {'<' if name == 'min' else '>'} {{second}} else {{b}}"
            return _expression(text, a=a, b=b, first=first, second=second)
        return node if name in ("range", "int") else _expression("int({call})", call=node)

    def source(self, function: FunctionType, name: str) -> str:
        tree = ast.parse(inspect.getsource(function)).body[0]
        assert isinstance(tree, ast.FunctionDef)
        body = [self.visit(each) for each in tree.body[bool(ast.get_docstring(tree)) :]]
        pointers = [f"{row}_words = {self._rows[row]}({row})" for row in self._indexed]
        lines = "\n".join([*pointers, *map(ast.unparse, body)] or ["pass"]).splitlines()
        names = [each.arg for each in tree.args.args]
        arguments = ", ".join(each if each in self._rows else f"{each}: int" for each in names)
        gives = "" if function.__annotations__["return"] is None else " -> int"
        return "\n    ".join([f"@micropython.viper\ndef {name}({arguments}){gives}:", *lines])


class _Bundle:
    """An agent's steps with private copies of their helpers, which no user's agent can call."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}

    def add(self, function: FunctionType, name: str) -> None:
        self.sources[name] = _Viper(function, self).source(function, name)

    def name_of(self, helper: FunctionType) -> str:
        name = f"_{helper.__module__.rpartition('.')[2]}_{helper.__name__}"
        if name not in self.sources:
            self.add(helper, name)
        return name


def viper_steps(module: ModuleType) -> str:
    """Return source that defines a module's steps again, for the viper emitter."""
    bundle = _Bundle()
    for step in wire.STEPS if module is wire else _STEPS:
        if function := getattr(module, step, None):
            bundle.add(function, step)
    return "\n\n".join(bundle.sources.values()) + "\n"


def compile_native(path: str, source: str, architecture: str, own: Collection[str]) -> bytes | None:
    """Return a module's .mpy file, or None if it stays bytecode.

    `own` holds the paths of the user's agents and of the firmware modules that they import.
    """
    file = PurePosixPath(path)
    if file.name in _IMPORTED_AT_BOOT:
        return None
    if path == _CODEC or (str(file.parent) == image.AGENTS and path in image.sources()):
        steps = viper_steps(importlib.import_module(".".join(file.with_suffix("").parts)))
        return image.compile_module(path, f"{source}\n{steps}", f"-march={architecture}")
    if path in own:
        return image.compile_module(path, source, f"-march={architecture}", "-X", "emit=native")
    return None
