"""Two solves side by side."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from gamedsl.errors import printable
from gamedsl.model.game import Model
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views.solution import finding
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.equilibria.solution import Point, Solution

MOST_PAIRS = 4
MOST_EDITS = 8
MOST_ENTRIES = 10
Pair = tuple[int | None, int | None]


def table(before: "Solution", after: "Solution", edits: tuple[list[str], list[str]]) -> RenderableType:
    """`edits` are the statements that only the one game has, and those that only the other has."""

    def side(solution: "Solution", statements: list[str]) -> str:
        shown = statements if len(statements) <= MOST_EDITS else [solution.model.title]
        return "\n".join(map(printable, [*shown, finding(solution)])).strip()

    parts: list[RenderableType] = [text.pairs([("Before", side(before, edits[0])), ("After", side(after, edits[1]))])]
    pairs = _paired(before, after)
    for pair in pairs[:MOST_PAIRS]:
        parts += [Text(), _pair_table(before, after, pair)]
    if len(pairs) > MOST_PAIRS:
        parts.append(Text(f"These are the best {MOST_PAIRS} of {len(pairs):,} pairs of points.", "dim"))
    return Group(*parts)


def _paired(before: "Solution", after: "Solution") -> list[Pair]:
    """Each point with the one that it most likely became: the nearest pairs first. The best verdicts lead."""
    old, new = range(len(before.points)), range(len(after.points))
    pairs: list[Pair] = [(i, i) for i in range(min(len(old), len(new)))]
    if pairs and before.model.size == after.model.size:
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        distances = cdist(*([point.z for point in solution.points] for solution in (before, after)))
        pairs = [(int(i), int(j)) for i, j in zip(*linear_sum_assignment(distances), strict=True)]
    pairs += [(i, None) for i in old if i not in {pair[0] for pair in pairs}]
    pairs += [(None, j) for j in new if j not in {pair[1] for pair in pairs}]
    return sorted(pairs, key=lambda pair: min(number for number in pair if number is not None))


def _pair_table(before: "Solution", after: "Solution", pair: Pair) -> RenderableType:
    sides = [(each.model, None if k is None else each.points[k]) for each, k in zip((before, after), pair, strict=True)]
    found = [dict(_entries(model, point)) if point else {} for model, point in sides]
    labels = list(found[0] | found[1])[: text.MOST_ROWS]
    old, new = (np.array([values.get(label, np.nan) for label in labels]) for values in found)
    change = np.where(np.isclose(new, old, rtol=1e-9, atol=0), 0.0, new - old)
    changes = [f"+{text.number(step)}" if step > 0 else text.number(step) for step in text.denoised(change)]
    columns = [Column("", ["verdict", *labels], False)]
    for word, number, (model, point), values in zip(("before", "after"), pair, sides, (old, new), strict=True):
        verdict = verdicts.label(model, point) if point else "none"
        columns.append(
            Column(word if number is None else f"{word}, point {number + 1}", [verdict, *text.numbers(values)])
        )
    return text.grid([*columns, Column("change", ["", *changes])])


def _entries(model: Model, point: "Point") -> Iterator[tuple[str, float]]:
    for quantity in points.quantities(model, [point]):
        if quantity.values.size <= MOST_ENTRIES:
            yield from ((quantity.phrase(label), value[0]) for label, value in quantity.entries())
        else:
            name = quantity.phrase(quantity.name)
            yield from ((f"{word} {name}", summary(quantity.values)) for word, summary in points.SUMMARIES.items())
