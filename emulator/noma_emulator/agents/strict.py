"""Runs an agent under CPython with a board's rules, so that a fault raises at its own line."""

import ast
import sys
import traceback
from collections.abc import Iterable, Sequence
from functools import cache
from types import FrameType
from typing import Any

from noma_emulator.agents.loader import with_copies
from noma_emulator.agents.source import Source, assigned, statements
from noma_emulator.agents.watching import STRICT_MODULE
from noma_firmware.rows import action_count

SMALL_INTS = range(-(1 << 30), 1 << 30)
_STAY_SMALL = ast.BitAnd, ast.BitOr, ast.BitXor, ast.RShift, ast.Mod


class RuleError(Exception):
    """An agent broke a rule. The text says which, in plain words."""


class StrictRow:
    """A row that takes no negative or stray index, and holds only small integers."""

    def __init__(self, name: str, words: Iterable[Any], row_type: str = "i") -> None:
        self.name, self.words, self.row_type = name, list(words), row_type
        self.is_only_read = False
        self.spoilt_by: list[tuple[FrameType, int]] = []
        """The calls that were running when the generator last went wrong, innermost first."""

    def __len__(self) -> int:
        return len(self.words)

    def _check(self, index: Any) -> int:
        if not isinstance(index, int):
            raise RuleError(f"{self.name} is indexed by a {type(index).__name__}, not an integer")
        if not 0 <= index < len(self.words):
            raise RuleError(
                f"{self.name}[{index}] is outside the row, whose words are 0 to {len(self) - 1}"
            )
        return index

    def __getitem__(self, index: Any) -> Any:
        is_sound = type(index) is int and 0 <= index < len(self.words)
        return self.words[index if is_sound else self._check(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.name == "settings":
            raise RuleError("settings are shared by all devices, and must not be written")
        if self.is_only_read:
            raise RuleError("may_sleep must only read the state. Change it in learn or in elapse.")
        if self.row_type == "d":
            value = float(value)
        elif not isinstance(value, int):
            raise RuleError(
                f"a {type(value).__name__} is stored in the state row, which holds integers. Use "
                'fixed point, or set ROW_TYPE = "d" for a draft that runs only on a desktop.'
            )
        elif value not in SMALL_INTS:
            raise RuleError(
                f"integer overflow: {value} is stored, but a board's small integers are -2^30 to "
                "2^30-1. Saturate or rescale it."
            )
        was_sound = self._check(index) < 2 and self.has_a_generator
        self.words[index] = value + 0
        if was_sound and not self.has_a_generator:
            self.spoilt_by = list(traceback.walk_stack(sys._getframe()))

    @property
    def has_a_generator(self) -> bool:
        """Return whether words 0 and 1 are a state of the random generator."""
        x, y = self.words[:2]
        return bool(0 <= x < 1 << 30 and 0 <= y < 1 << 30 and (x >= 1 or y >= 1))

    def __iter__(self) -> Any:
        raise RuleError(f"{self.name} can only be indexed: loop over range(len({self.name}))")


def check_action(action: Any, settings: Sequence[int]) -> int:
    """Return what `choose` returned, if it is an action."""
    count = action_count(settings)  # type: ignore[arg-type]
    if not isinstance(action, int) or not 0 <= action < count:
        raise RuleError(
            f"choose returned {action!r}, but actions are the integers 0 to {count - 1}"
        )
    return int(action)


def check_sleep(frames: Any, settings: Sequence[int]) -> int:
    """Return what `may_sleep` returned, if it is a number of frames."""
    if not isinstance(frames, int) or frames < 0 or frames not in SMALL_INTS:
        raise RuleError(f"may_sleep returned {frames!r}, but must give an integer from 0 to 2^30-1")
    return int(frames)


def _small(value: Any) -> Any:
    if type(value) is int and -(1 << 30) <= value < 1 << 30:
        return value
    if isinstance(value, float):
        raise RuleError(f"a float ({value:g}) is computed here. Use fixed point, and // to divide.")
    if isinstance(value, int) and value not in SMALL_INTS:
        raise RuleError(
            f"integer overflow: {value} is outside a board's small integers, -2^30 to 2^30-1. "
            "Saturate or rescale."
        )
    return value


class _CheckValues(ast.NodeTransformer):
    """Passes each value through `_small` where it enters a function, or may first be too large."""

    def __init__(self) -> None:
        self._inside = False
        self._locals: set[str] = set()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outside, self._inside = (self._inside, self._locals), True
        self._locals = assigned(node)
        self._locals |= {each.arg for each in node.args.args[: -len(node.args.defaults) or None]}
        body = ast.Module(node.body, [])
        node.body = self.generic_visit(body).body  # type: ignore[attr-defined]
        self._inside, self._locals = outside
        return node

    def _checked(self, node: ast.expr) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Constant(int(number)) if number in SMALL_INTS:
                return node
            case ast.Name(name) | ast.Subscript(ast.Name("state" | "settings" as name)) if (
                name in self._locals
            ):
                return node
            case ast.BinOp(op=operator) if isinstance(operator, _STAY_SMALL):
                return node
        if not self._inside or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return node
        return ast.copy_location(ast.Call(ast.Name("_small", ast.Load()), [node], []), node)

    visit_BinOp = visit_UnaryOp = visit_Name = visit_Constant = _checked
    visit_Subscript = visit_Attribute = _checked

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, checked = node.func, self._checked(node)
        if isinstance(function, ast.Name):
            node.func = function  # The guards know a call by the name.
        return checked

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        self.generic_visit(node)
        if not self._inside or not isinstance(node.target, ast.Name):
            return [node]  # A row checks what is stored in it.
        check = "" if isinstance(node.op, _STAY_SMALL) else f"_small({node.target.id})"
        return [node, *statements(check, node)]


@cache
def strict_module(agent: Source) -> Any:
    """Return a copy of an agent, and of the firmware that it imports, that checks every value."""
    return with_copies(agent, STRICT_MODULE, _CheckValues().visit, _small=_small)
