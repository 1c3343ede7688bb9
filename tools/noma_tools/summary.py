"""The readable summary of a run or a trial."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from noma_tools.terminal import bars, chart, console, figure, table

Summary = Mapping[str, Any]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def runs_text(summary: Summary) -> str:
    """Return the runs that a result holds, out of those planned if its trial was stopped."""
    runs = summary["scenario"]["runs"]
    planned = summary.get("planned_runs", runs)
    if summary["frames"] < summary["scenario"]["frames"]:
        return f"in the first of {planned:,} runs" if planned > 1 else "1 run"
    return counted(runs, "run") if runs == planned else f"{runs:,} of {planned:,} runs"


def cell_text(summary: Summary) -> str:
    scenario = summary["scenario"]
    counts = [counted(scenario[noun + "s"], noun) for noun in ("device", "slot", "level")]
    counts += [counted(summary["frames"], "frame"), runs_text(summary)]
    return f"{', '.join(counts)}, seed {scenario['seed']}"


def summary_rows(summary: Summary) -> Iterator[tuple[str, str, str]]:
    threshold, devices = summary["scenario"]["success_threshold"], len(summary["success_rates"])
    yield "throughput", figure(summary, "throughput"), "packets per slot"
    yield "starved", figure(summary, "starved", ".1f"), f"of {counted(devices, 'device')}"
    served = f"with a success rate above {threshold:g}"
    yield "users per slot", figure(summary, "users_per_slot", ".2f"), served
    scale = "nothing was delivered" if summary["jain"] is None else "1 is an even share for all"
    yield "Jain's index", figure(summary, "jain", ".2f"), scale
    yield "non-colliding", figure(summary, "non_colliding", ".2f"), "devices per frame"
    losses = summary["losses"]
    causes = ", ".join(f"{share:.0%} {cause.replace('_', ' ')}" for cause, share in losses.items())
    yield "failed sends", f"{sum(losses.values()):.0%}", causes
    yield "energy", figure(summary, "energy_per_packet_uj", ",.0f"), "µJ per delivered packet"
    if "packets" in summary:
        packets = summary["packets"]
        dropped = sum(count for fate, count in packets.items() if fate.startswith("dropped"))
        fates = f"of {packets['offered']:,}; {dropped:,} dropped, {packets['queued']:,} queued"
        yield "delivery ratio", figure(summary, "delivery_ratio", ".4f"), fates
        delays = " / ".join(figure(summary["delay_frames"], p, "d") for p in ("p50", "p90", "p99"))
        yield "delay", delays, "frames, at the 50th / 90th / 99th percentile"
        yield "age of information", figure(summary, "age_of_information_frames", ",.1f"), "frames"
    for change in summary.get("recoveries", ()):
        taken = change["recovery_frames"]
        goal = f"90% of {change['throughput_before']:.3f}, after frame {change['frame']:,}"
        yield "recovery", "not yet" if taken is None else counted(taken, "frame"), f"to {goal}"


def side_by_side(names: Sequence[str], summaries: Sequence[Summary], heading: str) -> Any:
    """Return a table with a row for each summary."""
    columns = {"packets/slot": ("throughput", ".2f"), "users/slot": ("users_per_slot", ".2f")}
    columns["starved"] = "starved", ".1f"
    if any("packets" in summary for summary in summaries):
        columns["delivery"] = "delivery_ratio", ".3f"
    grid = table(heading, *columns, "learning curve", numbers=list(columns))
    top = max(max(summary["curve"], default=0) for summary in summaries)
    for name, summary in zip(names, summaries, strict=True):
        cells = [figure(summary, *each) if each[0] in summary else "-" for each in columns.values()]
        grid.add_row(name, *cells, *bars(summary["curve"], top, 14 if len(columns) > 3 else 25))
    return grid


def print_summary(summary: Summary) -> None:
    out, scenario = console(), summary["scenario"]
    out.print(f"{scenario.get('agent', 'A mixed fleet')}: {cell_text(summary)}\n", style="bold")
    grid = table("", "", "")
    for row in summary_rows(summary):
        grid.add_row(*row)
    out.print(grid)
    if groups := summary.get("groups"):
        names = [f"{group['name']} ({group['devices']:,})" for group in groups]
        out.print("", side_by_side(names, groups, "group"))
    end = f"frame {summary['frames']:,}"
    out.print("", chart("Learning curve, in packets per slot", summary["curve"], end), sep="\n")
    if scenario["runs"] > 1:
        out.print("\n± is the 95% confidence interval of the mean of the runs.")
    for name in summary["not_fit_for_a_board"]:
        out.print(f"\n{name} has a floating-point row: it is not fit for a board.", style="yellow")
