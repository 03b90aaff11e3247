"""Points with too many actions for a plane: each as bars or a line across its entries."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gamedsl.model.game import Model
from gamedsl.results import Outcome
from gamedsl.shell.figures import canvas
from gamedsl.shell.views import points, text, verdicts

MOST_PANELS, MOST_OBJECTIVE_PANELS = 6, 2
MOST_LINES = 8
MOST_NAMED_TICKS = 12
MOST_MARKED_ENTRIES = 40
ROOM_FOR_NAMES = 36  # letters that fit side by side under a panel
HATCHES = ("", "///", "...")  # with more points than these, bars give way to lines
Panel = tuple[str, list[str], np.ndarray]  # the axis label, the entries' names, and a row of values for each point


def panels(model: Model, outcomes: Sequence[Outcome]) -> list[Panel]:
    """One for each array of actions or objectives; the single actions share one, and so do the single objectives."""
    measured = points.quantities(model, outcomes[:MOST_LINES])
    actions = [*_panels_of([each for each in measured if each.group == "actions"])]
    objectives = [*_panels_of([each for each in measured if each.group == "objectives"])][:MOST_OBJECTIVE_PANELS]
    return actions[: MOST_PANELS - len(objectives)] + objectives


def _panels_of(measured: Sequence[points.Quantity]) -> Iterator[Panel]:
    if singles := [quantity for quantity in measured if quantity.values.ndim == 1]:
        kinds = " or ".join(dict.fromkeys(quantity.kind or "action" for quantity in singles))
        yield kinds, [quantity.name for quantity in singles], np.array([quantity.values for quantity in singles]).T
    for quantity in measured:
        if quantity.values.ndim > 1:
            flat = quantity.values.reshape(len(quantity.values), -1)
            names = [label for label, _ in quantity.entries()] if flat.shape[1] <= MOST_NAMED_TICKS else [quantity.name]
            yield quantity.kind or quantity.name, names, flat


def draw(all_axes: Sequence[Axes], model: Model, outcomes: Sequence[Any], shown: Sequence[Panel]) -> None:
    labels = [str(verdicts.label(model, outcome)) for outcome in outcomes[:MOST_LINES]]
    if len(outcomes) > 1:
        labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
    for axes, (label, names, values) in zip(all_axes, shown, strict=True):
        places = np.arange(1, values.shape[1] + 1)
        is_named = len(names) == len(places) <= MOST_NAMED_TICKS
        (_bars if is_named and len(values) <= len(HATCHES) else _lines)(axes, places, values, labels)
        axes.set_ylabel(label)
        if is_named:
            is_crowded = sum(map(len, names)) > ROOM_FOR_NAMES
            axes.set_xticks(places, names, rotation=45 if is_crowded else 0, ha="right" if is_crowded else "center")
            axes.set_xlim(0.5, len(places) + 0.5)
        else:
            axes.set_xlabel(f"entry of {names[0]}" if len(names) == 1 else "in the order of the file")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))


def _bars(axes: Axes, places: np.ndarray, values: np.ndarray, labels: Sequence[str]) -> None:
    width = 0.7 / len(values)
    for number, (row, label) in enumerate(zip(values, labels, strict=True)):
        shift = (number - (len(values) - 1) / 2) * width
        look: dict[str, Any] = {"color": canvas.COLOURS[number], "hatch": HATCHES[number], "edgecolor": "white"}
        axes.bar(places + shift, text.denoised(row), width, label=label, **look)
    axes.axhline(0, color="black", linewidth=0.6)


def _lines(axes: Axes, places: np.ndarray, values: np.ndarray, labels: Sequence[str]) -> None:
    for number, (row, label) in enumerate(zip(values, labels, strict=True)):
        marker = canvas.MARKERS[number % len(canvas.MARKERS)] if len(places) <= MOST_MARKED_ENTRIES else ""
        axes.plot(places, row, **canvas.line_style(number), linewidth=1.2, marker=marker, markersize=5, label=label)
