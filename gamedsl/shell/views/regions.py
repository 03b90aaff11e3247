"""A grid of params, divided into regions in which the answer is of one kind."""

import itertools
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.shell.views import text
from gamedsl.shell.views.chart import COLOURS

if TYPE_CHECKING:
    from gamedsl.sweep.axes import Grid

MOST_KINDS = 12
MOST_MAP_ROWS, MOST_MAP_COLUMNS = 21, 60


@dataclass(frozen=True, eq=False)
class Regions:
    grid: "Grid"
    codes: np.ndarray  # for each cell its kind, shaped like the grid
    names: list[str]  # of the kinds

    @classmethod
    def of(cls, grid: "Grid", features: np.ndarray, name: Callable[..., str]) -> "Regions":
        """Cells are of one kind if their features, along the last axis, get one name. The commonest comes first."""
        kinds, codes = np.unique(features.reshape(grid.size, -1), axis=0, return_inverse=True)
        names, merged = np.unique([name(*kind) for kind in kinds.tolist()], return_inverse=True)
        order = np.argsort(-np.bincount(merged[codes.ravel()]), kind="stable")
        ranks = np.minimum(np.argsort(order), MOST_KINDS - 1)[merged[codes.ravel()]]
        ranked = names[order].tolist()
        shown = ranked if len(ranked) <= MOST_KINDS else [*ranked[: MOST_KINDS - 1], "other kinds"]
        return cls(grid, ranks.reshape(grid.shape), shown)

    def letter(self, code: int) -> str:
        return string.ascii_uppercase[code]


def overview(regions: Regions, width: int) -> Iterator[RenderableType]:
    """Stretches along one param, or a map of letters over two."""
    if len(regions.grid.axes) == 1:
        yield from _stretches(regions)
        return
    if len(regions.names) == 1:
        yield text.pairs([("Everywhere", regions.names[0])])
        return
    yield _map(regions, width)
    yield Text()
    counts = np.bincount(regions.codes.ravel()).tolist()
    yield text.pairs(
        (_letter(regions, code), f"{name} ({counted(counts[code], 'sample')})")
        for code, name in enumerate(regions.names)
    )


def _stretches(regions: Regions) -> Iterator[RenderableType]:
    (axis,) = regions.grid.axes
    rows = []
    for code, cells in itertools.groupby(range(len(axis.values)), regions.codes.__getitem__):
        values = axis.values[list(cells)]
        ends = dict.fromkeys(map(text.number, values[[0, -1]]))
        rows.append((f"{axis.label} = {' to '.join(ends)}", regions.names[code]))
    yield text.pairs(rows[: text.MOST_ROWS])
    yield from text.left_out(len(rows), "stretch", "stretches")


def _letter(regions: Regions, code: int) -> Text:
    return Text(regions.letter(code), COLOURS[code % len(COLOURS)])


def _map(regions: Regions, width: int) -> Text:
    across, up = regions.grid.axes
    rows = text.evenly(len(up.values), MOST_MAP_ROWS)[::-1]
    labels = [text.number(up.values[row], 3) for row in rows]
    margin = max(map(len, [up.label, *labels]))
    room = int(np.clip(width - margin - 3 - len(across.label), 2, MOST_MAP_COLUMNS))
    columns = text.evenly(len(across.values), room)
    gap = " " * min(room // len(columns) - 1, 3)
    lines = [Text(up.label.rjust(margin), "bold")]
    for row, label in zip(rows, labels, strict=True):
        letters = Text(gap).join(_letter(regions, regions.codes[column, row]) for column in columns)
        lines.append(Text(f"{label:>{margin}}  ") + letters)
    first, last = (text.number(across.values[end], 3) for end in (0, -1))
    ends = f"{first} {last:>{max(0, len(letters) - len(first) - 1)}}"
    return Text("\n", no_wrap=True).join([*lines, Text.assemble(" " * (margin + 2), ends, " ", (across.label, "bold"))])
