"""Builds the files that a board gets, from the installed firmware package."""

import ast
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import noma_firmware
from noma_host.errors import InputError

PACKAGE = "noma_firmware"
AGENTS = f"{PACKAGE}/agents"
MAIN = "main.py"
OLDEST_MICROPYTHON = (1, 23)

ARCHITECTURES = (
    *(None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc", "rv64imc"),
)
"""By bits 10 to 13 of a board's `sys.implementation._mpy`."""


@cache
def sources() -> dict[str, str]:
    """Return the text of each firmware module, by its path on a board."""
    root = Path(noma_firmware.__file__).parent
    paths = sorted(root.rglob("*.py"), key=Path.as_posix)
    return {p.relative_to(root.parent).as_posix(): p.read_text(encoding="utf-8") for p in paths}


def stamp(source: str) -> int:
    """Return a number in 1..2^24-1 that tells one version of a text from another."""
    return 1 + zlib.crc32(source.encode()) % 0xFFFFFF


@cache
def build_number() -> int:
    return stamp("".join(sources().values()))


def agent_module(name: str) -> str:
    """Return the name under noma_firmware.agents of a built-in agent, or of a user's file."""
    return name.lower().removesuffix(".py").replace("-", "_")


def compiled_path(path: str) -> str:
    """Return the path on a board of a module's .py file."""
    return path.removesuffix(".py") + ".mpy"


def compile_module(path: str, source: str, *options: str) -> bytes:
    """Return a .mpy file. With no options for mpy-cross it is bytecode, for every board."""
    import mpy_cross

    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.py"), Path(folder, "out.mpy")
        given.write_text(source, encoding="utf-8")
        arguments = [*options, "-s", Path(path).name, "-o", str(made), str(given)]
        compiler = mpy_cross.run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = compiler.communicate()[0].decode(errors="replace")
        if compiler.returncode:
            said = said.replace(str(given), Path(path).name).split("last):")[-1]
            raise InputError(f"MicroPython cannot compile {path}: {' '.join(said.split())}")
        return made.read_bytes()


def _without_type_checking(source: str) -> str:
    """Blank what is there only for the type checker, so that the other lines keep their numbers."""
    lines = source.split("\n")
    for node in ast.parse(source).body:
        if lines[node.lineno - 1] in ("TYPE_CHECKING = False", "if TYPE_CHECKING:"):
            for line in range(node.lineno - 1, node.end_lineno or 0):
                lines[line] = ""
    return "\n".join(lines)


def main_file() -> bytes:
    return sources()[f"{PACKAGE}/{MAIN}"].encode()


def build(
    agents: Mapping[str, str] | None = None,
    library: bool = False,
    native: Callable[[str, str], bytes | None] | None = None,
) -> dict[str, bytes]:
    """Return the files by their paths, with main.py last.

    `agents` holds the sources of users' agents by module name. `native` takes a module's path and
    source, and returns its .mpy file, or None to leave it as bytecode.
    """
    texts = {path: _without_type_checking(text) for path, text in sources().items()}
    texts[f"{PACKAGE}/build.py"] = f"BUILD = {build_number()}\n"
    del texts[f"{PACKAGE}/{MAIN}"], texts[f"{PACKAGE}/draft.py"]
    for name, source in (agents or {}).items():
        texts[f"{AGENTS}/{name}.py"] = f"{source}\nNOMA_STAMP = {stamp(source)}\n"
    files = {
        compiled_path(path): (native and native(path, text)) or compile_module(path, text)
        for path, text in texts.items()
    }
    return files if library else files | {MAIN: main_file()}
