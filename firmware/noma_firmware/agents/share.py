"""Hold seats in a private cycle of frames, and give way once served: for fairness.

A seat is an action held in one frame of the cycle. A device's standing is its pace plus a part of
its balance. Fractions are Q12.

state:  2       the phase: the frame of the cycle, 0..108
        3       the action of this frame
        4       how many seats it holds, 0..5
        5       balance: its ACKs above what the target asks for, -700..18
        6       pace: its recent ACKs, which fade with each cycle, 0..281
        7       height: the band that it aims at, 0..3
        8, 9    backoff when served, and when in need: -log2 of the chance to probe, -2..10
        10..14  a seat for each of the first five phases, or 0: 1024 * its action, plus how
                far the trust in it is below 1023, in 32nds of an ACK
"""

from noma_firmware.bands import band_of, level_at
from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q15
from noma_firmware.rng import below, draw
from noma_firmware.rows import IDLE, LEVELS, SLOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_ONE = const(4096)

LAYOUT = 2
SETTINGS = (
    ("target", ONE_Q15, 3277, 164, ONE_Q15),
    ("needy_below", _ONE, 25270, 0, 1150000),
    ("spare_above", _ONE, 105130, 0, 1150000),
    ("pace_fade", 1024, 35, 1, 256),
    ("balance_weight", 256, 49, 0, 256),
    ("vital_low", 32, 2, 0, 32),
    ("vital", 32, 5, 0, 32),
    ("spare_low", 32, 9, 0, 32),
    ("spare_middle", 32, 12, 0, 32),
    ("spare_top", 32, 25, 0, 32),
    ("backoff_won", _ONE, 7430, 0, 40960),
    ("backoff_served", _ONE, 837, 0, 4096),
    ("backoff_needy", _ONE, 196, 0, 4096),
    ("climb", 262144, 2600, 0, 262144),
    ("aim_served", _ONE, -5540, -12288, 12288),
    ("aim_needy", _ONE, 1060, -12288, 12288),
    ("spread_served", 16, 13, 0, 128),
    ("spread_needy", 16, 29, 0, 128),
    ("aim_lost", _ONE, 52, 0, 4096),
    ("aim_lost_per_band", _ONE, 182, 0, 4096),
    ("aim_left", _ONE, 1000, 0, 4096),
)

_TARGET_Q15 = const(2)
_NEEDY_BELOW = const(3)
_SPARE_ABOVE = const(4)
_PACE_FADE_Q10 = const(5)
_BALANCE_WEIGHT_Q8 = const(6)
_VITAL_LOW_Q5 = const(7)
_VITAL_Q5 = const(8)
_SPARE_LOW_Q5 = const(9)
_SPARE_MIDDLE_Q5 = const(10)
_SPARE_TOP_Q5 = const(11)
_BACKOFF_WON = const(12)
_SERVED_BACKOFF_LOST = const(13)
_NEEDY_BACKOFF_LOST = const(14)
_CLIMB_ODDS_Q18 = const(15)
_SERVED_AIM = const(16)
_NEEDY_AIM = const(17)
_SERVED_SPREAD_Q4 = const(18)
_NEEDY_SPREAD_Q4 = const(19)
_HEIGHT_LOST = const(20)
_HEIGHT_LOST_PER_BAND = const(21)
_HEIGHT_LEFT = const(22)

_PHASE = const(2)
_ACTION = const(3)
_SEAT_COUNT = const(4)
_BALANCE = const(5)
_PACE = const(6)
_HEIGHT = const(7)
_SERVED_BACKOFF = const(8)
_NEEDY_BACKOFF = const(9)
_SEATS = const(10)

_MAX_SEATS = const(5)
_SEAT_YIELD_Q15 = const(18022)  # A cycle is as long as lets a seat that works 55% meet the target.
_DUE_Q9 = const(553)  # It asks for a little more than the target, so as not to end just below.
_BALANCE_LEAST = const(-2867200)
_BALANCE_MOST = const(70400)
_PACE_MOST = const(1150000)
_TRUST_MOST = const(1023)
_BACKOFF_FIRST = const(10220)  # Also the least when served.
_BACKOFF_LEAST = const(-4915)
_BACKOFF_MOST = const(40960)
_HEIGHT_MOST = const(10965)
_SERVED_HEIGHT_GAIN = const(13)


def state_words(settings: "Row") -> int:
    return _SEATS + _MAX_SEATS


def reset(state: "Row", settings: "Row") -> None:
    """It starts as if well served, so that its first seats are only good ones."""
    state[_PACE] = _PACE_MOST
    state[_HEIGHT] = _HEIGHT_MOST
    state[_SERVED_BACKOFF] = _BACKOFF_FIRST
    state[_NEEDY_BACKOFF] = _BACKOFF_FIRST


def upgraded(row: bytes) -> bytes:
    """Return a saved row of layout 1 without its word 10, which timed a mode for sporadic traffic.

    That mode left 0..1 in word 8. It is a valid backoff, and the next probe raises it.
    """
    return row[:40] + row[44:]


def elapse(state: "Row", settings: "Row", frames: int) -> None:
    """It keeps in step with its seats, and is owed nothing for frames without a packet."""
    cycle = max(_SEAT_YIELD_Q15 // settings[_TARGET_Q15], 1)
    cycle = cycle if state[_SEAT_COUNT] else min(cycle, _MAX_SEATS)
    state[_PHASE] = (min(state[_PHASE], cycle - 1) + frames) % cycle


def choose(state: "Row", settings: "Row") -> int:
    levels = settings[LEVELS]
    action = IDLE
    if state[_PHASE] < _MAX_SEATS:
        action = state[_SEATS + state[_PHASE]] >> 10
        needy = _is_needy(state, settings)
        backoff = state[_NEEDY_BACKOFF] if needy else state[_SERVED_BACKOFF]
        # 2^-backoff, with straight lines between the powers of two.
        odds_q18 = (2 * _ONE - (backoff & (_ONE - 1))) << 7 >> ((backoff >> 12) + 2)
        bits = draw(state)
        if action:
            odds_q18 = (odds_q18 >> 3) + settings[_CLIMB_ODDS_Q18]
            if not needy and bits >> 12 < odds_q18 and action % levels:
                action += 1  # Try the level above the seat.
        elif bits >> 12 < odds_q18:
            noise = (bits & (_ONE - 1)) - (_ONE >> 1)
            if needy:
                aim = settings[_NEEDY_AIM] + (noise * settings[_NEEDY_SPREAD_Q4] >> 4)
            else:
                aim = settings[_SERVED_AIM] + (noise * settings[_SERVED_SPREAD_Q4] >> 4)
            level = level_at(state[_HEIGHT] + aim, levels)
            action = 1 + below(state, settings[SLOTS]) * levels + level
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[_ACTION]
    if action:
        band = band_of((action - 1) % settings[LEVELS], settings[LEVELS])
        if state[_SEATS + state[_PHASE]] >> 10 == action:
            rise = _learn_seat(state, settings, band, ack)
        else:
            rise = _learn_probe(state, settings, band, ack)
        state[_HEIGHT] = min(max(state[_HEIGHT] + rise, 0), _HEIGHT_MOST)
        state[_BALANCE] = min(state[_BALANCE] + ack * _ONE, _BALANCE_MOST)
        state[_PACE] = min(state[_PACE] + ack * _ONE, _PACE_MOST)
    _next_phase(state, settings)


def _standing(state: "Row", settings: "Row") -> int:
    return state[_PACE] + (state[_BALANCE] * settings[_BALANCE_WEIGHT_Q8] >> 8)


def _is_needy(state: "Row", settings: "Row") -> bool:
    return state[_SEAT_COUNT] == 0 or _standing(state, settings) < settings[_NEEDY_BELOW]


def _next_phase(state: "Row", settings: "Row") -> None:
    """Without a seat, a device skips the phases that can hold none, and so shifts its cycle."""
    phase = state[_PHASE] + 1
    due_q15 = phase * settings[_TARGET_Q15]
    skips = phase >= _MAX_SEATS and state[_SEAT_COUNT] == 0
    if skips or due_q15 + settings[_TARGET_Q15] > _SEAT_YIELD_Q15:
        phase = 0
        state[_BALANCE] = max(state[_BALANCE] - (due_q15 * _DUE_Q9 >> 12), _BALANCE_LEAST)
        state[_PACE] -= state[_PACE] * settings[_PACE_FADE_Q10] >> 10
    state[_PHASE] = phase


def _learn_seat(state: "Row", settings: "Row", band: int, ack: int) -> int:
    """Keep or leave this phase's seat. Like the next, return the change of height."""
    seat = state[_SEATS + state[_PHASE]]
    if state[_SEAT_COUNT] == 1 or _standing(state, settings) < settings[_SPARE_ABOVE]:
        standard = settings[_VITAL_Q5] if band else settings[_VITAL_LOW_Q5]
    else:
        standard = settings[_SPARE_MIDDLE_Q5] if band else settings[_SPARE_LOW_Q5]
        standard = settings[_SPARE_TOP_Q5] if band > 1 else standard
    trust = min((~seat & _TRUST_MOST) + 32 * ack - standard, _TRUST_MOST)
    if trust >= 0:
        state[_SEATS + state[_PHASE]] = state[_ACTION] << 10 | _TRUST_MOST - trust
        return 0
    state[_SEATS + state[_PHASE]] = 0
    state[_SEAT_COUNT] -= 1
    return 0 if band > 1 else settings[_HEIGHT_LEFT]


def _learn_probe(state: "Row", settings: "Row", band: int, ack: int) -> int:
    """Take the action as this phase's seat if it worked."""
    rise = 0
    if not state[_SEATS + state[_PHASE]]:
        rise = settings[_HEIGHT_LOST] - band * settings[_HEIGHT_LOST_PER_BAND]
        won = ack * settings[_BACKOFF_WON]
        if _is_needy(state, settings):
            backoff = state[_NEEDY_BACKOFF] + (1 - ack) * settings[_NEEDY_BACKOFF_LOST] - won
            state[_NEEDY_BACKOFF] = min(max(backoff, _BACKOFF_LEAST), _BACKOFF_MOST)
        else:
            backoff = state[_SERVED_BACKOFF] + (1 - ack) * settings[_SERVED_BACKOFF_LOST] - won
            state[_SERVED_BACKOFF] = min(max(backoff, _BACKOFF_FIRST), _BACKOFF_MOST)
            rise *= _SERVED_HEIGHT_GAIN
        if ack:
            rise = 0
            state[_SEAT_COUNT] += 1
    if ack:
        state[_SEATS + state[_PHASE]] = state[_ACTION] << 10 | _TRUST_MOST - 32
    return rise
