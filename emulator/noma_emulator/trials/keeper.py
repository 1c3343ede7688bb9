"""A trial's folder: its checkpoint, its log of faults, and in the end its result.

checkpoint/     there until the trial is finished: the scenario, its inputs, and state.npz
faults.log      a line for each fault, as it happens

While the checkpoint is there, a result in the folder is this trial's own so far, and is replaced.
"""

import json
import shutil
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from noma_emulator.results import store
from noma_emulator.trials.faults import Fault, fault_text
from noma_host.errors import InputError

CHECKPOINT = "checkpoint"
_STATE = f"{CHECKPOINT}/state.npz"
_LOG = "faults.log"
_PREFIX = "noma-trial-"


class Savable(Protocol):
    def save(self, folder: Path, kind: str, summary: dict[str, Any]) -> None: ...


def last_unfinished() -> Path:
    """Return the newest folder here that a trial without `out` has left its checkpoint in."""
    if found := sorted(Path().glob(f"{_PREFIX}*/{_STATE}"), key=lambda path: path.stat().st_mtime):
        return found[-1].parents[1]
    raise InputError("there is no unfinished trial here. Name its folder: --resume DIR")


class Keeper:
    """Without a folder, one is made in the current folder once there is something to lose."""

    def __init__(self, folder: Path | None, resume: bool = False) -> None:
        self.folder = folder
        self.about: dict[str, Any] = {}
        """What was written with the checkpoint that is being resumed."""
        self.arrays: dict[str, NDArray[Any]] = {}
        self._lock: FileLock | None = None
        self._unwritten: list[Fault] = []
        if resume:
            self._read(folder or last_unfinished())
        elif folder and (folder / _STATE).exists():
            raise InputError(
                f"{folder} holds an unfinished trial. Add --resume, or choose another folder."
            )
        elif folder:
            store.claim(folder)
            store.claim(folder, [CHECKPOINT])

    def _read(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / _STATE).is_file():
            done = (folder / store.INDEX).exists()
            why = "its trial is finished" if done else "it holds no checkpoint"
            raise InputError(f"there is nothing to resume in {folder}: {why}")
        self._hold(folder)
        try:
            with np.load(folder / _STATE, allow_pickle=False) as archive:
                self.arrays = dict(archive)
            self.about = json.loads(self.arrays.pop("about").tobytes())
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"the checkpoint in {folder} is damaged: {error}") from None
        if self.about.get("format", 0) > store.FORMAT:
            raise store.too_new(folder / _STATE, self.about)

    def _hold(self, folder: Path) -> None:
        self._lock = FileLock(folder / CHECKPOINT / "lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"another trial is running in {folder}") from None

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    @property
    def scenario_file(self) -> Path:
        return self._made() / CHECKPOINT / "scenario.toml"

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

    def checkpoint(
        self, scenario: Any, about: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        folder = self._made()
        if not self._lock:
            store.write_inputs(folder / CHECKPOINT, scenario.as_table(), scenario.files())
            self._hold(folder)
        text = np.frombuffer(json.dumps({**about, **store.stamp()}).encode(), np.uint8)
        with store.replacing(folder / _STATE) as file:
            np.savez(file, allow_pickle=False, about=text, **arrays)
        self.log()

    def save(self, result: Savable, kind: str, summary: dict[str, Any]) -> None:
        """Save a result. A finished trial that never needed a folder gets none."""
        if summary["finished"] and not self.folder:
            return
        folder = self._made()
        if self.about:
            shutil.rmtree(folder / store.INPUTS, ignore_errors=True)
            for name in store.RESULT_FILES:
                (folder / name).unlink(missing_ok=True)
        result.save(folder, kind, summary)
        self.log()
        if summary["finished"] and self._lock:
            (folder / _STATE).unlink()
            self.close()
            shutil.rmtree(folder / CHECKPOINT)
