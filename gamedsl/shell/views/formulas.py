"""How points depend on the params: closed forms, and derivatives."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.model.game import Model, entry_labels
from gamedsl.shell.views import points, text
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.equilibria.solution import Point, Solution

MOST_POINTS = 4
MOST_PARAM_ENTRIES = 12


def _title(words: str, solution: "Solution", number: int) -> Text:
    return Text(f"{words}, at point {number}" if len(solution.points) > 1 else words, "bold")


def closed_forms(solution: "Solution") -> Iterator[RenderableType]:
    for number, point in enumerate(solution.points[: text.MOST_ROWS], 1):
        if not point.exact:
            continue
        lines = [
            f"{label} = {formula}"
            for name, formulas in point.exact.items()
            for label, formula in zip(entry_labels(name, np.shape(formulas)), np.ravel(formulas), strict=True)
        ]
        conditions = point.details.get("exact_conditions", ())
        yield _title("Exactly", solution, number)
        yield from (text.indented(text.words(line)) for line in lines[: text.MOST_ROWS])
        yield from text.left_out(len(lines), "formula")
        if conditions:
            yield text.indented(text.words(f"as long as {text.some(conditions, text.MOST_ROWS, ' and ')}"))


def as_latex(solution: "Solution") -> str:
    """A block for each point that has a closed form, and comments for the rest."""
    blocks = [
        f"% Point {number}: {point.verdict}\n{point.details.get('exact_latex', '% no closed form was found')}"
        for number, point in enumerate(solution.points, 1)
    ]
    return "\n".join([*(blocks or ["% No point was found."]), *(f"% {text.words(note)}" for note in solution.notes)])


def sensitivities(solution: "Solution", width: int) -> Iterator[RenderableType]:
    known = [(number, point) for number, point in enumerate(solution.points, 1) if point.sensitivity]
    yield from text.spaced(
        [_title("Change per unit of each param", solution, number), *_derivatives(solution.model, point, width)]
        for number, point in known[:MOST_POINTS]
    )
    yield from text.left_out(len(known), "point", shown=MOST_POINTS)


def _derivatives(model: Model, point: "Point", width: int) -> Iterator[RenderableType]:
    """A row for each quantity and a column for each param, in as many tables as the width needs."""
    measured = points.quantities(model, [point])
    rows = [
        (quantity, entry, label)
        for quantity in measured
        for entry, label in enumerate(entry_labels(quantity.name, quantity.values.shape[1:])[: points.FIRST_MEMBERS])
    ][: text.MOST_ROWS]
    names = Column("", [quantity.phrase(label) for quantity, _, label in rows], False)
    tables, is_whole = [[names]], len(rows) == sum(quantity.values.size for quantity in measured)
    for param, changes in (point.sensitivity or {}).items():
        value = model.params[param]
        slopes = np.array([changes[each.group][each.name].reshape(-1, value.size)[entry] for each, entry, _ in rows])
        is_whole &= value.size <= MOST_PARAM_ENTRIES
        for label, values in zip(entry_labels(param, value.shape)[:MOST_PARAM_ENTRIES], slopes.T, strict=False):
            column = Column(label, text.numbers(values, 4))
            if text.width_of([*tables[-1], column]) > width:
                tables.append([names])
            tables[-1].append(column)
    yield from text.spaced([text.grid(columns)] for columns in tables)
    if not is_whole:
        yield text.words("These are the first entries; --json has them all.", "dim")
