"""A trial's folder: its checkpoint, its log of faults, and in the end its result.

checkpoint/     there until the trial is finished, with state.npz, or granted.npz for `noma urllc`
faults.log      a line for each fault, as it happens

While the checkpoint is there, a result in the folder is this trial's own so far, and is replaced.
"""

import shlex
import shutil
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from filelock import FileLock, Timeout

from noma_emulator.results import store
from noma_emulator.results.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from noma_emulator.trials.faults import Fault, fault_text
from noma_host.errors import InputError

CHECKPOINT = "checkpoint"
_STATES = {"trial": f"{CHECKPOINT}/state.npz", "urllc": f"{CHECKPOINT}/granted.npz"}
"""By the command that goes on from it."""
_LOG = "faults.log"
_PREFIX = "noma-trial-"


class Savable(Protocol):
    def stored(self, kind: str, summary: dict[str, Any]) -> store.Saved: ...


def last_unfinished(command: str) -> Path:
    """Return the newest folder here that a trial without `out` has left its checkpoint in."""
    states = Path().glob(f"{_PREFIX}*/{_STATES[command]}")
    if found := sorted(states, key=lambda path: path.stat().st_mtime):
        return found[-1].parents[1]
    raise InputError("there is no unfinished trial here. Name its folder: --resume DIR")


def _command_in(folder: Path | None) -> str | None:
    """Return the command whose checkpoint a folder holds, if any."""
    return next((c for c, state in _STATES.items() if folder and (folder / state).is_file()), None)


def resume_command(folder: Path | None) -> str:
    return f"noma {_command_in(folder)} --resume {shlex.quote(str(folder))}"


class Keeper:
    """Without a folder, one is made in the current folder once there is something to lose."""

    def __init__(self, folder: Path | None, resume: bool = False, command: str = "trial") -> None:
        self.folder, self._command = folder, command
        self.resumed: Checkpoint | None = None
        self._held = ExitStack()
        self._is_locked = False
        self._unwritten: list[Fault] = []
        if resume:
            try:
                self._read(folder or last_unfinished(command))
            except BaseException:
                self.close()
                raise
        elif self.can_resume:
            raise InputError(
                f"{folder} holds an unfinished trial. Choose another folder, or go on with it: "
                + resume_command(folder)
            )
        elif folder:
            store.claim(folder, [*store.RESULT_FILES, CHECKPOINT])

    @property
    def can_resume(self) -> bool:
        return bool(_command_in(self.folder))

    def _read(self, folder: Path) -> None:
        self.folder = folder
        if not self.can_resume:
            why = "it holds no checkpoint. Start the trial again, without --resume."
            if (folder / store.INDEX).exists():
                is_whole = store.read_index(folder / store.INDEX).get("finished", True)
                why = "its trial is finished" if is_whole else "its trial left no checkpoint"
            raise InputError(f"there is nothing to resume in {folder}: {why}")
        if _command_in(folder) != self._command:
            raise InputError(f"{folder} holds another command's trial: {resume_command(folder)}")
        self._lock(folder)
        self.resumed = read_checkpoint(folder / _STATES[self._command])
        self._inputs = Path(self._held.enter_context(TemporaryDirectory(prefix=_PREFIX)))
        with store.reading(f"the checkpoint in {folder}"):
            for name, text in self.resumed.inputs.items():
                (path := store.inside(self._inputs, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())

    def _lock(self, folder: Path) -> None:
        (folder / CHECKPOINT).mkdir(exist_ok=True)
        try:
            self._held.enter_context(FileLock(folder / CHECKPOINT / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"another trial is running in {folder}") from None
        self._is_locked = True

    def close(self) -> None:
        self._held.close()

    @property
    def scenario_file(self) -> Path:
        """Return the scenario of the checkpoint that is resumed. It is there until `close`."""
        return self._inputs / store.SCENARIO

    def _made(self) -> Path:
        name = _PREFIX + time.strftime("%Y%m%d-%H%M%S")
        candidates = (Path(f"{name}-{n}" if n else name) for n in count())
        while not self.folder:
            try:
                (folder := next(candidates)).mkdir()
                self.folder = folder
            except FileExistsError:
                continue
        return self.folder

    def log(self, fault: Fault | None = None) -> None:
        self._unwritten += [fault] if fault else []
        if self.folder and self._unwritten:
            with suppress(OSError), (self.folder / _LOG).open("a", encoding="utf-8") as file:
                file.writelines(fault_text(each) + "\n" for each in self._unwritten)
                self._unwritten.clear()

    def checkpoint(self, checkpoint: Checkpoint) -> None:
        folder = self._made()
        if not self._is_locked:
            self._lock(folder)
        write_checkpoint(folder / _STATES[self._command], checkpoint)
        self.log()

    def save(self, result: Savable, kind: str, summary: dict[str, Any]) -> None:
        """Save a result. A finished trial that never needed a folder gets none."""
        if summary["finished"] and not self.folder:
            return
        folder = self._made()
        store.save(folder, result.stored(kind, summary), replacing=bool(self.resumed))
        self.log()
        if summary["finished"] and self._is_locked:
            (folder / _STATES[self._command]).unlink(missing_ok=True)
            self.close()
            shutil.rmtree(folder / CHECKPOINT)
