"""Hold seats in a private cycle of frames, and give way once served: for fairness.

A seat is an action held in one frame of the cycle. Fractions are Q12 unless named otherwise.

state:  2       the frame of the cycle, 0..110
        3       the action of this frame
        4       how many seats it holds, 0..5
        5       balance: ACKs above what the target asks for, -700..18
        6       pace: its recent ACKs, fading with each cycle, 0..300
        7       height: the band that it aims at, -1..3
        8, 9    backoff when served, and when in need: -log2 of the chance to probe, -2..10
        10      frames of backlog left before it seeks seats, 0..128
        11..15  a seat for each of the cycle's first five frames, or 0: 1024 * its action, plus
                the trust in it in 32nds of an ACK
"""

from noma_firmware.bands import band_of, level_at
from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q15
from noma_firmware.rng import below, draw
from noma_firmware.rows import LEVELS, SLOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

SETTINGS = (("target", ONE_Q15, 3277, 164, ONE_Q15),)

_TARGET_Q15 = const(2)

_PHASE = const(2)
_ACTION = const(3)
_SEAT_COUNT = const(4)
_BALANCE = const(5)
_PACE = const(6)
_HEIGHT = const(7)
_BACKOFF_SERVED = const(8)
_BACKOFF_NEEDY = const(9)
_SPORADIC = const(10)
_SEATS = const(11)

_ONE = const(4096)
_MAX_SEATS = const(5)
_CYCLE_Q15 = const(18022)

_MARGIN = const(553)
_BALANCE_LEAST = const(-2867200)
_BALANCE_MOST = const(70400)
_PACE_FIRST = const(1150000)
_PACE_FADE = const(35)
_BALANCE_WEIGHT = const(49)
_NEEDY_BELOW = const(25270)
_THRIFTY_BELOW = const(105130)


def state_words(settings: "Row") -> int:
    return _SEATS + _MAX_SEATS


def reset(state: "Row", settings: "Row") -> None:
    state[_PACE] = _PACE_FIRST
    state[_HEIGHT] = 10650
    state[_BACKOFF_SERVED] = 10220
    state[_BACKOFF_NEEDY] = 10300


def _standing(state: "Row") -> int:
    return state[_PACE] + (state[_BALANCE] * _BALANCE_WEIGHT >> 8)


def _tick(state: "Row", settings: "Row") -> None:
    phase = state[_PHASE] + 1
    due_q15 = phase * settings[_TARGET_Q15]
    if due_q15 + settings[_TARGET_Q15] > _CYCLE_Q15 or (
        phase >= _MAX_SEATS and not state[_SEAT_COUNT]
    ):
        phase = 0
        if not state[_SPORADIC]:
            state[_BALANCE] = max(state[_BALANCE] - (due_q15 * _MARGIN >> 12), _BALANCE_LEAST)
        state[_PACE] -= state[_PACE] * _PACE_FADE >> 10
    state[_PHASE] = phase


def wait(state: "Row", settings: "Row") -> None:
    state[_SPORADIC] = 128
    _tick(state, settings)


def choose(state: "Row", settings: "Row") -> int:
    levels = settings[LEVELS]
    phase = state[_PHASE]
    sporadic = state[_SPORADIC]
    action = 0
    if sporadic or phase < _MAX_SEATS:
        needy = sporadic or not state[_SEAT_COUNT] or _standing(state) < _NEEDY_BELOW
        backoff = state[_BACKOFF_NEEDY] if needy else state[_BACKOFF_SERVED]
        odds_q18 = (2 * _ONE - (backoff & (_ONE - 1))) << 7 >> ((backoff >> 12) + 2)
        bits = draw(state)
        if not sporadic:
            action = state[_SEATS + phase] >> 10
        if action:
            if not needy and bits >> 12 < (odds_q18 >> 3) + 2600 and action % levels:
                action += 1
        elif bits >> 12 < odds_q18:
            noise = (bits & (_ONE - 1)) - (_ONE >> 1)
            if sporadic:
                aim = 2048 + (noise * 24 >> 4)
            else:
                aim = 1060 + (noise * 29 >> 4) if needy else -5540 + (noise * 13 >> 4)
            level = level_at(state[_HEIGHT] + aim, levels)
            action = 1 + below(state, settings[SLOTS]) * levels + level
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[_ACTION]
    sporadic = state[_SPORADIC]
    if sporadic:
        state[_SPORADIC] = sporadic - 1
        state[_BACKOFF_NEEDY] = max(state[_BACKOFF_NEEDY] - 41, -2048)
    if action:
        band = band_of((action - 1) % settings[LEVELS], settings[LEVELS])
        height = state[_HEIGHT]
        count = state[_SEAT_COUNT]
        standing = _standing(state)
        if sporadic:
            backoff = state[_BACKOFF_NEEDY] + (-2048 if ack else 1229)
            state[_BACKOFF_NEEDY] = min(max(backoff, -2048), 6 * _ONE)
            height += -123 if ack else 737 - 410 * band
        else:
            at = _SEATS + state[_PHASE]
            seat = state[at]
            if seat >> 10 == action:
                if count == 1 or standing < _THRIFTY_BELOW:
                    trust = min((seat & 1023) + 32 * ack - (5 if band else 2), 915)
                else:
                    trust = (seat & 1023) + 32 * ack - (25 if band > 1 else 9 + 3 * band)
                    trust = min(trust, 232)
                seat = action << 10 | trust
                if trust < 0:
                    seat = 0
                    count -= 1
                    height += -3500 if band > 1 else 1000
            else:
                if not seat:
                    needy = not count or standing < _NEEDY_BELOW
                    if needy:
                        backoff = state[_BACKOFF_NEEDY] + (-7430 if ack else 196)
                        state[_BACKOFF_NEEDY] = min(max(backoff, -4500), 10 * _ONE)
                    else:
                        backoff = state[_BACKOFF_SERVED] + (-7430 if ack else 837)
                        state[_BACKOFF_SERVED] = min(max(backoff, 10220), 10 * _ONE)
                    height += 590 * band - 792 if ack else (52 - 182 * band) * (1 if needy else 13)
                    count += ack
                if ack:
                    seat = action << 10 | 34
            state[at] = seat
        state[_SEAT_COUNT] = count
        state[_HEIGHT] = min(max(height, 0), 10965)
        state[_BALANCE] = min(state[_BALANCE] + ack * _ONE, _BALANCE_MOST)
        state[_PACE] = min(state[_PACE] + ack * _ONE, _PACE_FIRST)
    _tick(state, settings)
