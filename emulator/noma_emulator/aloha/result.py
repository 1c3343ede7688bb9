"""What a run or a trial measured, as arrays whose first axis is the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.results import measures, store
from noma_emulator.results.arrays import Array, Arrays, by_field, by_key, joined
from noma_emulator.results.measures import ratio, with_ci95
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints
from noma_host.errors import InputError
from noma_host.outcomes import COLLISION, OUTCOMES

LAYOUT = {
    "delivered": Array("delivered", int, "run device"),
    "distances": Array("distances", float, "run device"),
    "angles": Array("angles", float, "run device"),
    "mean_gains": Array("mean_gains", float, "run device"),
    "gains_differ_by_slot": Array("gains_differ_by_slot", int, ""),
    "outcomes": Array("outcomes", int, "run group level outcome"),
    "fates": Array("fates", int, "run group fate"),
    "age_sums": Array("age_sums", float, "run group"),
    "device_frames": Array("device_frames", int, "run group"),
    "starved_in_groups": Array("starved_in_groups", int, "run group"),
    "totals": Array("totals", int, "run mark total group"),
    "delays": Array("delays", int, "group bin"),
    "group_of": Array("group_of", int, "device"),
    "marks": Array("marks", int, "mark"),
    "changes": Array("changes", int, "change"),
    "sample_frames": Array("sample_frames", int, "sample"),
    "choices": Array("choices", int, "sample sampled_device"),
    "holders": Array("holders", int, "sample sampled_action"),
}
"""The stored arrays by key. A new one needs a value for format 1, in `migrations.aloha_arrays`."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    scenario: dict[str, Any]
    """Every setting, in the form of a scenario file."""
    defaults: dict[str, Any] | None = field(default=None, kw_only=True)
    """Those settings that its user did not write and that followed from another, if known."""
    files: dict[str, str]
    """The text of the agents and position files."""
    frames: int
    """The frames that were run: fewer than the scenario's if a trial was cut short."""
    drafts: list[str]
    """The agents with a floating-point row, which are not fit for a board."""

    delivered: Counts
    """[run, device]. Where devices are replaced, this counts all who held the place."""
    distances: Floats
    """[run, device], in cell radii, of the last to hold the place; NaN if only a gain is known."""
    angles: Floats
    mean_gains: Floats
    gains_differ_by_slot: Flags
    """One flag. If it is set, `mean_gains` is the mean over the slots."""
    outcomes: Ints
    """[run, group, level, outcome]: transmissions."""
    fates: Ints
    """[run, group, fate]: packets; 0 for saturated traffic."""
    age_sums: Floats
    device_frames: Ints
    starved_in_groups: Ints
    totals: Ints
    """[run, mark, 0 or 1, group]: the packets delivered, and the devices served, so far."""

    delays: Ints
    """[group, bin], over all runs."""
    group_of: Indices
    marks: Ints
    changes: Ints
    sample_frames: Ints
    choices: Counts
    """[sample, device] of the first run: the action, negated where it was not decoded."""
    holders: Counts
    """[sample, action - 1] of the first run: the device decoded there, or EMPTY or FAILED."""

    def __repr__(self) -> str:
        return f"<Result of {len(self.delivered)} runs: throughput {self.throughput.mean():.3f}>"

    @property
    def groups(self) -> list[dict[str, Any]]:
        """Return the settings of each group. A plain fleet is one group."""
        groups: list[dict[str, Any]] = self.scenario.get("group", [self.scenario])
        return groups

    @property
    def success_rates(self) -> Floats:
        """Return each device's delivered packets over all frames (eq. 6)."""
        return self.delivered / max(self.frames, 1)

    @property
    def throughput(self) -> Floats:
        """Return the packets per slot of each run (eq. 9)."""
        return self._throughput(slice(None))

    @property
    def users_per_slot(self) -> Floats:
        """Return the devices per slot whose success rate is above the threshold (eq. 7)."""
        return self._users_per_slot(slice(None))

    @property
    def jain(self) -> Floats:
        return measures.jain_index(self.success_rates)

    @property
    def starved(self) -> Ints:
        """Return the devices that got under a tenth of the mean rate, or of their own packets."""
        counts: Ints = self.starved_in_groups.sum(axis=1)
        return counts

    @property
    def non_colliding(self) -> Floats:
        """Return the devices per frame that were alone on their slot and level."""
        counts = self.outcomes.sum(axis=(1, 2))
        alone: Floats = (counts.sum(axis=1) - counts[:, COLLISION]) / max(self.frames, 1)
        return alone

    @property
    def window_edges(self) -> Ints:
        edges = measures.window_edges(self.scenario["frames"])
        return edges[edges <= self.frames]

    @property
    def curve(self) -> Floats:
        """Return the throughput [run, window]."""
        return self._curve(slice(None))

    @property
    def users_curve(self) -> Floats:
        """Return the users per slot [run, window], from each device's success rate so far."""
        ends = np.searchsorted(self.marks, self.window_edges[1:])
        served: Floats = self.totals[:, ends, 1].sum(axis=2) / self.scenario["slots"]
        return served

    def _throughput(self, devices: Any) -> Floats:
        slots = self.scenario["slots"] * max(self.frames, 1)
        packets: Floats = self.delivered[:, devices].sum(axis=1) / slots
        return packets

    def _users_per_slot(self, devices: Any) -> Floats:
        served = self.success_rates[:, devices] > self.scenario["success_threshold"]
        users: Floats = served.sum(axis=1) / self.scenario["slots"]
        return users

    def _curve(self, groups: slice) -> Floats:
        edges = self.window_edges
        packets = self.totals[:, np.searchsorted(self.marks, edges), 0, groups].sum(axis=2)
        curve: Floats = np.diff(packets) / np.diff(edges) / self.scenario["slots"]
        return curve

    def _figures(self, groups: slice) -> dict[str, Any]:
        members = np.arange(len(self.groups))[groups]
        devices = np.isin(self.group_of, members)
        outcomes = self.outcomes[:, groups].sum(axis=(0, 1))
        sends, costs = outcomes.sum(axis=1), self.scenario
        energy_uj = sends @ (np.array(costs["send_uj"]) + costs["listen_uj"])
        energy_uj += (self.device_frames[:, groups].sum() - sends.sum()) * costs["sleep_uj"]
        shares = outcomes.sum(axis=0) / max(sends.sum(), 1)
        queued = [g for g in members if self.groups[g]["traffic"] != "saturated"]
        return {
            **with_ci95("throughput", self._throughput(devices)),
            **with_ci95("users_per_slot", self._users_per_slot(devices)),
            **with_ci95("jain", measures.jain_index(self.success_rates[:, devices])),
            **with_ci95("starved", self.starved_in_groups[:, groups].sum(axis=1)),
            "transmissions": int(sends.sum()),
            "losses": dict(zip(OUTCOMES[1:], shares[1:].tolist(), strict=True)),
            "energy_per_packet_uj": ratio(energy_uj, self.delivered[:, devices].sum()),
            **(self._packet_figures(queued) if queued else {}),
            **with_ci95("curve", self._curve(groups)),
        }

    def _packet_figures(self, groups: list[int]) -> dict[str, Any]:
        fates = self.fates[:, groups].sum(axis=(0, 1)).tolist()
        packets = dict(zip(measures.FATES, fates, strict=True))
        packets["delivered"] = int(self.delivered[:, np.isin(self.group_of, groups)].sum())
        delays = self.delays[groups].sum(axis=0)
        ages = self.age_sums[:, groups].sum(), self.device_frames[:, groups].sum()
        return {
            "packets": packets,
            "delivery_ratio": ratio(packets["delivered"], packets["offered"]),
            "delay_frames": {f"p{p}": measures.delay_percentile(delays, p) for p in (50, 90, 99)},
            "age_of_information_frames": ratio(*ages),
        }

    def recoveries(self) -> list[dict[str, Any]]:
        """Return, for each change, the time to regain 90% of the throughput, over all runs."""
        packets = self.totals[:, :, 0].sum(axis=2).mean(axis=0) / self.scenario["slots"]
        frames = [frame for frame in self.changes.tolist() if frame < self.marks[-1]]
        found = []
        for frame, end in zip(frames, [*frames[1:], self.frames], strict=False):
            former, taken = measures.recovery(self.marks, packets, frame, end)
            found.append({"frame": frame, "throughput_before": former, "recovery_frames": taken})
        return found

    def summary(self) -> dict[str, Any]:
        """Return what `noma run --json` prints."""
        summary = self._figures(slice(None))
        summary |= with_ci95("non_colliding", self.non_colliding)
        summary |= with_ci95("users_curve", self.users_curve)
        summary["success_rates"] = self.success_rates[0].tolist()
        summary["distances"] = [d if d == d else None for d in self.distances[0].tolist()]
        if "group" in self.scenario:
            summary["groups"] = [
                {key: group[key] for key in ("name", "agent", "devices")}
                | self._figures(slice(index, index + 1))
                for index, group in enumerate(self.groups)
            ]
        if len(self.changes):
            summary["recoveries"] = self.recoveries()
        return summary | {
            "frames": self.frames,
            "not_fit_for_a_board": self.drafts,
            "scenario": self.scenario,
        }

    def _columns(self) -> dict[str, Mapping[str, Any]]:
        names = np.array([group.get("name", group["agent"]) for group in self.groups], object)
        runs = {name: getattr(self, name) for name in ("throughput", "users_per_slot", "jain")}
        devices = {"group": names[self.group_of], "distance": self.distances[0]}
        devices |= {"angle": self.angles[0], "success_rate": self.success_rates[0]}
        curves = with_ci95("throughput", self.curve) | with_ci95("users_per_slot", self.users_curve)
        return {
            "runs.csv": {"run": range(len(self.delivered)), **runs, "starved": self.starved},
            "devices.csv": {"device": range(len(self.group_of)), **devices},
            "curve.csv": {"frame": self.window_edges[1:], **curves},
        }

    def stored(self, kind: str, summary: dict[str, Any]) -> store.Saved:
        texts = {name: store.csv_text(columns) for name, columns in self._columns().items()}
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
    delays = np.sum([part.delays for part in parts], axis=0)
    return replace(parts[0], delays=delays, **joined(LAYOUT, parts))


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
            files=saved.files,
            frames=saved.summary["frames"],
            drafts=saved.summary["not_fit_for_a_board"],
            **fields_of(saved.arrays, scenario),
        )
