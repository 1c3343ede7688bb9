"""The receiver: it sorts a frame's packets into their slots, and decodes each by a rule of `sic`.

A column is a slot of one run. Where most slots are empty, only those in use get a column.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from noma_host import sic
from noma_host.arrays import Flags, Floats, Indices, Ints, Span, entries
from noma_host.channel import from_db
from noma_host.errors import InputError, unknown
from noma_host.jit.compiled import Function, rebound
from noma_host.jit.stages import Program, Stage
from noma_host.levels import PAPER_POWERS
from noma_host.outcomes import DECODED, OUTCOMES, RECEIVERS

_SPARSE = False  # Bound anew in a copy of the stage below.


def _list_senders(
    frame: int,
    span: Span,
    actions: Indices,
    run_of: Indices,
    bin_of: Indices,
    slot_of: Indices,
    column_of: Indices,
    used: Ints,
    slots: Indices,
    runs: Indices,
    sent: Ints,
    senders: Indices,
    bins: Indices,
    decoded: Flags,
) -> None:
    """List the senders and their bins. column_of[slot, run] is stale unless the column agrees."""
    for e in entries(span):
        decoded[e] = 0
    count = np.uint64(0)
    for e in entries(span):  # No branch: whether a device sends is a coin toss.
        senders[count] = e
        count += np.uint64(actions[e] != 0)
    sent[0] = total = int(np.int64(count))
    columns = 0
    for s in range(total):
        action, column = actions[senders[s]], run_of[senders[s]]
        if _SPARSE:
            slot, run = slot_of[action], column
            column = column_of[slot, run]
            if column >= columns or slots[column] != slot or runs[column] != run:
                column = column_of[slot, run] = np.uint32(columns)
                slots[column], runs[column] = slot, run
                columns += 1
        bins[s] = bin_of[action] + column
    if _SPARSE:
        used[0] = columns


@cache
def _listing(sparse: bool) -> Function:
    stage: Function = rebound(_list_senders, str(sparse), _SPARSE=sparse)
    return stage


def _report(
    frame: int,
    sent: Ints,
    senders: Indices,
    bins: Indices,
    verdicts: Indices,
    account_of: Indices,
    decoded: Flags,
    outcomes: Ints,
) -> None:
    for s in range(sent[0]):
        e, verdict = senders[s], verdicts[bins[s]]
        decoded[e] = verdict & 3 == DECODED
        outcomes[account_of[e], verdict] += 1


class Receiver:
    """Stages that turn `actions` and `gains` into `decoded`, and count `outcomes`.

    Arrays have an entry for each device in `span`. `outcomes` is [account, level, outcome].
    Between `listing` and `decoding`, a stage may change the `noise` of the `used` columns, whose
    `slots` and `runs` it finds here.
    """

    def __init__(
        self,
        *,
        span: Span,
        actions: Indices,
        gains: Floats,
        run_of: Indices,
        account_of: Indices,
        slots: int,
        runs: int,
        accounts: int,
        powers: Sequence[float],
        threshold_db: float,
        residue: float,
        rule: str,
        sparse: bool,
    ) -> None:
        size, levels = len(actions), len(powers)
        width = min(size, slots * runs) if sparse else slots * runs
        self.decoded = np.zeros(size, np.uint8)
        self.outcomes = np.zeros((accounts, levels, len(OUTCOMES)), np.int64)
        self.used, self.noise = np.array([width]), np.ones(width)
        self.slots, self.runs = np.divmod(np.arange(width, dtype=np.uint32), np.uint32(runs))
        sending = np.maximum(np.arange(-1, slots * levels), 0).astype(np.uint32)
        self.slot_of, self.level_of = np.divmod(sending, np.uint32(levels))
        """Those of each action."""

        self.sent = sent = np.zeros(1, np.int64)
        senders, bins = np.zeros((2, size), np.uint32)
        self.senders, self.bins = senders, bins
        """The entries of the first `sent[0]`, and where in `verdicts` their outcomes are."""
        by_levels = rule == "levels"
        self.listing = Stage(
            _listing(sparse),
            span=span,
            actions=actions,
            run_of=run_of,
            bin_of=self.level_of * (width * by_levels) + self.slot_of * (runs * (not sparse)),
            slot_of=self.slot_of,
            column_of=np.zeros((slots, runs * sparse), np.uint32),
            used=self.used,
            slots=self.slots,
            runs=self.runs,
            sent=sent,
            senders=senders,
            bins=bins,
            decoded=self.decoded,
        )
        listed = {"only_if": sent, "sent": sent, "senders": senders, "bins": bins}
        radio: dict[str, object] = {
            "used": self.used,
            "noise": self.noise,
            "powers": np.array(powers, float),
        }
        radio |= {"threshold": from_db(threshold_db), "residue": residue}
        verdicts: Indices
        if by_levels:
            packets, gain_sums = np.zeros((levels, width), np.int32), np.zeros((levels, width))
            verdicts = np.zeros((levels, width), np.uint32)
            sums = {"packets": packets.ravel(), "gain_sums": gain_sums.ravel()}
            self.decoding = [
                Stage(sic.add_up_levels, **listed, gains=gains, **sums),
                Stage(
                    sic.by_levels,
                    only_if=sent,
                    **radio,
                    packets=packets,
                    gain_sums=gain_sums,
                    floor=np.zeros((levels, width)),
                    leftover=np.zeros(width),
                    stopped=np.zeros(width, np.int32),
                    verdicts=verdicts,
                ),
            ]
        else:
            verdicts = np.zeros(size, np.uint32)
            self.decoding = [
                Stage(
                    sic.strongest_first,
                    **listed,
                    **radio,
                    actions=actions,
                    gains=gains,
                    level_of=self.level_of,
                    ends=np.zeros(width + 1, np.int64),
                    order=np.zeros(size, np.uint32),
                    signals=np.zeros(size),
                    floors=np.zeros(size),
                    verdicts=verdicts,
                )
            ]
        self.verdicts = verdicts.ravel()
        self.decoding.append(
            Stage(
                _report,
                **listed,
                verdicts=self.verdicts,
                account_of=account_of,
                decoded=self.decoded,
                outcomes=self.outcomes.reshape(accounts, -1),
            )
        )


def decode(
    actions: ArrayLike,
    gains: ArrayLike,
    slots: int = 4,
    powers: Sequence[float] = PAPER_POWERS,
    threshold_db: float = -3.0,
    residue: float = 0.0,
    receiver: str = "levels",
) -> list[str]:
    """Return each device's outcome in one frame: one of OUTCOMES, or "idle"."""
    chosen, faded = np.array(actions, np.int64, ndmin=1), np.array(gains, float, ndmin=1)
    if chosen.ndim != 1 or chosen.shape != faded.shape or not len(chosen):
        raise InputError("give one action and one gain for each device")
    if chosen.min() < 0 or chosen.max() > slots * len(powers):
        raise InputError(f"actions must be from 0 to {slots * len(powers)}")
    if receiver not in RECEIVERS:
        raise unknown("receiver", receiver, RECEIVERS)
    station = Receiver(
        span=np.array([len(chosen), 0]),
        actions=chosen.astype(np.uint32),
        gains=faded,
        run_of=np.zeros(len(chosen), np.uint32),
        account_of=np.arange(len(chosen), dtype=np.uint32),
        slots=slots,
        runs=1,
        accounts=len(chosen),
        powers=powers,
        threshold_db=threshold_db,
        residue=residue,
        rule=receiver,
        sparse=len(chosen) < slots,
    )
    Program([station.listing, *station.decoding]).run(0, 1)
    counts = station.outcomes.sum(axis=1)
    return [OUTCOMES[row.argmax()] if row.any() else "idle" for row in counts]
