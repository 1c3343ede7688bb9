"""A granted trial: the scheduled system's frames, with its first users on boards.

In each frame a board is sent its grant and the last frame's ACK, and answers with the size of the
packet that it draws. The schedule is made from the twins' sizes, which that must equal.
"""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from noma_emulator.config.command import TRIAL_KEYS
from noma_emulator.results import store
from noma_emulator.results.arrays import Arrays, by_field, by_key
from noma_emulator.shell.request import Source, request_of
from noma_emulator.trials.faults import FaultLog
from noma_emulator.trials.keeper import Keeper
from noma_emulator.trials.outcome import Glance, Trial, Watch, concluded
from noma_emulator.trials.resuming import (
    keep_checkpoint,
    opened_trace,
    resumed_scenario,
    resumed_setup,
)
from noma_emulator.trials.rig import Answers, Rig, StopError, connected
from noma_emulator.urllc.loading import resolve
from noma_emulator.urllc.plan import plan
from noma_emulator.urllc.result import KIND, LAYOUT, Result, claim, merged
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.stepper import Stepper
from noma_emulator.urllc.trace import HEADER
from noma_firmware import granted, wire
from noma_host.boards.remote import Load
from noma_host.errors import InputError

_GRANT_DIGITS = 4
_FULL_SHARE = 1 << (granted.SHARE_BITS - 1)


class _Twins:
    """One run. `_rows` holds what each user's row on its board should be between two frames."""

    def __init__(self, stepper: Stepper, rig: Rig, checkpoint: Arrays | None) -> None:
        self.stepper, self._rig, self._count = stepper, rig, rig.setup.carried
        self._rows = np.zeros((self._count, granted.WORDS), np.int32)
        if checkpoint:  # Users who are new to the boards count their ACKs from here.
            kept = checkpoint["rows"][: self._count]
            self._rows[: len(kept)] = kept
        self._rows[:, :2] = stepper.generators[: self._count]
        self._acks, self._stale = [0] * self._count, range(self._count)
        rig.row = lambda user: self._rows[user].tobytes()

    def checkpoint(self) -> Arrays:
        return self.stepper.checkpoint() | {"rows": self._rows}

    def _exchange(self, grants: list[int]) -> Answers:
        def field(user: int, restored: bool) -> tuple[int, int]:
            ack = 0 if restored else self._acks[user]
            return ack << wire.GRANT_ACK_BIT | grants[user], _GRANT_DIGITS

        stale, self._stale = self._stale, range(0)
        return self._rig.exchange(wire.GRANT, field, stale)

    def step(self) -> None:
        stepper, count, rows = self.stepper, self._count, self._rows
        self._rig.log.frame = stepper.frame
        sizes = stepper.packets()[:count].tolist()
        given = stepper.grant()
        shares = np.rint(given.shares[:count] * _FULL_SHARE).clip(1).astype(np.int64)
        grants = (given.subchannels[:count].astype(np.int64) << granted.SHARE_BITS) | shares
        self._rig.compare(self._exchange(grants.tolist()), sizes, "sent a packet of size")
        acks = stepper.decode().acks[:count]
        self._acks = acks.astype(int).tolist()
        rows[:, :2] = stepper.generators[:count]
        rows[:, granted.GRANT] = grants
        rows[:, granted.ACKS] = (rows[:, granted.ACKS] + acks) & granted.MOST_ACKS

    def finish(self) -> None:
        """Send the last ACKs, and check that each board got its grants and its ACKs."""
        self._rig.settle()
        self._exchange([0] * self._count)
        self._rig.compare_rows()


class _Runs:
    """The runs of a trial: those that are `done`, and the twins of the one under way."""

    def __init__(self, scenario: Scenario, rig: Rig, keeper: Keeper, trace: IO[str] | None) -> None:
        self.scenario, self.rig, self.keeper, self.trace = scenario, rig, keeper, trace
        self.done: list[Result] = []
        self.seconds = 0.0
        """Spent on frames, and not on training."""
        if not (resumed := keeper.resumed):
            self._begin(0)
            return
        with store.reading(f"the checkpoint in {keeper.folder}"):
            self._begin(resumed.run, resumed.batch)
            rig.count_on_from(resumed.tallies)
            if self.run:
                earlier = by_field(LAYOUT, resumed.finished)
                self.done = [replace(self.stepper.result(), frames=scenario.frames, **earlier)]

    def _begin(self, run: int, checkpoint: Arrays | None = None) -> None:
        def tick(work: float) -> None:
            self.rig.pulse()
            if self.rig.failure:
                raise self.rig.failure

        self.stepper = Stepper(self.scenario, run, None if run else self.trace, tick, checkpoint)
        self.twins = _Twins(self.stepper, self.rig, checkpoint)
        self.run = self.rig.log.run = run

    @property
    def frames(self) -> int:
        return self.run * self.scenario.frames + self.stepper.frame

    def checkpoint(self) -> None:
        state = self.run, self.twins.checkpoint(), by_key(LAYOUT, self.done[0]) if self.done else {}
        keep_checkpoint(self.keeper, self.rig, self.scenario, self.trace, *state)

    def go(self) -> None:
        """Run frames until the last, or until the rig has a failure."""
        scenario, rig = self.scenario, self.rig
        due = 0.0 if self.keeper.folder else time.monotonic() + rig.setup.checkpoint_s
        while True:
            began = time.perf_counter()
            while self.stepper.frame < scenario.frames and not rig.failure:
                if time.monotonic() > due:
                    self.checkpoint()
                    due = time.monotonic() + rig.setup.checkpoint_s
                self.twins.step()
            if not rig.failure:
                self.twins.finish()
            self.seconds += time.perf_counter() - began
            if rig.failure or self.run + 1 == scenario.runs:
                return
            ended = self.stepper.result()
            try:
                self._begin(self.run + 1)
            except StopError:  # While a learner trains.
                return
            self.done = [merged([*self.done, ended])]

    def result(self) -> Result:
        """Return the result of the finished runs, or else of the first run so far."""
        counts = self.stepper.frame == self.scenario.frames or not self.done
        result = merged([*self.done, self.stepper.result()] if counts else self.done)
        return replace(result, scenario=result.scenario | {"runs": len(result.curve)})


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
    if setup.real_time:
        raise InputError("real_time is for `noma trial`. Slow a granted trial with frame_rate.")
    setup.check_fits(scenario.users, "users", _GRANT_DIGITS)
    plan(scenario, 1)
    if keeper.folder and not before:
        claim(keeper.folder)
    sizes = scenario.cell.min_bits, scenario.cell.max_bits
    loads = [Load(None, sizes, 4 * granted.WORDS, wire.digits_for(sizes[1]))] * setup.carried
    log, total = (
        FaultLog(before.faults if before else [], keeper.log),
        scenario.runs * scenario.frames,
    )
    with connected(setup, loads, log) as rig, opened_trace(keeper, trace, HEADER) as file:
        runs = None
        if watch:
            rig.on_pulse = lambda: watch(
                Glance(runs.frames if runs else 0, total, rig.health(), log.entries)
            )
        runs = _Runs(scenario, rig, keeper, file)
        first = runs.frames
        with rig.catching_signals():
            try:
                runs.go()
            except InputError as error:  # A user's scheduler failed.
                rig.release()
                return concluded(runs.result(), KIND, scenario.runs, rig, keeper, False, 0.0, error)
            if runs.frames < total:
                runs.checkpoint()
            rig.release()
            finished, rate = runs.frames == total, (runs.frames - first) / runs.seconds
            return concluded(runs.result(), KIND, scenario.runs, rig, keeper, finished, rate)


def granted_trial(
    scenario: Source = None,
    /,
    *,
    resume: bool = False,
    watch: Watch | None = None,
    **settings: Any,
) -> Trial[Result]:
    """Run a scheduled scenario, or the light load, with its first users on boards.

    `settings` holds the scenario's keys, `out`, `trace`, and the boards', such as `port`.
    With `resume`, it goes on from the checkpoint in `out`.
    """
    request = request_of(scenario, settings, has=TRIAL_KEYS)
    command = request.command
    with closing(Keeper(command.out, resume, KIND)) as keeper:
        resolved = (
            resumed_scenario(request, keeper, resolve) if resume else request.scenario(resolve)
        )
        return conduct(resolved, command.boards, keeper, command.trace, watch)
