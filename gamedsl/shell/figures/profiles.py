"""Points with too many actions for a plane: each as a line across its entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gamedsl.model.game import Model
from gamedsl.results import Outcome
from gamedsl.shell.figures import canvas
from gamedsl.shell.views import points, verdicts

MOST_PANELS = 6
MOST_LINES = 8
MOST_NAMED_TICKS = 12
MOST_MARKED_ENTRIES = 40
Panel = tuple[str, list[str], np.ndarray]  # the axis label, the entries' names, and a row of values for each point


def panels(model: Model, outcomes: Sequence[Outcome]) -> list[Panel]:
    """One for each array of actions or objectives; the single actions share one, and so do the single objectives."""
    measured = points.quantities(model, outcomes[:MOST_LINES])
    split, end = len(model.actions), len(model.actions) + len(model.roles)
    found: list[list[Panel]] = []
    for word, group in (("action", measured[:split]), ("objective", measured[split:end])):
        singles = [quantity for quantity in group if quantity.values.ndim == 1]
        kinds = " or ".join(dict.fromkeys(quantity.kind or word for quantity in singles))
        values = np.array([quantity.values for quantity in singles]).T
        found.append([(kinds, [quantity.name for quantity in singles], values)] if singles else [])
        for quantity in (quantity for quantity in group if quantity not in singles):
            names = [label for label, _ in quantity.entries()] if quantity.values[0].size <= MOST_NAMED_TICKS else []
            flat = quantity.values.reshape(len(quantity.values), -1)
            found[-1].append((quantity.kind or quantity.name, names or [quantity.name], flat))
    return [*found[0][: MOST_PANELS - len(found[1][:2])], *found[1][:2]]


def draw(all_axes: Sequence[Axes], model: Model, outcomes: Sequence[Any], shown: Sequence[Panel]) -> None:
    for axes, (label, names, values) in zip(all_axes, shown, strict=True):
        places = np.arange(1, values.shape[1] + 1)
        is_marked = len(places) <= MOST_MARKED_ENTRIES
        for number, (outcome, row) in enumerate(zip(outcomes, values, strict=False)):
            said = f"{number + 1}: " * (len(outcomes) > 1) + str(verdicts.label(model, outcome))
            marker = canvas.MARKERS[number % len(canvas.MARKERS)] if is_marked else ""
            axes.plot(places, row, **canvas.line_style(number), linewidth=1.2, marker=marker, markersize=5, label=said)
        axes.set_ylabel(label)
        if len(names) == len(places) <= MOST_NAMED_TICKS:
            is_crowded = sum(map(len, names)) > 36
            axes.set_xticks(places, names, rotation=45 * is_crowded, ha="right" if is_crowded else "center")
            axes.set_xlim(0.5, len(places) + 0.5)
        else:
            axes.set_xlabel(f"entry of {names[0]}" if len(names) == 1 else "in the order of the file")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
