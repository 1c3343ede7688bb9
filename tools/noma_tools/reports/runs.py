"""The report of a run or a trial of the grant-free cell. Nothing empty is drawn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from noma_emulator.aloha.figures import limits
from noma_emulator.aloha.result import Result
from noma_emulator.ceiling import ceiling
from noma_emulator.results.record import with_bounds
from noma_tools.reports import cell, queues
from noma_tools.reports.charts import curve_line, lines_figure, losses_figure, trade_off_figure
from noma_tools.reports.learned import learned_figures
from noma_tools.reports.links import unfinished_notes
from noma_tools.reports.looks import WHOLE, Look, agents_looks
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.summary import curve_title, flat, leading_keys, shown, summary_notes, summary_rows
from noma_tools.wording import in_time, title_of, traffic_kinds

_MOST_RUNS_DRAWN = 500


def _over_time(
    result: Result, summary: Mapping[str, Any], looks: list[Look], levels: dict[str, float]
) -> list[Figure]:
    """`looks` has the whole fleet's, and then each group's."""
    scenario = result.scenario
    places = [None, *np.bincount(result.group_of).tolist()]
    key, ends = in_time(scenario, result.window_edges[1:].tolist())
    _, [warmup] = in_time(scenario, [int(result.warmup)])
    marks = {"end of warm-up": warmup} if warmup else {}

    def line(part: Mapping[str, Any], curve: str, y: str, index: int) -> Any:
        points = {"x": ends, "mean": part[curve], "ci95": part[f"{curve}_ci95"]}
        most = limits(scenario, places[index])[y]
        return curve_line(part.get("name", "all"), points, most, looks[index])

    figures = []
    if any(summary["curve"]):
        parts = enumerate([summary, *summary.get("groups", ())])
        lines = [line(part, "curve", "throughput", index) for index, part in parts]
        about = "learning", curve_title(scenario), f"Throughput in each of {len(ends)} windows."
        figures.append(lines_figure(*about, (key, "throughput"), lines, levels, marks=marks))
    if traffic_kinds(scenario)[0] and any(summary["users_curve"]):
        lines = [line(summary, "users_curve", "users_per_slot", 0)]
        so_far = "Devices per slot whose success rate so far is above the threshold."
        keys = key, "users_per_slot"
        figures.append(lines_figure("users", "Users served", so_far, keys, lines, marks=marks))
    return figures


def _losses(result: Result) -> Figure:
    by_level = result.outcomes.sum(axis=(0, 1))
    counts = {"all": by_level.sum(axis=0)} | {f"level {i}": n for i, n in enumerate(by_level)}
    if len(result.groups) > 1:
        by_group = zip(result.groups, result.outcomes.sum(axis=(0, 2)), strict=True)
        counts |= {f"group {group['name']}": n for group, n in by_group}
    shares = {label: (n[1:] / n.sum()).tolist() for label, n in counts.items() if n.any()}
    caption = "All runs. Blocked means that a packet before it had stopped the receiver."
    return losses_figure(caption, list(shares), list(shares.values()))


def _trade_off(result: Result, summary: Mapping[str, Any], style: Look) -> Figure:
    pairs = zip(result.throughput[:_MOST_RUNS_DRAWN], result.users_per_slot, strict=False)
    runs = [{"throughput": packets, "users_per_slot": users} for packets, users in pairs]
    mean = dict(summary)
    for key in runs[0]:
        mean |= with_bounds(key, summary[key], summary[f"{key}_interval"])
    series = [("a run", style | {"fillstyle": "none"}, runs), ("their mean", WHOLE, [mean])]
    caption = "Each run places the devices anew. Up is fairer."
    return trade_off_figure("trade-off", "Throughput and fairness", caption, series)


def _of_saturated(result: Result, summary: Mapping[str, Any], style: Look) -> list[Figure]:
    saturated, figures = ~result.has_queue[result.group_of], []
    if result.delivered[0, saturated].any():
        if (result.distances[0, saturated] >= 0).any():
            figures.append(cell.cell_map(result, "saturated" if result.offered.size else "map"))
        figures.append(cell.rates_by_gain(result, style["color"]))
    if saturated.any() and len(result.delivered) > 1 and result.users_per_slot.any():
        figures.append(_trade_off(result, summary, style))
    return figures


def _holds_are_seen(result: Result) -> bool:
    """Return whether any device sends often enough to hold an action in the sampled frames."""
    is_busy = result.success_rates[0].max() > result.scenario["success_threshold"]
    return bool((result.holders >= 0).any() and (is_busy or not result.has_queue.all()))


def _groups(groups: list[dict[str, Any]]) -> list[Table]:
    """Return a table of the groups with queues, and one of the saturated."""
    tables, about = [], ["name", "agent", "devices"]
    for saturated in (False, True):
        if rows := [flat(group) for group in groups if ("packets" not in group) == saturated]:
            keys = [*leading_keys(rows, saturated), "energy_per_packet_uj"]
            cells = [[*map(row.get, about), *(shown(row, key) for key in keys)] for row in rows]
            tables.append(Table(["group", *about[1:], *map(title_of, keys)], cells))
    return tables


def _ceiling(result: Result) -> tuple[dict[str, float], list[str]]:
    """Return the ceiling as a level and in a note, if it holds for this cell."""
    if result.frames <= result.warmup or not (best := ceiling(result)).any():
        return {}, []
    share = result.throughput[: len(best)].mean() / best.mean()
    when = "After the warm-up" if result.warmup else "Learning included"
    note = (
        f"{when}, the fleet gets {share:.0%} of the ceiling of {best.mean():.3f} packets per slot. "
        "That is the best fixed assignment that annealing finds for the same places, over "
        f"{len(best)} of the runs: a yardstick, not a proven bound."
    )
    return {"ceiling": float(best.mean())}, [note]


def run_sections(result: Result, summary: Mapping[str, Any]) -> list[Section]:
    levels, about_ceiling = _ceiling(result)
    notes = unfinished_notes(summary) + summary_notes(summary) + about_ceiling
    tables = [Table(["figure", "value", ""], list(summary_rows(summary)))]
    tables += _groups(summary.get("groups", []))
    agents = {group.get("name", "all"): group["agent"] for group in result.groups}
    looks = list(map(agents_looks(agents).__getitem__, agents))
    whole = WHOLE if len(looks) > 1 else looks[0]
    figures = queues.figures(result, summary, looks)
    figures += _over_time(result, summary, [whole, *looks], levels)
    figures += _of_saturated(result, summary, whole)
    figures += [cell.holders(result)] if _holds_are_seen(result) else []
    figures += [_losses(result)] if result.outcomes[..., 1:].any() else []
    return [
        Section("Result", notes, tables),
        Section("Figures", figures=figures),
        Section("What the agents learned", figures=list(learned_figures(result))),
    ]
