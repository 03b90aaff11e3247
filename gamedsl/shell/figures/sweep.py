"""The figure of `sweep`: a bifurcation diagram over one param, or maps over two."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gamedsl.model.game import Model
from gamedsl.shell.figures import canvas, regions
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views import sweep as view

if TYPE_CHECKING:
    from gamedsl.sweep.results import Sample, Sweep

MOST_ACTIONS, MOST_PANELS, MOST_ENTRIES, MOST_SAMPLES = 4, 6, 25, 41
MOST_NUMBERED = 8
STABILITY_LINES: dict[str, Any] = {
    "stable": {"color": canvas.BLUE, "linestyle": "-", "linewidth": 2},
    "marginal": {"color": canvas.PINK, "linestyle": "-."},
    "unstable": {"color": canvas.RED, "linestyle": "--"},
}
EVENT_MARKERS = {"fold": "^", "hopf": "d", "branch": "P", "bound": "s"}


class Measure(NamedTuple):
    """What one panel shows."""

    group: str  # actions, reports or objectives
    name: str
    label: str

    def at(self, outcome: Any) -> np.ndarray:
        return getattr(outcome, self.group)[self.name]


def draw(sweep: "Sweep", figure: Any) -> None:
    if len(sweep.grid.axes) == 1:
        _diagrams(sweep, figure)
    else:
        _maps(sweep, figure)


def _measures(model: Model) -> list[Measure]:
    return [
        *(Measure("actions", action.name, action.name) for action in model.actions[:MOST_ACTIONS]),
        *(Measure("reports", name, name) for name in model.reports),
        *(
            Measure("objectives", role.name, f"{points.objective_kind(model, role)} of {role.name}")
            for role in model.roles
        ),
    ]


def _maps(sweep: "Sweep", figure: Any) -> None:
    """The kinds of answer, if they differ; and the values, wherever the equilibrium is the only one."""
    kinds, samples = view.regions(sweep), view.spread_samples(sweep, MOST_SAMPLES)
    lone = [_lone_equilibrium(sample) for sample in samples]
    has_kinds = len(kinds.names) > 1 or not any(lone)
    measures = _measures(sweep.model)[: MOST_PANELS - has_kinds] if any(lone) else []
    all_axes = _panels(figure, has_kinds + len(measures))
    key = regions.draw(all_axes.pop(0), kinds) if has_kinds else []
    kept = [text.evenly(length, MOST_SAMPLES) for length in sweep.grid.shape]
    for axes, measure in zip(all_axes, measures, strict=True):
        values = np.array([np.mean(measure.at(point)) if point else np.nan for point in lone])
        x, y = (places[at] for places, at in zip(regions.frame(axes, sweep.grid), kept, strict=True))
        mesh = axes.pcolormesh(x, y, text.denoised(values).reshape(len(x), len(y)).T, rasterized=True)
        figure.colorbar(mesh)
        is_array = any(point and np.ndim(measure.at(point)) for point in lone)
        axes.set_title(f"mean {measure.label}" if is_array else measure.label)
    canvas.legend(figure, key)


def _lone_equilibrium(sample: "Sample") -> Any:
    found = [point for point in sample.points if point.verdict == "equilibrium"]
    return found[0] if len(found) == 1 and found[0].isolated else None


def _panels(figure: Any, count: int) -> list[Axes]:
    return canvas.panels(figure, count, canvas.PANEL if count > 1 else (5.6, 4.8), across=2 if count == 4 else 3)


def _diagrams(sweep: "Sweep", figure: Any) -> None:
    (axis,) = sweep.grid.axes
    measures, samples = _measures(sweep.model)[:MOST_PANELS], view.spread_samples(sweep, MOST_SAMPLES)
    for axes, measure in zip(_panels(figure, len(measures)), measures, strict=True):
        if measure.group == "actions":
            _branches(axes, sweep, measure.name)
        _samples(axes, sweep, samples, measure)
        _threads(axes, sweep, samples, measure)
        for event in sweep.events:
            values = _some(measure.at(event.outcome))
            where = np.full(len(values), event.params[axis.label])
            look: dict[str, Any] = {"color": "black", "markersize": 6 if len(values) == 1 else 3.5, "zorder": 6}
            axes.plot(where, values, EVENT_MARKERS[event.kind], label=view.EVENTS[event.kind], **look)
        axes.set(xlabel=axis.label, ylabel=measure.label)
        axes.locator_params("x", nbins=6, integer=not axis.continuous)
    canvas.legend(figure)


def _some(values: np.ndarray) -> np.ndarray:
    return np.ravel(values)[text.evenly(np.size(values), MOST_ENTRIES)]


def _branches(axes: Axes, sweep: "Sweep", action: str) -> None:
    for branch in sweep.branches:
        values = sweep.model.unflatten(branch.z)[action].reshape(len(branch.z), -1)
        values = values[:, text.evenly(values.shape[1], MOST_ENTRIES)]
        for word, part in view.stretches(branch):
            axes.plot(branch.values[part], values[part], label=verdicts.MOTION[word], **STABILITY_LINES[word])


def _threads(axes: Axes, sweep: "Sweep", samples: list["Sample"], measure: Measure) -> None:
    """Where each sample has one point, a thin line joins each entry's values, and bears its number."""
    if any(len(sample.points) != 1 for sample in samples):
        return
    pairs = sorted((sample.params[sweep.grid.labels[0]], k) for k, sample in enumerate(samples))
    rows = [np.ravel(measure.at(samples[k].points[0])) for _, k in pairs]
    if len(set(map(len, rows))) > 1:
        return
    axes.plot([where for where, _ in pairs], [*map(_some, rows)], color=canvas.GREY, linewidth=0.8, zorder=1)
    for entry, value in enumerate(rows[-1], 1) if 1 < len(rows[-1]) <= MOST_NUMBERED else ():
        canvas.tag(axes, str(entry), pairs[-1][0], value, (6, -3))


def _samples(axes: Axes, sweep: "Sweep", samples: list["Sample"], measure: Measure) -> None:
    """Small marks of the verdicts. Where no branches show the stability, what does not attract is hollow."""
    marks: dict[tuple[tuple[str, Any], ...], list[tuple[float, float]]] = defaultdict(list)
    for sample in samples:
        for point in sample.points:
            style = canvas.verdict_style(sweep.model, point)
            style |= {"markersize": 0.5 * style["markersize"], "markeredgewidth": 0.4}
            if not sweep.branches and point.stability != "stable" and point.verdict != "stationary":
                style |= {"markerfacecolor": "white", "label": f"{style['label']}, not attracting"}
            where = sample.params[sweep.grid.labels[0]]
            marks[tuple(style.items())] += [(where, value) for value in _some(measure.at(point))]
    for look, places in marks.items():
        axes.plot(*np.transpose(places), **dict(look))
