"""Makes a module of an agent's source, and checks that it has the agent interface."""

import ast
import hashlib
import importlib
import sys
import threading
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

from noma_firmware import agents as built_in
from noma_firmware.compat import const
from noma_host.errors import InputError

if TYPE_CHECKING:
    from noma_emulator.agents.file import AgentFile

FUNCTIONS = {"state_words": 1, "reset": 2, "choose": 2, "learn": 3, "wait": 2}
MAX_LOOP_TURNS = 5_000_000


_parsing = threading.Lock()


def parse(source: str, name: str = "<firmware>") -> ast.Module:
    with _parsing:  # CPython 3.11 fails if two threads parse at once.
        return ast.parse(source, name)


class _ForDesktop(ast.NodeTransformer):
    """Finds `const` without MicroPython, and makes an endless `while` raise instead of hang."""

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in (each for each in node.names if each.name == "micropython"):
            alias.name, alias.asname = "noma_firmware.compat", alias.asname or alias.name
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module == "micropython":
            node.module = "noma_firmware.compat"
        return node

    def visit_While(self, node: ast.While) -> list[ast.AST]:
        self.generic_visit(node)
        turns = f"_turns_{node.lineno}"
        start, *guard = parse(
            f"{turns} = 0\n{turns} += 1\n"
            f"if {turns} > {MAX_LOOP_TURNS}: raise RuntimeError('this loop does not end')"
        ).body
        for added in (each for statement in (start, *guard) for each in ast.walk(statement)):
            ast.copy_location(added, node)
        node.body[:0] = guard
        return [start, node]


def _refuse_side_effects(agent: "AgentFile", tree: ast.Module) -> None:
    """Refuse what Numba would compile, but no fleet, twin or board could repeat."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.alias(name=name) | ast.ImportFrom(module=str(name)) | ast.Attribute(attr=name)
            ) if "random" in name.split("."):
                problem = "this would ignore the seed. Draw with noma_firmware.rng instead."
            case ast.Call(func=ast.Name(id="print")):
                problem = "every device would print. See their choices with --trace instead."
            case ast.Attribute(value=ast.Name(id="micropython"), attr="native" | "viper"):
                problem = "leave this decorator out: `noma flash` compiles agents to native code."
            case _:
                continue
        raise InputError(agent.at_line(node.lineno, problem))


def execute(agent: "AgentFile", module: ModuleType, *transformers: ast.NodeTransformer) -> None:
    """Run an agent's source in a module, after any changes to its syntax tree."""
    vars(module)["const"] = const
    try:
        tree = parse(agent.source, agent.file_name)
        _refuse_side_effects(agent, tree)
        for transformer in (*transformers, _ForDesktop()):
            tree = transformer.visit(tree)
        exec(compile(ast.fix_missing_locations(tree), agent.file_name, "exec"), vars(module))
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(agent.at_line(error.lineno, error.msg)) from None
    except (Exception, SystemExit) as error:
        raise agent.blame(error) from None


@cache
def load(agent: "AgentFile") -> ModuleType:
    if agent.is_built_in:
        module = importlib.import_module(f"{built_in.__name__}.{Path(agent.file_name).stem}")
    else:
        module = ModuleType("noma_user_" + hashlib.sha256(repr(agent).encode()).hexdigest()[:20])
        execute(agent, module)
        sys.modules[module.__name__] = module  # Numba looks a function's module up by its name.
    _check_interface(agent.name, module)
    return module


def _check_interface(name: str, module: ModuleType) -> None:
    for function, count in FUNCTIONS.items():
        found = getattr(module, function, None)
        fits = isinstance(found, FunctionType) and found.__code__.co_argcount == count
        if not fits and (found is not None or function != "wait"):
            arguments = ", ".join(("state", "settings", "ack")[count == 1 : max(count, 2)])
            raise InputError(f"{name}: it must define the function {function}({arguments})")
    if getattr(module, "ROW_TYPE", "i") not in ("i", "d"):
        raise InputError(f'{name}: ROW_TYPE must be "i" for integers or "d" for floats')
    declared = getattr(module, "SETTINGS", ())
    for setting in declared if isinstance(declared, tuple | list) else [declared]:
        match setting:
            case (str(key), int(scale), int(default), int(low), int(high)) if (
                key.isidentifier()
                and key.islower()
                and scale > 0
                and -(1 << 30) <= low <= default <= high < 1 << 30
            ):
                continue
        raise InputError(
            f"{name}: SETTINGS holds {setting!r}. Each entry must be (name, scale, default, "
            "lowest, highest): a lower-case name and four small integers, the last three scaled."
        )
    if len({setting[0] for setting in declared}) < len(declared):
        raise InputError(f"{name}: SETTINGS has one name twice")
