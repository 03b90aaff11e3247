"""The figure of `run --vary`: how often and how fast each rule converges, or a map over two options."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gamedsl.shell.figures import canvas, regions
from gamedsl.shell.views import run_map as view
from gamedsl.shell.views import text
from gamedsl.shell.views.regions import Regions

if TYPE_CHECKING:
    from gamedsl.sweep.results import RunMap


def draw(runs: "RunMap", figure: Any) -> None:
    canvas.legend(figure, _maps(runs, figure) if len(runs.grid.axes) > 1 else _curves(runs, figure))


def _maps(runs: "RunMap", figure: Any) -> list[Any]:
    """The rules share one key."""
    maps = [view.regions(runs, rule) for rule in range(len(runs.rules))]
    names = list(dict.fromkeys(name for each in maps for name in each.names))
    for axes, rule, each in zip(canvas.panels(figure, len(maps)), runs.rules, maps, strict=True):
        codes = np.array([names.index(name) for name in each.names])[each.codes]
        key = regions.draw(axes, Regions(runs.grid, codes, names))
        axes.set_title(text.rule(rule))
    return key


def _curves(runs: "RunMap", figure: Any) -> list[Any]:
    (axis,) = runs.grid.axes
    shares, speeds = canvas.panels(figure, 2, sharex=True)
    order = np.argsort(axis.values)
    for number, rule in enumerate(runs.rules):
        look = {**canvas.line_style(number), "marker": canvas.MARKERS[number % len(canvas.MARKERS)], "markersize": 3.5}
        shares.plot(axis.values[order], runs.share()[number, order], label=text.rule(rule), **look)
        speeds.plot(axis.values[order], view.mean_steps(runs)[number, order], **look)
    shares.set(xlabel=axis.label, ylabel="share of the starts that converge", ylim=(-0.04, 1.04))
    speeds.set(xlabel=axis.label, ylabel="steps to converge")
    if np.any(view.mean_steps(runs) > 0):
        speeds.set_yscale("log")
    return []
