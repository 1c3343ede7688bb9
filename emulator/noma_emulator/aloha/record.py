"""What a sweep keeps of a grant-free result."""

import math
import re
from collections.abc import Mapping
from typing import Any

from noma_emulator.aloha.figures import Figures, Scope
from noma_emulator.aloha.result import Result
from noma_emulator.results.record import Record, mean_curve, with_bounds

SHARES = {"on_time": "lost_or_late", "delivery_ratio": "undelivered"}
"""The shares that judge queued traffic, the stricter first, each with the name of its rest."""

_DELAY = re.compile(r"delay_p\d+(_s)?")
_OF_RUNS = ("throughput", "users_per_slot", "jain", "starved", "non_colliding")
_POOLED = (*SHARES, "energy_per_packet_uj", "age_of_information_frames", "age_of_information_s")


def columns(summary: Mapping[str, Any]) -> Figures:
    """Return the pooled figures of a summary or of one of its groups, each under one name."""
    figures = {f"lost_{cause}": share for cause, share in summary["losses"].items()}
    for name in _POOLED:
        if name in summary and (name != "on_time" or summary[name] is not None):
            figures |= with_bounds(name, summary[name], summary[f"{name}_interval"])
    for key, unit in (("delay_frames", ""), ("delay_s", "_s")):
        for p, delay in summary.get(key, {}).items():
            figures |= with_bounds(f"delay_{p}{unit}", delay, summary[f"{key}_interval"][p])
    if "packets" in summary:
        figures["offered"] = summary["packets"]["offered"]
    for name, share in summary.get("worst_5_percent", {}).items():
        figures |= {f"worst_5_percent_{name}": share} if name in figures else {}
    if years := summary.get("battery_years"):
        figures["battery_years"] = years["median"]
        figures["worst_5_percent_battery_years"] = years["worst_5_percent"]
    if camps := summary["camps"]:
        figures["camps"] = camps["figure"]
        for side, runs, mean in zip(("low", "high"), camps["runs"], camps["means"], strict=True):
            figures |= {f"{side}_camp_runs": runs, f"{side}_camp_mean": mean}
    for change in summary.get("recoveries", ()):
        figures[f"recovery_after_{change['frame']}"] = change["recovery_frames"]
    return figures


def shortfalls(figures: Figures) -> Figures:
    """Return what each of these columns' shares lacks of 1. A group's shares have theirs too."""
    rests: Figures = {}
    for key, value in figures.items():
        for share, rest in SHARES.items():
            if key.endswith(share) and value is not None:
                low, high = figures.get(f"{key}_low"), figures.get(f"{key}_high")
                interval = None if low is None or high is None else [1 - high, 1 - low]
                name = key.removesuffix(share) + rest
                rests |= with_bounds(name, 1 - value, interval) if interval else {name: 1 - value}
    return rests


def with_infinities(row: Figures) -> Figures:
    """Return a row in which a delay that is not reached is infinite, where JSON has null."""
    if not row.get("offered"):
        return row
    delays = list(filter(_DELAY.fullmatch, row))
    ends = ("", "_low", "_high") if row["delivery_ratio_low"] is not None else ("",)
    return row | {key + end: math.inf for key in delays for end in ends if row[key + end] is None}


def record(result: Result) -> Record:
    summary = result.summary(per_device=False)
    figures = columns(summary)
    for number, group in enumerate(summary.get("groups", ()), 1):
        for name in ("throughput", "users_per_slot", *SHARES):
            if name in group and (name != "on_time" or group[name] is not None):
                own = f"group_{number}_{name}"
                figures |= with_bounds(own, group[name], group[f"{name}_interval"])
    names = [*_OF_RUNS, *(name for name in SHARES if name in figures)]
    ends = result.window_edges[1:]
    curves = {
        "throughput": mean_curve(ends, result.curve),
        "users_per_slot": mean_curve(ends, result.users_curve),
    }
    if figures.get("offered"):
        curves["undelivered"] = Scope(result).delay_tail()
    return {
        "runs": {name: getattr(result, name).tolist() for name in names},
        "figures": figures,
        "curves": curves,
    }
