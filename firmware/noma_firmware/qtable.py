"""Greedy Q-learning over several states, for the agents q1 and q2.

state:  2       the last action
        3       the Q-learning state in which it was taken
        4...    a block for each Q-learning state:
                0       an action with the highest value
                1       a value that no other action's is above, and that is not above this one's
                2...    each action's value, Q24, -16..20

The first two words of a block spare most steps a search through it.
"""

from noma_firmware.compat import const
from noma_firmware.rows import action_count
from noma_firmware.values import LOWEST, argmax, update

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

ACTION = const(2)
STATE = const(3)
_BLOCKS = const(4)

_LEADER = const(0)
_RIVAL_Q24 = const(1)
_VALUES = const(2)


def block_at(settings: "Row", number: int) -> int:
    """Return the word at which a Q-learning state's block starts."""
    return _BLOCKS + number * (_VALUES + action_count(settings))


def name_words(state: "Row", settings: "Row") -> "dict[str, object]":
    """The values are those of the Q-learning state that it is in."""
    values = block_at(settings, state[STATE]) + _VALUES
    return {"value_q24": state[values : values + action_count(settings)]}


def reset(state: "Row", settings: "Row") -> None:
    """All zeros is the paper's start."""


def choose(state: "Row", settings: "Row") -> int:
    block = block_at(settings, state[STATE])
    action = state[block + _LEADER]
    if state[block + _VALUES + action] == state[block + _RIVAL_Q24]:
        action = argmax(state, settings, block + _VALUES, block + _VALUES, 0)
    state[ACTION] = action
    return action


def learn_and_move(state: "Row", settings: "Row", ack: int, ahead: int) -> None:
    """Learn from the last action, which led to the Q-learning state `ahead`."""
    action = state[ACTION]
    block = block_at(settings, ahead)
    ahead_q24 = state[block + _VALUES + state[block + _LEADER]]
    block = block_at(settings, state[STATE])
    state[STATE] = ahead
    value_q24 = update(state, settings, block + _VALUES, action, ack, ahead_q24)
    if value_q24 > state[block + _RIVAL_Q24]:
        state[block + _LEADER] = action
    elif action == state[block + _LEADER]:
        best_q24 = rival_q24 = LOWEST
        for other in range(action_count(settings)):
            value_q24 = state[block + _VALUES + other]
            rival_q24 = max(rival_q24, min(value_q24, best_q24))
            action = other if value_q24 > best_q24 else action
            best_q24 = max(best_q24, value_q24)
        state[block + _LEADER] = action
        state[block + _RIVAL_Q24] = rival_q24
