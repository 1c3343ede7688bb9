"""Figs 2 to 8 and Table I of Wu, Ko and Tyrrell, with our agents added."""

from collections.abc import Mapping

from noma_emulator.agents.file import find_agent
from noma_tools.papers.aloha_claims import BASELINES, PACKETS, PROPOSED, USERS
from noma_tools.papers.claims import rows_at
from noma_tools.reports.charts import trade_off_figure
from noma_tools.reports.page import Figure, Section, Table
from noma_tools.reports.plotter import Plotter
from noma_tools.sweeps import SweepResult

AGENTS = (*PROPOSED, "hold", "share", *BASELINES)

_COMPLEXITY = {
    "ucb": "2(KL + 1)",
    "q1": "(KL + 1)(4KL + 2)",
    "q2": "(KL + 1)(KL + 1)",
    "gradient": "KL + 1",
    "gradient-eps": "KL + 1",
    "bap-ql": "KL",
}
_TABLE_SLOTS = (4, 10, 40, 1000)


def _both(plotter: Plotter, number: str, against: str, x: str, caption: str) -> list[Figure]:
    return [
        plotter.against(
            f"fig{number}{part}", f"Fig. {number}{part}. {what} against {against}", caption, x, y
        )
        for part, what, y in (("a", "Throughput", PACKETS), ("b", "Users", USERS))
    ]


def _trade_offs(sweeps: Mapping[str, SweepResult]) -> list[Figure]:
    figures = []
    for part, slots, devices in (("a", 4, 12), ("b", 4, 24), ("c", 10, 60)):
        sweep = sweeps["devices" if slots == 4 else "slots"]
        series = [(a, None, rows_at(sweep, agent=a, devices=devices)) for a in AGENTS[:5]]
        title, caption = f"Fig. 8{part}. The trade-off", f"N = {devices}, K = {slots}."
        figures.append(trade_off_figure(f"fig8{part}", title, caption, series))
    return figures


def _table_one() -> Table:
    rows = []
    for name in AGENTS:
        agent = find_agent(name)
        words = (agent.state_words(agent.settings_row(slots, 3, {})) for slots in _TABLE_SLOTS)
        rows.append([name, _COMPLEXITY.get(name, "-"), *(f"{4 * count:,}" for count in words)])
    return Table(["agent", "the paper's order", *(f"bytes at K = {k}" for k in _TABLE_SLOTS)], rows)


def sections(sweeps: Mapping[str, SweepResult]) -> list[Section]:
    plot = {name: Plotter(sweep) for name, sweep in sweeps.items()}
    cell, paper = "N = 24, K = 4.", Plotter(sweeps["devices"], devices=24)
    so_far = "From each device's success rate so far."
    alone = "Devices that sent and were alone on their slot and level."
    wider = "Not in the paper. The least gain stays, and the spread widens."
    figures = [
        *_both(plot["penalty"], "2", "mu", "mu", cell),
        paper.curves("fig3a", "Fig. 3a. Throughput over time", cell, PACKETS),
        paper.curves("fig3b", "Fig. 3b. Users over time", so_far, USERS),
        *_both(plot["devices"], "4", "N", "devices", "K = 4."),
        *_both(plot["slots"], "5", "K", "slots", "N = 2LK."),
        *_both(plot["noise"], "6", "the least gain", "edge_snr_db", cell),
        plot["noise"].against(
            "fig7", "Fig. 7. Non-colliding users", alone, "edge_snr_db", "non_colliding"
        ),
        *_trade_offs(sweeps),
        plot["spread"].against(
            "spread", "The spread of gains", wider, "path_loss_exponent", PACKETS
        ),
    ]
    ours = (
        "hold and share are ours. The four baselines are approximations from the paper's text, "
        "and aloha has the best p for each cell."
    )
    sizes = "The size of the firmware's whole state row, with three levels."
    return [
        Section("Figures", [ours], figures=figures),
        Section("Table I. Memory", [sizes], [_table_one()]),
    ]
