"""Probe until an action works, hold it while it keeps working, and climb: for throughput.

A device is a holder or a seeker. Fractions are Q12.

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

_ONE = const(4096)

LAYOUT = 1
SETTINGS = (
    ("standard_low", _ONE, 730, 0, 4096),
    ("standard_middle", _ONE, 2450, 0, 4096),
    ("standard_top", _ONE, 3500, 0, 4096),
    ("trust", _ONE, 14000, 0, 102400),
    ("concede", _ONE, 50, 0, 4096),
    ("concede_growth", _ONE, 1408, 0, 4096),
    ("climb_growth", _ONE, 5775, 4096, 16384),
    ("backoff_step", _ONE, 301, 0, 4096),
    ("backoff_knee", _ONE, 21721, 0, 59392),
    ("backoff_kept", _ONE, 2426, 0, 4096),
    ("backoff_per_band", _ONE, 3973, 0, 8192),
    ("merit", _ONE, 208, 0, 4096),
    ("merit_kept", _ONE, 4066, 0, 4096),
    ("aim", _ONE, 6902, 0, 24576),
    ("aim_spread", 16, 112, 0, 256),
    ("aim_won", _ONE, 6000, 0, 16384),
    ("aim_lost", _ONE, 365, 0, 4096),
)

_STANDARD_LOW = const(2)
_STANDARD_MIDDLE = const(3)
_STANDARD_TOP = const(4)
_TRUST_FIRST = const(5)
_CONCEDE = const(6)
_CONCEDE_GROWTH = const(7)
_WINDOW_GROWTH = const(8)
_BACKOFF_STEP = const(9)
_BACKOFF_KNEE = const(10)
_BACKOFF_KEPT = const(11)
_BACKOFF_PER_BAND = const(12)
_MERIT_PER_ACK = const(13)
_MERIT_KEPT = const(14)
_HEIGHT_FIRST = const(15)
_HEIGHT_SPREAD_Q4 = const(16)
_HEIGHT_WON = const(17)
_HEIGHT_LOST = const(18)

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

_TRUST_MOST = const(102400)
_RECANT = const(8)  # Without this, standards would only ever fall.
_WINDOW_FIRST = const(11)
_WINDOW_MOST = const(4096)
_BACKOFF_MOST = const(59392)
_HEIGHT_LEAST = const(-8192)
_HEIGHT_MOST = const(24576)


def state_words(settings: "Row") -> int:
    return 13


def reset(state: "Row", settings: "Row") -> None:
    state[_HEIGHT] = settings[_HEIGHT_FIRST]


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
            aim = state[_HEIGHT] + (((draw(state) >> 18) - 2048) * settings[_HEIGHT_SPREAD_Q4] >> 4)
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
    backoff = state[_BACKOFF]
    merit = min(state[_MERIT] + ack * settings[_MERIT_PER_ACK], _ONE)
    concession = state[_CONCESSION]
    window = state[_WINDOW]

    if not held:
        height = state[_HEIGHT]
        rung = level + 3 - levels  # The band, but negative for the levels further down.
        if ack:
            height += (rung - 1) * settings[_HEIGHT_WON]
            backoff = (backoff * settings[_BACKOFF_KEPT] >> 12) + band * settings[_BACKOFF_PER_BAND]
        else:
            height -= (rung + 1) * settings[_HEIGHT_LOST]
            # Past the knee it grows so fast that a seeker without merit all but retires.
            step = settings[_BACKOFF_STEP] + 2 * max(backoff - settings[_BACKOFF_KNEE], 0)
            backoff += step * (_ONE - merit) >> 12
            merit = merit * settings[_MERIT_KEPT] >> 12
        state[_HEIGHT] = min(max(height, _HEIGHT_LEAST), _HEIGHT_MOST)

    if won:
        held = action
        state[_TRUST] = settings[_TRUST_FIRST]
        window = _WINDOW_FIRST << 2 * band
    elif held:
        if action == held:
            standard = settings[_STANDARD_MIDDLE] if band else settings[_STANDARD_LOW]
            standard = settings[_STANDARD_TOP] if band > 1 else standard
            standard = standard * (_ONE - concession) >> 12
            state[_TRUST] = trust = min(state[_TRUST] + ack * _ONE - standard, _TRUST_MOST)
            if trust < 0:
                held = timer = 0
                concession += concession * settings[_CONCEDE_GROWTH] >> 12
                concession = min(concession + settings[_CONCEDE], _ONE)
        if not timer:
            if window == _WINDOW_MOST:
                concession = max(concession - _RECANT, 0)
            window = min(window * settings[_WINDOW_GROWTH] >> 12, _WINDOW_MOST)

    state[_HELD] = held
    state[_BACKOFF] = backoff = min(backoff, _BACKOFF_MOST)
    state[_MERIT] = merit
    state[_CONCESSION] = concession
    state[_WINDOW] = window
    if not timer:
        if not held:  # 4 * 2^backoff, with straight lines between the powers of two.
            window = (_ONE + (backoff & (_ONE - 1))) << (backoff >> 12) >> 10
        state[_TIMER] = (draw(state) >> 18) * window >> 14
