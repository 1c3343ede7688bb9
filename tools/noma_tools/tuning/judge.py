"""Runs sets of values in every scenario, on the seed of one stage of the search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from noma_emulator.config.resolved import Resolved
from noma_emulator.jobs.workers import Progress
from noma_host.errors import InputError
from noma_tools.capacity.answer import answer
from noma_tools.capacity.running import Question
from noma_tools.sweeps.points import Asking, Points, other_seed
from noma_tools.tuning.goal import Figures
from noma_tools.tuning.space import Case, Values

CAPACITY = ("capacity", "capacity.load")
CONFIRMING = "confirm the winner"

_USUAL_RUNS = 8


@dataclass(frozen=True)
class Stage:
    purpose: str
    """Each purpose has a seed of its own."""
    times: int = 1
    """The multiple of the usual runs."""


@dataclass(frozen=True)
class Judge:
    cases: list[Case]
    runs: list[int | None]
    """Of each case, where the user chose them."""
    points: Points
    capacity: Question | None
    """If it is given, all figures are those at the capacity."""

    def scenarios(self, values: Values, stage: Stage) -> list[Resolved]:
        return [
            case.with_values(
                values,
                seed=other_seed(case.scenario.as_table()["seed"], stage.purpose),
                runs=stage.times * (runs or _USUAL_RUNS),
            )
            for case, runs in zip(self.cases, self.runs, strict=True)
        ]

    def _figures(self, scenario: Any, stage: Stage) -> Asking[Figures]:
        if not self.capacity:
            figures: Figures = (yield scenario)["figures"]
            return figures
        search = self.capacity.search(scenario, scenario.runs)
        if stage.purpose == CONFIRMING:
            found = yield from answer(search)
            size, interval, records = found["devices"], found["devices_interval"], search.confirmed
        else:
            size, interval, records = (yield from search.find()), None, search.searched
        record = records[max(size, search.fleet.least)]
        each = record["load"] / size if size else 0
        loads = interval and [end and end * each for end in interval]
        own = {"value": size, "interval": interval}, {"value": size * each, "interval": loads}
        return {**record["figures"], **dict(zip(CAPACITY, own, strict=True))}

    def __call__(
        self, candidates: Sequence[Values], stage: Stage, progress: Progress | None
    ) -> list[list[Figures] | str]:
        """Return each candidate's figures in each scenario, or why it makes no scenario."""
        askers, refusals = [], {}
        for number, values in enumerate(candidates):
            try:
                scenarios = self.scenarios(values, stage)
                for each in () if self.points.cluster else scenarios:
                    self.points.system.plan(each, 1)
            except InputError as error:
                refusals[number] = str(error)
            else:
                askers += [self._figures(each, stage) for each in scenarios]
        answers = iter(self.points.answers(askers, None if self.capacity else progress))
        if progress:
            progress(1)
        return [
            refusals.get(number) or [next(answers) for _ in self.cases]
            for number in range(len(candidates))
        ]
