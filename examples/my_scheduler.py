"""A scheduler to start from: noma urllc --scheduler examples/my_scheduler.py --frames 20000"""

import numpy as np

BLOCKLENGTH = 100  # Keep it equal to the scenario's.
MARGIN = 4


def schedule(gains, bits):
    """Return each user's sub-channel, and its share of that sub-channel's power.

    gains[user, sub-channel] is the SNR at full power, and bits[user] the size of the packet.
    """
    users, clusters = gains.shape
    order = gains.mean(axis=1).argsort()
    targets = np.expm1(bits * np.log(2) / BLOCKLENGTH + MARGIN / np.sqrt(BLOCKLENGTH))
    subchannels, powers, heard = np.zeros(users, int), np.zeros(users), np.ones(clusters)

    # Deal the users out like cards, weakest first. Each must be heard over those before it.
    for start in range(0, users, clusters):
        dealt = order[start : start + clusters]
        seats = np.arange(len(dealt))
        received = np.maximum(targets[dealt], 1) * heard[seats]
        subchannels[dealt], powers[dealt] = seats, received / gains[dealt, seats]
        heard[seats] += received

    powers = powers.clip(max=1)
    return subchannels, powers / np.bincount(subchannels, powers)[subchannels]
