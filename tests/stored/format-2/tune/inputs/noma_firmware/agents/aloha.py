"""Slotted NOMA-ALOHA: with probability p, send in a random slot at a random level.

An approximation of the slotted NORA baseline, built from Wu, Ko and Tyrrell's description.

state:  only the random generator
"""

from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q24
from noma_firmware.rng import below, chance
from noma_firmware.rows import IDLE, action_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

LAYOUT = 1
SETTINGS = (("p", ONE_Q24, 5872026, 0, ONE_Q24),)  # 0.35, the best in the paper's cell

_P_Q24 = const(2)


def state_words(settings: "Row") -> int:
    return 2


def reset(state: "Row", settings: "Row") -> None:
    """It keeps nothing."""


def choose(state: "Row", settings: "Row") -> int:
    if chance(state, settings[_P_Q24]):
        return 1 + below(state, action_count(settings) - 1)
    return IDLE


def learn(state: "Row", settings: "Row", ack: int) -> None:
    """It learns nothing."""
