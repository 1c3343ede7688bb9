"""Thompson sampling, as a draft in floats. thompson.py is the same in fixed point.

Draw each action's chance of an ACK from its Beta posterior. Take the best, or stay idle if even
that is below `floor`. An action's counts fade by `memory` each time that it is taken.

state:  2       the last action
        3...    for each sending action, its wins and then its losses
"""

from noma_firmware.draft import beta
from noma_firmware.rows import action_count

ROW_TYPE = "d"
SETTINGS = (("memory", 0.98, 0.5, 0.99), ("floor", 0.4, 0.0, 1.0))  # name, default, lowest, highest
MEMORY, FLOOR = 2, 3
ACTION = 2


def state_words(settings):
    return 1 + 2 * action_count(settings)


def name_words(state, settings):
    return {"wins": state[3::2], "losses": state[4::2]}


def reset(state, settings):
    pass


def choose(state, settings):
    best, chosen = settings[FLOOR], 0
    for action in range(1, action_count(settings)):
        sample = beta(state, 1 + state[1 + 2 * action], 1 + state[2 + 2 * action])
        if sample > best:
            best, chosen = sample, action
    state[ACTION] = chosen
    return chosen


def learn(state, settings, ack):
    wins = 1 + 2 * int(state[ACTION])
    if state[ACTION]:
        state[wins] = state[wins] * settings[MEMORY] + ack
        state[wins + 1] = state[wins + 1] * settings[MEMORY] + 1 - ack
