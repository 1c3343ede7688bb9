"""Runs a paper's sweeps, and writes its report."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noma_emulator.config.files import read_scenario
from noma_emulator.jobs.workers import Progress
from noma_host.errors import NomaError, unknown
from noma_host.urllc.cell import DEEP, can_train_deep
from noma_tools.papers import aloha_claims, aloha_figures, urllc_claims, urllc_figures
from noma_tools.papers.claims import Claim, claims_table
from noma_tools.reports.page import Section, write_page
from noma_tools.sweeps import SweepResult
from noma_tools.sweeps.grid import make_grid
from noma_tools.sweeps.running import run_grid

Sweeps = Mapping[str, SweepResult]


@dataclass(frozen=True)
class Paper:
    title: str
    citation: str
    claims: Callable[[Sweeps], Iterable[Claim]]
    sections: Callable[[Sweeps], list[Section]]
    quick: Callable[[dict[str, Any]], dict[str, Any]]
    """From a sweep's table to the overrides that make it quick."""


def _quick_urllc(table: dict[str, Any]) -> dict[str, Any]:
    return {"frames": 20_000} | (
        {"runs": 1, "episodes": 50, "steps": 200} if "variant" in table else {}
    )


PAPERS = {
    "aloha": Paper(
        "Distributed multi-agent reinforcement learning for heterogeneous NOMA-ALOHA systems",
        "X. Wu, Y. Ko and A. M. Tyrrell, IEEE Transactions on Cognitive Communications and "
        "Networking, 2025. doi:10.1109/TCCN.2024.3474709",
        aloha_claims.claims,
        aloha_figures.sections,
        lambda table: {"runs": table["runs"] // 16},
    ),
    "urllc": Paper(
        "A reliable reinforcement learning for resource allocation in uplink NOMA-URLLC networks",
        "W. Ahsan, W. Yi, Y. Liu and A. Nallanathan",
        urllc_claims.claims,
        urllc_figures.sections,
        _quick_urllc,
    ),
}


def reproduce(
    name: str,
    out: str | Path,
    quick: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Callable[[str], AbstractContextManager[Progress | None]] = lambda _: nullcontext(),
) -> tuple[Path, list[Claim]]:
    """Run or resume a paper's sweeps under `out`. Return the report's path, and the claims."""
    if not (paper := PAPERS.get(name.lower())):
        raise unknown("paper", name, PAPERS)
    notes = [
        "This is a quick look, from few runs or little training. Its verdicts are unsure."
    ] * quick
    if no_deep := name.lower() == "urllc" and not can_train_deep():
        notes.append('The deep learner is left out. It needs: pip install "noma-aloha[deep]"')
    sweeps, listings = {}, {}
    files = sorted(Path(__file__).with_name(name.lower()).glob("*.toml"))
    for number, file in enumerate(files, 1):
        table = read_scenario(file)
        if no_deep and "variant" in table:
            table["variant"] = [each for each in table["variant"] if each["scheduler"] != DEEP]
        grid, folder = make_grid(table, paper.quick(table) if quick else {}), Path(out, file.stem)
        with progress(f"{file.stem} ({number} of {len(files)})") as update:
            sweeps[file.stem] = run_grid(grid, folder, jobs, cluster, update)
        for point in sweeps[file.stem].left_out():
            raise NomaError(f"a point of {file.name} cannot run: {point['error']}")
        listings[f"{file.stem}/scenario.toml"] = (folder / "scenario.toml").read_text("utf-8")
    claims = list(paper.claims(sweeps))
    again = "Each is an ordinary sweep. Copy one, change it, and give it to `noma sweep`."
    sections = [
        Section("The paper's claims", notes, [claims_table(claims)]),
        *paper.sections(sweeps),
        Section("To make it again", [again], listings=listings),
    ]
    return write_page(Path(out), paper.title, paper.citation, sections), claims
