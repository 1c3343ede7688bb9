"""A scheduled user, which is told where and how loudly to send.

state:     0, 1     the random generator
           2        the last grant: sub-channel << 13 | power share, Q12
           3        the ACKs so far, modulo 2^24
settings:  0, 1     the fewest and the most bits in a packet
"""

from noma_firmware.compat import const
from noma_firmware.packets import next_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

WORDS = const(4)
SHARE_BITS = const(13)
MOST_ACKS = const(0xFFFFFF)

GRANT = const(2)
ACKS = const(3)


def state_words(settings: "Row") -> int:
    return WORDS


def learn(state: "Row", settings: "Row", ack: int) -> None:
    state[ACKS] = (state[ACKS] + ack) & MOST_ACKS


def choose(state: "Row", settings: "Row", grant: int) -> int:
    """Take a grant, and return the size of the packet that is sent in it. 0 is no grant."""
    if not grant:
        return 0
    state[GRANT] = grant
    return next_size(state, settings[0], settings[1])
