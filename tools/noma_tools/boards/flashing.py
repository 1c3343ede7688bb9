"""Flashes the firmware, and checks each agent on the board against its twin."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from noma_emulator.agents.file import AgentFile, built_in_names, find_agent
from noma_host.boards import image
from noma_host.boards.locating import locate
from noma_host.boards.remote import identify
from noma_host.errors import InputError, NomaError, unknown
from noma_tools.boards import native
from noma_tools.boards.files import Consent, Folder, Installer, original
from noma_tools.boards.repl import BOOT_PY_S, Repl, RunError, repl_on

# Run both on the board and here. Its ACKs come and go, so that an agent wins, loses and moves.
_EXERCISE = """
from binascii import crc32
from noma_firmware import Agent
def exercise(module):
    agent, trail = Agent(module, seed=1), 0
    for frame in range(120):
        if frame % 11 == 10:
            agent.wait(agent.may_sleep() % 50 + frame // 8)
            agent.queue_changed(1 + frame % 3)
            continue
        agent.choose()
        agent.learn((agent.action + frame // 30) % 3 == 0)
        trail = (31 * trail + agent.action) % 1000003
    return trail, crc32(agent.state)
"""
_CODEC = """
from noma_firmware import wire
sent, found, data = wire.new_line(), wire.new_line(), bytes(range(220, 256))
wire.begin(sent, wire.BYTES, 99999)
wire.put_bytes(sent, data)
length = wire.finish(sent)
text = bytes(sent[wire.TEXT : wire.TEXT + length])
wire.scan(found, b"#1" + text, 0, length + 2)
outcome = text, wire.take(found, wire.HEADER), wire.take_bytes(found)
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
    written: list[str]
    """The files that had changed."""
    removed: list[str]
    given_back: list[str]
    """The user's files that have their names again."""
    machine: str | None = None
    micropython: str | None = None
    chip_id: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Removed:
    place: str
    removed: list[str]
    given_back: list[str]
    backups: list[str]
    """Those that stay, since the user has put other files in their place."""


def _own_agents(agents: Iterable[AgentFile]) -> dict[str, AgentFile]:
    """Return the users' agents by module name."""
    own: dict[str, AgentFile] = {}
    for agent in agents:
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


def _outcome(repl: Repl, module: str) -> Any:
    """A restart runs boot.py, which may be slow. But an ESP32 frees native code only then."""
    code = f"{_EXERCISE}print(exercise({module!r}))"
    try:
        return repl.run(code)
    except RunError as error:
        if "MemoryError" not in str(error):
            raise
    repl.restart()
    return repl.run(code)


def _unlike_twin(repl: Repl, twins: dict[str, tuple[int, int]]) -> str | None:
    """Return how the codec, or the first agent that differs from its twin, does so."""
    here: dict[str, Any] = {}
    exec(_CODEC, here)
    repl.restart()
    try:
        if repl.run(f"{_CODEC}print(outcome)") != here["outcome"]:
            return f"the codec garbled a message on {repl.name}"
    except RunError as error:
        return f"the codec failed {error}"
    for module, twin in twins.items():
        try:
            if _outcome(repl, module) != twin:
                return f"{module} did not choose as its twin on {repl.name}"
        except RunError as error:
            return f"{module} failed {error}"
    return None


class Selection:
    """What is flashed, and what may stay of an earlier flash."""

    def __init__(
        self, agents: Sequence[str | Path], only: Sequence[str | Path], library: bool
    ) -> None:
        named = [find_agent(name) for name in (*agents, *only)]
        self._own, self._is_limited = _own_agents(named), bool(only)
        built_in = list(map(find_agent, built_in_names()))
        # An agent may import another.
        used = {path for agent in (named if only else built_in) for path in agent.sources()}
        paths = {agent: f"{image.AGENTS}/{agent.file_name}" for agent in built_in}
        self._left_out = {image.compiled_path(path) for path in paths.values() if path not in used}
        chosen = {image.agent_module(a.name): a for a in built_in if paths[a] in used} | self._own
        self.twins = {module: _twin(agent) for module, agent in chosen.items()}
        self.main = {} if library else {image.MAIN: image.main_file()}

    def modules(self, architecture: str | None) -> dict[str, bytes]:
        paths = {f"{image.AGENTS}/{module}.py" for module in self._own}
        paths.update(*(agent.sources() for agent in self._own.values()))
        emit = partial(native.compile_native, architecture=architecture or "", own=paths)
        sources = {module: agent.source for module, agent in self._own.items()}
        built = image.build(sources, True, emit if architecture else None)
        return {path: data for path, data in built.items() if path not in self._left_out}

    def put(
        self, installer: Installer, modules: dict[str, bytes], progress: Callable[[float], None]
    ) -> None:
        """Make room, and write all but main.py. Agents flashed earlier stay, unless limited."""
        wanted, spared = modules | self.main, () if self._is_limited else f"{image.AGENTS}/"
        installer.keep_only(lambda path: path in wanted or path.startswith(spared))
        installer.put(modules, progress)


def _consent(force: bool | Consent) -> Consent:
    return force if callable(force) else lambda place, paths: bool(force)


@contextmanager
def telling(news: Callable[[], str]) -> Iterator[None]:
    """Add what has become of the user's files to any failure."""
    try:
        yield
    except BaseException as error:
        if (text := news()) and isinstance(error, NomaError | OSError):
            kind = InputError if isinstance(error, InputError) else NomaError
            raise kind(f"{error}\n{text}") from None
        if text:
            error.add_note(text)
        raise


def _renamed(installers: Sequence[Installer]) -> str:
    kept = [f"Your {original(n)} is kept as {n}. " for each in installers for n in each.backups]
    return "".join(kept) + "`noma flash --remove` gives your files back." * bool(kept)


def _report(
    place: str, files: dict[str, bytes], architecture: str | None, done: Installer, *about: Any
) -> Flashed:
    sizes = {path: len(data) for path, data in files.items()}
    changes = done.backups, sorted(done.written), done.removed, done.given_back
    return Flashed(place, sizes, architecture, *changes, *about)


def flash_folder(
    folder: str | Path,
    agents: Sequence[str | Path] = (),
    library: bool = False,
    architecture: str | None = None,
    force: bool | Consent = False,
    only: Sequence[str | Path] = (),
) -> Flashed:
    """Write the files that a board would get. They are bytecode, unless given an architecture."""
    if architecture and architecture not in image.ARCHITECTURES:
        raise unknown("architecture", architecture, filter(None, image.ARCHITECTURES))
    selection = Selection(agents, only, library)
    files, main = selection.modules(architecture), selection.main
    installer = Installer(Folder(Path(folder)))
    installer.clear_way(files | main, _consent(force))
    with telling(lambda: _renamed([installer])):
        selection.put(installer, files, lambda share: None)
        installer.put(main, lambda share: None)
    return _report(str(folder), files | main, architecture, installer)


def flash(
    port: str,
    agents: Sequence[str | Path] = (),
    library: bool = False,
    bytecode: bool = False,
    force: bool | Consent = False,
    progress: Callable[[float], None] = lambda share: None,
    only: Sequence[str | Path] = (),
) -> Flashed:
    """Put the firmware on a board, with any agent files of the user's.

    `library` leaves main.py out. `force` lets the user's files be renamed if they are in the way.
    If `only` names any agents, the board gets none but those and `agents`.
    """
    selection, note = Selection(agents, only, library), None
    plain, main = selection.modules(None), selection.main
    [port] = locate([str(port)])
    installers: list[Installer] = []
    with telling(lambda: _renamed(installers)):
        with repl_on(port) as repl:
            machine = repl.machine()
            architecture = None if bytecode else machine.architecture
            files = selection.modules(architecture) if architecture else plain
            installers.append(installer := Installer(repl))
            installer.clear_way(files | main, _consent(force))
            selection.put(installer, files, lambda share: progress(0.8 * share))
            if (problem := _unlike_twin(repl, selection.twins)) and architecture:
                note = f"Flashed as bytecode, because in native code {problem}."
                files, architecture = plain, None
                repl.restart()
                installer.put(files, lambda share: progress(0.8 + 0.1 * share))
                problem = _unlike_twin(repl, selection.twins)
            if problem:
                raise NomaError(f"{problem}. If that agent is your own, run `noma check` on it.")
            installer.put(main, progress)  # Last, so that only checked code ever starts by itself.
            chip_id = repl.run("from noma_firmware import chip; print(chip.unique_id()[:8])").hex()
        if not library and identify(port, BOOT_PY_S).build != image.build_number():
            raise NomaError(f"another copy of the firmware answers on {port}. Check its boot.py.")
    about = machine.name, machine.version, chip_id, note
    return _report(port, files | main, architecture, installer, *about)


def _remove(place: Folder | Repl) -> Removed:
    installer = Installer(place)
    backups = installer.remove_all()
    return Removed(place.name, installer.removed, installer.given_back, backups)


def remove_from_folder(folder: str | Path) -> Removed:
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder {folder}")
    return _remove(Folder(Path(folder)))


def remove(port: str) -> Removed:
    """Take what was flashed off a board, and give the user's files their names back."""
    with repl_on(*locate([str(port)])) as repl:
        return _remove(repl)
