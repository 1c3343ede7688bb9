"""Flashes the firmware, and checks each agent on the board against its twin."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import AgentFile, built_in_names, find_agent
from noma_host.boards import image
from noma_host.boards.remote import identify
from noma_host.errors import InputError, NomaError, unknown
from noma_tools.boards import native
from noma_tools.boards.files import Consent, Folder, Installer
from noma_tools.boards.repl import Repl, RunError, repl_on

# Run both on the board and here. Its ACKs come and go, so that an agent wins, loses and moves.
_EXERCISE = """
from binascii import crc32
from noma_firmware import Agent
def exercise(module):
    agent, trail = Agent(module, seed=1), 0
    for frame in range(120):
        if frame % 11 == 10:
            agent.wait()
            continue
        agent.choose()
        agent.learn((agent.action + frame // 30) % 3 == 0)
        trail = (31 * trail + agent.action) % 1000003
    return trail, crc32(agent.state)
"""


@dataclass(frozen=True)
class Flashed:
    place: str
    files: dict[str, int]
    """The bytes of each file."""
    native: str | None
    """The architecture of the agents' native code, or None for bytecode."""
    backups: list[str]
    """The new names of the user's files that were in the way."""
    machine: str | None = None
    micropython: str | None = None
    chip_id: str | None = None
    note: str | None = None


def _own_agents(names: Iterable[str | Path]) -> dict[str, AgentFile]:
    """Return the users' agents by module name. The built-in ones are always flashed."""
    own: dict[str, AgentFile] = {}
    for agent in map(find_agent, names):
        module = image.agent_module(agent.name)
        if agent.is_built_in:
            continue
        if agent.row_type != "i":
            raise InputError(
                f"{agent.name} has a floating-point row, so it is not fit for a board. Rewrite it "
                "in fixed point; `noma check` helps."
            )
        taken = f"{image.AGENTS}/{module}.py" in image.sources() or own.get(module, agent) != agent
        if taken or not (module.isidentifier() and module.isascii()):
            why = "another agent has that name" if taken else "use only letters, digits, _ and -"
            raise InputError(f"rename {agent.name} to flash it: {why}")
        own[module] = agent
    return own


def _twin(agent: AgentFile) -> tuple[int, int]:
    names: dict[str, Any] = {}
    exec(_EXERCISE, names)
    try:
        outcome: tuple[int, int] = names["exercise"](agent.module)
    except Exception as error:
        raise agent.blame(error) from None
    return outcome


def _unlike_twin(repl: Repl, twins: dict[str, tuple[int, int]]) -> str | None:
    """Return how the first agent that differs from its twin does so."""
    for module, twin in twins.items():
        repl.restart()  # An ESP32 frees native code only now.
        try:
            if repl.run(f"{_EXERCISE}print(exercise({module!r}))") != twin:
                return f"{module} did not choose as its twin on {repl.name}"
        except RunError as error:
            return f"{module} failed {error}"
    return None


def _files(own: dict[str, AgentFile], library: bool, architecture: str | None) -> dict[str, bytes]:
    sources = {module: agent.source for module, agent in own.items()}
    if not architecture:
        return image.build(sources, library)
    paths = {f"{image.AGENTS}/{module}.py" for module in own}
    paths.update(*(agent.sources() for agent in own.values()))
    emit = partial(native.compile_agent, architecture=architecture, own=paths)
    return image.build(sources, library, emit)


def _consent(force: bool | Consent) -> Consent:
    return force if callable(force) else lambda place, paths: bool(force)


def _sizes(files: dict[str, bytes]) -> dict[str, int]:
    return {path: len(data) for path, data in files.items()}


def flash_folder(
    folder: str | Path,
    agents: Sequence[str | Path] = (),
    library: bool = False,
    architecture: str | None = None,
    force: bool | Consent = False,
) -> Flashed:
    """Write the files that a board would get. They are bytecode, unless given an architecture."""
    if architecture and architecture not in image.ARCHITECTURES:
        raise unknown("architecture", architecture, filter(None, image.ARCHITECTURES))
    own = _own_agents(agents)
    for agent in own.values():
        _twin(agent)
    files = _files(own, library, architecture)
    installer = Installer(Folder(Path(folder)), files, _consent(force))
    installer.put(files, lambda share: None)
    return Flashed(str(folder), _sizes(files), architecture, installer.backups)


def flash(
    port: str,
    agents: Sequence[str | Path] = (),
    library: bool = False,
    bytecode: bool = False,
    force: bool | Consent = False,
    progress: Callable[[float], None] = lambda share: None,
) -> Flashed:
    """Put the firmware on a board, with any agent files of the user's.

    `library` leaves main.py out. `force` lets the user's files be renamed if they are in the way.
    """
    own = _own_agents(agents)
    every = {image.agent_module(name): find_agent(name) for name in built_in_names()} | own
    twins = {module: _twin(agent) for module, agent in every.items()}
    plain, note = _files(own, True, None), None
    main = {} if library else {image.MAIN: image.build()[image.MAIN]}
    with repl_on(port) as repl:
        machine = repl.machine()
        architecture = None if bytecode else machine.architecture
        files = _files(own, True, architecture)
        installer = Installer(repl, files | main, _consent(force))
        installer.put(files, lambda share: progress(0.8 * share))
        if (problem := _unlike_twin(repl, twins)) and architecture:
            note = f"Flashed as bytecode, because in native code {problem}."
            files, architecture = plain, None
            repl.restart()
            installer.put(files, lambda share: progress(0.8 + 0.1 * share))
            problem = _unlike_twin(repl, twins)
        if problem:
            raise NomaError(f"{problem}. If that agent is your own, run `noma check` on it.")
        installer.put(main, progress)  # Last, so that only checked code ever starts by itself.
        chip_id = repl.run("from noma_firmware import chip; print(chip.unique_id()[:8])").hex()
    if not library and identify(port).build != image.build_number():
        raise NomaError(f"another copy of the firmware answers on {port}. Check its boot.py.")
    about = machine.name, machine.version, chip_id, note
    return Flashed(port, _sizes(files | main), architecture, installer.backups, *about)
