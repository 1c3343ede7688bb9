"""Send at once in a quiet cell, and in seats in a crowded one: for a packet now and then.

A seat is an action held in one frame of a cycle. Every cycle is a power of two, so all devices'
seats keep in step, whatever their traffic. Any other send is a probe, and one that works becomes a
seat. Failed probes raise the crowd, and with it the wait before the next. Fractions are Q12.

state:  2       the clock, in frames, 0..2^22-1
        3       frames since the last arrival, 0..2^22
        4       frames to the next probe, 0..2^25
        5       the mean gap between arrivals, in 16ths of a frame, 16..2^26
        6       the arrivals in that mean, 0..32
        7       8 * the length of the queue, plus how far a full one is short of 8 packets
        8       its strength, which ACKs below the top level raise, in Q16, 0..1
        9       the cycle less 1, 0..2^22-1
        10      the crowd, in Q16, 0..1.25
        11      the streak of probes: n ACKs, or -n failures, -32..16
        12      the success rate of its seats, 0..1
        13..15  the success rate of its probes in each band, 0..1
        16      the action of this frame, plus 2^20 * the first word of its seat, if it has one
        17      the word after its last seat, 18..32
        18..31  two words for a seat: the clock when it was won; 1024 * its action, plus the trust
                in it, in 128ths of an ACK
"""

from noma_firmware.bands import band_of
from noma_firmware.compat import const
from noma_firmware.fixed import log_q15
from noma_firmware.rng import below, draw
from noma_firmware.rows import LEVELS, SLOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_ONE = const(4096)

LAYOUT = 1
SETTINGS = (
    ("expect", _ONE, 266, 82, 2048),
    ("expect_seats", _ONE, 492, 0, 4096),
    ("expect_strength", _ONE, 1516, 0, 4096),
    ("crowd_step", 65536, 524, 64, 4096),
    ("crowd_wins", _ONE, 12288, 0, 16384),
    ("crowd_strong", _ONE, 32768, 0, 65536),
    ("retry", 256, 896, 256, 8192),
    ("retry_growth", 256, 85, 0, 512),
    ("wait", _ONE, 17613, 0, 49152),
    ("wait_cover", _ONE, 11469, 0, 24576),
    ("wait_strength", _ONE, 6144, 0, 24576),
    ("wait_packet", _ONE, 2990, 0, 8192),
    ("wait_wins", _ONE, 8192, 0, 16384),
    ("wait_overload", _ONE, 14336, 0, 32768),
    ("cycle", 16, 20, 8, 64),
    ("trust", 128, 333, 0, 1023),
    ("standard", _ONE, 614, 0, 4096),
    ("standard_seats", _ONE, 1802, 0, 4096),
    ("standard_level", _ONE, 225, 0, 2048),
    ("standard_packet", _ONE, 205, 0, 1024),
    ("lower", _ONE, 2253, 0, 8192),
    ("lower_strength", _ONE, 4096, 0, 8192),
)

_EXPECT = const(2)
_EXPECT_SEATS = const(3)
_EXPECT_STRENGTH = const(4)
_CROWD_STEP_Q16 = const(5)
_CROWD_WINS = const(6)
_CROWD_STRONG = const(7)
_RETRY_Q8 = const(8)
_RETRY_GROWTH_Q8 = const(9)
_WAIT = const(10)
_WAIT_COVER = const(11)
_WAIT_STRENGTH = const(12)
_WAIT_PACKET = const(13)
_WAIT_WINS = const(14)
_WAIT_OVERLOAD = const(15)
_CYCLE_Q4 = const(16)
_TRUST_MOST_Q7 = const(17)
_STANDARD = const(18)
_STANDARD_SEATS = const(19)
_STANDARD_LEVEL = const(20)
_STANDARD_PACKET = const(21)
_LOWER = const(22)
_LOWER_STRENGTH = const(23)

_CLOCK = const(2)
_SILENCE = const(3)
_TIMER = const(4)
_GAP_Q4 = const(5)
_ARRIVALS = const(6)
_QUEUE = const(7)
_STRENGTH_Q16 = const(8)
_CYCLE_MASK = const(9)
_CROWD_Q16 = const(10)
_STREAK = const(11)
_SEAT_RATE = const(12)
_PROBE_RATES = const(13)
_CHOICE = const(16)
_SEATS_END = const(17)
_SEATS = const(18)
_WORDS = const(32)

_LONGEST = const(1 << 22)
_FIRST_GAP = const(512)
_FIRST_SEAT_RATE = const(2458)
_FIRST_STRENGTH_Q16 = const(24576)
_FIRST_TRUST_Q7 = const(45)
_WAIT_MOST = const(8 * 4096)
_PATIENT_Q16 = const(48000)
_CROWD_MOST_Q16 = const(81920)
_FULL_QUEUE = const(8)
_LEAST_RATE = const(16)  # So that no band is given up for good.
_TRUST_BITS = const(1023)
_ACTION_BITS = const(0xFFFFF)
_LOG2_E_Q9 = const(739)


def state_words(settings: "Row") -> int:
    return _WORDS


def reset(state: "Row", settings: "Row") -> None:
    state[_GAP_Q4] = _FIRST_GAP << 4
    state[_CYCLE_MASK] = _FIRST_GAP - 1
    state[_STRENGTH_Q16] = _FIRST_STRENGTH_Q16
    state[_SEAT_RATE] = _FIRST_SEAT_RATE
    state[_SEATS_END] = _SEATS
    for band in range(band_of(0, settings[LEVELS]), 3):
        state[_PROBE_RATES + band] = _ONE >> 1


def elapse(state: "Row", settings: "Row", frames: int) -> None:
    state[_CLOCK] = state[_CLOCK] + frames & _LONGEST - 1
    state[_SILENCE] = min(state[_SILENCE] + frames, _LONGEST)
    state[_TIMER] = max(state[_TIMER] - frames, 0)


def may_sleep(state: "Row", settings: "Row") -> int:
    frames = state[_TIMER]
    for seat in range(_SEATS, state[_SEATS_END], 2):
        frames = min(frames, state[seat] - state[_CLOCK] & state[_CYCLE_MASK])
    return frames


def queue_changed(state: "Row", settings: "Row", packets: int) -> None:
    packets = min(packets, _LONGEST)
    more = packets - (state[_QUEUE] >> 3)
    state[_QUEUE] += more * 8
    if packets:
        if not more:  # A packet came, and the queue was full.
            state[_QUEUE] = 8 * packets + max(_FULL_QUEUE - packets, 0)
        if more >= 0:
            _time_arrivals(state, settings, min(max(more, 1), _FULL_QUEUE))
        _plan_probe(state, settings, 0)


def choose(state: "Row", settings: "Row") -> int:
    seat = _seat_now(state)
    if seat:
        action = state[seat + 1] >> 10
    else:
        action = 1 + below(state, settings[SLOTS]) * settings[LEVELS] + _pick_level(state, settings)
    state[_CHOICE] = seat << 20 | action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[_CHOICE] & _ACTION_BITS
    band = band_of((action - 1) % settings[LEVELS], settings[LEVELS])
    if band < 2:  # It falls slowly, so that a crowd does not pass for noise.
        strength = state[_STRENGTH_Q16]
        state[_STRENGTH_Q16] += 16 * _ONE - strength >> 5 if ack else -(strength >> 7)
    seat = state[_CHOICE] >> 20
    if seat:
        _learn_seat(state, settings, seat, band, ack)
    else:
        _learn_probe(state, settings, band, ack)
    elapse(state, settings, 1)
    retry_q8 = settings[_RETRY_Q8] - min(state[_STREAK], 0) * settings[_RETRY_GROWTH_Q8]
    _plan_probe(state, settings, 0 if ack else retry_q8 * (8 - (state[_QUEUE] & 7)) >> 3)


def _seat_now(state: "Row") -> int:
    """Return the first word of this frame's seat, or 0."""
    for seat in range(_SEATS, state[_SEATS_END], 2):
        if not state[seat] - state[_CLOCK] & state[_CYCLE_MASK]:
            return seat
    return 0


def _backlog(state: "Row") -> int:
    """Return the queue's length as if it held 8 when full."""
    return min((state[_QUEUE] >> 3) + (state[_QUEUE] & 7), _FULL_QUEUE)


def _per_strength(state: "Row", factor: int) -> int:
    return (state[_STRENGTH_Q16] >> 4) * factor >> 12


def _time_arrivals(state: "Row", settings: "Row", packets: int) -> None:
    """Update the mean gap, and keep the cycle within a factor of 1.7 of what that asks for."""
    arrivals = state[_ARRIVALS]
    gap_q4 = state[_GAP_Q4]
    if arrivals:
        gap_q4 += ((state[_SILENCE] << 4) - packets * gap_q4) // (arrivals + packets - 1)
        state[_GAP_Q4] = gap_q4 = max(gap_q4, 16)
    state[_ARRIVALS] = min(arrivals + packets, 32)
    state[_SILENCE] = 0
    wanted = (gap_q4 >> 4) * settings[_CYCLE_Q4] >> 4
    cycle = state[_CYCLE_MASK] + 1
    while cycle > 1 and cycle * 10 > wanted * 17:
        cycle >>= 1
    while cycle < _LONGEST and cycle * 17 < wanted * 10:
        cycle <<= 1
    state[_CYCLE_MASK] = cycle - 1


def _plan_probe(state: "Row", settings: "Row", least_q8: int) -> None:
    """Draw the wait from a window of at least `least_q8`, with doublings as the crowd asks."""
    bits = draw(state) >> 15
    crowd = state[_CROWD_Q16] >> 4
    doublings = 0
    if crowd:
        gap = state[_GAP_Q4] >> 4
        seats_q4 = (state[_SEATS_END] - _SEATS) * gap * 8 // (state[_CYCLE_MASK] + 1)
        # Cover is the ACKs that its seats would bring for each arrival.
        cover = min(seats_q4, 128) * state[_SEAT_RATE] >> 4
        doublings = settings[_WAIT] + (cover * settings[_WAIT_COVER] >> 12)
        doublings += _per_strength(state, settings[_WAIT_STRENGTH])
        doublings = min(doublings - _backlog(state) * settings[_WAIT_PACKET], _WAIT_MOST)
        doublings -= max(state[_STREAK], 0) * settings[_WAIT_WINS]
        # A long silence counts as a gap too, or one never told of its queue could not yield.
        doublings += log_q15(max(gap, state[_SILENCE] >> 2)) * _LOG2_E_Q9 >> 12
        doublings = max(doublings, 0) * min(crowd, _ONE) >> 12
        doublings += max(crowd - _ONE, 0) * settings[_WAIT_OVERLOAD] >> 10
        doublings = min(doublings, 25 * _ONE)
    # 2^doublings, with straight lines between the powers of two.
    frames = bits * (_ONE + (doublings & _ONE - 1)) >> 27 - (doublings >> 12)
    state[_TIMER] = max(frames, bits * least_q8 >> 23)


def _pick_level(state: "Row", settings: "Row") -> int:
    """Draw a band in proportion to its success rate, times a factor for each step down."""
    factor = settings[_LOWER] + _per_strength(state, settings[_LOWER_STRENGTH])
    low = ((state[_PROBE_RATES] + _LEAST_RATE) * factor >> 12) * factor >> 12
    middle = (state[_PROBE_RATES + 1] + _LEAST_RATE) * factor >> 12
    pick = below(state, low + middle + state[_PROBE_RATES + 2] + _LEAST_RATE)
    level = settings[LEVELS] - (3 if pick < low else 2 if pick < low + middle else 1)
    while pick < low and level > 0 and draw(state) >> 17 < state[_PROBE_RATES]:
        level -= 1  # The lowest band holds all further levels.
    return max(level, 0)


def _learn_seat(state: "Row", settings: "Row", seat: int, band: int, ack: int) -> None:
    """Trust grows while a seat does better than the standard. Without trust, leave the seat."""
    standard = settings[_STANDARD] + (state[_SEAT_RATE] * settings[_STANDARD_SEATS] >> 12)
    standard -= (2 - band) * settings[_STANDARD_LEVEL]
    standard -= _backlog(state) * settings[_STANDARD_PACKET]
    trust = (state[seat + 1] & _TRUST_BITS) + (ack * _ONE - standard + 16 >> 5)
    state[_SEAT_RATE] += ack * _ONE - state[_SEAT_RATE] + 32 >> 6
    if trust >= 0:
        state[seat + 1] = state[seat + 1] & ~_TRUST_BITS | min(trust, settings[_TRUST_MOST_Q7])
    else:
        state[_SEATS_END] = end = state[_SEATS_END] - 2
        state[seat] = state[end]
        state[seat + 1] = state[end + 1]


def _learn_probe(state: "Row", settings: "Row", band: int, ack: int) -> None:
    """The crowd grows while probes do worse than expected, and falls fast in a streak of ACKs."""
    streak = min(max(state[_STREAK], 0) + 1, 16) if ack else max(min(state[_STREAK], 0) - 1, -32)
    state[_STREAK] = streak
    haste = max(streak - 4, 0) * settings[_CROWD_WINS]
    if state[_STRENGTH_Q16] > _FIRST_STRENGTH_Q16 and state[_CROWD_Q16] < _PATIENT_Q16:
        haste += settings[_CROWD_STRONG]  # Its failures are no noise, so it may give way quickly.
    expected = settings[_EXPECT] + (state[_SEAT_RATE] * settings[_EXPECT_SEATS] >> 12)
    expected += _per_strength(state, settings[_EXPECT_STRENGTH])
    step = (expected - ack * _ONE) * (_ONE + haste >> 2) >> 10
    step = (step >> 2) * settings[_CROWD_STEP_Q16] >> 10
    state[_CROWD_Q16] = crowd = min(max(state[_CROWD_Q16] + step, 0), _CROWD_MOST_Q16)
    state[_PROBE_RATES + band] += ack * _ONE - state[_PROBE_RATES + band] >> 2
    end = state[_SEATS_END]
    if not crowd:
        state[_SEATS_END] = _SEATS
    elif ack and end < _WORDS:
        state[end] = state[_CLOCK]
        state[end + 1] = state[_CHOICE] << 10 | _FIRST_TRUST_Q7
        state[_SEATS_END] = end + 2
