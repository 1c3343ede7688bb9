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

from noma_emulator.results import ledger, store
from noma_host.errors import InputError

Size = tuple[float, float]
"""A width and a height, in inches."""

_PAGE = "report.html"
_SIZE = 5.4, 3.3
_OWN_SIZE = "own size"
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
    panels: int = 1
    """Its small multiples, or as many as would take the same room."""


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


def has_own_size(canvas: matplotlib.figure.Figure) -> bool:
    return canvas.get_label() == _OWN_SIZE


def _files_of(figure: Figure, size: Size | None) -> dict[str, bytes]:
    """Return a figure as PDF and SVG, and its data as CSV, by their paths in a report."""
    pdf, svg = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": figure.name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has more fonts.
        canvas = matplotlib.figure.Figure(figsize=size or _SIZE, layout="constrained")
        canvas.set_label(_OWN_SIZE if size else "")
        figure.draw(canvas.add_subplot())
        if size:
            canvas.set_size_inches(size)
            warnings.filterwarnings("error", "constrained_layout not applied")
        try:
            canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        except UserWarning:
            raise InputError(
                f"the figure {figure.name} does not fit that size. Make it larger, or draw less "
                "with --figure or --only."
            ) from None
        canvas.set_layout_engine("none")
        canvas.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    contents = {
        "pdf": pdf.getvalue(),
        "svg": svg.getvalue(),
        "csv": store.csv_text(figure.data).encode(),
    }
    return {f"figures/{figure.name}.{kind}": content for kind, content in contents.items()}


def _element(svg: bytes) -> str:
    """Return an SVG file as an element, without the ids that would repeat in a page."""
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index(b"<svg") :].decode())


def _is_wide(element: str) -> bool:
    width_pt = element.partition('width="')[2].partition("pt")[0]
    return float(width_pt) > 1.3 * 72 * _SIZE[0]


def write_page(
    folder: Path, title: str, subtitle: str, sections: Sequence[Section], size: Size | None = None
) -> Path:
    """Write a report, in place of an earlier one of ours, and return its path."""
    figures = [figure for section in sections for figure in section.figures]
    files = {name: content for each in figures for name, content in _files_of(each, size).items()}
    drawn = {each.name: _element(files[f"figures/{each.name}.svg"]) for each in figures}
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    about = {"title": title, "subtitle": subtitle, "version": store.package_version()}
    wide = {name for name, element in drawn.items() if _is_wide(element)}
    files[_PAGE] = template.render(sections=sections, drawn=drawn, wide=wide, **about).encode()
    with ledger.locked(folder) as written:
        written.write(files)
    return folder / _PAGE
