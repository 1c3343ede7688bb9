"""Confidence-aided stateless Q-learning (Wu, Ko and Tyrrell, Algorithm 3).

state:  2       the last action
        3       t, the frames so far; stops at 2^29
        4       sqrt(2 ln t), Q10, 0..6.4
        5       the t at which that is next worked out
        6...    three tables with a word for each action:
                its value, Q24, -16..20
                1 / sqrt(W), Q14, 2^-10..1; 8 while untried, which outbids any tried action
                W, the times it was taken; stops at 2^20
"""

from noma_firmware.compat import const
from noma_firmware.fixed import isqrt, log_q15
from noma_firmware.rows import action_count
from noma_firmware.values import GAMMA_Q15, argmax, update, value_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

LAYOUT = 1
SETTINGS = value_settings(0, 13326616)  # gamma 0, mu 10^-0.1

_ACTION = const(2)
_FRAMES = const(3)
_WEIGHT_Q10 = const(4)
_REFRESH_AT = const(5)
_VALUES = const(6)

_MAX_FRAMES = const(1 << 29)
_MAX_COUNT = const(1 << 20)
_UNTRIED_Q14 = const(8 << 14)
_ONE_Q28 = const(1 << 28)
_FIRST_ROOTS_Q14 = (16384, 11585, 9459, 8192, 7327, 6688, 6192)


def state_words(settings: "Row") -> int:
    return _VALUES + 3 * action_count(settings)


def name_words(state: "Row", settings: "Row") -> "dict[str, object]":
    actions = action_count(settings)
    return {"value_q24": state[_VALUES : _VALUES + actions], "tries": state[-actions:]}


def reset(state: "Row", settings: "Row") -> None:
    actions = action_count(settings)
    for action in range(actions):
        state[_VALUES + actions + action] = _UNTRIED_Q14


def choose(state: "Row", settings: "Row") -> int:
    """Take the action with the highest upper confidence bound (eqs. 25 and 26)."""
    actions = action_count(settings)
    state[_FRAMES] = min(state[_FRAMES] + 1, _MAX_FRAMES)
    action = argmax(state, settings, _VALUES, _VALUES + actions, state[_WEIGHT_Q10])
    state[_ACTION] = action
    return action


def learn(state: "Row", settings: "Row", ack: int) -> None:
    actions = action_count(settings)
    action = state[_ACTION]
    best_q24 = 0  # Idle's value is never below this.
    if settings[GAMMA_Q15]:
        for other in range(actions):
            best_q24 = max(best_q24, state[_VALUES + other])
    update(state, settings, _VALUES, action, ack, best_q24)

    root_at = _VALUES + actions + action
    count = min(state[root_at + actions] + 1, _MAX_COUNT)
    state[root_at + actions] = count
    # One Newton step from the last root will do, once the first few are past.
    root_q14 = state[root_at] if count > 7 else _FIRST_ROOTS_Q14[count - 1]
    error_q15 = (_ONE_Q28 - root_q14 * root_q14 * count) >> 13
    state[root_at] = root_q14 + ((root_q14 * error_q15) >> 16)

    frames = state[_FRAMES]
    if frames > state[_REFRESH_AT]:  # The root grows so slowly that this keeps it within 0.3%.
        state[_REFRESH_AT] = frames + (frames >> 5)
        state[_WEIGHT_Q10] = isqrt(log_q15(frames + 1 + (frames >> 6)) << 6)
