"""Q-learning whose state is the last action (Wu, Ko and Tyrrell, Algorithm 2).

state:  as in qtable.py. A Q-learning state is the action that led to it.
"""

from noma_firmware import qtable
from noma_firmware.rows import action_count
from noma_firmware.values import value_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

LAYOUT = 1
SETTINGS = value_settings(1638, 16777)  # gamma 0.05, mu 0.001

name_words = qtable.name_words
reset = qtable.reset
choose = qtable.choose


def state_words(settings: "Row") -> int:
    return qtable.block_at(settings, action_count(settings))


def learn(state: "Row", settings: "Row", ack: int) -> None:
    qtable.learn_and_move(state, settings, ack, state[qtable.ACTION])  # eq. 23
