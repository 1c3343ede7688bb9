"""Q-learning whose state is the last action and how it changed (Wu, Ko and Tyrrell, Algorithm 1).

state:  as in qtable.py. A Q-learning state is 4 * the action that led to it, plus 2 if that changed
        the slot, plus 1 if it changed the level.
"""

from noma_firmware import qtable
from noma_firmware.rows import LEVELS, action_count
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
    return qtable.block_at(settings, 4 * action_count(settings))


def learn(state: "Row", settings: "Row", ack: int) -> None:
    levels = settings[LEVELS]
    action = state[qtable.ACTION]
    before = state[qtable.STATE] >> 2
    # Eqs. 20 to 22. Idle has a slot of its own, which is 0 here, and a level of its own.
    slot = (action + levels - 1) // levels
    slot_before = (before + levels - 1) // levels
    new_level = action - before != (slot - slot_before) * levels
    new_level |= (action == 0) != (before == 0)
    qtable.learn_and_move(state, settings, ack, 4 * action + 2 * (slot != slot_before) + new_level)
