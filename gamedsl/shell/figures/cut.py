"""A player's cost along one action."""

from typing import Any

from gamedsl.shell.figures import canvas
from gamedsl.shell.probes import Cut
from gamedsl.shell.views.cut import conclusion


def draw(cut: Cut, figure: Any) -> None:
    (axes,) = canvas.panels(figure, 1)
    axes.plot(cut.positions, cut.values, color=canvas.BLUE)
    axes.plot(cut.position, cut.value, "o", color="black", label="the current point")
    if cut.gain:
        axes.plot(cut.positions[cut.best], cut.values[cut.best], "X", color=canvas.RED, ms=8, label="the best shown")
    axes.set(xlabel=cut.action, ylabel=cut.objective, title=conclusion(cut))
    canvas.legend(figure)
