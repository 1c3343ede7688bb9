"""The numbers that define a scheduled cell and a learner. This imports no compiler."""

from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

from noma_host.arrays import Floats

MIN_CLUSTER = 2
MAX_USERS = 10_000
FRAMES_IN_A_PLACE = 500
"""Scored frames after which the users get new places."""

DEEP = "deep-sarsa-lambda"
TABLES = ("q", "sarsa", "sarsa-lambda")
LEARNERS = (*TABLES, DEEP)
AWARE = ("greedy", "oma-aware", "bound")
"""These see each frame's gains and packet sizes."""
ORTHOGONAL = ("oma", "oma-weak", "oma-aware", "bound")
"""Under these, no user hears another."""
SCHEDULERS = ("greedy", "random", "balanced", *LEARNERS, *ORTHOGONAL)


def sees_gains(scheduler: str) -> bool:
    """Return whether a scheduler is among `AWARE`, or a user's own."""
    return scheduler in AWARE or scheduler not in SCHEDULERS


def can_train_deep() -> bool:
    """Return whether the extra that the network needs is installed."""
    return all(map(find_spec, ("jax", "optax")))


@dataclass(frozen=True)
class Cell:
    users: int
    subchannels: int
    cluster_cap: int
    blocklength: int
    min_bits: int
    max_bits: int
    independent_fading: bool
    inner_radius_m: float
    outer_radius_m: float
    path_loss_exponent: float
    unit_gain: float
    """The mean SNR at 1 m and full power."""

    @property
    def actions(self) -> int:
        """Return the number of moves between two clusters, plus one for doing nothing."""
        return 1 + self.subchannels * (self.subchannels - 1)

    def log_ways(self) -> Floats:
        """Return [s, n]: ln of the number of ways to put n users on sub-channels s and above.

        An entry sums a window of the next row, which is a difference of two running sums. That is
        precise only where the row rises. A row is symmetric, so the rest is its mirror image.
        """
        cap = self.cluster_cap
        log_ways = np.full((self.subchannels + 1, self.users + 1), -np.inf)
        log_ways[-1, 0] = 0.0
        for s in reversed(range(self.subchannels)):
            least, most = (size * (self.subchannels - s) for size in (MIN_CLUSTER, cap))
            rising = np.arange(least, min((least + most) // 2, self.users) + 1)
            falling = np.arange(least + len(rising), min(most, self.users) + 1)
            sums = np.logaddexp.accumulate(np.r_[np.full(cap + 1, -np.inf), log_ways[s + 1]])
            through, before = sums[rising + cap + 1 - MIN_CLUSTER], sums[rising]
            log_ways[s, rising] = through + np.log1p(-np.exp(before - through))
            log_ways[s, falling] = log_ways[s, least + most - falling]
        return log_ways

    def states(self) -> float:
        """Return the number of feasible cluster counts, or 1e300 if there are more."""
        return float(np.rint(np.exp(min(self.log_ways()[0, -1], np.log(1e300)))))

    def layers(self, hidden: int) -> list[tuple[int, int]]:
        """Return the shape of each of the network's matrices, whose last row is the bias."""
        widths = self.subchannels, hidden, hidden, self.actions
        return [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]


@dataclass(frozen=True)
class Learning:
    """A learner's settings, which docs/urllc.md describes."""

    reward: str
    episodes: int
    steps: int
    discount: float
    epsilon: float
    epsilon_decay: float
    trace_decay: float
    step_size: float
    hidden: int
    learning_rate: float
    final_learning_rate: float
    memory: int
    batch: int
    update_every: int
    target_every: int

    def epsilon_in(self, episode: int) -> float:
        """Return epsilon, which falls in a line from 1 over a share of the episodes."""
        span = self.epsilon_decay * self.episodes
        left = 1 - episode / span if episode < span else 0.0
        return self.epsilon + (1 - self.epsilon) * left
