"""The paper's system in plain floating point, written from its equations and from nothing else."""

import math

import numpy as np

POWERS = (0.04, 0.16, 0.8)
THRESHOLD = 10**-0.3


def meets_both_conditions(n, choices, gains, powers=POWERS, threshold=THRESHOLD):
    """Conditions 1 and 2 for device n. A choice is (slot, level), or None for idle."""
    slot, own_level = choices[n]
    others = [(c[1], g) for c, g in zip(choices, gains, strict=True) if c and c[0] == slot]
    for level in range(own_level, len(powers)):
        here = [gain for used, gain in others if used == level]
        interference = sum(powers[used] * gain for used, gain in others if used < level)
        if len(here) > 1 or (here and powers[level] * here[0] / (interference + 1) < threshold):
            return False
    return True


def passes_strongest_first(n, choices, gains, powers=POWERS, threshold=THRESHOLD, residue=0):
    """Whether device n, and each stronger one in its slot, is decoded over all weaker ones."""
    ranked = sorted(
        (powers[choice[1]] * gain, other)
        for other, (choice, gain) in enumerate(zip(choices, gains, strict=True))
        if choice and choice[0] == choices[n][0]
    )
    signals = [signal for signal, _ in ranked]
    return all(
        signals[k] >= threshold * (1 + sum(signals[:k]) + residue * sum(signals[k + 1 :]))
        for k in range([other for _, other in ranked].index(n), len(ranked))
    )


def chance_of_decoding(level, means):
    """One packet on each level of `means`, which maps a level to its mean received power."""
    c, p = 0.0, 1.0
    for used in sorted(means, reverse=True):
        p /= 1 + c * means[used]
        if used >= level:
            c += THRESHOLD * (c + 1 / means[used])
    return p * math.exp(-c)


def _acks(actions, gains, slots):
    """actions and gains are [run, device]."""
    runs = len(actions)
    cells = (np.arange(runs)[:, None] * (1 + 3 * slots) + actions).ravel()
    size = runs * (1 + 3 * slots)
    counts, sums = (
        np.bincount(cells, weights, size).reshape(runs, -1)[:, 1:].reshape(runs, slots, 3)
        for weights in (None, gains.ravel())
    )
    power = sums * POWERS
    sinr = power / (1 + power.cumsum(axis=2) - power)
    harmless = (counts == 0) | ((counts == 1) & (sinr >= THRESHOLD))
    decoded = np.logical_and.accumulate(harmless[..., ::-1], axis=2)[..., ::-1]
    table = np.hstack([np.zeros((runs, 1), bool), decoded.reshape(runs, -1)])
    return np.take_along_axis(table, actions, axis=1)


def success_rates(agent, mean_gains, slots, frames, alpha=0.1, gamma=None, mu=None, seed=0):
    """Algorithms 1 to 3, for mean gains [run, device]."""
    random = np.random.default_rng(seed)
    gamma = (0.0 if agent == "ucb" else 0.05) if gamma is None else gamma
    mu = (10**-0.1 if agent == "ucb" else 1e-3) if mu is None else mu
    size, count = mean_gains.size, 1 + 3 * slots
    q = np.zeros((size, {"ucb": 1, "q2": count, "q1": 4 * count}[agent], count))
    taken = np.zeros((size, count))
    everyone, state, before, wins = np.arange(size), *np.zeros((3, size), int)
    slot_of = np.array([0] + [1 + a // 3 for a in range(3 * slots)])
    level_of = np.array([0] + [1 + a % 3 for a in range(3 * slots)])
    for t in range(1, frames + 1):
        scores = q[everyone, state]
        if agent == "ucb":
            bonus = np.sqrt(2 * math.log(t) / np.maximum(taken, 1))
            scores = np.where(taken > 0, scores + bonus, np.inf)
        tied = scores == scores.max(axis=1, keepdims=True)
        action = (tied * (1 + random.random(tied.shape))).argmax(axis=1)
        taken[everyone, action] += 1
        gains = mean_gains * random.exponential(size=mean_gains.shape)
        ack = _acks(action.reshape(mean_gains.shape), gains, slots).ravel()
        reward = np.where(ack, 1.0, np.where(action > 0, -mu, 0.0))
        changes = 2 * (slot_of[action] != slot_of[before]) + (level_of[action] != level_of[before])
        ahead = {"ucb": state, "q2": action, "q1": 4 * action + changes}[agent]
        error = reward + gamma * q[everyone, ahead].max(axis=1) - q[everyone, state, action]
        q[everyone, state, action] += alpha * error
        state, before, wins = ahead, action, wins + ack
    return wins.reshape(mean_gains.shape) / frames
