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
        yield Text("Exactly" + f", at point {number}" * (len(solution.points) > 1), "bold")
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
    for number, point in known[:MOST_POINTS]:
        yield from [Text()] * (number > known[0][0])
        yield Text("Change per unit of each param" + f", at point {number}" * (len(solution.points) > 1), "bold")
        yield from _derivatives(solution.model, point, width)
    yield from text.left_out(len(known), "point", shown=MOST_POINTS)


def _derivatives(model: Model, point: "Point", width: int) -> Iterator[RenderableType]:
    """A row for each quantity and a column for each param, in as many tables as the width needs."""
    rows: list[tuple[str, str, str, int]] = []
    groups = ["actions"] * len(model.actions) + ["objectives"] * len(model.roles) + ["reports"] * len(model.reports)
    measured = points.quantities(model, [point])
    for group, quantity in zip(groups, measured, strict=True):
        labels = entry_labels(quantity.name, quantity.values.shape[1:])[: points.FIRST_MEMBERS]
        rows += [(f"{quantity.kind} {label}".strip(), group, quantity.name, k) for k, label in enumerate(labels)]
    rows = rows[: text.MOST_ROWS]
    names = Column("", [row[0] for row in rows], False)
    tables, is_whole = [[names]], len(rows) == sum(quantity.values.size for quantity in measured)
    for param, changes in (point.sensitivity or {}).items():
        value = model.params[param]
        slopes = np.array([changes[group][name].reshape(-1, value.size)[k] for _, group, name, k in rows])
        is_whole &= value.size <= MOST_PARAM_ENTRIES
        for label, values in zip(entry_labels(param, value.shape)[:MOST_PARAM_ENTRIES], slopes.T, strict=False):
            column = Column(label, text.numbers(values, 4))
            tables += [[names]] * (text.width_of([*tables[-1], column]) > width)
            tables[-1] = [*tables[-1], column]
    for number, columns in enumerate(tables):
        yield from [Text()] * bool(number)
        yield text.grid(columns)
    if not is_whole:
        yield text.words("These are the first entries; --json has them all.", "dim")
