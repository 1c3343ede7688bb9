"""Greedy Q-learning over several states, for the agents q1 and q2.

state:  2       the last action
        3       the Q-learning state in which it was taken
        4...    a block for each Q-learning state:
                0       an action with the highest value
                1       the highest value among the other actions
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
_RUNNER_UP_Q24 = const(1)
_VALUES = const(2)


def block_at(settings: "Row", number: int) -> int:
    """Return the word at which a Q-learning state's block starts."""
    return _BLOCKS + number * (_VALUES + action_count(settings))


def reset(state: "Row", settings: "Row") -> None:
    """All zeros is the paper's start."""


def choose(state: "Row", settings: "Row") -> int:
    block = block_at(settings, state[STATE])
    action = state[block + _LEADER]
    if state[block + _VALUES + action] == state[block + _RUNNER_UP_Q24]:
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
    if action != state[block + _LEADER] or value_q24 < state[block + _RUNNER_UP_Q24]:
        best_q24 = runner_up_q24 = LOWEST  # Plain reductions, which a compiler can vectorise.
        for other in range(action_count(settings)):
            best_q24 = max(best_q24, state[block + _VALUES + other])
        ties = leader = 0
        for other in range(action_count(settings)):
            value_q24 = state[block + _VALUES + other]
            ties += value_q24 == best_q24
            leader = max(leader, other if value_q24 == best_q24 else 0)
            runner_up_q24 = max(runner_up_q24, LOWEST if value_q24 == best_q24 else value_q24)
        state[block + _LEADER] = leader
        state[block + _RUNNER_UP_Q24] = best_q24 if ties > 1 else runner_up_q24
