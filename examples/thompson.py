"""Thompson sampling in fixed point: thompson_draft.py, made fit for a board.

A board has no Beta draw, so a bell of the same mean and variance stands in for it.

state:  2       the last action
        3...    for each sending action, its wins and then its losses, Q8, 0..100
"""

from noma_firmware.fixed import ONE_Q15, isqrt, times
from noma_firmware.rng import draw
from noma_firmware.rows import action_count

SETTINGS = (("memory", ONE_Q15, 32113, 16384, 32440), ("floor", ONE_Q15, 13107, 0, ONE_Q15))
MEMORY_Q15, FLOOR_Q15 = 2, 3
ACTION = 2
ONE_Q8 = 256


def state_words(settings):
    return 1 + 2 * action_count(settings)


def name_words(state, settings):
    return {"wins_q8": state[3::2], "losses_q8": state[4::2]}


def reset(state, settings):
    pass


def sample_q15(state, a_q8, b_q8):
    mean_q15 = (a_q8 << 15) // (a_q8 + b_q8)
    spread_q15 = isqrt(mean_q15 * (ONE_Q15 - mean_q15) // (a_q8 + b_q8 + ONE_Q8) * ONE_Q8)
    bits = draw(state)  # Three uniform numbers in -1..1 add up to a variance of 1.
    bell_q9 = (bits & 1023) + (bits >> 10 & 1023) + (bits >> 20) - 1535
    return mean_q15 + (spread_q15 * bell_q9 >> 9)


def choose(state, settings):
    best_q15, chosen = settings[FLOOR_Q15], 0
    for action in range(1, action_count(settings)):
        drawn = sample_q15(state, ONE_Q8 + state[1 + 2 * action], ONE_Q8 + state[2 + 2 * action])
        if drawn > best_q15:
            best_q15, chosen = drawn, action
    state[ACTION] = chosen
    return chosen


def learn(state, settings, ack):
    wins = 1 + 2 * state[ACTION]
    if state[ACTION]:
        state[wins] = times(state[wins], settings[MEMORY_Q15]) + ONE_Q8 * ack
        state[wins + 1] = times(state[wins + 1], settings[MEMORY_Q15]) + ONE_Q8 * (1 - ack)
