"""Makes a module of an agent's source, with its guards, and calls it under watch."""

import ast
import hashlib
import importlib
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

from noma_emulator.agents import guards, interface, watching
from noma_emulator.agents.linking import ReadCopies, copied_helpers
from noma_emulator.agents.source import Source
from noma_firmware import agents as built_in
from noma_firmware.compat import const
from noma_host.boards import image
from noma_host.errors import InputError
from noma_host.jit import USER_MODULE

T = TypeVar("T")
Change = Callable[[ast.Module], ast.Module]


class _ForDesktop(ast.NodeTransformer):
    """Finds `const` without MicroPython."""

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in (each for each in node.names if each.name == "micropython"):
            alias.name, alias.asname = "noma_firmware.compat", alias.asname or alias.name
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module == "micropython":
            node.module = "noma_firmware.compat"
        return node


def bounded(agent: Source, call: Callable[[], T]) -> T:
    """Run some of an agent's code. If it fails or does not end, raise an error with the line."""
    try:
        with watching.bounded():
            return call()
    except InputError:
        raise
    except watching.Halt as halt:
        raise agent.fault(agent.line_of(halt), "this does not end") from None
    except (Exception, SystemExit) as error:
        raise agent.blame(error) from None


def _execute(source: Source, name: str, names: dict[str, object], *changes: Change) -> ModuleType:
    """Return the module of a source that starts with some names, after changes to its tree."""
    module, tree = ModuleType(name), source.tree()
    vars(module).update(names | guards.NAMES, const=const)
    interface.refuse_side_effects(source, tree)
    for change in (*changes, _ForDesktop().visit, guards.guarded):
        tree = change(tree)
    try:
        code = compile(ast.fix_missing_locations(tree), source.file_name, "exec")
    except SyntaxError as error:
        raise source.fault(error.lineno, error.msg) from None
    bounded(source, lambda: exec(code, vars(module)))
    sys.modules[name] = module  # Numba looks a function's module up by its name.
    return module


def _module_name(prefix: str, agent: Source) -> str:
    return prefix + hashlib.sha256(repr(agent).encode()).hexdigest()[:20]


def with_copies(agent: Source, prefix: str, *changes: Change, **names: object) -> ModuleType:
    """Return an agent's module with its own copies of its helpers. The changes are made to all."""
    name = _module_name(prefix, agent)
    package = names[image.PACKAGE] = ModuleType(name)
    changes = (*changes, ReadCopies().visit)
    for path, helper in copied_helpers(agent).items():
        parent = package
        for part in path[:-1]:
            parent = vars(parent).setdefault(part, ModuleType(name))
        setattr(parent, path[-1], _execute(helper, "_".join((name, *path)), names, *changes))
    return _execute(agent, name, names, *changes)


def _fresh(agent: Source, prefix: str) -> ModuleType:
    if agent.saved_helpers is None:
        return _execute(agent, _module_name(prefix, agent), {})
    return with_copies(agent, prefix)


@cache
def _loaded(agent: Source) -> tuple[ModuleType, list[Any]]:
    module = _fresh(agent, USER_MODULE)
    interface.check_interface(agent.name, module)
    interface.check_steps(agent, module)
    return module, watching.snapshot(module)


def load(agent: Source) -> ModuleType:
    if agent.is_built_in:
        return importlib.import_module(f"{built_in.__name__}.{image.agent_module(agent.name)}")
    return _loaded(agent)[0]


def unchanging(agent: Source, call: Callable[[Any], T]) -> T:
    """Return `call(module)` for a user's agent, or raise at the line that changes a global."""
    module, as_loaded = _loaded(agent)
    result = call(module)
    if watching.snapshot(module) != as_loaded:
        line = watching.line_of_change(_fresh(agent, watching.STRICT_MODULE), call)
        raise agent.fault(line, interface.CHANGES_A_GLOBAL)
    return result
