"""From a request to the best values, and their folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from noma_emulator.aloha.system import ALOHA
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import (
    ANY_CASE,
    ONE_OR_MORE,
    Settings,
    Table,
    Whole,
    normal_key,
    normalised,
    validated,
)
from noma_emulator.jobs.workers import Progress
from noma_emulator.results import ledger, store
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.shell.request import Request, request_of
from noma_host.errors import InputError
from noma_tools.capacity import running as capacity
from noma_tools.capacity.served import served
from noma_tools.reports import report
from noma_tools.sweeps.figures import figures_of
from noma_tools.sweeps.folder import searching_in
from noma_tools.sweeps.grid import LABEL, make_grid
from noma_tools.sweeps.inputs import files_of, inputs_of
from noma_tools.sweeps.points import Points
from noma_tools.tuning.answer import answer, best_file
from noma_tools.tuning.goal import Goal, constraint_of
from noma_tools.tuning.judge import CAPACITY, Judge
from noma_tools.tuning.keys import find
from noma_tools.tuning.sampler import optuna_or_refusal
from noma_tools.tuning.search import Search
from noma_tools.tuning.space import space_of

KEYS = (*capacity.KEYS, "tune")
MAX_BUDGET = 20_000
_BUDGET_FOR_A_KEY = 30


class Question(Settings):
    """A scenario's `[tune]` table."""

    search: Table = Field(default_factory=dict)
    maximize: str | None = None
    minimize: str | None = None
    require: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    combine: Annotated[Literal["mean", "worst"], ANY_CASE] = "mean"
    budget: Annotated[Whole, Field(ge=2, le=MAX_BUDGET)] | None = None

    def goal(self) -> Goal:
        if bool(self.maximize) == bool(self.minimize):
            raise InputError("name one figure, with --maximize FIGURE or --minimize FIGURE")
        figure, sign = normal_key(self.maximize or self.minimize or ""), 1 if self.maximize else -1
        return Goal(figure, sign, tuple(map(constraint_of, self.require)), self.combine)


def question_of(request: Request, flags: Mapping[str, Any]) -> Question:
    """A flag replaces the file's value. A searched key joins the file's."""
    given = normalised({key: value for key, value in flags.items() if value not in (None, ())})
    file = dict(request.command.tune)
    if given.keys() & {"maximize", "minimize"}:
        file |= {"maximize": None, "minimize": None}
    if isinstance(file.get("search"), dict) and isinstance(given.get("search"), dict):
        given["search"] = file["search"] | given["search"]
    return validated(Question, file | given)


def joined(requests: Sequence[Request]) -> Request:
    """Return one request, with a variant for each of several files. The first has the goal."""
    first, variants = requests[0], []
    for each in requests:
        if each.file.keys() & {"vary", "variant", "override"} and len(requests) > 1:
            raise InputError(f"{each.source} holds several scenarios itself. Tune it alone.")
        own = {key: value for key, value in each.file.items() if key not in first.flags}
        variants.append({LABEL: str(each.source)} | own)
    return replace(first, file={"variant": variants}) if len(requests) > 1 else first


def _write_best(folder: Path, scenarios: Sequence[Resolved]) -> None:
    texts = [store.scenario_text(each.as_saved(), each.files()) for each in scenarios]
    with ledger.locked(folder) as written:
        written.write({best_file(number): text for number, text in enumerate(texts)})


def find_best(request: Request, question: Question, progress: Progress | None) -> dict[str, Any]:
    own, goal = request.command, question.goal()
    grid = make_grid(request.file, request.flags, request.inputs, must_vary=False)
    space = space_of(grid, question.search)
    for case in space.cases if any(name.endswith("on_time") for name in goal.names) else ():
        if not find("deadline", case.scenario) and not any("deadline" in k for k in case.keys):
            raise InputError("on_time needs a deadline. Set one, or use delivery_ratio.")
    if not (folder := own.out):
        raise InputError("a search saves each point as it ends. Say where, with --out DIR.")
    optuna_or_refusal()
    sizing = capacity.question_of(request, {}) if {*CAPACITY} & {*goal.names} else None
    if sizing and grid.system.name != ALOHA.name:
        raise InputError("the scheduled system has no capacity in devices")
    runs = [capacity.runs_given(request, case.scenario.as_table()["runs"]) for case in space.cases]
    points = Points(grid.system, served if sizing else figures_of, folder, own.jobs, own.cluster)
    budget = question.budget or _BUDGET_FOR_A_KEY * (len(space.ranges) + 1)
    search = Search(space, goal, Judge(space.cases, runs, points, sizing), budget, progress)

    table, named = inputs_of(grid)
    files = files_of(case.scenario for case in space.cases) | named
    table["tune"] = question.model_dump(exclude_defaults=True) | {"budget": budget}
    table |= {"capacity": sizing.model_dump(exclude_none=True)} if sizing else {}
    asked = {
        "scenarios": [fingerprint(case.scenario) for case in space.cases],
        "runs": runs,
        "ranges": [[r.key, r.low, r.high, r.is_log] for r in space.ranges],
        "goal": [goal.figure, goal.sign, goal.combine, table.get("capacity")],
        "constraints": list(map(str, goal.constraints)),
    }
    with searching_in(folder, "tune", asked, table, files) as result:
        found, scenarios = answer(search)
        result |= found
        _write_best(folder, scenarios)
    report(folder)
    return result


def tune(
    out: str | Path,
    /,
    *scenarios: str | Path,
    search: Mapping[str, Any] | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    require: str | Sequence[str] = (),
    combine: str | None = None,
    budget: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run or resume a search in the folder `out`, and return what `noma tune --json` prints.

    `settings` override the scenario files, and may include `vary`, `variant`, `jobs` or `cluster`.
    """
    flags = {"search": search, "maximize": maximize, "minimize": minimize, "require": require}
    requests = [request_of(each, settings, {"out": out}, has=KEYS) for each in scenarios or [None]]
    request = joined(requests)
    question = question_of(request, flags | {"combine": combine, "budget": budget})
    return find_best(request, question, progress)
