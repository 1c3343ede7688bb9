"""Send at once in a quiet cell, and in seats in a crowded one: for a packet now and then.

A seat is an action held in one frame of a cycle. Every cycle is a power of two, so all devices'
seats keep in step, whatever their traffic. Any other send is a probe, and one that works becomes a
seat. Failed probes raise the crowd, and with it the wait before the next. Fractions are Q12.

state:  2       the clock, in frames, 0..2^22-1
        3       frames since the last arrival, 0..2^22
        4       frames to the next probe, 0..2^25
        5       the mean gap between arrivals, in 16ths of a frame, 16..2^26
        6       the arrivals in that mean, 0..32
        7       the length of the queue, 0..2^20
        8       how far a full queue is short of 8 packets, 0..7
        9       the cycle less 1, 0..2^22-1
        10      the crowd, in Q16, 0..1.25
        11      the streak of probes: n ACKs, or -n failures, -32..16
        12      the success rate of its seats, 0..1
        13..15  the success rate of its probes in each band, 0..1
        16      the action of this frame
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

SETTINGS = (
    ("expect", _ONE, 340, 82, 2048),
    ("expect_of_seats", _ONE, 1234, 0, 4096),
    ("expect_of_strength", _ONE, 826, 0, 4096),
    ("crowd_step", 65536, 505, 64, 3932),
    ("win_streak", _ONE, 4094, 0, 4096),
    ("loss_streak", _ONE, 0, 0, 2048),
    ("retry_window", 16, 152, 16, 1024),
    ("wait", _ONE, 29424, 0, 49152),
    ("wait_per_packet", _ONE, 4329, 0, 8192),
    ("wait_per_cover", _ONE, 10415, 0, 24576),
    ("wait_most", _ONE, 26625, 0, 49152),
    ("wait_per_win", _ONE, 5865, 0, 16384),
    ("wait_overload", _ONE, 6651, 0, 32768),
    ("cycle_gaps", 16, 26, 8, 64),
    ("trust", 128, 102, 0, 512),
    ("trust_most", 128, 368, 0, 1023),
    ("standard", _ONE, 678, 0, 4096),
    ("standard_of_seats", _ONE, 2225, 0, 4096),
    ("standard_per_level", _ONE, 35, 0, 2048),
    ("standard_per_packet", _ONE, 198, 0, 1024),
    ("level_step", _ONE, 1518, 0, 4096),
    ("lower", _ONE, 1997, 0, 8192),
    ("lower_crowded", _ONE, 965, 0, 8192),
)

_EXPECT = const(2)
_EXPECT_OF_SEATS = const(3)
_EXPECT_OF_STRENGTH = const(4)
_CROWD_STEP_Q16 = const(5)
_WIN_STREAK = const(6)
_LOSS_STREAK = const(7)
_RETRY_Q4 = const(8)
_WAIT = const(9)
_WAIT_PER_PACKET = const(10)
_WAIT_PER_COVER = const(11)
_WAIT_MOST = const(12)
_WAIT_PER_WIN = const(13)
_WAIT_OVERLOAD = const(14)
_CYCLE_Q4 = const(15)
_TRUST_Q7 = const(16)
_TRUST_MOST_Q7 = const(17)
_STANDARD = const(18)
_STANDARD_OF_SEATS = const(19)
_STANDARD_PER_LEVEL = const(20)
_STANDARD_PER_PACKET = const(21)
_LEVEL_STEP = const(22)
_LOWER = const(23)
_LOWER_CROWDED = const(24)

_CLOCK = const(2)
_SILENCE = const(3)
_TIMER = const(4)
_GAP_Q4 = const(5)
_ARRIVALS = const(6)
_QUEUE = const(7)
_SHORTFALL = const(8)
_CYCLE_MASK = const(9)
_CROWD_Q16 = const(10)
_STREAK = const(11)
_SEAT_RATE = const(12)
_PROBE_RATES = const(13)
_ACTION = const(16)
_SEATS_END = const(17)
_SEATS = const(18)
_WORDS = const(32)

_LONGEST = const(1 << 22)
_FIRST_GAP = const(512)
_FIRST_SEAT_RATE = const(2458)
_FULL_QUEUE = const(8)
_LEAST_RATE = const(16)  # So that no band is given up for good.
_TRUST_BITS = const(1023)
_LOG2_E_Q9 = const(739)


def state_words(settings: "Row") -> int:
    return _WORDS


def reset(state: "Row", settings: "Row") -> None:
    state[_GAP_Q4] = _FIRST_GAP << 4
    state[_CYCLE_MASK] = _FIRST_GAP - 1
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
    packets = min(packets, 1 << 20)
    more = packets - state[_QUEUE]
    state[_QUEUE] = packets
    if packets and more >= 0:
        if not more:  # The queue was full.
            state[_SHORTFALL] = max(_FULL_QUEUE - packets, 0)
        _time_arrivals(state, settings, min(max(more, 1), _FULL_QUEUE))
    if packets:
        _plan_probe(state, settings)


def choose(state: "Row", settings: "Row") -> int:
    seat = _seat_now(state)
    if seat:
        action = state[seat + 1] >> 10
    else:
        action = 1 + below(state, settings[SLOTS]) * settings[LEVELS] + _pick_level(state, settings)
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    band = band_of((state[_ACTION] - 1) % settings[LEVELS], settings[LEVELS])
    seat = _seat_now(state)
    if seat:
        _learn_seat(state, settings, seat, band, ack)
    else:
        _learn_probe(state, settings, band, ack)
    elapse(state, settings, 1)
    _plan_probe(state, settings)
    if not ack:
        state[_TIMER] = max(state[_TIMER], (draw(state) >> 18) * settings[_RETRY_Q4] >> 16)


def _seat_now(state: "Row") -> int:
    """Return the first word of this frame's seat, or 0."""
    for seat in range(_SEATS, state[_SEATS_END], 2):
        if not state[seat] - state[_CLOCK] & state[_CYCLE_MASK]:
            return seat
    return 0


def _backlog(state: "Row") -> int:
    """Return the queue's length as if it held 8 when full."""
    return min(state[_QUEUE] + state[_SHORTFALL], _FULL_QUEUE)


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


def _plan_probe(state: "Row", settings: "Row") -> None:
    """Draw the wait from a window whose doublings are in proportion to the crowd."""
    crowd = state[_CROWD_Q16] >> 4
    state[_TIMER] = 0
    if crowd:
        gap = state[_GAP_Q4] >> 4
        # Cover is the ACKs that its seats would bring for each arrival.
        seats_q4 = (state[_SEATS_END] - _SEATS) * gap * 8 // (state[_CYCLE_MASK] + 1)
        cover = min(seats_q4, 128) * state[_SEAT_RATE] >> 4
        doublings = settings[_WAIT] - _backlog(state) * settings[_WAIT_PER_PACKET]
        doublings = min(doublings + (cover * settings[_WAIT_PER_COVER] >> 12), settings[_WAIT_MOST])
        doublings -= max(state[_STREAK], 0) * settings[_WAIT_PER_WIN]
        doublings += log_q15(max(gap, state[_SILENCE] >> 2)) * _LOG2_E_Q9 >> 12
        doublings = max(doublings, 0) * min(crowd, _ONE) >> 12
        doublings += max(crowd - _ONE, 0) * settings[_WAIT_OVERLOAD] >> 10
        doublings = min(doublings, 25 * _ONE)
        # 2^doublings, with straight lines between the powers of two.
        window = _ONE + (doublings & _ONE - 1)
        state[_TIMER] = (draw(state) >> 15) * window >> 27 - (doublings >> 12)


def _pick_level(state: "Row", settings: "Row") -> int:
    """Draw a band in proportion to its success rate, with a discount for each step down."""
    discount = settings[_LOWER] + (
        min(state[_CROWD_Q16] >> 4, _ONE) * settings[_LOWER_CROWDED] >> 12
    )
    low = ((state[_PROBE_RATES] + _LEAST_RATE) * discount >> 12) * discount >> 12
    middle = (state[_PROBE_RATES + 1] + _LEAST_RATE) * discount >> 12
    pick = below(state, low + middle + state[_PROBE_RATES + 2] + _LEAST_RATE)
    level = settings[LEVELS] - (3 if pick < low else 2 if pick < low + middle else 1)
    while pick < low and level > 0 and draw(state) >> 17 < state[_PROBE_RATES]:
        level -= 1  # The lowest band holds all further levels.
    return max(level, 0)


def _learn_seat(state: "Row", settings: "Row", seat: int, band: int, ack: int) -> None:
    """Trust grows while a seat does better than the standard. Without trust, leave the seat."""
    standard = settings[_STANDARD] + (state[_SEAT_RATE] * settings[_STANDARD_OF_SEATS] >> 12)
    standard -= (2 - band) * settings[_STANDARD_PER_LEVEL]
    standard -= _backlog(state) * settings[_STANDARD_PER_PACKET]
    trust = (state[seat + 1] & _TRUST_BITS) + (ack * _ONE - standard + 16 >> 5)
    state[_SEAT_RATE] += ack * _ONE - state[_SEAT_RATE] + 32 >> 6
    if trust >= 0:
        state[seat + 1] = state[_ACTION] << 10 | min(trust, settings[_TRUST_MOST_Q7])
    else:
        state[_SEATS_END] = end = state[_SEATS_END] - 2
        state[seat] = state[end]
        state[seat + 1] = state[end + 1]


def _learn_probe(state: "Row", settings: "Row", band: int, ack: int) -> None:
    """The crowd grows while probes do worse than expected, and faster in a streak."""
    streak = state[_STREAK]
    if ack:
        state[_STREAK] = min(max(streak, 0) + 1, 16)
        weight = _ONE + max(streak, 0) * settings[_WIN_STREAK]
    else:
        state[_STREAK] = max(min(streak, 0) - 1, -32)
        weight = _ONE - min(streak, 0) * settings[_LOSS_STREAK]
    expected = settings[_EXPECT] + (state[_SEAT_RATE] * settings[_EXPECT_OF_SEATS] >> 12)
    expected += state[_PROBE_RATES + 1] * settings[_EXPECT_OF_STRENGTH] >> 12
    step = ((expected - ack * _ONE) * weight >> 12) * settings[_CROWD_STEP_Q16] >> 12
    state[_CROWD_Q16] = crowd = min(max(state[_CROWD_Q16] + step, 0), 20 * _ONE)
    rate = state[_PROBE_RATES + band]
    state[_PROBE_RATES + band] = rate + ((ack * _ONE - rate) * settings[_LEVEL_STEP] >> 12)
    end = state[_SEATS_END]
    if not crowd:
        state[_SEATS_END] = _SEATS
    elif ack and end < _WORDS:
        state[end] = state[_CLOCK]
        state[end + 1] = state[_ACTION] << 10 | settings[_TRUST_Q7]
        state[_SEATS_END] = end + 2
