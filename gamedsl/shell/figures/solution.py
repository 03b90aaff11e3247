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
    if plane.is_exact:
        (axes,) = canvas.panels(figure, 1, (5.6, 5.2))
        window = plane.window(z, window)
        plane.streams(axes, window, *probes.own_learning(model), "learning")
        plane.replies(axes, window)
        plane.mark(axes, solution.points)
        plane.frame(axes, window)
        axes.set_title(finding(solution))
    elif solution.points:
        shown = profiles.panels(model, solution.points)
        profiles.draw(canvas.panels(figure, len(shown)), model, solution.points, shown)
    else:
        canvas.say(figure, finding(solution))
    canvas.legend(figure)
