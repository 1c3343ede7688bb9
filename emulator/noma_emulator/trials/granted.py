"""A granted trial: the scheduled system's frames, with its first users on boards.

In each frame a board is sent its grant and the last frame's ACK, and answers with the size of the
packet that it draws. The schedule is made from the twins' sizes, which that must equal.
"""

from typing import IO, Any

import numpy as np

from noma_emulator.results.arrays import Arrays, by_field
from noma_emulator.shell.request import Source
from noma_emulator.trials.conducting import Conductor
from noma_emulator.trials.outcome import Trial, Watch
from noma_emulator.trials.rig import Answers, Rig
from noma_emulator.trials.setup import Setup
from noma_emulator.urllc.result import KIND, LAYOUT, Result
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.stepper import Stepper
from noma_emulator.urllc.system import URLLC
from noma_emulator.urllc.trace import HEADER
from noma_firmware import granted, wire
from noma_host.boards.remote import Load
from noma_host.errors import InputError

_GRANT_DIGITS = 4
_FULL_SHARE = 1 << (granted.SHARE_BITS - 1)


def _loads_of(scenario: Scenario, setup: Setup) -> list[Load]:
    if setup.real_time:
        raise InputError("real_time is for `noma trial`. Slow a granted trial with frame_rate.")
    setup.check_fits(scenario.users, "users", _GRANT_DIGITS)
    sizes = scenario.cell.min_bits, scenario.cell.max_bits
    return [Load(None, sizes, 4 * granted.WORDS, wire.digits_for(sizes[1]))] * setup.carried


class _Twins:
    """One run. `_rows` holds what each user's row on its board should be between two frames."""

    def __init__(
        self,
        scenario: Scenario,
        run: int,
        rig: Rig,
        trace: IO[str] | None,
        checkpoint: Arrays | None,
    ) -> None:
        def tick(work: float) -> None:
            rig.pulse()
            if rig.failure:
                raise rig.failure

        self.stepper = stepper = Stepper(scenario, run, trace, tick, checkpoint)
        self._rig, self._count = rig, rig.setup.carried
        self._rows = np.zeros((self._count, granted.WORDS), np.int32)
        if checkpoint:  # Users who are new to the boards count their ACKs from here.
            kept = checkpoint["rows"][: self._count]
            self._rows[: len(kept)] = kept
        self._rows[:, :2] = stepper.generators[: self._count]
        self._acks, self._stale = [0] * self._count, range(self._count)
        rig.row = lambda user: self._rows[user].tobytes()

    @property
    def frame(self) -> int:
        return self.stepper.frame

    def result(self) -> Result:
        return self.stepper.result()

    def checkpoint(self) -> Arrays:
        return self.stepper.checkpoint() | {"rows": self._rows}

    def shown(self) -> dict[str, Any]:
        return {}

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


GRANTED = Conductor(
    URLLC, KIND, HEADER, LAYOUT, lambda arrays, _: by_field(LAYOUT, arrays), _loads_of, _Twins
)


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
    return GRANTED.trial(scenario, settings, resume, watch)
