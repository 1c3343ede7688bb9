"""The two rules of successive interference cancellation, each a stage of `receiver`.

A column is a slot of one run. Sender s gets `verdicts[bins[s]]`, which is 4 * level + outcome.
`residue` is the share of a decoded packet's power that cancellation leaves behind.
"""

from noma_host.arrays import Counts, Floats, Indices, Ints
from noma_host.jit.prefetch import prefetch
from noma_host.outcomes import BLOCKED, COLLISION, DECODED, TOO_WEAK

_CACHED_BINS = 1 << 15
_AHEAD = 32


def add_up_levels(
    frame: int,
    sent: Ints,
    senders: Indices,
    bins: Indices,
    gains: Floats,
    packets: Counts,
    gain_sums: Floats,
) -> None:
    """Count the packets in each bin, which is one level of one column, and add their gains."""
    total = sent[0]
    for s in range(total):
        if len(packets) > _CACHED_BINS:
            prefetch(packets, bins[min(s + _AHEAD, total - 1)])
            prefetch(gain_sums, bins[min(s + _AHEAD, total - 1)])
        packets[bins[s]] += 1
        gain_sums[bins[s]] += gains[senders[s]]


def by_levels(
    frame: int,
    used: Ints,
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
    """Wu, Ko and Tyrrell's rule (eq. 4, conditions 1 and 2). It empties the bins [level, column].

    It works down from the highest level. Two packets on one level, or an SINR below the threshold,
    stop that level and all below. Every lower packet interferes, collided or not.
    """
    levels, width = len(packets), used[0]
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


def _sort(signals: Floats, order: Indices, start: int, stop: int) -> None:
    """Shell-sort a part of both arrays by rising signal, in place: a stage cannot allocate."""
    gap = 1
    while 3 * gap + 1 < stop - start:
        gap = 3 * gap + 1
    while gap:
        for k in range(start + gap, stop):
            signal, sender, at = signals[k], order[k], k
            while at - gap >= start and signals[at - gap] > signal:
                signals[at], order[at] = signals[at - gap], order[at - gap]
                at -= gap
            signals[at], order[at] = signal, sender
        gap //= 3


def strongest_first(
    frame: int,
    sent: Ints,
    used: Ints,
    senders: Indices,
    bins: Indices,
    actions: Indices,
    gains: Floats,
    level_of: Indices,
    noise: Floats,
    powers: Floats,
    threshold: float,
    residue: float,
    ends: Ints,
    order: Indices,
    signals: Floats,
    floors: Floats,
    verdicts: Indices,
) -> None:
    """Decode each column by falling received power, with all weaker packets as interference.

    The first to fail is lost to a collision if it would have passed without them, and else is too
    weak. It blocks the rest. `bins` comes with each sender's column.
    """
    for column in range(used[0] + 1):
        ends[column] = 0
    for s in range(sent[0]):
        ends[bins[s] + 1] += 1
    for column in range(used[0]):
        ends[column + 1] += ends[column]
    for s in range(sent[0]):
        k, e = ends[bins[s]], senders[s]
        ends[bins[s]] += 1
        order[k], signals[k], bins[s] = s, powers[level_of[actions[e]]] * gains[e], s

    start = 0
    for column in range(used[0]):
        stop, floor = ends[column], noise[column]
        _sort(signals, order, start, stop)
        for k in range(start, stop):
            floors[k] = floor
            floor += signals[k]
        outcome, leftover = DECODED, 0.0
        for k in range(stop - 1, start - 1, -1):
            if outcome != DECODED:
                outcome = BLOCKED
            elif signals[k] < threshold * (floors[k] + leftover):
                passes_alone = signals[k] >= threshold * (noise[column] + leftover)
                outcome = COLLISION if passes_alone else TOO_WEAK
            leftover += residue * signals[k]
            verdicts[order[k]] = 4 * level_of[actions[senders[order[k]]]] + outcome
        start = stop
