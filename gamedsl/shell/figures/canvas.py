"""What all figures share: their style, their marks, and the way to a file. Colour is never the only signal."""

import inspect
import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from gamedsl import records
from gamedsl.errors import GameError, listing, printable, require_types, shortened
from gamedsl.model.game import Model
from gamedsl.shell.session import require_picture
from gamedsl.shell.views import verdicts

# The palette of Okabe and Ito, which the colour-blind can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#b4b4b4"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "osD^vPX"
VERDICT_MARKS: dict[Any, dict[str, Any]] = {
    "equilibrium": {"marker": "*", "markersize": 14, "markerfacecolor": GREEN},
    "local": {"marker": "o", "markersize": 7.5, "markerfacecolor": ORANGE},
    "degenerate": {"marker": "D", "markersize": 6, "markerfacecolor": PINK},
    "attracts": {"marker": "s", "markersize": 7, "markerfacecolor": RED},
    "stationary": {"marker": "X", "markersize": 7, "markerfacecolor": "white"},
    None: {"marker": "v", "markersize": 7, "markerfacecolor": "white"},
}
PANEL = (3.7, 3.2)  # inches
DRAWABLE = 1e100  # matplotlib overflows on much larger numbers
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.5,
    "savefig.dpi": 160,
    "pdf.fonttype": 42,
    "svg.hashsalt": "gamedsl",
    "text.usetex": False,
}
OPTION_TYPES: dict[str, tuple[Any, str]] = {
    "file": (str | Path | None, "a path"),
    "figure": (FigureBase | None, "a matplotlib figure or subfigure"),
    "title": (str | None, "text"),
    "legend": (bool, "True or False"),
    "parts": (list | tuple | None, "a list of names"),
    "points": (list | tuple, "a list of a solution's points"),
    "across": (Integral, "a whole number"),
}
UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Picture(Figure):
    """A figure that shows itself in a notebook, with no help from pyplot."""

    def _repr_png_(self) -> bytes:
        with _styled(), io.BytesIO() as stream:
            self.savefig(stream, format="png", dpi=110)
            return stream.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def make(draw: Callable[..., None], result: Any, file: str | Path | None, **options: Any) -> Any:
    """Draw on a new figure, or on the `figure` or subfigure given; `title` replaces the game's."""
    require_types({"file": file, **options}, OPTION_TYPES)
    require_picture(file)
    known = [*list(inspect.signature(draw).parameters)[2:], "figure", "title", "legend"]
    for name in options.keys() - set(known):
        raise GameError(f"this plot has no option `{name}`", remedy=f"Its options are {listing(known)}.")
    with _styled():
        figure = options.pop("figure", None) or Picture(layout="constrained")
        title = options.pop("title", result.model.title)
        has_legend = options.pop("legend", True)
        draw(result, figure, **options)
        if not has_legend:
            figure.legends.clear()
        if title:
            wrapped = textwrap.fill(shortened(printable(title), 150), int(figure.bbox.width / figure.dpi * 11))
            figure.suptitle(wrapped, parse_math=False, fontsize=11)
        if file is not None:
            kind = Path(file).suffix[1:].lower()
            with records.atomically(file, binary=True) as stream:
                figure.get_figure(root=True).savefig(stream, format=kind, metadata=UNDATED.get(kind))
    return figure


def panels(figure: Any, count: int, size: tuple[float, float] = PANEL, across: int = 3, **sharing: Any) -> list[Axes]:
    """Axes in reading order. A figure of our own is sized to hold them."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    if isinstance(figure, Picture):
        figure.set_size_inches(max(size[0] * columns, 5.6), max(size[1] * rows, 3.6) + 0.7)
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def legend(figure: Any, extra: Sequence[Any] = ()) -> None:
    """One key under all the panels, with each label once."""
    drawn = [pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True)]
    handles = {label: handle for handle, label in [*drawn, *((handle, handle.get_label()) for handle in extra)]}
    if handles:
        fitting = figure.bbox.width / figure.dpi / (0.65 + 0.065 * max(map(len, handles)))
        columns = int(np.clip(fitting, 1, len(handles)))
        figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=columns, handlelength=2.6)


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": DASHES[number % len(DASHES)]}


def verdict_style(model: Model, point: Any) -> dict[str, Any]:
    """The mark and the legend's label of a point."""
    label = str(verdicts.label(model, point))
    mark = VERDICT_MARKS["attracts" if label.startswith("attracts") else getattr(point, "verdict", None)]
    return {"label": label, "linestyle": "", "markeredgecolor": "black", "markeredgewidth": 0.7, "zorder": 5, **mark}


def tag(axes: Axes, label: str, x: float, y: float, offset: tuple[float, float] = (6, 5)) -> None:
    """A short label beside a place, readable over whatever lies under it."""
    from matplotlib.patheffects import withStroke

    halo = [withStroke(linewidth=2.5, foreground="white")]
    axes.annotate(label, (x, y), offset, textcoords="offset points", fontsize=8, path_effects=halo, zorder=6)


def say(figure: Any, sentence: str) -> None:
    """For a result that has nothing to draw."""
    (axes,) = panels(figure, 1)
    axes.set_axis_off()
    axes.text(0.5, 0.5, sentence, ha="center", va="center", parse_math=False)
