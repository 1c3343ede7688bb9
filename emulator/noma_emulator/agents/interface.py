"""Checks that a module is an agent, and that its steps do only what steps can."""

import ast
import builtins
import difflib
import dis
import math
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from noma_emulator.agents.source import Source
from noma_host.errors import InputError

FUNCTIONS = {
    "state_words": "settings",
    "reset": "state, settings",
    "choose": "state, settings",
    "learn": "state, settings, ack",
    "wait": "state, settings",
    "elapse": "state, settings, frames",
    "may_sleep": "state, settings",
    "queue_changed": "state, settings, packets",
    "name_words": "state, settings",
}
_OPTIONAL = ("wait", "elapse", "may_sleep", "queue_changed", "name_words")
STEPS = tuple(name for name in FUNCTIONS if not name.endswith("_words"))

LIMIT = "_noma_limit"
"""The last parameter of a function with a loop, which guards.py adds."""

CHANGES_A_GLOBAL = "this changes a global, which all devices share. Keep it in the state row."
_COMPREHENDING = {"LIST_APPEND", "SET_ADD", "MAP_ADD"}


def refuse_side_effects(agent: Source, tree: ast.Module) -> None:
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


def _parameters(code: CodeType) -> int:
    return len({*code.co_varnames[: code.co_argcount]} - {LIMIT})


def _declares(numbers: list[object], is_draft: bool) -> bool:
    match numbers:
        case [int(scale), int(default), int(low), int(high)]:
            return scale > 0 and -(1 << 30) <= low <= default <= high < 1 << 30
        case [int() | float() as plain, int() | float() as least, int() | float() as most]:
            return is_draft and least <= plain <= most and math.isfinite(plain)
    return False


def check_interface(name: str, module: ModuleType) -> None:
    for function, arguments in FUNCTIONS.items():
        found = getattr(module, function, None)
        count = 1 + arguments.count(",")
        fits = isinstance(found, FunctionType) and _parameters(found.__code__) == count
        if not fits and (found is not None or function not in _OPTIONAL):
            raise InputError(f"{name}: it must define the function {function}({arguments})")
    clocks = sum(hasattr(module, function) for function in ("wait", "elapse"))
    if clocks > 1:
        raise InputError(f"{name}: it defines both wait and elapse. Keep one: elapse is quicker.")
    if hasattr(module, "may_sleep") and not clocks:
        raise InputError(
            f"{name}: it defines may_sleep, so it needs elapse, or it would never wake"
        )
    if (row_type := getattr(module, "ROW_TYPE", "i")) not in ("i", "d"):
        raise InputError(f'{name}: ROW_TYPE must be "i" for integers or "d" for floats')
    declared = getattr(module, "SETTINGS", ())
    for setting in declared if isinstance(declared, tuple | list) else [declared]:
        match setting:
            case (str(key), *numbers) if (
                key.isidentifier() and key.islower() and _declares(numbers, row_type == "d")
            ):
                continue
        raise InputError(
            f"{name}: SETTINGS holds {setting!r}. Each entry must be (name, scale, default, "
            "lowest, highest): a lower-case name and four small integers, the last three scaled. "
            'A draft with ROW_TYPE = "d" may give (name, default, lowest, highest) as floats.'
        )
    if len({setting[0] for setting in declared}) < len(declared):
        raise InputError(f"{name}: SETTINGS has one name twice")


def _instructions(code: CodeType) -> Iterator[tuple[CodeType, dis.Instruction]]:
    yield from (
        (code, each) for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _not_defined(name: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1)
    return f"NameError: {name!r} is not defined." + "".join(
        f" Did you mean {n!r}?" for n in nearest
    )


def _callees(agent: Source, function: FunctionType) -> Iterator[tuple[int | None, FunctionType]]:
    """Yield the agent's own functions that one names, with the line. Raise at a fault in it."""
    value: Any = None
    for code, step in _instructions(function.__code__):
        line = step.positions.lineno if step.positions else None
        if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"):
            raise agent.fault(line, CHANGES_A_GLOBAL)
        if step.opname in _COMPREHENDING or code.co_name == "<genexpr>":
            raise agent.fault(line, "a comprehension allocates memory in a step. Write a loop.")
        if step.opname == "LOAD_GLOBAL":
            scope = vars(builtins) | function.__globals__
            if step.argval not in scope:
                raise agent.fault(line, _not_defined(step.argval, [*code.co_varnames, *scope]))
            value = scope[step.argval]
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            if not hasattr(value, step.argval):
                raise agent.fault(line, _not_defined(step.argval, dir(value)))
            value = getattr(value, step.argval)
        else:
            value = None
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            yield line, value


def check_steps(agent: Source, module: ModuleType) -> None:
    """Refuse a name that is not defined, a change to a global and recursion, in any branch."""
    checked = set()

    def check(function: FunctionType, *callers: FunctionType) -> None:
        for line, callee in list(_callees(agent, function)):
            if callee in (function, *callers):
                raise agent.fault(line, "a step cannot use recursion. Write it as a loop.")
            if callee not in checked:
                check(callee, function, *callers)
        checked.add(function)

    for step in (getattr(module, name, None) for name in STEPS):
        if step and step.__globals__ is vars(module):
            check(step)
