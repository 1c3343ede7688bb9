"""Finds out what a folder holds, and reports on it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noma_emulator import urllc
from noma_emulator.aloha.result import load_result
from noma_emulator.results import store
from noma_host.errors import InputError
from noma_tools.reports.links import link_sections
from noma_tools.reports.page import Section, write_page
from noma_tools.reports.runs import run_sections
from noma_tools.reports.scheduled import scheduled_sections
from noma_tools.reports.sweeps import sweep_sections
from noma_tools.summary import cell_text, counted
from noma_tools.sweeps import table


def _again(command: str, scenario: Mapping[str, Any], files: list[str]) -> Section:
    note = f"In this folder, run: noma {command} scenario.toml --out again"
    return Section(
        "To make it again", [note], listings={"scenario.toml": store.scenario_text(scenario, files)}
    )


def report(folder: str | Path) -> Path:
    """Write report.html and figures/ in the folder of a saved result, and return the page."""
    folder = Path(folder)
    if (folder / table.INDEX).exists():
        sweep = table.load_sweep(folder)
        title = "Sweep of " + ", ".join(key for axis in sweep.axes for key in axis)
        subtitle = counted(len(sweep.finished()), "point")
        again = _again("sweep", sweep.index["scenario"], sweep.index["files"])
        return write_page(folder, title, subtitle, [*sweep_sections(sweep), again])

    if not (folder / store.INDEX).exists() and (inner := sorted(folder.glob(f"*/{table.INDEX}"))):
        raise InputError(
            f"{folder} holds sweeps in folders of their own. Name one: {inner[0].parent}"
        )
    summary = store.read_index(folder / store.INDEX)
    scenario = summary.get("scenario", {})
    if "scheduler" in scenario:
        command, sections = "urllc", scheduled_sections(urllc.load_result(folder), summary)
        title = f"Scheduled NOMA with {scenario['scheduler']}"
        counts = [counted(scenario[noun + "s"], noun) for noun in ("user", "subchannel", "run")]
        subtitle = ", ".join([*counts, counted(summary["frames"], "frame")])
    else:
        command, sections = "run", run_sections(load_result(folder), summary)
        title = f"{summary['kind'].capitalize()} of {scenario.get('agent', 'a mixed fleet')}"
        subtitle = cell_text(summary)
    again = _again(command, scenario, summary["files"])
    return write_page(folder, title, subtitle, [*sections, *link_sections(summary), again])
