"""The figure of `sweep`: a bifurcation diagram over one param, or a map over two."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from gamedsl.shell.figures import canvas, regions
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views import sweep as view

if TYPE_CHECKING:
    from gamedsl.sweep.results import Sweep

MOST_ACTIONS, MOST_PANELS, MOST_ENTRIES, MOST_SAMPLES = 4, 6, 25, 41
MOST_NUMBERED = 8
STABILITY_LINES: dict[str, Any] = {
    "stable": {"color": canvas.BLUE, "linestyle": "-", "linewidth": 2},
    "marginal": {"color": canvas.PINK, "linestyle": "-."},
    "unstable": {"color": canvas.RED, "linestyle": "--"},
}
EVENT_MARKERS = {"fold": "^", "hopf": "d", "branch": "P", "bound": "s"}


def draw(sweep: "Sweep", figure: Any) -> None:
    if len(sweep.grid.axes) > 1:
        canvas.legend(figure, regions.draw(canvas.panels(figure, 1, (5.6, 4.8))[0], view.regions(sweep)))
        return
    model = sweep.model
    shown = [("actions", action.name, action.name) for action in model.actions[:MOST_ACTIONS]]
    shown += [("reports", name, name) for name in model.reports]
    shown += [("objectives", role.name, f"{points.objective_kind(model, role)} of {role.name}") for role in model.roles]
    shown = shown[: MOST_PANELS if len(shown) != MOST_PANELS - 1 else MOST_PANELS - 2]
    all_axes = canvas.panels(figure, len(shown), across=2 if len(shown) == 4 else 3)
    samples = [sweep.samples[cell] for cell in text.evenly(sweep.grid.size, MOST_SAMPLES)]
    for axes, (group, name, label) in zip(all_axes, shown, strict=True):
        if group == "actions":
            _branches(axes, sweep, name)
        _samples(axes, sweep, samples, group, name)
        _threads(axes, sweep, samples, group, name)
        for event in sweep.events:
            values = _some(getattr(event.outcome, group)[name])
            where = np.full(len(values), event.params[sweep.grid.labels[0]])
            look: dict[str, Any] = {"color": "black", "markersize": 6 if len(values) == 1 else 3.5, "zorder": 6}
            axes.plot(where, values, EVENT_MARKERS[event.kind], label=view.EVENTS[event.kind], **look)
        axes.set(xlabel=sweep.grid.labels[0], ylabel=label)
    canvas.legend(figure)


def _some(values: np.ndarray) -> np.ndarray:
    return np.ravel(values)[text.evenly(np.size(values), MOST_ENTRIES)]


def _branches(axes: Axes, sweep: "Sweep", action: str) -> None:
    for branch in sweep.branches:
        values = sweep.model.unflatten(branch.z)[action].reshape(len(branch.z), -1)
        values = values[:, text.evenly(values.shape[1], MOST_ENTRIES)]
        for word, part in view.stretches(branch):
            axes.plot(branch.values[part], values[part], label=verdicts.MOTION[word], **STABILITY_LINES[word])


def _threads(axes: Axes, sweep: "Sweep", samples: list[Any], group: str, name: str) -> None:
    """Where each sample has one point, a thin line joins each entry's values, and bears its number."""
    if any(len(sample.points) != 1 for sample in samples):
        return
    pairs = sorted((sample.params[sweep.grid.labels[0]], k) for k, sample in enumerate(samples))
    rows = [np.ravel(getattr(samples[k].points[0], group)[name]) for _, k in pairs]
    if len(set(map(len, rows))) > 1:
        return
    axes.plot([where for where, _ in pairs], [*map(_some, rows)], color=canvas.GREY, linewidth=0.8, zorder=1)
    for entry, value in enumerate(rows[-1], 1) if 1 < len(rows[-1]) <= MOST_NUMBERED else ():
        canvas.tag(axes, str(entry), pairs[-1][0], value, (6, -3))


def _samples(axes: Axes, sweep: "Sweep", samples: list[Any], group: str, name: str) -> None:
    """Small marks of the verdicts. Where no branches show the stability, what does not attract is hollow."""
    marks: dict[tuple[tuple[str, Any], ...], list[tuple[float, float]]] = defaultdict(list)
    for sample in samples:
        for point in sample.points:
            style = canvas.verdict_style(sweep.model, point)
            style |= {"markersize": 0.5 * style["markersize"], "markeredgewidth": 0.4}
            if not sweep.branches and point.stability != "stable" and point.verdict != "stationary":
                style |= {"markerfacecolor": "white", "label": f"{style['label']}, not attracting"}
            where = sample.params[sweep.grid.labels[0]]
            marks[tuple(style.items())] += [(where, value) for value in _some(getattr(point, group)[name])]
    for look, places in marks.items():
        axes.plot(*np.transpose(places), **dict(look))
