"""Asks a user's scheduler for each frame of one run.

Each run executes the file anew, so its globals are that run's own. So are the global generators of
`random` and `numpy.random`: they are seeded for the run, and swapped in while its code runs. One
run's code runs at a time, as the GIL would have it anyway.
"""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.urllc.scheduler_file import NO_FUNCTION, SchedulerFile
from noma_host.errors import InputError
from noma_host.jit.stages import Program
from noma_host.urllc.block import Block
from noma_host.urllc.given import Given

ROWS = 100
"""The most frames between two chances to report progress, or to stop."""

_MODULE = "users_scheduler"
_turns = threading.RLock()


def _swap_generators(states: tuple[Any, Any]) -> tuple[Any, Any]:
    former = random.getstate(), np.random.get_state()
    random.setstate(states[0])
    np.random.set_state(states[1])
    return former


class OwnScheduler:
    """The like of a `Program` that fills the block's grants."""

    def __init__(self, file: SchedulerFile, block: Block, run: int) -> None:
        self._file, self._block, self._run = file, block, run
        self._given = Given(block)
        self._grant = Program([self._given.granting])
        seed = int(block.key[0])
        self._generators = (
            random.Random(seed).getstate(),
            np.random.RandomState(np.random.MT19937(seed)).get_state(),
        )
        self._module = module = ModuleType(_MODULE)
        # What it prints must not end up in --json.
        vars(module).update(__file__=file.path, print=partial(print, file=sys.stderr))
        with self._turn():
            try:
                exec(file.code(), vars(module))
            except (Exception, SystemExit) as error:
                raise file.blame(error) from error
        if not callable(getattr(module, "schedule", None)):
            raise file.fault(None, NO_FUNCTION)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with _turns:
            sys.modules[_MODULE] = self._module  # Dataclasses and Numba look it up.
            outside = _swap_generators(self._generators)
            try:
                yield
            finally:
                self._generators = _swap_generators(outside)

    def _refusal(self, row: int, problem: str, line: int | None = None) -> InputError:
        frame = self._block.first[0] + row
        return self._file.fault(line, f"in frame {frame} of run {self._run}, {problem}")

    def _take(self, answer: Any) -> str | None:
        """Put an answer in the schedule. Return why it cannot be granted, if so."""
        users = self._block.cell.users
        try:
            first, second = answer
            parts = np.asarray(first), np.asarray(second)
        except (TypeError, ValueError):
            return "schedule must return two sequences by user: the sub-channels, and the shares"
        for name, part, own in zip(
            ("sub-channels", "shares"), parts, self._given.schedule, strict=True
        ):
            if part.shape != (users,):
                return f"the {name} have the shape {part.shape}, but there are {users} users"
            if part.dtype.kind not in "biuf":
                return f"the {name} must all be real numbers"
            own[:] = part
        return self._given.flaw()

    def run(self, start: int, stop: int) -> None:
        block = self._block
        with self._turn():
            for row in range(start, stop):
                brought = block.brought(row)
                try:
                    answer = self._module.schedule(*brought)
                except (Exception, SystemExit) as error:
                    problem = f"{type(error).__name__}: {error}"
                    raise self._refusal(row, problem, self._file.line_of(error)) from error
                if flaw := self._take(answer):
                    raise self._refusal(row, f"{flaw}.")
                self._grant.run(row, row + 1)

    def arrays(self) -> list[NDArray[Any]]:
        return self._grant.arrays()
