"""The answers of `noma capacity` and `noma tune` in words, for the terminal and the page alike."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from noma_emulator.config.durations import time_text
from noma_tools.summary import counted
from noma_tools.terminal import console, print_json

Answer = Mapping[str, Any]


def print_answer(answer: Answer, as_json: bool, in_words: Callable[[Answer], None]) -> None:
    """Print an answer and its notes. Beside JSON, those go to standard error too."""
    (print_json if as_json else in_words)(answer)
    for note in answer["notes"]:
        console(stderr=as_json).print(f"\n{note}", style="yellow")


def capacity_headline(answer: Answer) -> str:
    devices, growing = counted(answer["devices"], "device"), answer["growing"]
    devices = f"At least {devices}" if answer["at_limit"] else devices
    group = f" in the group {growing[0]}" * (len(growing) < len(answer["groups"]))
    return f"{devices}{group}, with {100 * answer['share']:.10g}% of packets {answer['criterion']}"


def capacity_rows(answer: Answer) -> Iterator[tuple[str, str, str]]:
    low, high = answer["devices_interval"]
    interval = f"{low:,} or more" if high is None else f"{low:,} to {high:,}"
    yield "devices", f"{answer['devices']:,}", f"95% interval: {interval}"
    if len(groups := answer["groups"]) > 1:
        yield "groups", "", ", ".join(f"{count:,} {name}" for name, count in groups.items())
    yield "load", f"{answer['load']:.3g}", "packets offered per slot"
    runs = f"in {answer['runs']:,} runs of {answer['scenario']['frames']:,} frames"
    yield answer["criterion"], f"{answer['served'] or 0:.3%}", f"{runs}, on a fresh seed"
    in_time = "delay_s" in answer
    delays = answer["delay_s" if in_time else "delay_frames"].values()
    texts = ("-" if d is None else time_text(d) if in_time else f"{d:,}" for d in delays)
    yield "delay", " / ".join(texts), "frames, " * (not in_time) + "at 50 / 90 / 99%"
    if (energy := answer["energy_per_packet_uj"]) is not None:
        yield "energy", f"{energy:,.0f}", "µJ per delivered packet"
    if years := answer.get("battery_years", {}).get("median"):
        worst = answer["battery_years"]["worst_5_percent"]
        yield "battery", f"{years:,.3g}", f"years at the median; {worst:,.3g} for the worst 5%"


def _number(value: float | None, missing: str = "null") -> str:
    if value is None:
        return missing
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{6 if 0.999 < value < 1 else 4}g}"


def _with_interval(figure: Answer) -> str:
    ends = "\N{EN DASH}".join(_number(end, "?") for end in figure["interval"] or ())
    return _number(figure["value"]) + f" ({ends})" * (bool(ends) and figure["value"] is not None)


def tuning_headline(answer: Answer) -> str:
    count = len(answer["scenarios"])
    over = f", the {answer['combine']} of {count} scenarios," * (count > 1)
    figures = f"{_number(answer['confirmed'])}, from {_number(answer['start_confirmed'])}"
    failing = f". It fails {' and '.join(answer['failing'])}" * bool(answer["failing"])
    return f"On a fresh seed, {answer['figure']}{over} is {figures} at the start{failing}"


def tuning_tables(answer: Answer) -> list[tuple[tuple[str, ...], list[tuple[str, ...]]]]:
    """Return the titles and rows of the values, and of the figures with their 95% intervals."""
    values: list[tuple[str, ...]] = []
    for key, best in answer["best"].items():
        start, (low, high, log) = answer["start"][key], answer["ranges"][key].values()
        searched = f"{low:g} to {high:g}" + ", log" * log
        values.append((key, str(best), "unset" if start is None else str(start), searched))
    figures = [
        (case["label"], name, _with_interval(best), _with_interval(case["start"][name]))
        for case in answer["scenarios"]
        for name, best in case["best"].items()
    ]
    first = len(answer["scenarios"]) == 1
    return [
        (("key", "best", "start", "searched"), values),
        (("scenario", "figure", "best", "start")[first:], [row[first:] for row in figures]),
    ]
