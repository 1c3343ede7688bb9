"""What a run or a trial counted, and the figures of each run that follow from it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from noma_emulator.config.durations import MILLISECONDS
from noma_emulator.results import measures
from noma_emulator.results.arrays import Array
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints
from noma_host.errors import InputError
from noma_host.outcomes import COLLISION

LAYOUT = {
    "delivered": Array("delivered", int, "run device"),
    "offered": Array("offered", int, "run queue"),
    "judged": Array("judged", int, "run queue"),
    "in_time": Array("in_time", int, "run queue"),
    "energy_uj": Array("energy_uj", float, "run device"),
    "frames_present": Array("frames_present", int, "run device"),
    "distances": Array("distances", float, "run device"),
    "angles": Array("angles", float, "run device"),
    "mean_gains": Array("mean_gains", float, "run device"),
    "gains_differ_by_slot": Array("gains_differ_by_slot", int, ""),
    "warmup": Array("warmup", int, ""),
    "outcomes": Array("outcomes", int, "run group level outcome"),
    "extra_uj": Array("extra_uj", float, "run group"),
    "fates": Array("fates", int, "run group fate"),
    "age_sums": Array("age_sums", float, "run group"),
    "device_frames": Array("device_frames", int, "run group"),
    "starved_in_groups": Array("starved_in_groups", int, "run group"),
    "totals": Array("totals", int, "run mark total group"),
    "delays": Array("delays", int, "group bin"),
    "delay_moments": Array("delay_moments", float, "scope moment bin"),
    "group_of": Array("group_of", int, "device"),
    "marks": Array("marks", int, "mark"),
    "changes": Array("changes", int, "change"),
    "sample_frames": Array("sample_frames", int, "sample"),
    "choices": Array("choices", int, "sample sampled_device"),
    "holders": Array("holders", int, "sample sampled_action"),
    "state_frames": Array("state_frames", int, "window"),
    "states": Array("states", float, "window column"),
}
"""The stored arrays by key. A new one needs a value for format 1, in `migrations.aloha_arrays`."""


_HOURS_IN_A_YEAR = MILLISECONDS["year"] / MILLISECONDS["h"]
_UJ_IN_A_WH = 3.6e9


@dataclass(frozen=True, repr=False, eq=False)
class Counted:
    """Arrays whose first axis is the run. All but the curves and samples leave out any warm-up."""

    scenario: dict[str, Any]
    """Every setting, in the form of a scenario file."""
    defaults: dict[str, Any] | None = field(default=None, kw_only=True)
    """Those settings that its user did not write and that followed from another, if known."""
    saved_recoveries: list[dict[str, Any]] | None = field(default=None, kw_only=True)
    """A saved result keeps its own, as format 1 judged them on other windows."""
    files: dict[str, str]
    """The text of the agents and position files."""
    frames: int
    """The frames that were run: fewer than the scenario's if a trial was cut short."""
    drafts: list[str]
    """The agents with a floating-point row, which are not fit for a board."""
    recorded: list[dict[str, Any]]
    """For each of `record_devices`: its `device`, `agent`, number of `words`, and `names`."""

    delivered: Counts
    """[run, device]. Where devices are replaced, this counts all who held the place."""
    offered: Counts
    """[run, device]; 0 for saturated traffic, and empty if all is. -1 if the result lacks it."""
    judged: Counts
    """Likewise, the offered packets whose deadline is over by the end."""
    in_time: Counts
    """Likewise, those of them that were delivered within it."""
    energy_uj: Floats
    """[run, device]. NaN if the result lacks it."""
    frames_present: Counts
    """[run, device]. -1 if the result lacks it."""
    distances: Floats
    """[run, device], in cell radii, of the last to hold the place; NaN if only a gain is known."""
    angles: Floats
    mean_gains: Floats
    gains_differ_by_slot: Flags
    """One flag. If it is set, `mean_gains` is the mean over the slots."""
    warmup: Ints
    """One number: the frames that are not counted."""
    outcomes: Ints
    """[run, group, level, outcome]: transmissions."""
    extra_uj: Floats
    """[run, group]: the energy of waking, of beacons and of power control."""
    fates: Ints
    """[run, group, fate]: packets; 0 for saturated traffic."""
    age_sums: Floats
    device_frames: Ints
    starved_in_groups: Ints
    totals: Ints
    """[run, mark, 0 or 1, group]: the packets delivered, and the devices served, so far."""

    delays: Ints
    """[group, bin], over all runs, up to the last bin in use."""
    delay_moments: Floats
    """[scope, 2, bin]: sums over the runs of h * h and h * n, for a run's n offered packets of
    which h kept to that bin's delay. Scope 0 is the fleet, and any others are its groups."""
    group_of: Indices
    marks: Ints
    changes: Ints
    sample_frames: Ints
    choices: Counts
    """[sample, device] of the first run: the action, negated where it was not decoded."""
    holders: Counts
    """[sample, action - 1] of the first run: the device decoded there, or EMPTY or FAILED."""
    state_frames: Ints
    states: Floats
    """[window, column] of the first run: each recorded device's words, then its named values."""

    @property
    def groups(self) -> list[dict[str, Any]]:
        """Return the settings of each group. A plain fleet is one group."""
        groups: list[dict[str, Any]] = self.scenario.get("group", [self.scenario])
        return groups

    @property
    def has_queue(self) -> Any:
        """Return whether each group's traffic has a queue."""
        return np.array([group["traffic"] != "saturated" for group in self.groups])

    def words_of(self, device: int) -> dict[str, Floats]:
        """Return a recorded device's `row`, and what its agent names, at each of `state_frames`."""
        start = 0
        for about in self.recorded:
            found = {}
            for name, size in [("row", about["words"]), *about["names"].items()]:
                stop = start + (1 if size is None else size)
                found[name] = self.states[:, start if size is None else slice(start, stop)]
                start = stop
            if about["device"] == device:
                return found
        raise InputError(f"device {device} was not recorded. List it in record_devices.")

    @property
    def counted_frames(self) -> int:
        """Return the frames after the warm-up, but at least 1."""
        return max(self.frames - int(self.warmup), 1)

    @property
    def success_rates(self) -> Floats:
        """Return each device's delivered packets over all frames (eq. 6)."""
        return self.delivered / self.counted_frames

    @property
    def delivered_shares(self) -> Floats:
        """Return the share of its own packets that each device delivered; NaN if it had none.

        A saturated device has one in each frame.
        """
        shares = np.where(self.frames_present == 0, np.nan, self.success_rates)
        if self.offered.size:
            known = self.has_queue[self.group_of] & (self.offered >= 0)
            shares = np.where(known, measures.shares(self.delivered, self.offered), shares)
        return shares

    @property
    def battery_years(self) -> Floats:
        """Return how long each battery would last at its mean power; NaN without `frame_ms`."""
        hours = self.frames_present * self.scenario.get("frame_ms", np.nan) / 3.6e6
        stored_uj = self.scenario.get("battery_wh", np.nan) * _UJ_IN_A_WH
        return measures.shares(stored_uj * hours / _HOURS_IN_A_YEAR, self.energy_uj)

    @property
    def throughput(self) -> Floats:
        """Return the packets per slot of each run (eq. 9)."""
        return self.throughput_of(slice(None))

    @property
    def users_per_slot(self) -> Floats:
        """Return the devices per slot whose success rate is above the threshold (eq. 7)."""
        return self.users_per_slot_of(slice(None))

    @property
    def jain(self) -> Floats:
        """Return Jain's index of the delivered shares; NaN where nothing was delivered."""
        return measures.jain_index(self.delivered_shares)

    @property
    def starved(self) -> Ints:
        """Return the devices that got under a tenth of the mean rate, or of their own packets."""
        counts: Ints = self.starved_in_groups.sum(axis=1)
        return counts

    @property
    def non_colliding(self) -> Floats:
        """Return the devices per frame that were alone on their slot and level.

        It is NaN under the receiver `strongest-first`, which does not count them.
        """
        counts = self.outcomes.sum(axis=(1, 2))
        alone: Floats = (counts.sum(axis=1) - counts[:, COLLISION]) / self.counted_frames
        return alone * np.nan if self.scenario.get("receiver") == "strongest-first" else alone

    @property
    def delivery_ratio(self) -> Floats:
        """Return the share of each run's offered packets that was delivered; NaN without any."""
        fates = self.fates.sum(axis=1)
        return measures.shares(fates[:, 0] - fates[:, 1:].sum(axis=1), fates[:, 0])

    @property
    def on_time(self) -> Floats:
        """Return the share of each run's judged packets that was on time; NaN without any."""
        return measures.shares(self.in_time.sum(axis=1), self.judged.sum(axis=1))

    @property
    def window_edges(self) -> Ints:
        edges = measures.window_edges(self.scenario["frames"])
        return edges[edges <= self.frames]

    @property
    def curve(self) -> Floats:
        """Return the throughput [run, window]."""
        return self.curve_of(slice(None))

    @property
    def users_curve(self) -> Floats:
        """Return the users per slot [run, window], from each device's success rate so far."""
        ends = np.searchsorted(self.marks, self.window_edges[1:])
        served: Floats = self.totals[:, ends, 1].sum(axis=2) / self.scenario["slots"]
        return served

    def throughput_of(self, devices: Any) -> Floats:
        slots = self.scenario["slots"] * self.counted_frames
        packets: Floats = self.delivered[:, devices].sum(axis=1) / slots
        return packets

    def users_per_slot_of(self, devices: Any) -> Floats:
        served = self.success_rates[:, devices] > self.scenario["success_threshold"]
        users: Floats = served.sum(axis=1) / self.scenario["slots"]
        return users

    def curve_of(self, groups: slice) -> Floats:
        edges = self.window_edges
        packets = self.totals[:, np.searchsorted(self.marks, edges), 0, groups].sum(axis=2)
        curve: Floats = np.diff(packets) / np.diff(edges) / self.scenario["slots"]
        return curve

    def recoveries(self) -> list[dict[str, Any]]:
        """Return, for each change, the time to regain 90% of the throughput, over all runs."""
        if self.saved_recoveries is not None:
            return self.saved_recoveries
        packets = self.totals[:, :, 0].sum(axis=2).mean(axis=0) / self.scenario["slots"]
        frames = [frame for frame in self.changes.tolist() if frame < self.marks[-1]]
        found = []
        for frame, end in zip(frames, [*frames[1:], self.frames], strict=False):
            former, taken = measures.recovery(self.marks, packets, frame, end)
            found.append({"frame": frame, "throughput_before": former, "recovery_frames": taken})
        return found
