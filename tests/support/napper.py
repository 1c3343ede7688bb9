"""An agent whose choices depend on all that it is told: its clock, its sleep and its queue."""

from noma_firmware.rng import below

NAP, CLOCK, PACKETS, NEWS = 2, 3, 4, 5


def state_words(settings):
    return 6


def reset(state, settings):
    pass


def elapse(state, settings, frames):
    state[NAP] = max(state[NAP] - frames, 0)
    state[CLOCK] = (state[CLOCK] + frames) % 1009


def queue_changed(state, settings, packets):
    if packets > state[PACKETS]:
        state[NAP] >>= 1
    state[PACKETS] = packets
    state[NEWS] = (3 * state[NEWS] + state[CLOCK] + packets) % 1009


def may_sleep(state, settings):
    return state[NAP]


def choose(state, settings):
    return (state[NEWS] + state[CLOCK] + below(state, 2)) % (1 + settings[0] * settings[1])


def learn(state, settings, ack):
    state[NAP] = below(state, 3 if ack else 30)
