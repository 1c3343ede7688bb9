"""A granted trial: the scheduled system's frames, with its first users on boards.

In each frame a board is sent its grant and the last frame's ACK, and answers with the size of the
packet that it draws. The schedule is made from the twins' sizes, which that must equal.
"""

import time
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.config.command import TRIAL_KEYS
from noma_emulator.results import store
from noma_emulator.shell.request import Source, request_of
from noma_emulator.trials.faults import FaultLog
from noma_emulator.trials.keeper import Keeper
from noma_emulator.trials.outcome import Glance, Trial, Watch, concluded
from noma_emulator.trials.rig import Answers, Rig, connected
from noma_emulator.trials.setup import Setup, setup_of
from noma_emulator.urllc.loading import resolve
from noma_emulator.urllc.plan import plan
from noma_emulator.urllc.result import KIND, Result, claim, merged
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.stepper import Stepper
from noma_firmware import granted, wire
from noma_host.boards.remote import Load
from noma_host.errors import InputError

_GRANT_DIGITS = 4
_FULL_SHARE = 1 << (granted.SHARE_BITS - 1)


class _Twins:
    """One run. `_rows` holds what each user's row on its board should be between two frames."""

    def __init__(self, stepper: Stepper, rig: Rig) -> None:
        self._stepper, self._rig, self._count = stepper, rig, rig.setup.carried
        self._rows = np.zeros((self._count, granted.WORDS), np.int32)
        self._rows[:, :2] = stepper.generators[: self._count]
        self._acks = [0] * self._count
        rig.row = lambda user: self._rows[user].tobytes()

    def _exchange(self, grants: list[int]) -> Answers:
        def field(user: int, restored: bool) -> tuple[int, int]:
            ack = 0 if restored else self._acks[user]
            return ack << wire.GRANT_ACK_BIT | grants[user], _GRANT_DIGITS

        stale = () if self._stepper.frame else range(self._count)
        return self._rig.exchange(wire.GRANT, field, stale)

    def step(self) -> None:
        stepper, count, rows = self._stepper, self._count, self._rows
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
        self._exchange([0] * self._count)
        self._rig.compare_rows()


def conduct(
    scenario: Scenario,
    setup: Setup,
    out: Path | None = None,
    trace: Path | None = None,
    watch: Watch | None = None,
) -> Trial[Result]:
    if "checkpoint_s" in setup.model_fields_set:
        raise InputError("checkpoint_s has no effect: a granted trial keeps no checkpoint")
    setup.check_fits(scenario.users, "users", _GRANT_DIGITS)
    plan(scenario, 1)
    if out:
        claim(out)
    sizes = scenario.cell.min_bits, scenario.cell.max_bits
    loads = [Load(None, sizes, 4 * granted.WORDS, wire.digits_for(sizes[1]))] * setup.carried
    parts: list[Result] = []
    frames, total, seconds = 0, scenario.runs * scenario.frames, 0.0
    with (
        closing(Keeper(out)) as keeper,
        connected(setup, loads, FaultLog([], keeper.log)) as rig,
        store.open_new(trace) if trace else nullcontext() as file,
    ):
        if watch:
            rig.on_pulse = lambda: watch(Glance(frames, total, rig.health(), rig.log.entries))
        for run in range(scenario.runs):
            rig.log.run = run
            try:
                stepper = Stepper(scenario, run, None if run else file, lambda work: rig.pulse())
            except KeyboardInterrupt:  # While a learner trains. Earlier runs are still saved.
                if not parts:
                    raise
                rig.stop()
                break
            twins, began = _Twins(stepper, rig), time.perf_counter()
            with rig.catching_signals():
                while stepper.frame < scenario.frames and not rig.failure:
                    twins.step()
                    frames += 1
                if not rig.failure:
                    twins.finish()
            seconds += time.perf_counter() - began
            if stepper.frame == scenario.frames or not parts:
                parts.append(stepper.result())
            if rig.failure:
                break
        rig.release()
        result = merged(parts)
        result = replace(result, scenario=result.scenario | {"runs": len(parts)})
        return concluded(
            result, KIND, scenario.runs, rig, keeper, frames == total, frames / seconds
        )


def granted_trial(
    scenario: Source = None, /, *, watch: Watch | None = None, **settings: Any
) -> Trial[Result]:
    """Run a scheduled scenario, or the light load, with its first users on boards.

    `settings` holds the scenario's keys, `out`, `trace`, and the boards', such as `port`.
    """
    request = request_of(scenario, settings, has=TRIAL_KEYS)
    command, resolved = request.command, request.scenario(resolve)
    return conduct(resolved, setup_of(command.boards), command.out, command.trace, watch)
