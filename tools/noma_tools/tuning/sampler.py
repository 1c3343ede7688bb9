"""Proposes positions in the unit cube a generation at a time, with Optuna's CMA-ES."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from noma_host.arrays import Floats
from noma_host.errors import InputError

_LEAST_GENERATION = 8
_OFF_THE_EDGE = 0.1


def optuna_or_refusal() -> Any:
    try:
        import cmaes  # noqa: F401
        import optuna
    except ModuleNotFoundError:
        raise InputError('noma tune needs the extra: pip install "noma-aloha[tune]"') from None
    return optuna


class Sampler:
    """Optuna starts from the middle of each range, so each is bent to have `centre` there.

    CMA-ES reads only the order within a generation. So each generation may run on its own seed.
    """

    def __init__(self, centre: Floats, seed: int) -> None:
        optuna = optuna_or_refusal()
        self.size = max(_LEAST_GENERATION, 4 + int(3 * math.log(len(centre))))
        self._centre = np.clip(centre, _OFF_THE_EDGE, 1 - _OFF_THE_EDGE)
        unit = optuna.distributions.FloatDistribution(0, 1)
        self._space = {f"{index:03}": unit for index in range(len(centre))}
        sampler = optuna.samplers.CmaEsSampler(seed=seed % (1 << 32), popsize=self.size)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        # Until one trial is complete, Optuna would sample at random.
        first = {"params": dict.fromkeys(self._space, 0.5), "distributions": self._space}
        self._study.add_trial(optuna.trial.create_trial(**first, value=0))
        self._asked: list[Any] = []

    def ask(self, count: int) -> Floats:
        self._asked = [self._study.ask(self._space) for _ in range(count)]
        raw = np.array([[trial.params[name] for name in self._space] for trial in self._asked])
        room = np.where(raw < 0.5, self._centre, 1 - self._centre)
        positions: Floats = self._centre + (2 * raw - 1) * room
        return positions

    def tell(self, order: Sequence[int]) -> None:
        """Take the numbers of the positions that were last asked for, best first."""
        for place, number in enumerate(order):
            self._study.tell(self._asked[number], place)
