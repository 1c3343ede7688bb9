"""Finds an agent by name or path, loads it, and checks that it has the agent interface."""

import ast
import hashlib
import importlib
import os
import pkgutil
import sys
import threading
import traceback
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from noma_emulator.settings import parse_value, read_text
from noma_firmware import agents as built_in
from noma_firmware.agent import scaled, settings_row
from noma_firmware.compat import const
from noma_host.errors import InputError, unknown

Declared = tuple[str, int, int, int, int]
"""A setting: its name and scale, then its default, lowest and highest value in scaled units."""

FUNCTIONS = {"state_words": 1, "reset": 2, "choose": 2, "learn": 3, "wait": 2}
MAX_LOOP_TURNS = 5_000_000


_parsing = threading.Lock()


def _parse(source: str, name: str = "<firmware>") -> ast.Module:
    with _parsing:  # CPython 3.11 fails if two threads parse at once.
        return ast.parse(source, name)


def built_in_names() -> list[str]:
    return sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(built_in.__path__))


@dataclass(frozen=True)
class AgentFile:
    """An agent's name and source. A user's agent is named by its file, ending in .py."""

    name: str
    source: str

    @property
    def is_built_in(self) -> bool:
        return not self.name.lower().endswith(".py")

    @property
    def file_name(self) -> str:
        return self.name.replace("-", "_") + ".py" if self.is_built_in else self.name

    @property
    def module(self) -> Any:
        return _load(self)

    @property
    def row_type(self) -> str:
        """Return "i", or "d" for a draft with a floating-point row, which is unfit for a board."""
        return str(getattr(self.module, "ROW_TYPE", "i"))

    @property
    def declared(self) -> dict[str, Declared]:
        return {setting[0]: setting for setting in getattr(self.module, "SETTINGS", ())}

    def sources(self) -> dict[str, str]:
        """Return its source, and that of each firmware module that it imports, by file name."""
        own = f"noma_firmware/agents/{self.file_name}" if self.is_built_in else self.name
        return {own: self.source} | _firmware_imports(self.source)

    def resolve(self, values: Mapping[str, Any]) -> dict[str, float]:
        """Return every setting, as the shortest decimal that gives the integer the agent reads."""
        resolved: dict[str, float] = {}
        for name, declared in self.declared.items():
            value, scale, word = values.get(name), declared[1], declared[2]
            if name in values:
                value = parse_value(value) if isinstance(value, str) else value
                if isinstance(value, bool) or not isinstance(value, int | float):
                    raise InputError(f"{name} = {value!r}: it must be a number")
                try:
                    word = scaled(declared, value)
                except ValueError as error:
                    raise InputError(f"{name} = {value!r}: for {self.name}, {error}") from None
            decimals = (float(f"{word / scale:.{digits}g}") for digits in range(1, 18))
            resolved[name] = (
                word
                if scale == 1
                else next(decimal for decimal in decimals if abs(decimal * scale - word) < 0.5)
            )
        return resolved

    def settings_row(self, slots: int, levels: int, values: Mapping[str, float]) -> "array[int]":
        return settings_row(self.module, slots, levels, dict(values))

    def state_words(self, settings: "array[int]") -> int:
        try:
            words = self.module.state_words(settings)
        except Exception as error:
            raise self.blame(error) from None
        if not isinstance(words, int) or words < 2:
            raise InputError(
                f"{self.name}: state_words returned {words!r}. It must be a whole number, and at "
                "least 2: words 0 and 1 hold the random generator."
            )
        return words

    def at_line(self, line: int | None, problem: str) -> str:
        """Return a message that names a line of this file, and shows it."""
        lines = self.source.split("\n")
        if line is None or not 0 < line <= len(lines):
            return f"{self.name}: {problem}"
        return f"{self.name}, line {line}: {problem}\n    {lines[line - 1].strip()}"

    def line_of(self, error: BaseException) -> int | None:
        """Return the last line of this file that was running when an error was raised."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f.lineno for f in frames if Path(f.filename).name == self.file_name]
        return lines[-1] if lines else None

    def blame(self, error: BaseException) -> InputError:
        return InputError(self.at_line(self.line_of(error), f"{type(error).__name__}: {error}"))


@cache
def _firmware_imports(source: str) -> dict[str, str]:
    sources: dict[str, str] = {}
    for node in ast.walk(_parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("noma_firmware"):
            for module in (node.module, *(f"{node.module}.{each.name}" for each in node.names)):
                name = str(module).replace(".", "/") + ".py"
                if (path := Path(built_in.__path__[0]).parents[1] / name).is_file():
                    sources[name] = read_text(path)
                    sources |= _firmware_imports(sources[name])
    return sources


def find_agent(name: "str | Path | AgentFile") -> AgentFile:
    """Return a built-in agent by its name in any letter case, or a user's by its path."""
    if isinstance(name, AgentFile):
        return name
    text = str(name).strip()
    if text.lower().endswith(".py"):
        agent = AgentFile(Path(text).name, read_text(Path(text)))
    elif (plain := text.lower().replace("_", "-")) in built_in_names():
        source = Path(built_in.__path__[0], plain.replace("-", "_") + ".py")
        agent = AgentFile(plain, read_text(source))
    else:
        beside = [f"{text}.py"] if os.path.isfile(f"{text}.py") else []
        raise unknown("agent", text, [*built_in_names(), *beside])
    _load(agent)
    return agent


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
        start, *guard = _parse(
            f"{turns} = 0\n{turns} += 1\n"
            f"if {turns} > {MAX_LOOP_TURNS}: raise RuntimeError('this loop does not end')"
        ).body
        for added in (each for statement in (start, *guard) for each in ast.walk(statement)):
            ast.copy_location(added, node)
        node.body[:0] = guard
        return [start, node]


def _refuse_side_effects(agent: AgentFile, tree: ast.Module) -> None:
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


def execute(agent: AgentFile, module: ModuleType, *transformers: ast.NodeTransformer) -> None:
    """Run an agent's source in a module, after any changes to its syntax tree."""
    vars(module)["const"] = const
    try:
        tree = _parse(agent.source, agent.file_name)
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
def _load(agent: AgentFile) -> ModuleType:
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
