"""Probe until an action works, hold it while it keeps working, and climb: for throughput.

A device is a holder or a seeker. Fractions are Q12. The constants come from a numerical search.

state:  2       the held action, or 0
        3       the action of this frame
        4       the level of the held action, or else of the last probe, 0..L-1
        5       frames to the next probe, 0..24,575
        6       a holder's window between probes, in quarter frames, 11..4096
        7       trust in the held action, in ACKs, -1..25
        8       backoff: the log2 of a seeker's window between probes, 0..14.5
        9       height: the band that a seeker aims at, -2..6
        10      concession: how far it has lowered its standards, 0..1
        11      merit: rises with ACKs and fades with failed probes, 0..1
        12      the last ACK
"""

from noma_firmware.bands import band_of, level_at
from noma_firmware.compat import const
from noma_firmware.rng import below, draw
from noma_firmware.rows import LEVELS, SLOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_HELD = const(2)
_ACTION = const(3)
_LEVEL = const(4)
_TIMER = const(5)
_WINDOW = const(6)
_TRUST = const(7)
_BACKOFF = const(8)
_HEIGHT = const(9)
_CONCESSION = const(10)
_MERIT = const(11)
_ACK = const(12)

_ONE = const(4096)

# The success rate that a holder asks of each band, above the least that it ever asks.
_STANDARD_LOW = const(679)
_STANDARD_MIDDLE = const(2345)
_STANDARD_TOP = const(3394)
_STANDARD_LEAST = const(102)
_CONCEDE = const(87)
_CONCEDE_PER_BAND = const(-29)
_CONCEDE_GROWTH = const(1408)
_RECANT = const(8)  # Without this, standards would only ever fall.

_TRUST_FIRST = const(18534)
_TRUST_PER_BAND = const(-4125)
_TRUST_MOST = const(102400)

_WINDOW_FIRST = const(11)
_WINDOW_GROWTH = const(5775)
_WINDOW_MOST = const(4096)

# Backoff grows slowly up to the knee, then so fast that a seeker without merit all but retires.
_BACKOFF_STEP = const(301)
_BACKOFF_KNEE = const(21721)
_BACKOFF_STEEPNESS = const(2)
_BACKOFF_MOST = const(59392)
_BACKOFF_PER_MERIT_Q1 = const(11)
_BACKOFF_KEPT = const(2426)
_BACKOFF_PER_BAND = const(3973)
_BACKOFF_PER_ACK = const(44)

_MERIT_PER_ACK = const(208)
_MERIT_KEPT = const(4066)
_MERIT_DAMPING = const(4024)

_HEIGHT_FIRST = const(6902)
_HEIGHT_LEAST = const(-7107)
_HEIGHT_MOST = const(23044)
_HEIGHT_SPREAD = const(7)
_HEIGHT_PER_BACKOFF = const(319)
_HEIGHT_WON = const(-5861)
_HEIGHT_WON_PER_BAND = const(6038)
_HEIGHT_LOST = const(-387)
_HEIGHT_LOST_PER_BAND = const(-344)


def state_words(settings: "Row") -> int:
    return 13


def reset(state: "Row", settings: "Row") -> None:
    state[_HEIGHT] = _HEIGHT_FIRST


def elapse(state: "Row", settings: "Row", frames: int) -> None:
    state[_TIMER] = max(state[_TIMER] - frames, 0)


def may_sleep(state: "Row", settings: "Row") -> int:
    return 0 if state[_HELD] else state[_TIMER]


def choose(state: "Row", settings: "Row") -> int:
    action = held = state[_HELD]
    if not state[_TIMER]:
        levels = settings[LEVELS]
        level = state[_LEVEL] + 1
        if not held:
            aim = state[_HEIGHT] - (state[_BACKOFF] * _HEIGHT_PER_BACKOFF >> 12)
            aim += ((draw(state) >> 18) - (_ONE >> 1)) * _HEIGHT_SPREAD
            state[_LEVEL] = level = level_at(aim, levels)
        if held and state[_ACK]:  # Climb within a slot that works, or else try another.
            action += level < levels
        else:
            action = 1 + below(state, settings[SLOTS]) * levels + min(level, levels - 1)
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[_ACTION]
    timer = state[_TIMER]
    state[_TIMER] = timer - 1
    state[_ACK] = ack
    held = state[_HELD]
    levels = settings[LEVELS]
    level = state[_LEVEL]
    won = ack and action != held
    if won and held:
        state[_LEVEL] = level = min(level + 1, levels - 1)
    band = band_of(level, levels)
    backoff = max(state[_BACKOFF] - ack * _BACKOFF_PER_ACK, 0)
    merit = min(state[_MERIT] + ack * _MERIT_PER_ACK, _ONE)
    concession = state[_CONCESSION]
    window = state[_WINDOW]

    if not held:
        height = state[_HEIGHT]
        rung = level + 3 - levels  # The band, but negative for the levels further down.
        if ack:
            height += _HEIGHT_WON + rung * _HEIGHT_WON_PER_BAND
            backoff = (backoff * _BACKOFF_KEPT >> 12) + band * _BACKOFF_PER_BAND
        else:
            height += _HEIGHT_LOST + rung * _HEIGHT_LOST_PER_BAND
            step = _BACKOFF_STEP + max(backoff - _BACKOFF_KNEE, 0) * _BACKOFF_STEEPNESS
            backoff += step * (_ONE - (merit * _MERIT_DAMPING >> 12)) >> 12
            backoff = min(backoff, _BACKOFF_MOST - (merit * _BACKOFF_PER_MERIT_Q1 >> 1))
            merit = merit * _MERIT_KEPT >> 12
        state[_HEIGHT] = min(max(height, _HEIGHT_LEAST), _HEIGHT_MOST)

    if won:
        held = action
        state[_TRUST] = _TRUST_FIRST + band * _TRUST_PER_BAND
        window = _WINDOW_FIRST << 2 * band
    elif held:
        if action == held:
            standard = _STANDARD_TOP if band > 1 else _STANDARD_MIDDLE if band else _STANDARD_LOW
            standard = _STANDARD_LEAST + (standard * (_ONE - concession) >> 12)
            state[_TRUST] = trust = min(state[_TRUST] + ack * _ONE - standard, _TRUST_MOST)
            if trust < 0:
                held = timer = 0
                concession += concession * _CONCEDE_GROWTH >> 12
                concession = min(concession + _CONCEDE + band * _CONCEDE_PER_BAND, _ONE)
        if not timer:
            if window == _WINDOW_MOST:
                concession = max(concession - _RECANT, 0)
            window = min(window * _WINDOW_GROWTH >> 12, _WINDOW_MOST)

    state[_HELD] = held
    state[_BACKOFF] = backoff
    state[_MERIT] = merit
    state[_CONCESSION] = concession
    state[_WINDOW] = window
    if not timer:
        if not held:  # 4 * 2^backoff, with straight lines between the powers of two.
            window = (_ONE + (backoff & (_ONE - 1))) << (backoff >> 12) >> 10
        state[_TIMER] = (draw(state) >> 18) * window >> 14
