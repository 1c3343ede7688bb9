"""Q-learning whose state is the last action and how it changed (Wu, Ko and Tyrrell, Algorithm 1).

state:  2       the last action
        3       the Q-learning state in which it was taken: 4 * the action before, plus 2 if that
                changed the slot, plus 1 if it changed the level
        4...    a value for each state and action, Q24, -16..20
"""

from noma_firmware.compat import const
from noma_firmware.rows import LEVELS, action_count
from noma_firmware.values import argmax, update, value_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

SETTINGS = value_settings(1638, 16777)  # gamma 0.05, mu 0.001

_ACTION = const(2)
_STATE = const(3)
_VALUES = const(4)


def state_words(settings: "Row") -> int:
    return _VALUES + 4 * action_count(settings) * action_count(settings)


def reset(state: "Row", settings: "Row") -> None:
    """All zeros is the paper's start."""


def choose(state: "Row", settings: "Row") -> int:
    actions = action_count(settings)
    table = _VALUES + state[_STATE] * actions
    state[_ACTION] = argmax(state, settings, table, table, 0)
    return state[_ACTION]


def learn(state: "Row", settings: "Row", ack: int) -> None:
    actions = action_count(settings)
    levels = settings[LEVELS]
    action = state[_ACTION]
    before = state[_STATE] >> 2
    # Eqs. 20 to 22. Idle has a slot of its own, which is -1 here, and a level of its own.
    new_slot = (action - 1) // levels != (before - 1) // levels
    new_level = (action % levels != before % levels) | ((action == 0) != (before == 0))
    ahead = 4 * action + 2 * new_slot + new_level
    table = _VALUES + state[_STATE] * actions
    update(state, settings, table, action, ack, _VALUES + ahead * actions)
    state[_STATE] = ahead
