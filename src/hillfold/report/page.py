"""One self-contained HTML page, made of figures and tables."""

import base64
import html
import io
import os
import platform
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hillfold.report.style import INK, MUTED
from hillfold.storage.files import absolute_url, put
from hillfold.version import __version__

LIBRARIES = ("numpy", "numba", "dask", "distributed", "zarr", "scikit-learn")
# Sizes in inches of a figure that has half a row of the page, and of one that has it all.
HALF, WIDE = (5.6, 4.2), (11.0, 4.2)
# A longer table is slow to open, and nobody reads it.
MOST_TABLE_ROWS = 1_000
# As many as page.css shows at once.
ROWS_IN_VIEW = 13

_FIGURE_STYLE = {
    # The browser draws the text, as it has fonts for more scripts than Matplotlib does.
    "svg.fonttype": "none",
    "svg.hashsalt": "hillfold",
    "font.sans-serif": ["DejaVu Sans", "Segoe UI", "Helvetica", "Arial"],
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


class Cell(NamedTuple):
    """A table cell with a dot of `colour` before its text, or a `bar` from 0 to 1 behind it."""

    text: str
    colour: str | None = None
    bar: float | None = None


class Card(NamedTuple):
    """A box with an `image` (a data URL), or a table whose first `n_text` columns are words."""

    title: str
    caption: str
    wide: bool
    image: str | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Cell]] = ()
    n_text: int = 1


@dataclass(frozen=True, repr=False)
class Report:
    """A page that needs no other file and runs no script. A notebook shows it in place."""

    kind: str
    title: str | None
    headlines: Mapping[str, str]
    cards: Sequence[Card]
    details: Sequence[Card]

    def to_html(self) -> str:
        loader = jinja2.PackageLoader("hillfold.report", ".")
        templates = jinja2.Environment(
            loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        page = templates.get_template("page.html").render(report=self)
        # A file's name can hold bytes that are not text.
        return page.encode(errors="replace").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        put(absolute_url(path), self.to_html().encode())

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}: {value}" for name, value in self.headlines.items())
        return f"<{self.kind} report; {facts}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        return (
            f'<iframe sandbox title="{self.kind} report" srcdoc="{html.escape(self.to_html())}"'
            ' style="width: 100%; height: 900px; border: 0"></iframe>'
        )


def figure_card(
    title: str, caption: str, draw: Callable[[Axes], Any], size: tuple[float, float] = HALF
) -> Card:
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _FIGURE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    image = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Card(title, caption, size[0] > HALF[0], image)


def table_card(
    title: str,
    caption: str,
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    *,
    wide: bool = False,
    n_text: int = 1,
) -> Card:
    if len(rows) > MOST_TABLE_ROWS:
        caption += f" The first {MOST_TABLE_ROWS:,} of {len(rows):,} are listed."
    elif header and len(rows) > ROWS_IN_VIEW:
        caption += f" Scroll for all {len(rows):,}."
    cells = [
        [cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row]
        for row in rows[:MOST_TABLE_ROWS]
    ]
    return Card(title, caption, wide, None, header, cells, n_text)


def share_cell(share: float, of: float = 1.0) -> Cell:
    """A percentage, with a bar that is full at `of`."""
    text = f"{share:.1%}"
    if 0 < share < 1:  # Rounding must not claim none or all.
        text = {"0.0%": "< 0.1%", "100.0%": "> 99.9%"}.get(text, text)
    return Cell(text, bar=share / of if of else 0.0)


def run_details(
    model: Any, timings: Mapping[str, float] | None, facts: Mapping[str, object] | None
) -> list[Card]:
    """Settings, time per stage and versions. A model that was loaded has no `timings`."""
    # A page gets passed around, and a store's URL can hold a password.
    settings = {k: v for k, v in model.get_params().items() if k not in ("store", "verbose")}
    versions = {"hillfold": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    cards = [table_card("Settings", "", (), [*(facts or {}).items(), *settings.items()], n_text=2)]
    if timings:
        longest = max(timings.values()) or 1.0
        rows = [(stage, Cell(_seconds(s), bar=s / longest)) for stage, s in timings.items()]
        cards.append(table_card("Time per stage", "In tasks, summed over workers.", (), rows))
    return [*cards, table_card("Versions", "", (), list(versions.items()))]


def _seconds(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms" if seconds < 0.1 else f"{seconds:,.2f} s"
