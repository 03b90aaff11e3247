"""The figure of `grr`: the rides and the descents that follow them, over the rule's field."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from gamedsl.shell.figures import canvas, profiles
from gamedsl.shell.figures.plane import Plane
from gamedsl.shell.views import text
from gamedsl.shell.views.tree import EVENTS, numbered

if TYPE_CHECKING:
    from gamedsl.grr.result import Tree

EVENT_MARKERS = {"fold": "^", "hopf": "d"}


def draw(tree: "Tree", figure: Any, window: Any = None) -> None:
    model, leaves = tree.model, numbered(tree)
    first_ways = [ride for leaf in (*tree.solutions, *tree.cycles) for ride in leaf.path]
    fruitful = [path for ride in first_ways for path in (ride.ridden, ride.optimised)]
    z = np.vstack([*(outcome.z for outcome in (*tree.starts, *leaves)), *fruitful])
    plane = Plane.of(model, z)
    window = plane.window(z, window)
    beside = profiles.panels(model, leaves)[:2] if leaves and not plane.is_exact else []
    axes, *others = canvas.panels(figure, 1 + len(beside), (4.2, 4.0) if beside else (5.6, 5.2))
    plane.streams(axes, window, tree.learner, tree.setting, f"field of {text.rule(tree.rule)}")
    _rides(axes, tree, plane, {ride.number for ride in first_ways})
    plane.mark(axes, leaves[: len(tree.solutions)])
    for cycle in tree.cycles:
        axes.plot(*plane.project(cycle.outcome.z), "o", color="black", fillstyle="none", markersize=8, label="cycle")
    plane.frame(axes, window)
    profiles.draw(others, model, leaves, beside)
    canvas.legend(figure)


def _rides(axes: Axes, tree: "Tree", plane: Plane, first: set[int]) -> None:
    """The first way to each solution stands out from the rides that found nothing new."""
    for ride in sorted(tree.rides, key=lambda ride: ride.number in first):
        look: dict[str, Any] = {"linewidth": 1.8} if ride.number in first else {"linewidth": 0.7, "alpha": 0.45}
        if ride.number in first or not plane.is_exact:  # in a plane, the field already shows where the others go
            thin = look | {"linewidth": 0.6 * look["linewidth"]}
            axes.plot(*plane.project(ride.optimised), "--", color=canvas.BLUE, label="then the rule", **thin)
        if ride.eigenvalue is not None:
            axes.plot(*plane.project(ride.ridden), color=canvas.RED, label="along a ridge", zorder=3, **look)
        for event in ride.events if ride.number in first or plane.is_exact else ():
            marker, label = EVENT_MARKERS[event.kind], EVENTS[event.kind].removeprefix("a ")
            axes.plot(*plane.project(event.z), marker, color=canvas.PINK, markersize=4.5, label=label, zorder=4)
    starts = plane.project(np.array([start.z for start in tree.starts]))
    axes.plot(*starts, "P", color="black", markeredgecolor="white", markersize=10, label="start", zorder=4)
