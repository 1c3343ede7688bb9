"""A report's parts, and how they are written: report.html, and figures/ beside it."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes

from noma_emulator import store
from noma_host.errors import InputError

_MARK = '<meta name="generator" content="noma-aloha'
_STYLE: Any = {
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 200,
}


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    draw: Callable[[Axes], object]
    data: Mapping[str, Any]
    """The columns of its CSV file."""


@dataclass(frozen=True)
class Table:
    titles: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    listings: Mapping[str, str] = field(default_factory=dict)
    """Texts to show as they are, under their names."""


def plain(text: object) -> str:
    """Return a user's text such that Matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def _write_figure(figure: Figure, folder: Path) -> str:
    """Write a figure as PDF, SVG and CSV, and return the SVG element."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": figure.name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has more fonts.
        canvas = matplotlib.figure.Figure(figsize=(5.4, 3.3), layout="constrained")
        figure.draw(canvas.add_subplot())
        with store.replacing(folder / f"{figure.name}.pdf") as file:
            canvas.savefig(file, format="pdf", metadata={"CreationDate": None})
        canvas.set_layout_engine("none")
        svg = io.StringIO()
        canvas.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    store.write_text(folder / f"{figure.name}.svg", svg.getvalue())
    store.write_text(folder / f"{figure.name}.csv", store.csv_text(figure.data))
    element = svg.getvalue()[svg.getvalue().index("<svg") :]
    return re.sub(r'<g id="[^"]*"', "<g", element)  # These ids would repeat in the page.


def write_page(folder: Path, title: str, subtitle: str, sections: Sequence[Section]) -> Path:
    """Write a report, in place of an earlier one of ours, and return its path."""
    path = folder / "report.html"
    if path.exists() and _MARK.encode() not in path.read_bytes():
        raise InputError(f"{path} was not made by noma, and is kept. Move it, then try again.")
    (folder / "figures").mkdir(exist_ok=True)
    figures = [figure for section in sections for figure in section.figures]
    drawn = {figure.name: _write_figure(figure, folder / "figures") for figure in figures}
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    about = {"title": title, "subtitle": subtitle, "version": store.package_version()}
    store.write_text(path, template.render(sections=sections, drawn=drawn, **about))
    return path
