"""Runs a trial of either system from its start or its checkpoint, one run after another."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, Protocol

from noma_emulator.config.command import TRIAL_KEYS
from noma_emulator.results import store
from noma_emulator.results.arrays import Arrays, Layout, by_key
from noma_emulator.results.streams import Stream
from noma_emulator.shell.request import S, Source, request_of
from noma_emulator.shell.system import R, System
from noma_emulator.trials.faults import FaultLog
from noma_emulator.trials.keeper import Keeper
from noma_emulator.trials.outcome import Glance, Trial, Watch, concluded
from noma_emulator.trials.real_time import RealTimeRig
from noma_emulator.trials.resuming import (
    keep_checkpoint,
    opened_trace,
    resumed_scenario,
    resumed_setup,
)
from noma_emulator.trials.rig import Rig, StopError, connected
from noma_emulator.trials.setup import Setup
from noma_host.boards.remote import Load
from noma_host.errors import InputError


class Run(Protocol):
    """One run, whose first devices are the twins of those on a rig's boards."""

    @property
    def frame(self) -> int: ...

    def step(self) -> None: ...

    def finish(self) -> None: ...

    def result(self) -> Any: ...

    def checkpoint(self) -> Arrays: ...

    def shown(self) -> dict[str, Any]:
        """Return the further fields of a `Glance`."""


@dataclass(frozen=True)
class Conductor(Generic[S, R]):
    """The trials of one system."""

    system: System[S, R]
    kind: str
    """The `noma` command that runs them."""
    trace_header: str
    layout: Layout
    fields_of: Callable[[Arrays, Mapping[str, Any]], dict[str, Any]]
    """Returns the fields of a result that stored arrays fill, given its scenario's table."""
    loads_of: Callable[[S, Setup], list[Load]]
    """Returns what the boards need for each device that they carry, or refuses the trial."""
    begin: Callable[[S, int, Rig, IO[str] | None, Arrays | None], Run]
    """Takes the run's number, and any trace and checkpoint."""

    def conduct(
        self,
        scenario: Any,
        boards: Mapping[str, Any],
        keeper: Keeper,
        trace: Path | None = None,
        watch: Watch | None = None,
    ) -> Trial[R]:
        """Run a trial. `boards` holds the keys of a `Setup`, over those of any checkpoint.

        With a checkpoint, the scenario must be its `resumed_scenario`.
        """
        before, setup = keeper.resumed, resumed_setup(keeper, boards, trace)
        loads = self.loads_of(scenario, setup)
        self.system.plan(scenario, 1)
        if keeper.folder and not before:
            self.system.claim(keeper.folder)
        log = FaultLog(before.faults if before else [], keeper.log)
        new_rig = partial(RealTimeRig, frame_ms=scenario.frame_ms) if setup.real_time else Rig
        with (
            connected(setup, loads, log, new_rig) as rig,
            opened_trace(keeper, trace, self.trace_header) as stream,
        ):
            total, runs = scenario.runs * scenario.frames, None
            if watch:  # A learner trains before there are runs.
                rig.on_pulse = lambda: watch(
                    Glance(
                        runs.frames if runs else 0,
                        total,
                        rig.health(),
                        log.entries,
                        **runs.current.shown() if runs else {},
                    )
                )
            runs = _Runs(self, scenario, rig, keeper, stream)
            first, ending = runs.frames, (self.kind, scenario.runs, rig, keeper)
            with rig.catching_signals():
                try:
                    runs.go()
                except InputError as error:  # A user's code failed, in the middle of a frame.
                    if not setup.real_time:  # There, that frame's answers would be compared.
                        rig.release()
                    return concluded(runs.result(), *ending, False, 0.0, error)
                if runs.frames < total:
                    runs.checkpoint()
                rig.release()
                rate = (runs.frames - first) / runs.seconds
                return concluded(runs.result(), *ending, runs.frames == total, rate)

    def trial(
        self, source: Source, settings: Mapping[str, Any], resume: bool, watch: Watch | None
    ) -> Trial[R]:
        request = request_of(source, settings, has=TRIAL_KEYS)
        command, resolve = request.command, self.system.resolve
        with closing(Keeper(command.out, resume, self.kind)) as keeper:
            scenario = (
                resumed_scenario(request, keeper, resolve) if resume else request.scenario(resolve)
            )
            return self.conduct(scenario, command.boards, keeper, command.trace, watch)


class _Runs:
    """The runs of a trial: those that are done, and the `current` one."""

    def __init__(
        self,
        conductor: Conductor[Any, Any],
        scenario: Any,
        rig: Rig,
        keeper: Keeper,
        trace: Stream | None,
    ) -> None:
        self._conductor, self._merged = conductor, conductor.system.merged
        self._scenario, self._rig, self._keeper, self._trace = scenario, rig, keeper, trace
        self._done: list[Any] = []
        self.seconds = 0.0
        """Spent on frames, and not on compiling or training."""
        if not (resumed := keeper.resumed):
            self._begin(0)
            return
        with store.reading(f"the checkpoint in {keeper.folder}"):
            self._begin(resumed.run, resumed.batch)
            rig.count_on_from(resumed.tallies)
            if resumed.run:
                earlier = conductor.fields_of(resumed.finished, scenario.as_table())
                self._done = [replace(self.current.result(), frames=scenario.frames, **earlier)]

    def _begin(self, run: int, checkpoint: Arrays | None = None) -> None:
        file = self._trace.file if self._trace and not run else None
        self.current = self._conductor.begin(self._scenario, run, self._rig, file, checkpoint)
        self._run = self._rig.log.run = run

    @property
    def frames(self) -> int:
        return int(self._run * self._scenario.frames + self.current.frame)

    def checkpoint(self) -> None:
        self._done = [self._merged(self._done)] if self._done else []
        finished = by_key(self._conductor.layout, self._done[0]) if self._done else {}
        state = self._run, self.current.checkpoint(), finished
        keep_checkpoint(self._keeper, self._rig, self._scenario, self._trace, *state)

    def go(self) -> None:
        """Run frames until the last, or until the rig has a failure."""
        scenario, rig = self._scenario, self._rig
        due = 0.0 if self._keeper.folder else time.monotonic() + rig.setup.checkpoint_s
        while True:
            run, began = self.current, time.perf_counter()
            while run.frame < scenario.frames and not rig.failure:
                if time.monotonic() > due:
                    self.checkpoint()
                    due = time.monotonic() + rig.setup.checkpoint_s
                run.step()
            if not rig.failure:
                run.finish()
            self.seconds += time.perf_counter() - began
            if rig.failure or self._run + 1 == scenario.runs:
                return
            try:
                self._begin(self._run + 1)
            except StopError:  # While a learner trains.
                return
            self._done.append(run.result())

    def result(self) -> Any:
        """Return the result of the finished runs, or else of the first run so far."""
        counts = self.current.frame == self._scenario.frames or not self._done
        result = self._merged([*self._done, self.current.result()] if counts else self._done)
        return replace(result, scenario=result.scenario | {"runs": self._run + counts})
