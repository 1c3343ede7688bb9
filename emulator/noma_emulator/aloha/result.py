"""The result of a run or a trial: its summary, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.counts import LAYOUT, Counted
from noma_emulator.aloha.figures import Scope, limits, mean_of_runs
from noma_emulator.config.replay import device_names
from noma_emulator.results import measures, store
from noma_emulator.results.arrays import Arrays, by_field, by_key, joined
from noma_emulator.results.measures import with_ci95
from noma_host.errors import InputError
from noma_host.outcomes import OUTCOMES


def _known(values: NDArray[Any]) -> Any:
    """Mask what is unknown, which is NaN or below 0. In a list, that becomes None."""
    return np.ma.masked_where(~(values >= 0), values, copy=False)


@dataclass(frozen=True, repr=False, eq=False)
class Result(Counted):
    """What a run or a trial measured, as arrays whose first axis is the run."""

    def __repr__(self) -> str:
        return f"<Result of {len(self.delivered)} runs: throughput {self.throughput.mean():.3f}>"

    def _per_device(self) -> dict[str, NDArray[Any]]:
        """Return the first run's counts, of those that mean something in this scenario."""
        counts = {"delivered": self.delivered[0], "energy_uj": self.energy_uj[0]}
        if self.offered.size:
            counts["offered"] = np.where(self.has_queue[self.group_of], self.offered[0], -1)
        if self.judged.any():
            counts["on_time"] = np.where(self.has_queue[self.group_of], self.in_time[0], -1)
        return {key: _known(each) for key, each in counts.items()}

    def summary(self, per_device: bool = True) -> dict[str, Any]:
        """Return what `noma run --json` prints. Its lists for each device may be left out."""
        summary = Scope(self).figures()
        summary |= mean_of_runs("non_colliding", self.non_colliding, limits(self.scenario))
        summary |= with_ci95("users_curve", self.users_curve)
        if per_device:
            summary["success_rates"] = (self.delivered[0] / self.counted_frames).tolist()
            summary["distances"] = _known(self.distances[0]).tolist()
            summary["per_device"] = {key: a.tolist() for key, a in self._per_device().items()}
        if "group" in self.scenario:
            summary["groups"] = [
                {key: group[key] for key in ("name", "agent", "devices")}
                | Scope(self, index).figures()
                for index, group in enumerate(self.groups)
            ]
        if len(self.changes):
            summary["recoveries"] = self.recoveries()
        if self.recorded:
            summary["recorded"] = self.recorded
        return summary | {
            "frames": self.frames,
            "not_fit_for_a_board": self.drafts,
            "scenario": self.scenario,
        }

    def _names(self) -> dict[str, list[str]]:
        """Return the column of the devices' names, if a file gives any."""
        names: list[str] = []
        first = 0
        for group in self.groups:
            if own := device_names(group, self.files):
                names += [""] * (first - len(names)) + own
            first += group["devices"]
        return {"name": names + [""] * (len(self.group_of) - len(names))} if names else {}

    def _columns(self) -> dict[str, Mapping[str, Any]]:
        names = np.array([group.get("name", group["agent"]) for group in self.groups], object)
        figures = ["throughput", "users_per_slot", "jain", "starved"]
        figures += ["delivery_ratio", "on_time"] * bool(self.offered.size)
        devices: dict[str, Any] = {"group": names[self.group_of], "distance": self.distances[0]}
        devices |= {"angle": self.angles[0], "success_rate": self.success_rates[0]}
        devices |= self._per_device()
        if "frame_ms" in self.scenario:
            devices["battery_years"] = self.battery_years[0]
        curves = with_ci95("throughput", self.curve) | with_ci95("users_per_slot", self.users_curve)
        return {
            "runs.csv": {"run": range(len(self.delivered))}
            | {n: getattr(self, n) for n in figures},
            "devices.csv": {"device": np.arange(len(self.group_of)), **devices, **self._names()},
            "curve.csv": {"frame": self.window_edges[1:], **curves},
        }

    def stored(self, kind: str, summary: dict[str, Any]) -> store.Saved:
        texts = {name: partial(store.write_csv, each) for name, each in self._columns().items()}
        return store.Saved(kind, summary, by_key(LAYOUT, self), self.files, texts, self.defaults)

    def save(
        self, folder: str | Path, kind: str = "run", summary: dict[str, Any] | None = None
    ) -> None:
        """Write the result to a folder that does not hold one yet."""
        store.save(Path(folder), self.stored(kind, summary or self.summary()))


def merged(parts: Sequence[Result]) -> Result:
    """Return the result of all the parts' runs, in order."""
    if len(parts) == 1:
        return parts[0]
    longest = max(parts, key=lambda part: part.delays.shape[1])
    delays, moments = np.zeros_like(longest.delays), np.zeros_like(longest.delay_moments)
    for part in parts:
        bins = part.delays.shape[1]
        delays[:, :bins] += part.delays
        moments[..., :bins] += part.delay_moments
        if bins:  # They are running totals.
            moments[..., bins:] += part.delay_moments[..., -1:]
    return replace(parts[0], delays=delays, delay_moments=moments, **joined(LAYOUT, parts))


def fields_of(arrays: Arrays, scenario: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that a scenario's stored arrays fill, once they are known to fit it."""
    lengths = {"group": len(scenario.get("group", [scenario])), "level": scenario["levels"]}
    lengths |= {"outcome": len(OUTCOMES), "fate": len(measures.FATES), "total": 2}
    return by_field(LAYOUT, arrays, **lengths)


def load_result(folder: str | Path) -> Result:
    """Open a saved run or trial. This runs none of the code that was saved with it."""
    saved = store.load(Path(folder))
    if saved.kind not in ("run", "trial"):
        raise InputError(f"{folder} holds a result of `noma {saved.kind}`, not a run or a trial")
    with store.reading(f"the result in {folder}"):
        scenario = saved.summary["scenario"]
        return Result(
            scenario=scenario,
            defaults=saved.defaults,
            saved_recoveries=saved.summary.get("recoveries"),
            files=saved.files,
            frames=saved.summary["frames"],
            drafts=saved.summary["not_fit_for_a_board"],
            recorded=saved.summary.get("recorded", []),
            **fields_of(saved.arrays, scenario),
        )
