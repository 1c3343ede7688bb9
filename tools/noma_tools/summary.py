"""The readable summary of a run or a trial. It has the figures that suit its traffic."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from noma_emulator.aloha.figures import PERCENTILES, limits
from noma_emulator.aloha.record import SHARES, columns, shortfalls, with_infinities
from noma_emulator.aloha.result import Result
from noma_emulator.config.durations import time_text
from noma_tools.terminal import bars, chart, console, figure, percent, table
from noma_tools.wording import (
    costs_notes,
    form_of,
    is_share,
    title_of,
    traffic_kinds,
)

Summary = Mapping[str, Any]
Rows = Iterator[tuple[str, str, str]]
"""Each has a name, a value and a remark."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def span_text(frames: int, scenario: Summary) -> str:
    """Return a number of frames, as a time if the scenario has `frame_ms`."""
    frame_ms = scenario.get("frame_ms")
    return time_text(frames * frame_ms / 1000) if frame_ms else counted(frames, "frame")


def camps_text(row: Summary) -> str:
    """Return how the runs split, given the columns of a result that has `camps`."""
    key = row["camps"]
    form = percent if is_share(key) else "{:.3f}".format
    low, high = (
        f"{counted(row[f'{side}_camp_runs'], 'run')} at {form(row[f'{side}_camp_mean'])}"
        for side in ("low", "high")
    )
    return f"{low} and {high} {title_of(key)}"


def brief_summary(result: Result) -> dict[str, Any]:
    return result.summary(per_device=False)


def flat(summary: Summary) -> dict[str, Any]:
    """Return a summary, or one of its groups, with the columns that a sweep's row would have."""
    row = with_infinities(columns(summary))
    return dict(summary) | row | shortfalls(row)


def shown(row: Summary, key: str) -> str:
    return figure(row, key, form_of(key))


def alone(row: Summary, key: str) -> str:
    """Return a figure without its interval."""
    return shown({key: row.get(key)}, key)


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
    length = span_text(summary["frames"], scenario)
    if "frame_ms" in scenario:
        length += f" of {span_text(1, scenario)} frames"
    return f"{', '.join(counts)}, {length}, {runs_text(summary)}, seed {scenario['seed']}"


def _packet_rows(row: Summary) -> Rows:
    scenario, packets = row["scenario"], row["packets"]
    if not packets["offered"]:
        yield "packets", "0", "none came to a queue"
        return
    share = next(key for key in SHARES if row.get(key) is not None)
    if share == "on_time":
        deadlines = {g.get("deadline") for g in scenario.get("group", [scenario])} - {None}
        limit = span_text(min(deadlines), scenario) if len(deadlines) == 1 else "their deadlines"
        yield "lost or late", shown(row, "lost_or_late"), f"{alone(row, share)} came within {limit}"
    dropped = sum(count for fate, count in packets.items() if fate.startswith("dropped"))
    fates = f"of {packets['offered']:,}: {dropped:,} dropped, {packets['queued']:,} queued"
    yield "not delivered", shown(row, "undelivered"), fates
    suffix, unit = ("_s", "") if "delay_s" in row else ("", "frames, ")
    for p in PERCENTILES:
        remark = f"{unit}for {p}% of those offered"
        if row["delay_frames"][f"p{p}"] is None:
            some = f"only {alone(row, 'delivery_ratio')}" if packets["delivered"] else "none"
            remark = f"{some} were delivered"
        yield f"delay, {p}%", shown(row, f"delay_p{p}{suffix}"), remark
    rest = SHARES[share]
    if row[rest] in (0, 1):
        return
    if (worst := f"worst_5_percent_{rest}") in row:
        yield "worst 5%", alone(row, worst), f"{title_of(rest)}, at those devices"
    if len(rings := [ring for ring in row["by_distance"] if ring[share] is not None]) > 1:
        far, near = (percent(1 - ring[share]) for ring in (rings[-1], rings[0]))
        yield "farthest ring", far, f"{title_of(rest)}; {near} in the nearest"


def _energy_rows(row: Summary) -> Rows:
    if row.get("battery_years") is not None:
        worst = alone(row, "worst_5_percent_battery_years")
        yield "battery life", alone(row, "battery_years"), f"median; {worst} for the worst 5%"
    if row["energy_per_packet_uj"] is not None:
        yield "energy", shown(row, "energy_per_packet_uj"), "µJ per delivered packet"


def _cell_rows(row: Summary) -> Rows:
    scenario = row["scenario"]
    saturated, _ = traffic_kinds(scenario)
    remark = "packets per slot" if row["throughput"] else "nothing was delivered"
    yield "throughput", shown(row, "throughput"), remark
    if row["throughput"]:
        devices = counted(int(limits(scenario)["starved"]), "device")
        yield "starved", shown(row, "starved"), f"of {devices}"
        if saturated:
            served = f"with a success rate above {scenario['success_threshold']:g}"
            yield "users per slot", shown(row, "users_per_slot"), served
        yield "Jain's index", shown(row, "jain"), "1 is an even share for all"
    if row["transmissions"]:
        if saturated and row["non_colliding"] is not None:
            yield "non-colliding", shown(row, "non_colliding"), "devices per frame"
        losses = {cause.replace("_", " "): share for cause, share in row["losses"].items() if share}
        causes = ", ".join(f"{_roughly(share)} {cause}" for cause, share in losses.items())
        yield "failed sends", _roughly(round(sum(losses.values()), 12)), causes


def _roughly(share: float) -> str:
    return f"{share:.0%}" if 0.01 < share < 0.99 else percent(share)


def summary_rows(summary: Summary) -> Rows:
    row, scenario = flat(summary), summary["scenario"]
    if "packets" in row:
        yield from _packet_rows(row)
        yield from _energy_rows(row)
        if row["packets"]["delivered"]:
            age = "age_of_information_" + ("s" if "delay_s" in row else "frames")
            unit = "" if "delay_s" in row else "frames, "
            yield "age", shown(row, age), f"{unit}of the freshest packet"
        yield from _cell_rows(row)
    else:
        yield from _cell_rows(row)
        yield from _energy_rows(row)
    for change in summary.get("recoveries", ()):
        taken, when = change["recovery_frames"], span_text(change["frame"], scenario)
        goal = f"to 90% of {change['throughput_before']:.3f}, from {when} in"
        yield "recovery", "not yet" if taken is None else span_text(taken, scenario), goal


def summary_notes(summary: Summary) -> list[str]:
    """Return what a reader must know before trusting the figures."""
    row, scenario, notes = flat(summary), summary["scenario"], []
    for part in (row, *map(flat, summary.get("groups", ()))):
        if part["camps"]:
            whose = f" for {part['name']}" if "name" in part else ""
            split = f"The runs split into two camps{whose}: {camps_text(part)}."
            notes.append(f"{split} A mean describes neither.")
    if warmup := scenario.get("warmup"):
        notes.append(f"The figures leave out a warm-up of {span_text(warmup, scenario)}.")
    if any(_energy_rows(row)):
        notes += costs_notes(scenario)
    few = row.get("offered", 0) < scenario["devices"] * scenario["runs"]
    if few and row.get("battery_years") and not traffic_kinds(scenario)[0]:
        notes.append("There were fewer packets than devices: run longer to judge battery life.")
    drafts = summary["not_fit_for_a_board"]
    return notes + [f"{n} has a floating-point row: it is not fit for a board." for n in drafts]


def leading_keys(rows: Sequence[Summary], saturated: bool) -> list[str]:
    """Return the columns that say most about some flat summaries, the foremost first."""
    known = {key for row in rows for key, value in row.items() if value is not None}
    rest = next((rest for rest in SHARES.values() if rest in known), None)
    keys = [rest, "delay_p99_s" if "delay_p99_s" in known else "delay_p99"]
    if any("undelivered" in row and rest not in row for row in rows):
        keys.insert(1, "undelivered")
    keys += ["throughput", "users_per_slot", "starved"] * (saturated or not rest)
    keys += ["battery_years", f"worst_5_percent_{rest}"]
    return [key for key in keys if key in known]


def side_by_side(names: Sequence[str], summaries: Sequence[Summary], heading: str) -> Any:
    """Return a table with a row for each summary of saturated traffic."""
    titles = {"throughput": "packets/slot", "users_per_slot": "users/slot", "starved": "starved"}
    grid = table(heading, *titles.values(), "learning curve", numbers=list(titles.values()))
    top = max(max(summary["curve"], default=0) for summary in summaries)
    for name, summary in zip(names, summaries, strict=True):
        cells = [figure(summary, key, ".1f" if key == "starved" else ".2f") for key in titles]
        grid.add_row(name, *cells, *bars(summary["curve"], top, 20))
    return grid


def _groups_tables(groups: Sequence[Summary]) -> Iterator[Any]:
    def name(group: Summary) -> str:
        return f"{group['name']} ({group['devices']:,})"

    if rows := [flat(group) for group in groups if "packets" in group]:
        lead, *others = leading_keys(rows, saturated=False)[:4]
        titles = list(map(title_of, (lead, *others)))
        grid = table("group", *titles, numbers=titles)
        grid.columns[1].no_wrap = True
        for row in rows:
            grid.add_row(name(row), shown(row, lead), *(alone(row, key) for key in others))
        yield grid
    if saturated := [group for group in groups if "packets" not in group]:
        yield side_by_side(list(map(name, saturated)), saturated, "group")


def curve_title(scenario: Summary) -> str:
    return "Learning curve" if traffic_kinds(scenario)[0] else "Throughput over time"


def print_summary(summary: Summary) -> None:
    out, scenario = console(), summary["scenario"]
    name, cell = scenario.get("agent", "A mixed fleet"), cell_text(summary)
    gap = " " if len(name) + len(cell) + 2 <= out.width else "\n"
    out.print(f"{name}:{gap}{cell}\n", style="bold")
    grid = table("", "", "")
    grid.columns[0].no_wrap = grid.columns[1].no_wrap = True
    for row in summary_rows(summary):
        grid.add_row(*row)
    out.print(grid)
    for each in _groups_tables(summary.get("groups", ())):
        out.print("", each)
    if any(summary["curve"]):
        title, end = curve_title(scenario), span_text(summary["frames"], scenario)
        out.print("", chart(f"{title}, in packets per slot", summary["curve"], end), sep="\n")
    if scenario["runs"] > 1:
        out.print("\n± and brackets are 95% confidence intervals, from the spread of the runs.")
    if notes := summary_notes(summary):
        out.print("", *notes, sep="\n", style="yellow")
