"""The search: scouts over the whole space, generations from the best of them, and a final.

Each round has a seed of its own, so that the values cannot fit one seed's places and fades. Only
figures of one round are ever compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from noma_emulator.jobs.workers import Progress
from noma_host.errors import InputError
from noma_tools.sweeps.points import other_seed
from noma_tools.tuning.goal import WORST, Figures, Goal
from noma_tools.tuning.judge import CONFIRMING, Judge, Stage
from noma_tools.tuning.sampler import Sampler
from noma_tools.tuning.space import Space, Values

CONFIRMATION = Stage(CONFIRMING, times=4)
_FINAL = Stage("final", times=4)
_SCOUTS = 12
_MOST_KEYS_TO_SCOUT = 4
"""With more keys, random values are nearly always poor, and slow to run."""
_LAST_ROUNDS = 3
"""The winners of so many rounds go to the final."""
_MOST_FINALISTS = _LAST_ROUNDS + 3


@dataclass
class Search:
    space: Space
    goal: Goal
    judge: Judge
    budget: int
    progress: Progress | None

    history: list[dict[str, Any]] = field(default_factory=list)
    _spent: int = 0
    """In sets of values, at the usual runs."""

    def judged(self, candidates: Sequence[Values], stage: Stage) -> list[list[Figures] | str]:
        before, cost = self._spent, len(candidates) * stage.times
        whole = self.budget + _MOST_FINALISTS * _FINAL.times + 2 * CONFIRMATION.times
        self._spent += cost

        def tick(share: float) -> None:
            if self.progress:
                self.progress((before + share * cost) / whole)

        return self.judge(candidates, stage, tick)

    def _order(self, results: Sequence[list[Figures] | str]) -> list[int]:
        ranks = [WORST if isinstance(each, str) else self.goal.rank(each) for each in results]
        return sorted(range(len(ranks)), key=ranks.__getitem__)

    def _play(self, candidates: Sequence[Values], number: int) -> list[list[Figures] | str]:
        """Run some of a round's candidates, and note them."""
        results = self.judged(candidates, Stage(f"round {number}"))
        for values, result in zip(candidates, results, strict=True):
            row = {"round": number, "values": values, "value": None, "holds": False, "error": None}
            if isinstance(result, str):
                row |= {"error": result}
            else:
                self.goal.check(result)
                row |= {"value": self.goal.value(result), "holds": not self.goal.failing(result)}
            self.history.append(row)
        return results

    def _scouted(self, start: Values, seed: int) -> Values:
        """Return the best of the start and of some values spread over all the ranges."""
        results, keys = self._play([start], 0), len(self.space.ranges)
        is_lost = self.history[0]["value"] is None
        count = min(_SCOUTS, self.budget // 3) * (keys <= _MOST_KEYS_TO_SCOUT or is_lost)
        steps = np.tile((np.arange(count) + 0.5) / max(count, 1), (keys, 1))
        positions = np.random.default_rng(seed).permuted(steps, axis=1).T
        scouts = [self.space.values_at(each) for each in positions]
        return [start, *scouts][self._order(results + self._play(scouts, 0))[0]]

    def winner(self) -> tuple[Values, float | None]:
        """Return the best values, and their figure on the runs that they were chosen by."""
        space, start = self.space, self.space.start()
        seed = other_seed(space.cases[0].scenario.as_table()["seed"], "sampler")
        scout = self._scouted(start, seed)
        sampler = Sampler(np.array([r.position_of(scout[r.key]) for r in space.ranges]), seed)
        winners: list[Values] = []
        leaders = []
        while count := min(sampler.size, self.budget - len(self.history)):
            positions = sampler.ask(count)
            candidates = [space.values_at(each) for each in positions]
            sampler.tell(order := self._order(self._play(candidates, len(winners) + 1)))
            winners.append(candidates[order[0]])
            leaders.append(positions[order[: -(-count // 2)]])
        # The mean of the late leaders is free of much of the noise that picked each of them.
        mean = [space.values_at(np.vstack(leaders[-2:]).mean(axis=0))] if leaders else []
        finalists = [start, *mean, *winners[-_LAST_ROUNDS:], scout]
        results = self.judged(finalists, _FINAL)
        best = self._order(results)[0]
        if isinstance(result := results[best], str):
            raise InputError(f"none of the values that were tried makes a scenario: {result}")
        return finalists[best], self.goal.value(result)
