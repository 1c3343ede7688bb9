"""Gives an agent its own copies of the firmware's helpers, on a desktop and on a board.

The copies hang on a private object, which each of them knows by the name `noma_firmware`. Their
imports are restated as reads of that object, so the installed modules are never touched.
"""

import ast

from noma_emulator.agents.source import Source, statements
from noma_host.boards.image import PACKAGE

_BOARD_PRELUDE = f"""\
class _Copy:
    pass
{PACKAGE} = _Copy()
def _link(path, text):
    names, module = {{"const": const, "{PACKAGE}": {PACKAGE}}}, {PACKAGE}
    exec(text, names)
    for part in path:
        setattr(module, part, getattr(module, part, _Copy()))
        module = getattr(module, part)
    for name in names:
        setattr(module, name, names[name])
"""


def copied_helpers(agent: Source) -> dict[tuple[str, ...], Source]:
    """Return the helpers to copy, in order, each by its path of names below the package."""
    return {tuple(each.name.removesuffix(".py").split("/")[1:]): each for each in agent.helpers}


def _restated(module: str | None, alias: ast.alias) -> str:
    whole = f"{module}.{alias.name}" if module else alias.name
    if whole.partition(".")[0] != PACKAGE:
        return f"from {module} " * bool(module) + f"import {ast.unparse(alias)}"
    if alias.name == "*":
        return f"globals().update(e for e in {module}.__dict__.items() if e[0][0] != '_')"
    return f"{alias.asname or alias.name} = {whole}" if module or alias.asname else "pass"


class ReadCopies(ast.NodeTransformer):
    """Restates each import from the firmware as a read of the private object."""

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        module = getattr(node, "module", None)
        return statements("\n".join(_restated(module, alias) for alias in node.names), node)

    visit_ImportFrom = visit_Import


def bundle(agent: Source) -> str:
    """Return an agent and its helpers as one MicroPython text, without comments."""

    def bare(source: Source) -> str:
        return ast.unparse(ReadCopies().visit(source.tree()))

    links = [f"_link({path!r}, {bare(each)!r})\n" for path, each in copied_helpers(agent).items()]
    return "".join([_BOARD_PRELUDE, *links, bare(agent), "\n"])
