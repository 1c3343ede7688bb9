def state_words(settings):
    return 3


def reset(state, settings):
    state[2] = state[0] % (settings[0] * settings[1])


def choose(state, settings):
    return 1 + state[2]


def learn(state, settings, ack):
    if not ack:
        state[2] = (state[2] + 1 + state[0] % 5) % (settings[0] * settings[1])
