"""Binary exponential backoff with access barring, in a random slot at a random level: a baseline.

Before each try it waits a uniform number of frames below its window, which is 1 for a packet's
first. Then, as in 3GPP's access class barring, it sends with the chance `access`, and otherwise is
barred for 0.7 to 1.3 times `barring` frames and asks again.

state:  2       frames to the next try, 0..2^21
        3       the window, 0..2^20, or 0 before a packet's first failure
        4       1 if it sent in this frame
        5       the length of the queue, 0..2^20
"""

from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q24
from noma_firmware.rng import below, chance
from noma_firmware.rows import IDLE, action_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_LONGEST = const(1 << 20)

LAYOUT = 1
SETTINGS = (
    ("window", 1, 4, 1, _LONGEST),
    ("doublings", 1, 8, 0, 20),
    ("access", ONE_Q24, ONE_Q24, 16, ONE_Q24),
    ("barring", 1, 16, 0, _LONGEST),
)

_FIRST_WINDOW = const(2)
_DOUBLINGS = const(3)
_ACCESS_Q24 = const(4)
_BARRING = const(5)

_TIMER = const(2)
_WINDOW = const(3)
_SENT = const(4)
_QUEUE = const(5)


def state_words(settings: "Row") -> int:
    return 6


def reset(state: "Row", settings: "Row") -> None:
    """It starts with no wait."""


def elapse(state: "Row", settings: "Row", frames: int) -> None:
    state[_TIMER] = max(state[_TIMER] - frames, 0)


def may_sleep(state: "Row", settings: "Row") -> int:
    return state[_TIMER]


def queue_changed(state: "Row", settings: "Row", packets: int) -> None:
    if packets < state[_QUEUE]:  # The next packet starts afresh, even after one was given up.
        state[_TIMER] = state[_WINDOW] = 0
    state[_QUEUE] = min(packets, _LONGEST)


def choose(state: "Row", settings: "Row") -> int:
    state[_SENT] = 1 if chance(state, settings[_ACCESS_Q24]) else 0
    return 1 + below(state, action_count(settings) - 1) if state[_SENT] else IDLE


def learn(state: "Row", settings: "Row", ack: int) -> None:
    if ack:
        state[_WINDOW] = 0
    elif state[_SENT]:
        first = settings[_FIRST_WINDOW]
        window = state[_WINDOW]
        if window >> settings[_DOUBLINGS] < first:
            state[_WINDOW] = window = min(max(2 * window, first), _LONGEST)
        state[_TIMER] = below(state, window)
    else:
        barring = settings[_BARRING]
        state[_TIMER] = barring * 7 // 10 + below(state, barring * 6 // 10 + 1)
