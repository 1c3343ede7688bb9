"""Hold seats in a private cycle of frames, and give way once served: for fairness.

A seat is an action held in one frame of the cycle. A device whose queue keeps emptying is
sporadic: it leaves seats aside, sends at once and backs off. Fractions are Q12. The constants come
from a numerical search.

state:  2       the phase: the frame of the cycle, 0..108
        3       the action of this frame; while sporadic, the last one if it worked, else 0
        4       how many seats it holds, 0..5
        5       balance: its ACKs above what the target asks for, -700..18
        6       pace: its recent ACKs, which fade with each cycle, 0..281
        7       height: the band that it aims at, 0..3
        8, 9    backoff when served, and when in need: -log2 of the chance to probe, -2..10.
                While sporadic, word 8 is its strength: how easily it gets through, 0..1
        10      the frames of backlog for which it stays sporadic, 0..9083
        11..15  a seat for each of the first five phases, or 0: 1024 * its action, plus how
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

SETTINGS = (("target", ONE_Q15, 3277, 164, ONE_Q15),)

_TARGET_Q15 = const(2)

_PHASE = const(2)
_ACTION = const(3)
_SEAT_COUNT = const(4)
_BALANCE = const(5)
_PACE = const(6)
_HEIGHT = const(7)
_SERVED_BACKOFF = const(8)
_STRENGTH = const(8)
_NEEDY_BACKOFF = const(9)
_SPORADIC = const(10)
_SEATS = const(11)

_ONE = const(4096)
_MAX_SEATS = const(5)
_SEAT_YIELD_Q15 = const(18022)  # A cycle is as long as lets a seat that works 55% meet the target.

# A device's standing is its pace plus a part of its balance.
_DUE_Q9 = const(553)
_BALANCE_LEAST = const(-2867200)
_BALANCE_MOST = const(70400)
_BALANCE_WEIGHT_Q8 = const(49)
_PACE_FIRST = const(1150000)
_PACE_FADE_Q10 = const(35)
_NEEDY_BELOW = const(25270)
_SPARE_ABOVE = const(105130)

# Trust, and the success rate that keeps it level in each band, in 32nds.
_TRUST_BITS = const(1023)
_TRUST_FIRST = const(34)
_VITAL_TRUST_MOST = const(915)
_VITAL_STANDARD_LOW = const(2)
_VITAL_STANDARD = const(5)
_SPARE_TRUST_MOST = const(232)
_SPARE_STANDARD_LOW = const(9)
_SPARE_STANDARD_MIDDLE = const(12)
_SPARE_STANDARD_TOP = const(25)

_BACKOFF_FIRST = const(10220)  # Also the least when served.
_BACKOFF_LEAST = const(-4915)
_BACKOFF_MOST = const(40960)
_BACKOFF_WON = const(-7430)
_SERVED_BACKOFF_LOST = const(837)
_NEEDY_BACKOFF_LOST = const(196)
_CLIMB_ODDS_Q18 = const(2600)

_HEIGHT_MOST = const(10965)
_HEIGHT_WON = const(-792)
_HEIGHT_WON_PER_BAND = const(590)
_HEIGHT_LOST = const(52)
_HEIGHT_LOST_PER_BAND = const(-182)
_SERVED_HEIGHT_GAIN = const(13)
_HEIGHT_LEFT_TOP = const(-3500)
_HEIGHT_LEFT_BELOW = const(1000)
_SERVED_AIM = const(-5540)
_SERVED_SPREAD_Q4 = const(13)
_NEEDY_AIM = const(1060)
_NEEDY_SPREAD_Q4 = const(29)

_SPORADIC_FIRST = const(182)
_SPORADIC_PER_WAIT = const(67)
_SPORADIC_MOST = const(9083)
_SPORADIC_PACE_GAIN = const(4)
_SPORADIC_PACE_LOST_Q10 = const(15)
_WAITING_PACE_FADE_Q10 = const(12)
_BACKLOG_PACE_FADE_Q10 = const(5)
_SPORADIC_ODDS_Q18 = const(52000)
_SPORADIC_AIM = const(2538)
_SPORADIC_SPREAD = const(3)
_SPORADIC_BACKOFF_KNEE = const(-740)
_SPORADIC_BACKOFF_LOST = const(1338)
_SPORADIC_BACKOFF_LEAST_STEP = const(259)
_SPORADIC_HEIGHT_WON = const(-1150)
_SPORADIC_HEIGHT_LOST = const(3535)
_SPORADIC_HEIGHT_LOST_PER_BAND = const(-519)

_STRENGTH_FIRST = const(1502)
_STRENGTH_WON_TOP_Q8 = const(3)
_STRENGTH_WON_BELOW_Q8 = const(170)
_STRENGTH_LOST_Q12 = const(100)
_STRENGTH_AIM_Q4 = const(-24)
_STRENGTH_BACKOFF_Q4 = const(14)


def state_words(settings: "Row") -> int:
    return _SEATS + _MAX_SEATS


def reset(state: "Row", settings: "Row") -> None:
    """It starts as if well served, so that its first seats are only good ones."""
    state[_PACE] = _PACE_FIRST
    state[_HEIGHT] = _HEIGHT_MOST
    state[_SERVED_BACKOFF] = _BACKOFF_FIRST
    state[_NEEDY_BACKOFF] = _BACKOFF_FIRST


def elapse(state: "Row", settings: "Row", frames: int) -> None:
    if not state[_SPORADIC]:
        state[_NEEDY_BACKOFF] = _BACKOFF_LEAST
        state[_PACE] = 0
        state[_STRENGTH] = _STRENGTH_FIRST
        state[_SPORADIC] = _SPORADIC_FIRST
    state[_SPORADIC] += min(frames, _SPORADIC_MOST) * _SPORADIC_PER_WAIT
    state[_SPORADIC] = min(state[_SPORADIC], _SPORADIC_MOST)
    cycle = max(_SEAT_YIELD_Q15 // settings[_TARGET_Q15], 1)
    cycle = cycle if state[_SEAT_COUNT] else min(cycle, _MAX_SEATS)
    phase = min(state[_PHASE], cycle - 1) + frames
    state[_PHASE] = phase % cycle
    cycles = phase // cycle
    pace = state[_PACE]
    while cycles and pace * _WAITING_PACE_FADE_Q10 >> 10:
        pace -= pace * _WAITING_PACE_FADE_Q10 >> 10
        cycles -= 1
    state[_PACE] = pace


def choose(state: "Row", settings: "Row") -> int:
    levels = settings[LEVELS]
    sporadic = state[_SPORADIC]
    action = IDLE
    if sporadic or state[_PHASE] < _MAX_SEATS:
        action = state[_ACTION] if sporadic else state[_SEATS + state[_PHASE]] >> 10
        needy = sporadic > 0 or _is_needy(state)
        backoff = state[_NEEDY_BACKOFF] if needy else state[_SERVED_BACKOFF]
        # 2^-backoff, with straight lines between the powers of two.
        odds_q18 = (2 * _ONE - (backoff & (_ONE - 1))) << 7 >> ((backoff >> 12) + 2)
        if sporadic:  # A device that has many packets cannot be one of very many.
            odds_q18 = max(odds_q18, min(state[_PACE] * _SPORADIC_PACE_GAIN, _SPORADIC_ODDS_Q18))
        bits = draw(state)
        if action:
            if not needy and bits >> 12 < (odds_q18 >> 3) + _CLIMB_ODDS_Q18 and action % levels:
                action += 1  # Try the level above the seat.
        elif bits >> 12 < odds_q18:
            noise = (bits & (_ONE - 1)) - (_ONE >> 1)
            if sporadic:
                aim = _SPORADIC_AIM + noise * _SPORADIC_SPREAD
                aim += state[_STRENGTH] * _STRENGTH_AIM_Q4 >> 4
            elif needy:
                aim = _NEEDY_AIM + (noise * _NEEDY_SPREAD_Q4 >> 4)
            else:
                aim = _SERVED_AIM + (noise * _SERVED_SPREAD_Q4 >> 4)
            level = level_at(state[_HEIGHT] + aim, levels)
            action = 1 + below(state, settings[SLOTS]) * levels + level
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[_ACTION]
    if action:
        band = band_of((action - 1) % settings[LEVELS], settings[LEVELS])
        if state[_SPORADIC]:
            rise = _learn_sporadic(state, band, ack)
        elif state[_SEATS + state[_PHASE]] >> 10 == action:
            rise = _learn_seat(state, band, ack)
        else:
            rise = _learn_probe(state, band, ack)
        state[_HEIGHT] = min(max(state[_HEIGHT] + rise, 0), _HEIGHT_MOST)
        state[_BALANCE] = min(state[_BALANCE] + ack * _ONE, _BALANCE_MOST)
        state[_PACE] = min(state[_PACE] + ack * _ONE, _PACE_FIRST)
        state[_ACTION] = action * ack
    state[_SPORADIC] = max(state[_SPORADIC] - 1, 0)
    _next_phase(state, settings, _BACKLOG_PACE_FADE_Q10)


def _standing(state: "Row") -> int:
    return state[_PACE] + (state[_BALANCE] * _BALANCE_WEIGHT_Q8 >> 8)


def _is_needy(state: "Row") -> bool:
    return state[_SEAT_COUNT] == 0 or _standing(state) < _NEEDY_BELOW


def _next_phase(state: "Row", settings: "Row", fade_q10: int) -> None:
    """Without a seat, a device skips the phases that can hold none, and so shifts its cycle."""
    phase = state[_PHASE] + 1
    due_q15 = phase * settings[_TARGET_Q15]
    skips = phase >= _MAX_SEATS and state[_SEAT_COUNT] == 0
    if skips or due_q15 + settings[_TARGET_Q15] > _SEAT_YIELD_Q15:
        phase = 0
        if not state[_SPORADIC]:
            state[_BALANCE] = max(state[_BALANCE] - (due_q15 * _DUE_Q9 >> 12), _BALANCE_LEAST)
            fade_q10 = _PACE_FADE_Q10
        state[_PACE] -= state[_PACE] * fade_q10 >> 10
    state[_PHASE] = phase


def _learn_seat(state: "Row", band: int, ack: int) -> int:
    """Keep or leave this phase's seat. Like the next two, return the change of height."""
    seat = state[_SEATS + state[_PHASE]]
    trust = (~seat & _TRUST_BITS) + 32 * ack
    if state[_SEAT_COUNT] == 1 or _standing(state) < _SPARE_ABOVE:
        trust = min(trust - (_VITAL_STANDARD if band else _VITAL_STANDARD_LOW), _VITAL_TRUST_MOST)
    else:
        standard = _SPARE_STANDARD_MIDDLE if band else _SPARE_STANDARD_LOW
        trust = min(trust - (_SPARE_STANDARD_TOP if band > 1 else standard), _SPARE_TRUST_MOST)
    if trust >= 0:
        state[_SEATS + state[_PHASE]] = state[_ACTION] << 10 | _TRUST_BITS - trust
        return 0
    state[_SEATS + state[_PHASE]] = 0
    state[_SEAT_COUNT] -= 1
    return _HEIGHT_LEFT_TOP if band > 1 else _HEIGHT_LEFT_BELOW


def _learn_probe(state: "Row", band: int, ack: int) -> int:
    """Take the action as this phase's seat if it worked."""
    rise = 0
    if not state[_SEATS + state[_PHASE]]:
        rise = _HEIGHT_LOST + band * _HEIGHT_LOST_PER_BAND
        if _is_needy(state):
            backoff = state[_NEEDY_BACKOFF] + (_BACKOFF_WON if ack else _NEEDY_BACKOFF_LOST)
            state[_NEEDY_BACKOFF] = min(max(backoff, _BACKOFF_LEAST), _BACKOFF_MOST)
        else:
            backoff = state[_SERVED_BACKOFF] + (_BACKOFF_WON if ack else _SERVED_BACKOFF_LOST)
            state[_SERVED_BACKOFF] = min(max(backoff, _BACKOFF_FIRST), _BACKOFF_MOST)
            rise *= _SERVED_HEIGHT_GAIN
        if ack:
            rise = _HEIGHT_WON + band * _HEIGHT_WON_PER_BAND
            state[_SEAT_COUNT] += 1
    if ack:
        state[_SEATS + state[_PHASE]] = state[_ACTION] << 10 | _TRUST_BITS - _TRUST_FIRST
    return rise


def _learn_sporadic(state: "Row", band: int, ack: int) -> int:
    """Retry at once, then ever more slowly. A strong device's failure is more likely a crowd."""
    strength = state[_STRENGTH]
    if ack:
        gain_q8 = _STRENGTH_WON_TOP_Q8 if band > 1 else _STRENGTH_WON_BELOW_Q8
        state[_STRENGTH] = strength + ((_ONE - strength) * gain_q8 >> 8)
        state[_NEEDY_BACKOFF] = _BACKOFF_LEAST
        return _SPORADIC_HEIGHT_WON
    backoff = state[_NEEDY_BACKOFF]
    halvings = max((backoff - _SPORADIC_BACKOFF_KNEE) >> 12, 0)
    backoff += (_SPORADIC_BACKOFF_LOST + (strength * _STRENGTH_BACKOFF_Q4 >> 4)) >> halvings
    state[_STRENGTH] = strength - (strength * _STRENGTH_LOST_Q12 >> 12 >> halvings)
    state[_PACE] -= state[_PACE] * _SPORADIC_PACE_LOST_Q10 >> 10
    state[_NEEDY_BACKOFF] = min(backoff + _SPORADIC_BACKOFF_LEAST_STEP, _BACKOFF_MOST)
    return _SPORADIC_HEIGHT_LOST + band * _SPORADIC_HEIGHT_LOST_PER_BAND
