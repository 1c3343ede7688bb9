"""A run in which a user's policy stands in for the scheduler, an action for each frame."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.config.keys import needing
from noma_emulator.urllc.result import Result
from noma_emulator.urllc.scenario import Scenario
from noma_emulator.urllc.scoring import Scoring
from noma_host.jit.stages import Program, Stage, take_over
from noma_host.urllc import blind
from noma_host.urllc.block import Block
from noma_host.urllc.given import Given
from noma_host.urllc.learning.training import pay
from noma_host.urllc.learning.walk import Walk


class Episode:
    """A frame is open until the last has been stepped.

    Before a step, a blind policy sets `walk.action` to a feasible move, and another fills `wishes`.
    """

    def __init__(self, scenario: Scenario, run: int, is_blind: bool, reward: str) -> None:
        self._arguments = scenario, run, is_blind, reward
        like = {"scheduler": "random" if is_blind else "greedy", "trained": None}
        granting = self._by_moves if is_blind else self._by_wishes
        self._opening = Program([])
        self.scoring = Scoring(scenario.model_copy(update=like), run, granting=granting, rows=1)
        self._reward, sums = np.zeros(1), np.array([0, 0, np.inf])
        scores, papers = self.scoring.block.scores, int(reward == "paper")
        paying = Stage(pay, papers=papers, scores=scores, reward=self._reward, sums=sums)
        self._paying = Program([paying])
        self._open()

    def _by_moves(self, block: Block) -> Program:
        self.walk = walk = Walk(block)
        self._opening = Program([walk.restart()])
        return Program([walk.move(), *blind.noma(block, walk.counts)])

    def _by_wishes(self, block: Block) -> Program:
        self.wishes = np.zeros((block.cell.users, block.cell.subchannels + 1))
        given = Given(block)
        return Program([given.following(self.wishes), given.granting])

    @property
    def is_over(self) -> bool:
        return self.scoring.frame == self.scoring.scenario.frames

    def _open(self) -> None:
        self.scoring.draw(self.scoring.frame + 1)
        self._opening.run(0, 1)

    def step(self) -> float:
        """Grant and score the open frame, and return its reward."""
        self.scoring.grant()
        self.scoring.decode()
        self._paying.run(0, 1)
        if not self.is_over:
            self._open()
        return float(self._reward[0])

    def result(self, policy: str) -> Result:
        """Return the result so far. The time that the policy took is not known."""
        result = self.scoring.result()
        dropped = {"as_published", *needing({"scheduler"}, Scenario)}
        table, defaults = (
            {key: value for key, value in each.items() if key not in dropped}
            for each in (result.scenario, result.defaults or {})
        )
        defaults.pop("scheduler", None)
        table |= {"scheduler": policy, "runs": 1}
        return replace(result, scenario=table, defaults=defaults, decision_us=np.array([np.nan]))

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.scoring.frame, self.scoring.arrays(), self._paying.arrays()
        return Episode, self._arguments, state

    def __setstate__(self, state: tuple[int, list[NDArray[Any]], list[NDArray[Any]]]) -> None:
        self.scoring.take_over(*state[:2])
        take_over(self._paying.arrays(), state[2])
