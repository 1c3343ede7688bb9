"""Makes a module of an agent's source, and checks that it has the agent interface."""

import ast
import hashlib
import importlib
import sys
from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType

from noma_emulator.agents.linking import ReadCopies, copied_helpers, statements
from noma_emulator.agents.source import Source
from noma_firmware import agents as built_in
from noma_firmware.compat import const
from noma_host.boards import image
from noma_host.errors import InputError
from noma_host.jit import USER_MODULE

FUNCTIONS = {"state_words": 1, "reset": 2, "choose": 2, "learn": 3, "wait": 2}
MAX_LOOP_TURNS = 5_000_000

Change = Callable[[ast.Module], ast.Module]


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
        start, *guard = statements(
            f"{turns} = 0\n{turns} += 1\n"
            f"if {turns} > {MAX_LOOP_TURNS}: raise RuntimeError('this loop does not end')",
            node,
        )
        node.body[:0] = guard
        return [start, node]


def _refuse_side_effects(agent: Source, tree: ast.Module) -> None:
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
        raise agent.fault(node.lineno, problem)


def _execute(source: Source, name: str, names: dict[str, object], *changes: Change) -> ModuleType:
    """Return the module of a source that starts with some names, after changes to its tree."""
    module, tree = ModuleType(name), source.tree()
    vars(module).update(names, const=const)
    _refuse_side_effects(source, tree)
    for change in (*changes, _ForDesktop().visit):
        tree = change(tree)
    try:
        exec(compile(ast.fix_missing_locations(tree), source.file_name, "exec"), vars(module))
    except SyntaxError as error:
        raise source.fault(error.lineno, error.msg) from None
    except (Exception, SystemExit) as error:
        raise source.blame(error) from None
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


@cache
def load(agent: Source) -> ModuleType:
    if agent.is_built_in:
        module = importlib.import_module(f"{built_in.__name__}.{image.agent_module(agent.name)}")
    elif agent.saved_helpers is None:
        module = _execute(agent, _module_name(USER_MODULE, agent), {})
    else:
        module = with_copies(agent, USER_MODULE)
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
