"""The figures of a fleet or of one group, pooled over the runs, with their intervals."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from noma_emulator.aloha.counts import Counted
from noma_emulator.results import intervals, measures
from noma_emulator.results.measures import ratio, with_ci95
from noma_host.arrays import Floats
from noma_host.outcomes import OUTCOMES

Figures = dict[str, Any]

PERCENTILES = (50, 90, 99)

_WORST_SHARE = 0.05
_RINGS = 10
_TAIL_POINTS = 100


def limits(scenario: Mapping[str, Any], places: int | None = None) -> dict[str, float]:
    """Return the most that each figure can be, for a scenario's devices or so many of them."""
    if places is None:
        joins = (e["join"] for e in scenario.get("event", ()) if e["frame"] < scenario["frames"])
        places = scenario["devices"] + sum(joins)
    slots = scenario["slots"]
    one_a_level = scenario.get("receiver", "levels") == "levels"
    senders = min(places, slots * scenario["levels"]) if one_a_level else places
    most = {"throughput": senders / slots, "users_per_slot": places / slots}
    most |= {"starved": places, "non_colliding": senders}
    return most | dict.fromkeys(("jain", "delivery_ratio", "on_time"), 1)


def mean_of_runs(name: str, per_run: Any, most: Mapping[str, float]) -> Figures:
    """Return a mean, the half-width of its interval, and that interval within what is possible."""
    figures = with_ci95(name, per_run)
    mean, half_width = figures.values()
    return figures | {f"{name}_interval": intervals.around(mean, half_width, most[name])}


def _share(name: str, hits: Any, totals: Any) -> Figures:
    interval = intervals.of_share(hits, totals)
    return {name: ratio(hits.sum(), totals.sum()), f"{name}_interval": interval}


def _ratio(name: str, tops: Any, bottoms: Any) -> Figures:
    interval = intervals.of_ratio(tops, bottoms)
    return {name: ratio(tops.sum(), bottoms.sum()), f"{name}_interval": interval}


def _delay_interval(low: Floats, high: Floats, share: float) -> intervals.Interval:
    """Return the delays at which the delay curve's bounds reach a share. 1 is the least."""
    delays = (measures.delay_at(each, share) for each in (high, low))
    return [None if each is None else max(each, 1) for each in delays] if len(low) else None


def _of_the_worst(values: Floats) -> float | None:
    """Return the mean of the lowest 5% of the values that are not NaN."""
    known = values[~np.isnan(values)]
    count = math.ceil(_WORST_SHARE * len(known))
    return float(np.partition(known, count - 1)[:count].mean()) if count else None


def _scaled(figure: Any, factor: float) -> Any:
    if isinstance(figure, dict):
        return {key: _scaled(each, factor) for key, each in figure.items()}
    if isinstance(figure, list):
        return [_scaled(each, factor) for each in figure]
    return None if figure is None else round(figure * factor, 9)


class Scope:
    """A whole fleet, or one of its groups."""

    def __init__(self, counted: Counted, group: int | None = None) -> None:
        self._counted, self._group = counted, group
        self._groups = slice(None) if group is None else slice(group, group + 1)
        members = np.arange(len(counted.groups))[self._groups]
        self._devices: Any = slice(None) if group is None else counted.group_of == group
        self._queued = counted.has_queue & np.isin(np.arange(len(counted.groups)), members)
        self._with_queue = self._queued[counted.group_of]

    def figures(self) -> Figures:
        counted, devices, groups = self._counted, self._devices, self._groups
        costs, outcomes = counted.scenario, counted.outcomes[:, groups].sum(axis=1)
        sends, causes = outcomes.sum(axis=2), outcomes.sum(axis=(0, 1))
        asleep = counted.device_frames[:, groups].sum(axis=1) - sends.sum(axis=1)
        energy_uj = sends @ (np.array(costs["send_uj"]) + costs["listen_uj"])
        energy_uj += asleep * costs["sleep_uj"] + counted.extra_uj[:, groups].sum(axis=1)
        losses = causes[1:] / max(causes.sum(), 1)
        most = limits(costs, len(counted.group_of[devices]))
        throughput, shares = counted.throughput_of(devices), counted.delivered_shares[:, devices]
        figures = {
            **mean_of_runs("throughput", throughput, most),
            **mean_of_runs("users_per_slot", counted.users_per_slot_of(devices), most),
            **mean_of_runs("jain", measures.jain_index(shares), most),
            **mean_of_runs("starved", counted.starved_in_groups[:, groups].sum(axis=1), most),
            "transmissions": int(sends.sum()),
            "losses": dict(zip(OUTCOMES[1:], losses.tolist(), strict=True)),
            **_ratio("energy_per_packet_uj", energy_uj, counted.delivered[:, devices].sum(axis=1)),
            "camps": _camps("throughput", throughput),
        }
        if "frame_ms" in costs:
            years = counted.battery_years[:, devices]
            known = years[~np.isnan(years)]
            median = float(np.median(known)) if len(known) else None
            figures["battery_years"] = {"median": median, "worst_5_percent": _of_the_worst(years)}
        if self._queued.any():
            of_packets = self._packet_figures()
            if not counted.has_queue[groups].all():
                of_packets["camps"] = of_packets["camps"] or figures["camps"]
            figures |= of_packets
        return figures | with_ci95("curve", counted.curve_of(groups))

    def _packet_figures(self) -> Figures:
        counted, queued, devices = self._counted, self._queued, self._with_queue
        fates = counted.fates[:, queued].sum(axis=1)
        offered, delivered = fates[:, 0], counted.delivered[:, devices].sum(axis=1)
        packets = dict(zip(measures.FATES, fates.sum(axis=0).tolist(), strict=True))
        judged, in_time = counted.judged[:, devices], counted.in_time[:, devices]
        of_runs = in_time.sum(axis=1), judged.sum(axis=1)
        ages = (each[:, queued].sum(axis=1) for each in (counted.age_sums, counted.device_frames))
        within, low, high = self.delay_curve()
        percents = {f"p{percent}": percent / 100 for percent in PERCENTILES}
        figures: Figures = {
            "packets": packets | {"delivered": int(delivered.sum())},
            **_share("delivery_ratio", delivered, offered),
            **_share("on_time", *of_runs),
            "delay_frames": {p: measures.delay_at(within, s) for p, s in percents.items()},
            "delay_frames_interval": {
                p: _delay_interval(low, high, s) for p, s in percents.items()
            },
            **_ratio("age_of_information_frames", *ages),
            "worst_5_percent": {
                "delivery_ratio": _of_the_worst(
                    measures.shares(counted.delivered[:, devices], counted.offered[:, devices])
                ),
                "on_time": _of_the_worst(measures.shares(in_time, judged)),
            },
            "by_distance": self._by_distance(),
            "camps": _camps("on_time", measures.shares(*of_runs), whole=1)
            or _camps("delivery_ratio", measures.shares(delivered, offered), whole=1),
        }
        if frame_ms := counted.scenario.get("frame_ms"):
            for key in [key for key in figures if "_frames" in key]:
                figures[key.replace("_frames", "_s")] = _scaled(figures[key], frame_ms / 1000)
        return figures

    def delay_curve(self) -> tuple[Floats, Floats, Floats]:
        """Return the share of the offered packets that kept to each bin's delay, and its bounds.

        The bounds are empty for one run, or if the result lacks them.
        """
        counted, nothing = self._counted, np.zeros(0)
        offered = counted.fates[:, self._queued, 0].sum(axis=1).astype(float)
        hits = counted.delays[self._queued].sum(axis=0).cumsum()
        if not offered.any():
            return nothing, nothing, nothing
        is_whole = self._group is None or len(counted.delay_moments) == 1
        moments = counted.delay_moments[0 if is_whole else 1 + (self._group or 0)]
        if len(offered) < 2 or np.isnan(moments).any():
            return hits / offered.sum(), nothing, nothing
        return hits / offered.sum(), *intervals.share_bounds(hits, moments, offered)

    def delay_tail(self) -> dict[str, Any]:
        """Return the share of the offered packets that is not delivered within some delays.

        That is the delays as `x`, the shares as `mean`, and any bounds as `low` and `high`. The
        last share is all that was never delivered.
        """
        within, low, high = self.delay_curve()
        bins = np.geomspace(1, max(len(within) - 1, 1), _TAIL_POINTS).round().astype(int)
        bins = np.union1d(bins, np.linspace(1, bins[-1], _TAIL_POINTS).astype(int))
        delays = measures.delay_of(bins).tolist()
        delays.append(min(2 * delays[-1], self._counted.counted_frames))
        bins = np.append(bins, bins[-1])
        if len(within) < 2:  # Nothing was delivered.
            return {"x": delays, "mean": [1.0] * len(delays)}
        shares = {"mean": within, "low": high, "high": low}
        return {"x": delays} | {k: (1 - v[bins]).tolist() for k, v in shares.items() if len(v)}

    def _by_distance(self) -> list[Figures]:
        """Return the packets of rings of equal width, for the devices whose distance is known."""
        counted = self._counted
        known = self._with_queue & (counted.offered > 0) & (counted.distances >= 0)
        distances = counted.distances[known]
        width = max(1.0, distances.max(initial=0).round(2)) / _RINGS
        rings = np.minimum((distances / width).astype(np.int64), _RINGS - 1)
        offered, delivered, judged, in_time = (
            np.bincount(rings, each[known], _RINGS)
            for each in (counted.offered, counted.delivered, counted.judged, counted.in_time)
        )
        return [
            {
                "distance": round(float((ring + 0.5) * width), 6),
                "offered": int(offered[ring]),
                "delivery_ratio": ratio(delivered[ring], offered[ring]),
                "on_time": ratio(in_time[ring], judged[ring]),
            }
            for ring in np.flatnonzero(offered)
        ]


def _camps(name: str, per_run: Floats, whole: float | None = None) -> Figures | None:
    found = intervals.camps(per_run, whole)
    return {"figure": name} | found if found else None
