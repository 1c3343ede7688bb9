"""Runs a grant-free trial from its start or its checkpoint, one run after another."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.counts import LAYOUT
from noma_emulator.aloha.frame.batch import Batch, Sends
from noma_emulator.aloha.frame.format_1 import migrated
from noma_emulator.aloha.loading import resolve
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.result import Result, fields_of, merged
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.aloha.trace import HEADER, Trace
from noma_emulator.config.command import TRIAL_KEYS
from noma_emulator.results import store
from noma_emulator.results.arrays import by_key
from noma_emulator.results.checkpoint import Checkpoint
from noma_emulator.shell.request import Source, request_of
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
from noma_emulator.trials.rig import Rig, connected
from noma_emulator.trials.twins import Twins, loads_of
from noma_host.errors import InputError

_SENDS_EVERY_S = 0.05


class _Runs:
    """The runs of a trial: those that are `done`, and the batch of the one under way."""

    def __init__(self, scenario: Scenario, rig: Rig, keeper: Keeper, trace: IO[str] | None) -> None:
        self.scenario, self.rig, self.keeper, self.trace = scenario, rig, keeper, trace
        self.done: list[Result] = []
        self.sends: Sends | None = None
        resumed = keeper.resumed
        self.run = resumed.run if resumed else 0
        self.batch = Batch(scenario, range(self.run, self.run + 1))
        if resumed:
            with store.reading(f"the checkpoint in {keeper.folder}"):
                self._restore(resumed)
        self._tracer = Trace(trace, scenario.levels, not resumed) if trace else None

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.batch.restore(migrated(checkpoint.batch, self.batch))
        self.rig.count_on_from(checkpoint.tallies)
        if self.run:
            earlier = fields_of(checkpoint.finished, self.scenario.as_table())
            self.done = [replace(collect(self.batch), frames=self.scenario.frames, **earlier)]

    @property
    def frames(self) -> int:
        return self.run * self.scenario.frames + self.batch.frame

    def checkpoint(self) -> None:
        self.done = [merged(self.done)] if self.done else []
        state = self.run, self.batch.checkpoint(), by_key(LAYOUT, self.done[0]) if self.done else {}
        keep_checkpoint(self.keeper, self.rig, self.scenario, self.trace, *state)

    def go(self) -> None:
        """Run frames until the last, or until the rig has a failure."""
        scenario, rig = self.scenario, self.rig
        due = 0.0 if self.keeper.folder else time.monotonic() + rig.setup.checkpoint_s
        shown = 0.0
        while True:
            twins, rig.log.run = Twins(self.batch, rig), self.run
            while self.batch.frame < scenario.frames:
                if rig.failure:
                    return
                if time.monotonic() > due:
                    self.checkpoint()
                    due = time.monotonic() + rig.setup.checkpoint_s
                twins.step()
                if (now := time.monotonic()) > shown + _SENDS_EVERY_S:
                    self.sends, shown = self.batch.sends(), now
                if self._tracer and not self.run:
                    self._tracer.record(self.batch.frame - 1, self.batch.sends())
            if not rig.failure:
                twins.finish()
            if rig.failure or self.run + 1 == scenario.runs:
                return
            self.done.append(collect(self.batch))
            self.run += 1
            self.batch = Batch(scenario, range(self.run, self.run + 1))

    def result(self) -> Result:
        """Return the result of the finished runs, or else of the first run so far."""
        counts = self.batch.frame == self.scenario.frames or not self.done
        result = merged([*self.done, collect(self.batch)] if counts else self.done)
        return replace(result, scenario=result.scenario | {"runs": len(result.delivered)})


def conduct(
    scenario: Scenario,
    boards: Mapping[str, Any],
    keeper: Keeper,
    trace: Path | None = None,
    watch: Watch | None = None,
) -> Trial[Result]:
    """Run a trial. `boards` holds the keys of a `Setup`, over those of any checkpoint.

    With a checkpoint, the scenario must be its `resumed_scenario`.
    """
    before, setup = keeper.resumed, resumed_setup(keeper, boards, trace)
    new_rig: Callable[..., Rig] = Rig
    if setup.real_time:
        if not scenario.frame_ms:
            raise InputError("real_time needs the length of a frame. Add --set frame_ms=MS.")
        new_rig = partial(RealTimeRig, frame_ms=scenario.frame_ms)
    loads = loads_of(scenario, setup)
    log = FaultLog(before.faults if before else [], keeper.log)
    with connected(setup, loads, log, new_rig) as rig, ExitStack() as stack:
        plan(scenario, 1)
        file = stack.enter_context(opened_trace(keeper, trace, HEADER))
        runs = _Runs(scenario, rig, keeper, file)
        total, first, began = scenario.runs * scenario.frames, runs.frames, time.perf_counter()
        if watch:
            rig.on_pulse = lambda: watch(
                Glance(runs.frames, total, rig.health(), log.entries, runs.batch, runs.sends)
            )
        with rig.catching_signals():
            try:
                runs.go()
            except InputError as error:  # A user's agent failed, in the middle of a frame.
                return concluded(
                    runs.result(), "trial", scenario.runs, rig, keeper, False, 0.0, error
                )
            rate = (runs.frames - first) / (time.perf_counter() - began)
            if runs.frames < total:
                runs.checkpoint()
            rig.release()
            return concluded(
                runs.result(), "trial", scenario.runs, rig, keeper, runs.frames == total, rate
            )


def trial(
    scenario: Source = None,
    /,
    *,
    resume: bool = False,
    watch: Watch | None = None,
    **settings: Any,
) -> Trial[Result]:
    """Run a scenario file, or the paper's cell, with its first devices on boards.

    `settings` holds the scenario's keys, `out`, `trace`, and the boards', such as `port`.
    With `resume`, it goes on from the checkpoint in `out`. A trial that fails or is interrupted is
    saved, and raises a `TrialError`.
    """
    request = request_of(scenario, settings, has=TRIAL_KEYS)
    command = request.command
    with closing(Keeper(command.out, resume)) as keeper:
        resolved = (
            resumed_scenario(request, keeper, resolve) if resume else request.scenario(resolve)
        )
        return conduct(resolved, command.boards, keeper, command.trace, watch)
