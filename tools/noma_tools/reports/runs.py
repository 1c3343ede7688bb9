"""The report of a run or a trial of the grant-free cell."""

from collections.abc import Mapping
from typing import Any

from noma_emulator.aloha.figures import Scope
from noma_emulator.aloha.result import Result
from noma_emulator.ceiling import ceiling
from noma_emulator.results.measures import delay_at
from noma_tools.reports import cell
from noma_tools.reports.charts import Line, lines_figure, losses_figure, trade_off_figure
from noma_tools.reports.learned import learned_figures
from noma_tools.reports.links import unfinished_notes
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.summary import summary_rows
from noma_tools.terminal import figure

_MOST_RUNS_DRAWN = 500


def _curves(result: Result, summary: Mapping[str, Any], levels: dict[str, float]) -> list[Figure]:
    ends = result.window_edges[1:].tolist()
    parts: list[Any] = [{"name": "all"} | dict(summary), *summary.get("groups", ())]
    lines = [Line(part["name"], ends, part["curve"], part["curve_ci95"]) for part in parts]
    users = [Line("all", ends, summary["users_curve"], summary["users_curve_ci95"])]
    each_window = f"Throughput in each of {len(ends)} windows."
    so_far = "Devices per slot whose success rate so far is above the threshold."
    return [
        lines_figure(
            "learning", "Learning curve", each_window, ("frame", "throughput"), lines, levels
        ),
        lines_figure("users", "Users served", so_far, ("frame", "users_per_slot"), users),
    ]


def _delays(result: Result) -> Figure:
    percents = [*range(5, 100, 5), 99, 99.9]
    lines = [
        Line(group.get("name", "all"), percents, [delay_at(within, p / 100) for p in percents])
        for index, group in enumerate(result.groups)
        if (within := Scope(result, index).delay_curve()[0]).any()
    ]
    caption = "The offered packets of all runs."
    return lines_figure("delay", "Delay", caption, ("percentile", "delay_frames"), lines)


def _losses(result: Result) -> Figure:
    by_level = result.outcomes.sum(axis=(0, 1))
    counts = {"all": by_level.sum(axis=0)} | {f"level {i}": n for i, n in enumerate(by_level)}
    if len(result.groups) > 1:
        by_group = zip(result.groups, result.outcomes.sum(axis=(0, 2)), strict=True)
        counts |= {f"group {group['name']}": n for group, n in by_group}
    shares = {label: (n[1:] / n.sum()).tolist() for label, n in counts.items() if n.any()}
    caption = "All runs. Blocked means that a higher level had stopped the receiver."
    return losses_figure(caption, list(shares), list(shares.values()))


def _trade_off(result: Result, summary: Mapping[str, Any]) -> Figure:
    pairs = zip(result.throughput[:_MOST_RUNS_DRAWN], result.users_per_slot, strict=False)
    runs = [{"throughput": packets, "users_per_slot": users} for packets, users in pairs]
    series: Any = [("a run", 5, runs), ("their mean", 1, [summary])][: 1 + (len(runs) > 1)]
    caption = "Each run places the devices anew. Up is fairer."
    return trade_off_figure("trade-off", "Throughput and fairness", caption, series)


def _groups(groups: list[dict[str, Any]]) -> Table:
    forms = {"throughput": ".3f", "users_per_slot": ".2f", "starved": ".1f"}
    forms |= {"delivery_ratio": ".4f", "energy_per_packet_uj": ",.0f"}
    titles = ["group", "agent", "devices", "packets per slot", "users per slot", "starved"]
    rows = [
        [group["name"], group["agent"], group["devices"]]
        + [figure(group, key, form) if key in group else "-" for key, form in forms.items()]
        for group in groups
    ]
    return Table([*titles, "delivery ratio", "µJ per packet"], rows)


def run_sections(result: Result, summary: Mapping[str, Any]) -> list[Section]:
    notes = unfinished_notes(summary) + [
        f"{name} has a floating-point row: it is not fit for a board." for name in result.drafts
    ]
    best, levels = ceiling(result), {}
    if best.any():
        levels["ceiling"] = float(best.mean())
        share = result.throughput[: len(best)].mean() / best.mean()
        notes.append(
            f"Learning included, the fleet gets {share:.0%} of the ceiling of {best.mean():.3f} "
            "packets per slot. That is the best fixed assignment that annealing finds for the same "
            f"places, over {len(best)} of the runs: a yardstick, not a proven bound."
        )
    tables = [Table(["figure", "value", ""], list(summary_rows(summary)))]
    tables += [_groups(summary["groups"])] if "groups" in summary else []
    figures = _curves(result, summary, levels) if summary["curve"] else []
    figures += [_delays(result)] if result.delays.any() else []
    figures += [cell.cell_map(result)] if (result.distances[0] >= 0).any() else []
    figures += [cell.rates_by_gain(result)]
    if result.outcomes.any():
        figures += [cell.holders(result), _losses(result), _trade_off(result, summary)]
    sections = [Section("Result", notes, tables), Section("Figures", figures=figures)]
    learned = list(learned_figures(result))
    return sections + [Section("What the agents learned", figures=learned)] * bool(learned)
