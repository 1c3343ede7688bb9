"""Runs the frames of one program on several threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from noma_host.jit.stages import Program, Stage


class Team:
    """Runs `stages` in every frame. Those of one list in `at_once` are neighbours, and independent.

    Python hands the work out, at a tenth of a millisecond each time, so the stages must be long.
    """

    def __init__(self, stages: Sequence[Stage], at_once: Sequence[Sequence[Stage]]) -> None:
        lists = {stage: own for own in at_once for stage in own}
        self._turns = [
            [Program([stage]) for stage in own] if own else [Program(list(alone))]
            for own, alone in groupby(stages, lists.get)
        ]

    def run(self, start: int, stop: int) -> None:
        with ThreadPoolExecutor(max(map(len, self._turns))) as pool:
            for frame in range(start, stop):
                for mine, *others in self._turns:
                    begun = [pool.submit(other.run, frame, frame + 1) for other in others]
                    mine.run(frame, frame + 1)
                    for each in begun:
                        each.result()
