"""From a request to a cell's capacity, and its folder."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from noma_emulator.aloha.scenario import MAX_DEVICES, Devices, Scenario
from noma_emulator.aloha.system import ALOHA
from noma_emulator.config.command import SWEEP_KEYS
from noma_emulator.config.defaults import is_saved
from noma_emulator.config.settings import Real, Settings, validated
from noma_emulator.jobs.workers import Progress
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.shell.request import Request, Source, request_of
from noma_emulator.systems import SYSTEMS
from noma_tools.capacity.answer import answer
from noma_tools.capacity.search import Search
from noma_tools.capacity.served import served
from noma_tools.capacity.sizes import fleet_of
from noma_tools.sweeps.folder import searching_in
from noma_tools.sweeps.points import Points
from noma_tools.sweeps.values import from_percent

KEYS = (*SWEEP_KEYS, "capacity")
_USUAL_STEPS = 20


class Question(Settings):
    """A scenario's `[capacity]` table."""

    share: Annotated[Real, BeforeValidator(from_percent), Field(gt=0, lt=1)] = 0.99
    grow: str | None = None
    max_devices: Devices = MAX_DEVICES

    def search(self, scenario: Scenario, runs: int | None) -> Search:
        fleet = fleet_of(scenario, self.grow)
        return Search(fleet, self.share, runs, max(min(self.max_devices, fleet.most), fleet.least))


def question_of(request: Request, flags: Mapping[str, Any]) -> Question:
    given = {key: value for key, value in flags.items() if value is not None}
    return validated(Question, request.command.capacity | given)


def runs_given(request: Request, runs: int) -> int | None:
    """Return the runs if the user chose them. A saved scenario spells out the default of 1."""
    file = {} if is_saved(request.file) else request.file
    is_written = any("runs" in each for each in (request.flags, file, file.get("override", ())))
    return runs if runs > 1 or is_written else None


def find_capacity(
    request: Request, question: Question, progress: Progress | None
) -> dict[str, Any]:
    scenario, own = request.scenario(ALOHA.resolve), request.command
    search = question.search(scenario, runs_given(request, scenario.runs))
    points = Points(SYSTEMS[ALOHA.name], served, own.out, own.jobs, own.cluster)

    def stepped(share: float) -> None:
        steps = len(search.searched) + len(search.confirmed) + share
        if progress:  # The later steps are the long ones, and their number is not known.
            progress(steps**3 / (steps**3 + (_USUAL_STEPS / 1.5) ** 3))

    if not own.out:
        return points.answers([answer(search)], stepped)[0]
    from noma_tools.reports import report

    table = question.model_dump(exclude_none=True)
    asked = {"scenario": fingerprint(scenario), "runs": search.runs, **question.model_dump()}
    again = scenario.as_saved() | {"capacity": table}
    with searching_in(own.out, "capacity", asked, again, scenario.files()) as result:
        result |= points.answers([answer(search)], stepped)[0]
    report(own.out)
    return result


def capacity(
    scenario: Source = None,
    /,
    *,
    share: float | None = None,
    grow: str | None = None,
    max_devices: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Return what `noma capacity --json` prints.

    `share` is 0.99 by default, and `grow` names the one group that grows. `settings` override the
    scenario file, and may include `jobs`, `cluster` and `out`.
    """
    request = request_of(scenario, settings, has=KEYS)
    question = question_of(request, {"share": share, "grow": grow, "max_devices": max_devices})
    return find_capacity(request, question, progress)
