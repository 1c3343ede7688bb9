"""An agent's text: the firmware that it imports, its bare code, and messages about its lines."""

import ast
import hashlib
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from noma_host.boards import image
from noma_host.errors import InputError

_parsing = threading.Lock()


def parse(source: str, name: str = "<made>") -> ast.Module:
    with _parsing:  # CPython 3.11 fails if two threads parse at once.
        return ast.parse(source, name)


def statements(text: str, place: ast.AST) -> list[ast.stmt]:
    """Return some code, as if it stood on the line of `place`."""
    tree = parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body


def assigned(node: ast.AST) -> set[str]:
    """Return the names that are assigned anywhere within some code."""
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


@dataclass(frozen=True)
class Source:
    """The name and text of an agent or of a helper. A name that ends in .py is a file's."""

    name: str
    source: str
    saved_helpers: "tuple[Source, ...] | None" = None
    """Its own copies of the firmware that it imports, if it was saved by another release."""

    @property
    def _is_file(self) -> bool:
        return self.name.lower().endswith(".py")

    @property
    def is_built_in(self) -> bool:
        """Return whether it is one of today's agents, which run unchecked and are on each board."""
        return not self._is_file and self.saved_helpers is None

    @property
    def file_name(self) -> str:
        return self.name if self._is_file else f"{image.agent_module(self.name)}.py"

    @property
    def helpers(self) -> "tuple[Source, ...]":
        """Return the firmware's modules that it imports, each after those that it needs."""
        return _installed_helpers(self) if self.saved_helpers is None else self.saved_helpers

    def sources(self) -> dict[str, str]:
        """Return its text and its helpers', by their paths in a folder of inputs."""
        own = self.name if self._is_file else f"{image.AGENTS}/{self.file_name}"
        return {own: self.source} | {helper.name: helper.source for helper in self.helpers}

    @property
    def code_digest(self) -> str:
        """Return a hash of its code and its helpers', but not of comments, docstrings or layout."""
        return _code_digest(self)

    def tree(self) -> ast.Module:
        """Return a new syntax tree, without docstrings."""
        with self.compiling():
            tree: ast.Module = _NoDocstrings().visit(parse(self.source, self.file_name))
        return tree

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Turn what Python cannot parse or compile into a fault at its line."""
        try:
            yield
        except (SyntaxError, ValueError) as error:  # The second is for a null byte.
            problem = getattr(error, "msg", str(error))
            raise self.fault(getattr(error, "lineno", None), problem) from None

    def at_line(self, line: int | None, problem: str) -> str:
        """Return a message that names a line of this file, and shows it."""
        lines = self.source.split("\n")
        if line is None or not 0 < line <= len(lines):
            return f"{self.name}: {problem}"
        return f"{self.name}, line {line}: {problem}\n    {lines[line - 1].strip()}"

    def fault(self, line: int | None, problem: str) -> InputError:
        return InputError(self.at_line(line, problem))

    def line_of(self, error: BaseException) -> int | None:
        """Return the last line of this file that was running when an error was raised."""
        return self.line_among(list(traceback.walk_tb(error.__traceback__))[::-1])

    def line_among(self, calls: Iterable[tuple[FrameType, int]]) -> int | None:
        """Return the line of the first of some calls that is in this file."""
        own = Path(self.file_name).name
        return next((line for f, line in calls if Path(f.f_code.co_filename).name == own), None)

    def blame(self, error: BaseException) -> InputError:
        return self.fault(self.line_of(error), f"{type(error).__name__}: {error}")


class _NoDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        blocks = [getattr(node, name, None) for name in ("body", "finalbody")]
        firsts = [(block, block[0]) for block in blocks if isinstance(block, list) and block]
        super().generic_visit(node)
        for block, first in firsts:
            block[:] = block or [ast.copy_location(ast.Pass(), first)]
        return node


def _imported_paths(tree: ast.Module) -> Iterator[str]:
    """Yield the path that each imported name would have, if it were a module of the firmware."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            if module := getattr(node, "module", None):
                names = [module, *(f"{module}.{name}" for name in names)]
            paths = (name.replace(".", "/") + ".py" for name in names)
            yield from (path for path in paths if path.startswith(f"{image.PACKAGE}/"))


def helpers_of(agent: Source, text_at: Callable[[str], str | None]) -> tuple[Source, ...]:
    """Return the modules that an agent imports, given the text at each path of the firmware."""
    seen, ordered = set(), []

    def visit(importer: Source) -> None:
        for path in _imported_paths(importer.tree()):
            if path not in seen and (text := text_at(path)) is not None:
                seen.add(path)
                visit(helper := Source(path, text))
                ordered.append(helper)

    visit(agent)
    return tuple(ordered)


@cache
def _installed_helpers(agent: Source) -> tuple[Source, ...]:
    return helpers_of(agent, image.sources().get)


def _plain(node: Any) -> Any:
    """Return a tree as lists. Unlike `ast.dump`, it is the same under each version of Python."""
    if isinstance(node, ast.AST):
        fields = [(name, each) for name, each in ast.iter_fields(node) if each not in (None, [])]
        return [type(node).__name__, *([name, _plain(each)] for name, each in sorted(fields))]
    return [*map(_plain, node)] if isinstance(node, list) else node


@cache
def _code_digest(agent: Source) -> str:
    helpers = sorted([helper.name, _plain(helper.tree())] for helper in agent.helpers)
    return hashlib.sha256(ascii([_plain(agent.tree()), helpers]).encode()).hexdigest()
