"""The figure of `solve`: a phase portrait with the best replies, or for many unknowns each point's profile."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gamedsl.shell import probes
from gamedsl.shell.figures import canvas, profiles
from gamedsl.shell.figures.plane import Plane
from gamedsl.shell.views.solution import finding

if TYPE_CHECKING:
    from gamedsl.equilibria.solution import Solution


def draw(solution: "Solution", figure: Any, window: Any = None) -> None:
    model = solution.model
    z = np.array([point.z for point in solution.points]).reshape(-1, model.size)
    plane = Plane.of(model, z)
    if plane.is_exact and not solution.conflict:
        (axes,) = canvas.panels(figure, 1, (5.6, 5.2))
        window = plane.window(np.vstack([z, z / 2]) if len(z) > 1 else z, window)
        learner, setting = probes.own_learning(model)
        plane.streams(axes, window, learner, setting, "learning")
        plane.replies(axes, window)
        plane.mark(axes, solution.points)
        plane.frame(axes, window)
        axes.set_title(finding(solution))
    elif not solution.points:
        canvas.say(figure, finding(solution))
    elif model.size == 1:
        _landscape(canvas.panels(figure, 1)[0], solution, z)
    else:
        shown = profiles.panels(model, solution.points)
        profiles.draw(canvas.panels(figure, len(shown)), model, solution.points, shown)
    canvas.legend(figure)


def _landscape(axes: Any, solution: "Solution", z: np.ndarray) -> None:
    """With a single unknown, the objective along it."""
    model = solution.model
    cut = probes.cut(model, model.player_name(0), model.labels()[0], z.min(axis=0), z.max(axis=0))
    axes.plot(cut.positions, cut.values, color=canvas.BLUE)
    for point in solution.points:
        axes.plot(point.z, np.ravel(list(point.objectives.values())), **canvas.verdict_style(model, point))
    axes.set(xlabel=cut.action, ylabel=cut.objective, title=finding(solution))
