"""Finds out what a folder holds, and reports on it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noma_emulator import urllc
from noma_emulator.aloha.result import load_result
from noma_emulator.config.defaults import with_defaults
from noma_emulator.results import store
from noma_emulator.shell.policy import is_policy
from noma_emulator.urllc.result import KIND
from noma_host.errors import InputError
from noma_tools.reports.capacity import capacity_page
from noma_tools.reports.choices import View, chosen, names_in, size_of
from noma_tools.reports.links import link_sections
from noma_tools.reports.page import Section, Size, write_page
from noma_tools.reports.runs import run_sections
from noma_tools.reports.scheduled import scheduled_sections
from noma_tools.reports.sweeps import sweep_sections
from noma_tools.reports.tuning import tuning_page
from noma_tools.summary import cell_text, counted, runs_text
from noma_tools.sweeps import table

_Page = tuple[str, str, list[Section]]
"""A title, a subtitle and the sections."""

_SEARCHES = {"capacity": capacity_page, "tune": tuning_page}


def _again(command: str, scenario: Mapping[str, Any], files: list[str]) -> Section:
    note = f"In this folder, run: noma {command} scenario.toml --out again"
    for key in ("agent", "scheduler"):
        if is_policy(scenario.get("group", [scenario])[0].get(key)):
            other = f"noma {command} scenario.toml --{key} NAME"
            note = f"That takes the program with the policy. To compare on this cell, run: {other}"
    return Section(
        "To make it again", [note], listings={"scenario.toml": store.scenario_text(scenario, files)}
    )


def _of_sweep(folder: Path, view: View) -> _Page:
    sweep = table.load_sweep(folder)
    title = "Sweep of " + ", ".join(key for axis in sweep.axes for key in axis)
    again = _again("sweep", sweep.index["scenario"], sweep.index["files"])
    return title, counted(len(sweep.finished()), "point"), [*sweep_sections(sweep, view), again]


def _of_result(folder: Path) -> _Page:
    """The figures are worked out anew from the arrays. Only a trial's own are read as stored."""
    saved = store.load(folder)
    scenario = saved.summary["scenario"]
    if saved.kind == KIND:
        scheduled = urllc.load_result(folder)
        summary = saved.summary | scheduled.summary()
        command, sections = "urllc", scheduled_sections(scheduled, summary)
        title = f"Scheduled NOMA with {scenario['scheduler']}"
        counts = [counted(scenario[noun + "s"], noun) for noun in ("user", "subchannel")]
        subtitle = ", ".join([*counts, counted(summary["frames"], "frame"), runs_text(summary)])
    else:
        result = load_result(folder)
        summary = saved.summary | result.summary()
        command, sections = "run", run_sections(result, summary)
        title = f"{saved.kind.capitalize()} of {scenario.get('agent', 'a mixed fleet')}"
        subtitle = cell_text(summary)
    again = _again(command, with_defaults(scenario, saved.defaults), list(saved.files))
    return title, subtitle, [*sections, *link_sections(summary), again]


def _of_search(folder: Path, kind: str) -> _Page:
    index = store.read_index(folder / f"{kind}.json")
    if not index["result"]:
        raise InputError(f"{folder} is not finished. Run `noma {kind}` again to resume.")
    title, subtitle, sections = _SEARCHES[kind](index["result"])
    return title, subtitle, [*sections, _again(kind, index["scenario"], index["files"])]


def _page(folder: Path, view: View) -> _Page:
    if (folder / table.INDEX).exists():
        return _of_sweep(folder, view)
    searches = [kind for kind in _SEARCHES if (folder / f"{kind}.json").exists()]
    if not searches and not (folder / store.INDEX).exists():
        for inner in sorted(folder.glob(f"*/{table.INDEX}")):
            raise InputError(
                f"{folder} holds sweeps in folders of their own. Name one: {inner.parent}"
            )
    page = _of_search(folder, searches[0]) if searches else _of_result(folder)
    if view != View(y=[]):
        raise InputError(f"{folder} holds no sweep, so only --figure and --size can be chosen")
    return page


def report(
    folder: str | Path,
    *,
    figure: str | Sequence[str] = (),
    size: str | Size | None = None,
    x: str | None = None,
    y: str | Sequence[str] = (),
    series: str | None = None,
    only: Mapping[str, Any] | None = None,
    x_scale: str | None = None,
    y_scale: str | None = None,
) -> Path:
    """Write report.html and figures/ in the folder of a saved result, and return the page.

    The keywords are the flags of `noma report`. All but `figure` and `size` are for sweeps.
    """
    folder, inches = Path(folder), size_of(size)
    view = View(x, names_in(y), series, only or {}, x_scale, y_scale)
    with store.reading(f"the result in {folder}"):
        title, subtitle, sections = _page(folder, view)
    return write_page(folder, title, subtitle, chosen(sections, names_in(figure)), inches)
