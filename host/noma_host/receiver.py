"""The SIC receiver (Wu, Ko and Tyrrell, eq. 4 and conditions 1 and 2).

It works down from the highest level of each slot. Two packets on one level, or an SINR below the
threshold, stop that level and all below. Every lower packet interferes, collided or not.

Devices are numbered device * runs + run. A bin is one level of one slot of one run.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from noma_host.arrays import Counts, Flags, Floats, Indices, Ints
from noma_host.channel import from_db
from noma_host.errors import InputError
from noma_host.jit.prefetch import prefetch
from noma_host.jit.stages import Program, Stage
from noma_host.levels import PAPER_POWERS
from noma_host.outcomes import BLOCKED, COLLISION, DECODED, OUTCOMES, TOO_WEAK

_CACHED_BINS = 1 << 15
_AHEAD = 32


def _superpose(
    frame: int,
    actions: Indices,
    gains: Floats,
    bin_of: Indices,
    run_of: Indices,
    senders: Indices,
    bins: Indices,
    packets: Counts,
    gain_sums: Floats,
    sent: Counts,
) -> None:
    """List the senders and their bins, and add up each bin."""
    count = np.uint64(0)
    for i in range(len(actions)):  # No branch: whether a device sends is a coin toss.
        senders[count] = i
        count += np.uint64(actions[i] != 0)
    sent[0] = total = int(np.int64(count))
    for entry in range(total):
        bins[entry] = bin_of[actions[senders[entry]]] + run_of[senders[entry]]
    for entry in range(total):
        if len(packets) > _CACHED_BINS:
            prefetch(packets, bins[min(entry + _AHEAD, total - 1)])
            prefetch(gain_sums, bins[min(entry + _AHEAD, total - 1)])
        packets[bins[entry]] += 1
        gain_sums[bins[entry]] += gains[senders[entry]]


def _cancel(
    frame: int,
    packets: Counts,
    gain_sums: Floats,
    noise: Floats,
    powers: Floats,
    threshold: float,
    residue: float,
    floor: Floats,
    leftover: Floats,
    stopped: Counts,
    verdicts: Indices,
) -> None:
    """Write 4 * level + outcome for each bin [level, slot and run], and empty the bins."""
    levels, width = packets.shape
    for j in range(width):
        floor[0, j] = noise[j]
        leftover[j] = 0.0
        stopped[j] = 0
    for level in range(levels - 1):
        power = powers[level]
        for j in range(width):
            floor[level + 1, j] = floor[level, j] + power * gain_sums[level, j]
    for step in range(levels):
        level = max(levels - 1 - step, 0)
        power = powers[level]
        for j in range(width):
            signal = power * gain_sums[level, j]
            outcome = DECODED if signal >= threshold * (floor[level, j] + leftover[j]) else TOO_WEAK
            outcome = BLOCKED if stopped[j] else outcome
            outcome = COLLISION if packets[level, j] > 1 else outcome
            verdicts[level, j] = 4 * level + outcome
            stopped[j] |= (packets[level, j] > 0) & (outcome != DECODED)
            leftover[j] += residue * signal
            packets[level, j] = 0
            gain_sums[level, j] = 0.0


def _report(
    frame: int,
    sent: Counts,
    senders: Indices,
    bins: Indices,
    verdicts: Indices,
    account_of: Indices,
    decoded: Flags,
    outcomes: Ints,
) -> None:
    for i in range(len(decoded)):
        decoded[i] = 0
    for entry in range(sent[0]):
        sender = senders[entry]
        verdict = verdicts[bins[entry]]
        decoded[sender] = verdict & 3 == DECODED
        outcomes[account_of[sender], verdict] += 1


class Receiver:
    """Stages that turn `actions` and `gains` into `decoded`, and count `outcomes`.

    `residue` is the share of a decoded packet's power that cancellation leaves behind.
    `outcomes` is [account, level, outcome]; by default each device has its own account.
    """

    def __init__(
        self,
        actions: Indices,
        gains: Floats,
        slots: int,
        powers: Sequence[float],
        threshold_db: float,
        residue: float = 0.0,
        runs: int = 1,
        account_of: Indices | None = None,
    ) -> None:
        size, levels, width = len(actions), len(powers), slots * runs
        self.decoded = np.zeros(size, np.uint8)
        account_of = np.arange(size, dtype=np.uint32) if account_of is None else account_of
        self.outcomes = np.zeros((account_of.max() + 1, levels, len(OUTCOMES)), np.int64)
        self.noise = np.ones((slots, runs))

        slot, level = np.divmod(np.maximum(np.arange(-1, slots * levels), 0), levels)
        self.slot_of = slot.astype(np.uint32)
        bin_of = ((level * slots + slot) * runs).astype(np.uint32)
        run_of = np.arange(size, dtype=np.uint32) % np.uint32(runs)
        sent = np.zeros(1, np.int32)
        senders, bins = np.zeros((2, size), np.uint32)
        packets = np.zeros((levels, width), np.int32)
        verdicts = np.zeros((levels, width), np.uint32)
        gain_sums, floor = np.zeros((2, levels, width))

        sums = packets.ravel(), gain_sums.ravel()
        radio = self.noise.ravel(), np.array(powers, float), from_db(threshold_db), float(residue)
        scratch = floor, np.zeros(width), np.zeros(width, np.int32)
        results = account_of, self.decoded, self.outcomes.reshape(len(self.outcomes), -1)
        self.stages = [
            Stage(_superpose, actions, gains, bin_of, run_of, senders, bins, *sums, sent),
            Stage(_cancel, packets, gain_sums, *radio, *scratch, verdicts),
            Stage(_report, sent, senders, bins, verdicts.ravel(), *results),
        ]


def decode(
    actions: ArrayLike,
    gains: ArrayLike,
    slots: int = 4,
    powers: Sequence[float] = PAPER_POWERS,
    threshold_db: float = -3.0,
    residue: float = 0.0,
) -> list[str]:
    """Return each device's outcome in one frame: one of OUTCOMES, or "idle"."""
    chosen, faded = np.array(actions, np.int64, ndmin=1), np.array(gains, float, ndmin=1)
    if chosen.ndim != 1 or chosen.shape != faded.shape or not len(chosen):
        raise InputError("give one action and one gain for each device")
    if chosen.min() < 0 or chosen.max() > slots * len(powers):
        raise InputError(f"actions must be from 0 to {slots * len(powers)}")
    receiver = Receiver(chosen.astype(np.uint32), faded, slots, powers, threshold_db, residue)
    Program(receiver.stages).run(0, 1)
    counts = receiver.outcomes.sum(axis=1)
    return [OUTCOMES[row.argmax()] if row.any() else "idle" for row in counts]
