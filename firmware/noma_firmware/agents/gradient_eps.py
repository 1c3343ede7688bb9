"""The `gradient` agent, which with probability epsilon takes any action at random.

An approximation of the RL-NORA epsilon-gradient baseline, built from Wu, Ko and Tyrrell's
description.

state:  as in gradient.py
"""

from noma_firmware.agents import gradient
from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q24
from noma_firmware.rng import below, chance
from noma_firmware.rows import action_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

LAYOUT = 1
SETTINGS = gradient.SETTINGS + (("epsilon", ONE_Q24, 167772, 0, ONE_Q24),)

_EPSILON_Q24 = const(4)

state_words = gradient.state_words
name_words = gradient.name_words
reset = gradient.reset
learn = gradient.learn
_choose_by_strategy = gradient.choose


def choose(state: "Row", settings: "Row") -> int:
    action = _choose_by_strategy(state, settings)
    if chance(state, settings[_EPSILON_Q24]):
        action = below(state, action_count(settings))
        state[gradient.ACTION] = action
    return action
