"""Stay with an action while it works; after too many failures, rest and then try another.

state:  2   the action held, or 0
        3   failures in a row, 0..patience
"""

from noma_firmware.fixed import ONE_Q24
from noma_firmware.rng import below, chance
from noma_firmware.rows import action_count

# name, scale, then the default, lowest and highest value times the scale
SETTINGS = (
    ("patience", 1, 3, 1, 100),
    ("retry", ONE_Q24, ONE_Q24 // 50, 0, ONE_Q24),
)

PATIENCE = 2  # Settings 0 and 1 are the numbers of slots and levels.
RETRY_Q24 = 3

HELD = 2  # State words 0 and 1 are the random generator.
FAILURES = 3


def state_words(settings):
    return 4


def reset(state, settings):
    state[HELD] = 0


def choose(state, settings):
    if not state[HELD] and chance(state, settings[RETRY_Q24]):
        state[HELD] = 1 + below(state, action_count(settings) - 1)
        state[FAILURES] = settings[PATIENCE] - 1  # A new action gets one try.
    return state[HELD]


def learn(state, settings, ack):
    if ack:
        state[FAILURES] = 0
    elif state[HELD]:
        state[FAILURES] += 1
        if state[FAILURES] >= settings[PATIENCE]:
            state[HELD] = 0
