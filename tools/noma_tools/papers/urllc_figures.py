"""Figs 3 to 8 of Ahsan, Yi, Liu and Nallanathan, with our schedulers added."""

from collections.abc import Mapping
from itertools import product

from noma_tools.papers.urllc_claims import ERROR, PUBLISHED, TABLES
from noma_tools.reports.page import Section
from noma_tools.reports.plotter import Plotter
from noma_tools.sweeps import SweepResult


def sections(sweeps: Mapping[str, SweepResult]) -> list[Section]:
    training, figures = sweeps["training"], []
    for parts, traffic in (("ab", "bursty"), ("cd", "static")):
        cell = f"Light load, {traffic} traffic."
        light = {"load": "light", "traffic": traffic}
        published = Plotter(training, label=(*TABLES, PUBLISHED), **light)
        everyone = Plotter(training, **light)
        figures += [
            published.curves(
                f"fig3{parts[0]}", f"Fig. 3{parts[0]}. The paper's reward", cell, "training_reward"
            ),
            everyone.curves(
                f"fig3{parts[1]}", f"Fig. 3{parts[1]}. Error in training", cell, "training_error"
            ),
        ]
    for part, (load, traffic) in zip(
        "abcd", product(("light", "heavy"), ("bursty", "static")), strict=True
    ):
        plot = Plotter(sweeps["blocklength"], load=load, traffic=traffic)
        title, cell = (
            f"Fig. 4{part}. Error against M",
            f"{load.capitalize()} load, {traffic} traffic.",
        )
        figures.append(plot.against(f"fig4{part}", title, cell, "blocklength", ERROR))
    for part, length in zip("ab", (100, 130), strict=True):
        plot = Plotter(sweeps["packets"], blocklength=length)
        title, cell = f"Fig. 5{part}. Error against packet size", f"Light load, M = {length}."
        figures.append(plot.against(f"fig5{part}", title, cell, "max_bits", ERROR))
    title = "Fig. 6. Error against M and the noise"
    figures.append(
        Plotter(sweeps["noise"]).against("fig6", title, "Light load.", "blocklength", ERROR)
    )

    deep = Plotter(training, label=PUBLISHED)
    if deep.rows:
        figures.append(
            deep.curves("fig7", "Fig. 7. The network's loss", "As published.", "training_loss")
        )
    timed = deep if deep.rows else Plotter(training, label=TABLES[0])
    caption = f"For {timed.rows[0]['label']}. It depends on the computer, and on what else runs."
    figures.append(timed.curves("fig8", "Fig. 8. Clustering time", caption, "training_seconds"))
    note = (
        "The paper gives no cell size or power, so these are ours: compare trends, not curves. "
        "greedy and oma-aware see each frame's gains and packet sizes, which the learners do not."
    )
    return [Section("Figures", [note], figures=figures)]
