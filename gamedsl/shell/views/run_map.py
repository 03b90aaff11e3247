"""The map of `run --vary`: where each rule converges."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.shell.views import text
from gamedsl.shell.views.regions import Regions, overview

if TYPE_CHECKING:
    from gamedsl.sweep.results import RunMap

ENDINGS = {"converged": "converges", "cycle": "cycles", "diverged": "diverges", "running": "is still moving"}


def regions(runs: "RunMap", rule: int) -> Regions:
    occurs = np.stack([runs.share(status)[rule] > 0 for status in ENDINGS], axis=-1)
    return Regions.of(runs.grid, occurs, _kind)


def _kind(*occurs: bool) -> str:
    endings = [ending for ending, does in zip(ENDINGS.values(), occurs, strict=True) if does]
    return f"{' or '.join(endings)}, by the start" if len(endings) > 1 else endings[0]


def table(runs: "RunMap", width: int) -> Iterator[RenderableType]:
    starts = counted(runs.status.shape[-1], "start")
    yield text.heading(runs.model.title, f"learning over {text.joined(runs.grid.labels)}, from {starts}", width)
    for number, rule in enumerate(runs.rules):
        yield Text()
        yield text.words(f"Under {text.rule(rule)}", "bold underline")
        yield from overview(regions(runs, number), width)
        steps = mean_steps(runs)[number].ravel()
        if np.isfinite(steps).any():
            best = int(np.nanargmin(steps))
            where = text.assigned(runs.grid.named(runs.grid.values(best)))
            yield text.words(f"Fastest at {where}: {steps[best]:,.0f} steps.")


def mean_steps(runs: "RunMap") -> np.ndarray:
    """For each rule and cell; NaN unless every start converges."""
    return np.where(runs.share() == 1, runs.steps.mean(axis=-1), np.nan)
