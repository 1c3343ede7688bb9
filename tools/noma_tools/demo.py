"""What a bare `noma run` shows: the agents in the paper's cell, and in a fleet of meters."""

from collections.abc import Mapping
from typing import Any

from noma_emulator.aloha.loading import load_scenario
from noma_emulator.aloha.system import ALOHA
from noma_tools.summary import brief_summary, cell_text, flat, shown, side_by_side
from noma_tools.terminal import console, progress_bar, table
from noma_tools.wording import title_of

_PAPERS_AGENTS = ("q1", "q2", "ucb", "hold", "share")
_METERS: dict[str, Any] = {
    **{"devices": 800, "edge_snr_db": 10, "traffic": "periodic", "period": "1 min"},
    **{"frame_ms": 300, "frames": "5 h", "warmup": "2.5 h", "runs": 4},
}
_METERS_AGENTS: dict[str, Mapping[str, Any]] = {
    # Each baseline has the best values of a grid in this cell, on another seed.
    "aloha": {"p": 0.01},
    "backoff": {"window": 2, "doublings": 14, "access": 0.2, "barring": 2},
    "serve": {},
}
_METERS_FIGURES = ("undelivered", "delay_p50_s", "energy_per_packet_uj")


def show() -> None:
    scenarios = [load_scenario(agent=agent, runs=48) for agent in _PAPERS_AGENTS]
    scenarios += [load_scenario(agent=a, **own, **_METERS) for a, own in _METERS_AGENTS.items()]
    with progress_bar("running") as progress:
        results = dict(ALOHA.run_all(scenarios, progress=progress))
    summaries = [brief_summary(results[index]) for index in range(len(scenarios))]
    papers, meters = summaries[: len(_PAPERS_AGENTS)], summaries[len(_PAPERS_AGENTS) :]

    out = console()
    out.print(f"The paper's cell: {cell_text(papers[0])}\n", style="bold")
    out.print(side_by_side(_PAPERS_AGENTS, papers, "agent"))
    out.print("\nq1, q2 and ucb are the paper's. hold seeks throughput, and share fairness.\n")

    out.print(f"Meters that report each minute:\n{cell_text(meters[0])}\n", style="bold")
    titles = [*map(title_of, _METERS_FIGURES)]
    grid = table("agent", *titles, numbers=titles)
    for name, row in zip(_METERS_AGENTS, map(flat, meters), strict=True):
        grid.add_row(name, *(shown(row, key) for key in _METERS_FIGURES))
    out.print(grid)
    out.print(
        "\nThe second half counts. aloha and backoff are tuned for this cell; serve is not."
        "\nNext, try: noma run examples/smart_meters.toml"
    )
