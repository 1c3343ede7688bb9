"""Stateless greedy Q-learning over the sending actions: it is never idle.

An approximation of the woSDC-BAP-QL baseline, built from Wu, Ko and Tyrrell's description.

state:  2       the last action
        3...    each action's value, Q24, -16..1; idle's stays at -32
"""

from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q24
from noma_firmware.rows import IDLE, action_count
from noma_firmware.values import argmax, update, value_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_ALPHA, _, _MU = value_settings(0, ONE_Q24)
LAYOUT = 1
SETTINGS = (_ALPHA, ("gamma", 1, 0, 0, 0), _MU)  # There is no next state to discount.

_ACTION = const(2)
_VALUES = const(3)


def state_words(settings: "Row") -> int:
    return _VALUES + action_count(settings)


def name_words(state: "Row", settings: "Row") -> "dict[str, object]":
    return {"value_q24": state[_VALUES + 1 :]}


def reset(state: "Row", settings: "Row") -> None:
    state[_VALUES + IDLE] = -32 * ONE_Q24


def choose(state: "Row", settings: "Row") -> int:
    state[_ACTION] = argmax(state, settings, _VALUES, _VALUES, 0)
    return state[_ACTION]


def learn(state: "Row", settings: "Row", ack: int) -> None:
    update(state, settings, _VALUES, state[_ACTION], ack, 0)
