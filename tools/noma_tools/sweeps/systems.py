"""What a sweep needs to know about each of the two systems."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from noma_emulator import urllc
from noma_emulator.aloha import loading
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.scenario import Cell, Event, Group, Jammer
from noma_emulator.jobs.workers import Progress
from noma_emulator.results.measures import ci95

Record = dict[str, Any]
"""What is kept of a point: `runs` (each metric for each run), `figures` (pooled), `curves`."""


@dataclass(frozen=True)
class System:
    name: str
    compared: str
    """The key that names what is compared."""
    metrics: tuple[str, ...]
    """The results that are compared in pairs."""
    whole_keys: frozenset[str]
    resolve: Callable[[Mapping[str, Any], Mapping[str, Any], Collection[str]], Any]
    check_size: Callable[[Any], object]
    run_all: Callable[[Sequence[Any], int | None, Progress | None], Iterator[tuple[int, Any]]]
    record: Callable[[Any], Record]


def _curve(x: Any, per_run: Any) -> dict[str, Any]:
    curve = {"x": list(map(int, x)), "mean": per_run.mean(axis=0).tolist(), "ci95": ci95(per_run)}
    return {
        name: values and [v if v == v else None for v in values] for name, values in curve.items()
    }


def _record_aloha(result: Any) -> Record:
    summary = result.summary()
    names = ("throughput", "users_per_slot", "jain", "starved", "non_colliding")
    figures = {f"lost_{cause}": share for cause, share in summary["losses"].items()}
    pooled = ("energy_per_packet_uj", "delivery_ratio", "age_of_information_frames")
    figures |= {name: summary[name] for name in pooled if name in summary}
    figures |= {f"delay_{p}": delay for p, delay in summary.get("delay_frames", {}).items()}
    for change in summary.get("recoveries", ()):
        figures[f"recovery_after_{change['frame']}"] = change["recovery_frames"]
    for number, group in enumerate(summary.get("groups", ()), 1):
        for name in ("throughput", "users_per_slot", "delivery_ratio"):
            figures |= {f"group_{number}_{name}": group[name]} if name in group else {}
    ends = result.window_edges[1:]
    return {
        "runs": {name: getattr(result, name).tolist() for name in names},
        "figures": figures,
        "curves": {
            "throughput": _curve(ends, result.curve),
            "users_per_slot": _curve(ends, result.users_curve),
        },
    }


def _record_urllc(result: Any) -> Record:
    """Training curves are averaged into at most 50 windows: each episode has new places."""
    curves = {}
    for name in (f"training_{each}" for each in ("reward", "error", "loss", "seconds")):
        values = np.ma.masked_invalid(getattr(result, name))
        if values.count():
            windows = np.array_split(np.arange(values.shape[1]), min(50, values.shape[1]))
            means = np.ma.column_stack([values[:, window].mean(axis=1) for window in windows])
            curves[name] = _curve([window[-1] + 1 for window in windows], means.filled(np.nan))
    return {
        "runs": {n: getattr(result, n).tolist() for n in ("mean_error", "sum_rate", "decision_us")},
        "figures": {},
        "curves": curves,
    }


def _run_aloha(*arguments: Any) -> Any:
    from noma_emulator.aloha.runner import run_all

    return run_all(*arguments)


def _check_urllc(scenario: Any) -> object:
    from noma_emulator.urllc.runner import fitting_jobs

    return fitting_jobs(scenario, 1)


def _whole_keys(*models: Any) -> frozenset[str]:
    fields = (item for model in models for item in model.model_fields.items())
    return frozenset({"retry_limit", *(key for key, field in fields if field.annotation is int)})


ALOHA = System(
    name="aloha",
    compared="agent",
    metrics=("throughput", "users_per_slot"),
    whole_keys=_whole_keys(Cell, Group, Event, Jammer),
    resolve=loading.resolve,
    check_size=lambda scenario: plan(scenario, 1),
    run_all=_run_aloha,
    record=_record_aloha,
)
URLLC = System(
    name="urllc",
    compared="scheduler",
    metrics=("mean_error", "sum_rate"),
    whole_keys=_whole_keys(urllc.Scenario),
    resolve=urllc.resolve,
    check_size=_check_urllc,
    run_all=lambda *arguments: urllc.run_all(*arguments),
    record=_record_urllc,
)
SYSTEMS = {system.name: system for system in (ALOHA, URLLC)}


def system_of(keys: Collection[str]) -> System:
    """Return the system that a sweep with these keys is about."""
    return URLLC if "agent" not in keys and loading.SCHEDULED_KEYS.intersection(keys) else ALOHA
