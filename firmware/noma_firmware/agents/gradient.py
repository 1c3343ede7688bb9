"""Stateless gradient ascent on a mixed strategy x: x += alpha * reward * (action taken - x).

An approximation of the RL-NORA gradient baseline, built from Wu, Ko and Tyrrell's description.
The reward is 1 for an ACK, -mu for a failure and 0 for idle.

state:  2       the last action
        3...    each action's probability, Q24; they add up to exactly 1
"""

from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q15, ONE_Q24, times
from noma_firmware.rng import draw
from noma_firmware.rows import action_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

LAYOUT = 1
SETTINGS = (("alpha", ONE_Q15, 3277, 1, ONE_Q15), ("mu", ONE_Q15, ONE_Q15, 0, ONE_Q15))

_ALPHA_Q15 = const(2)
_MU_Q15 = const(3)

ACTION = const(2)
_STRATEGY = const(3)


def state_words(settings: "Row") -> int:
    return _STRATEGY + action_count(settings)


def name_words(state: "Row", settings: "Row") -> "dict[str, object]":
    return {"probability_q24": state[_STRATEGY:]}


def reset(state: "Row", settings: "Row") -> None:
    actions = action_count(settings)
    for action in range(actions):
        state[_STRATEGY + action] = (ONE_Q24 + action) // actions


def choose(state: "Row", settings: "Row") -> int:
    left_q24 = draw(state) >> 6
    action = 0
    for passed in range(action_count(settings)):
        left_q24 -= state[_STRATEGY + passed]
        action += left_q24 >= 0
    state[ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    action = state[ACTION]
    own_q24 = state[_STRATEGY + action]
    # A failure's step is cut short where it would take the action's probability below 0.
    loss_q15 = min(times(settings[_MU_Q15], settings[_ALPHA_Q15]), own_q24 >> 9)
    step_q15 = -settings[_ALPHA_Q15] if ack else loss_q15 if action else 0
    rest_q24 = ONE_Q24
    for other in range(action_count(settings)):
        share_q24 = state[_STRATEGY + other]
        share_q24 += times(share_q24, step_q15)
        state[_STRATEGY + other] = share_q24
        rest_q24 -= share_q24
    state[_STRATEGY + action] += rest_q24
