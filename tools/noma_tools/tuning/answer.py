"""Confirms a search's winner beside the present values, and says what came of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from noma_emulator.aloha.scenario import Scenario
from noma_emulator.config.resolved import Resolved
from noma_host.errors import InputError
from noma_tools.tuning.goal import Figures, figure_in
from noma_tools.tuning.search import CONFIRMATION, Search
from noma_tools.tuning.space import Values

_NEAR_AN_END = 0.02


def best_file(number: int) -> str:
    return f"best-{number + 1}.toml" if number else "best.toml"


def _calls(scenarios: Sequence[Resolved], best: Values) -> Iterator[str]:
    """Yield how to make each agent on a board, with the settings that are searched or changed."""
    searched = {key.rpartition(".")[2] for key in best}
    for cell in (each for each in scenarios if isinstance(each, Scenario)):
        for group in cell.groups:
            if group.agent.row_type != "i" or group.agent.has_plain_settings:
                continue  # A draft is not fit for a board.
            defaults, name = group.agent.resolve({}), group.agent.name.removesuffix(".py")
            own = {k: v for k, v in group.settings.items() if k in searched or v != defaults[k]}
            words = {"slots": cell.slots, "levels": cell.levels} | own
            yield f"Agent({name!r}, {', '.join(f'{k}={v!r}' for k, v in words.items())})"


def _notes(
    search: Search, best: Values, tuned: list[Figures], before: list[Figures]
) -> Iterator[str]:
    goal, cases = search.goal, search.space.cases
    for case, figures in zip(cases, tuned, strict=True):
        for each in goal.failing([figures]):
            value, where = figure_in(figures, each.figure)["value"], case.label
            got = "null" if value is None else f"{value:.6g}"
            yield f"{each} FAILS on the fresh seed{where and ' at '}{where}: it is {got}."
    value, earlier = goal.value(tuned), goal.value(before)
    if value is None:
        yield f"{goal.figure} is null even for the best values."
    elif earlier is not None and goal.sign * (value - earlier) <= 0 and not goal.failing(before):
        yield "On the fresh seed, these values do no better than those you started with."
    for r in search.space.ranges:
        found = best[r.key]
        if abs(r.position_of(found) - 0.5) > 0.5 - _NEAR_AN_END or found in (r.low, r.high):
            yield f"{r.key} is at an end of its range. Widen that, if it can go further."
    if errors := [row["error"] for row in search.history if row["error"]]:
        count = f"{len(errors)} of {len(search.history)}"
        yield f"{count} sets of values made no scenario. The first: {errors[0]}"


def answer(search: Search) -> tuple[dict[str, Any], list[Resolved]]:
    """Return what `noma tune --json` prints, and the scenarios that confirmed the winner."""
    goal, space = search.goal, search.space
    best, searched = search.winner()
    tuned, before = search.judged([best, {}], CONFIRMATION)
    if isinstance(tuned, str) or isinstance(before, str):
        raise InputError(str(tuned if isinstance(tuned, str) else before))
    scenarios = search.judge.scenarios(best, CONFIRMATION)
    cases = [
        {"label": case.label, "file": best_file(number)}
        | {key: scenarios[number].as_table()[key] for key in ("seed", "runs")}
        | {"best": {name: figure_in(tuned[number], name) for name in goal.names}}
        | {"start": {name: figure_in(before[number], name) for name in goal.names}}
        for number, case in enumerate(space.cases)
    ]
    return {
        "best": best,
        "start": space.present,
        "figure": goal.figure,
        "direction": "maximize" if goal.sign > 0 else "minimize",
        "combine": goal.combine,
        "confirmed": goal.value(tuned),
        "start_confirmed": goal.value(before),
        "searched": searched,
        "require": list(map(str, goal.constraints)),
        "failing": list(map(str, goal.failing(tuned))),
        "scenarios": cases,
        "agents": list(dict.fromkeys(_calls(scenarios, best))),
        "notes": list(_notes(search, best, tuned, before)),
        "ranges": {r.key: {"low": r.low, "high": r.high, "log": r.is_log} for r in space.ranges},
        "history": search.history,
    }, scenarios
