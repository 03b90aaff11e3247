"""Maps of kinds over a plane. Each kind has a letter or a number as well as a colour."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.patches import Patch
from scipy import ndimage

from gamedsl.shell.figures import canvas
from gamedsl.shell.views import text
from gamedsl.shell.views.regions import Regions

if TYPE_CHECKING:
    from gamedsl.sweep.axes import Grid

MOST_TICKS = 8
PALE = [tuple(1 - strength * (1 - np.array(to_rgb(colour)))) for strength in (0.4, 0.75) for colour in canvas.COLOURS]
LEAST_LETTERED_SHARE = 0.004


def paint(axes: Axes, x: np.ndarray, y: np.ndarray, codes: np.ndarray, letters: Sequence[str]) -> None:
    """`codes` has a row for each y. Each sizeable patch bears its letter where it is widest."""
    colours = ListedColormap([PALE[code % len(PALE)] for code in range(len(letters))])
    axes.pcolormesh(x, y, codes, cmap=colours, vmin=-0.5, vmax=len(letters) - 0.5, rasterized=True, zorder=0)
    for code in np.unique(codes):
        patches, count = ndimage.label(codes == code)
        depth = ndimage.distance_transform_edt(np.pad(codes == code, 1))[1:-1, 1:-1]
        sizes = np.bincount(patches.ravel())[1:]
        for patch in np.argsort(-sizes)[: min(count, 4)]:
            if sizes[patch] >= LEAST_LETTERED_SHARE * codes.size or sizes[patch] == sizes.max():
                row, column = ndimage.maximum_position(depth, patches, patch + 1)
                axes.text(x[column], y[row], letters[code], ha="center", va="center", fontweight="bold", zorder=2)


def key(letters: Sequence[str], names: Sequence[str]) -> list[Any]:
    labels = (f"{letter}: {name}" for letter, name in zip(letters, names, strict=True))
    return [Patch(facecolor=PALE[code % len(PALE)], label=label) for code, label in enumerate(labels)]


def draw(axes: Axes, regions: Regions) -> list[Any]:
    """The map over two params, and its key."""
    letters = [regions.letter(code) for code in range(len(regions.names))]
    x, y = frame(axes, regions.grid)
    paint(axes, x, y, regions.codes.T, letters)
    return key(letters, regions.names)


def frame(axes: Axes, grid: "Grid") -> list[np.ndarray]:
    """Labels the axes, and gives each value's place on them. A list is spread evenly, since it may be in any order."""
    for side, axis in zip((axes.xaxis, axes.yaxis), grid.axes, strict=True):
        side.set_label_text(axis.label)
        if not axis.continuous:
            ticks = text.evenly(len(axis.values), MOST_TICKS)
            side.set_ticks(ticks, text.numbers(axis.values[ticks], 3))
    return [axis.values if axis.continuous else np.arange(len(axis.values)) for axis in grid.axes]
