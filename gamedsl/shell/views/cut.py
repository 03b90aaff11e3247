"""A player's cost along one action, in the terminal."""

from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType

from gamedsl.shell.probes import Cut
from gamedsl.shell.views import text
from gamedsl.shell.views.chart import Chart, Series


def table(cut: Cut, width: int) -> Iterator[RenderableType]:
    series = [Series(cut.objective, cut.positions, cut.values, mark=".")]
    if cut.gain:
        series.append(Series("best", cut.positions[cut.best], cut.values[cut.best], False, "x"))
    yield Chart(f"{cut.objective} against {cut.action}", [*series, Series("now", cut.position, cut.value, False, "O")])
    now = f"At {cut.action} = {text.number(cut.position)} the {cut.objective} is {text.number(cut.value)}."
    yield text.words(f"{now} {conclusion(cut)}")
    if cut.is_own and cut.model.concept in ("conjectural", "stackelberg"):
        yield text.words("The others are held still here; a player who expects them to react sees another curve.")


def conclusion(cut: Cut) -> str:
    if not cut.is_own:
        return f"{cut.player} does not choose {cut.action}."
    if not cut.gain or np.isnan(cut.value):
        return f"No other {cut.action} shown is better for {cut.player}."
    better = text.number(cut.positions[cut.best], 4)
    return f"This is no best reply: {cut.player} gains {text.number(cut.gain, 4)} at {cut.action} = {better}."
