"""Confidence-aided stateless Q-learning (Wu, Ko and Tyrrell, Algorithm 3).

state:  2       the last action
        3       t, the frames so far; stops at 2^29
        4       sqrt(2 ln t), Q10, 0..6.4
        5...    three tables with a word for each action:
                its value, Q24, -16..20
                1 / sqrt(W), Q14, 2^-10..1; 8 while untried, which outbids any tried action
                W, the times it was taken; stops at 2^20
"""

from noma_firmware.compat import const
from noma_firmware.fixed import isqrt, log_q15
from noma_firmware.rows import action_count
from noma_firmware.values import argmax, update, value_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

SETTINGS = value_settings(0, 13326616)  # gamma 0, mu 10^-0.1

_ACTION = const(2)
_FRAMES = const(3)
_WEIGHT_Q10 = const(4)
_VALUES = const(5)

_MAX_FRAMES = const(1 << 29)
_MAX_COUNT = const(1 << 20)
_UNTRIED_Q14 = const(8 << 14)
_ONE_Q28 = const(1 << 28)
_NEWTON_FROM = const(8)


def state_words(settings: "Row") -> int:
    return _VALUES + 3 * action_count(settings)


def reset(state: "Row", settings: "Row") -> None:
    actions = action_count(settings)
    for action in range(actions):
        state[_VALUES + actions + action] = _UNTRIED_Q14


def choose(state: "Row", settings: "Row") -> int:
    """Take the action with the highest upper confidence bound (eqs. 25 and 26)."""
    actions = action_count(settings)
    frames = min(state[_FRAMES] + 1, _MAX_FRAMES)
    state[_FRAMES] = frames
    # The root moves slowly, so one step towards it each frame keeps up from about frame 15 on.
    weight_q10 = state[_WEIGHT_Q10]
    weight_q10 += ((log_q15(frames) << 6) - weight_q10 * weight_q10 + 4096) >> 13
    state[_WEIGHT_Q10] = weight_q10
    action = argmax(state, settings, _VALUES, _VALUES + actions, weight_q10)
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    actions = action_count(settings)
    action = state[_ACTION]
    update(state, settings, _VALUES, action, ack, _VALUES)

    root_at = _VALUES + actions + action
    count = min(state[root_at + actions] + 1, _MAX_COUNT)
    state[root_at + actions] = count
    if count < _NEWTON_FROM:
        state[root_at] = isqrt(_ONE_Q28 // count)
    else:  # The last root is so near that one Newton step will do.
        root_q14 = state[root_at]
        error_q15 = (_ONE_Q28 - root_q14 * root_q14 * count) >> 13
        state[root_at] = root_q14 + ((root_q14 * error_q15) >> 16)
