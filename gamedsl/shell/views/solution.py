"""The table of `solve`: the points, who would leave each, and what was proved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model
from gamedsl.shell.views import formulas, points, text, verdicts
from gamedsl.shell.views.chart import Chart, Series
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.equilibria.solution import Point, Solution

MOST_IN_FULL = 3
MOST_REGIONS = 4
MOST_SKETCHED = 9


def numbered(solution: "Solution") -> Sequence["Point"]:
    return solution.points


def table(solution: "Solution", width: int) -> Iterator[RenderableType]:
    yield text.heading(solution.model.title, finding(solution), width)
    for block in (_points(solution, width), formulas.closed_forms(solution), formulas.sensitivities(solution, width)):
        if parts := list(block):
            yield Text()
            yield from parts
    yield Text()
    yield from map(text.words, [*_meanings(solution), *_proofs(solution), *_coverage(solution), *solution.notes])


def finding(solution: "Solution") -> str:
    if solution.conflict:
        return "no actions were found that meet all the constraints"
    model, kinds = solution.model, Counter(point.verdict for point in solution.points)
    sought = verdicts.name(model, "equilibrium")
    found = verdicts.tally(model, kinds["equilibrium"], kinds["local"], len(solution.points))
    if not solution.equilibria:
        pure = "pure " if solution.concept == "nash" and not model.simplices else ""
        lack = f"there is no {pure}{sought}" if solution.none_exists else f"no {sought} found"
        return f"{lack}; {found}" if found else lack
    if not any(point.isolated for point in solution.equilibria):
        return f"a continuum of {verdicts.plural(sought)}, shown by {counted(len(solution.equilibria), 'point')}"
    return found


def _points(solution: "Solution", width: int) -> Iterator[RenderableType]:
    model, shown = solution.model, solution.points[: text.MOST_ROWS]
    if not shown:
        return
    before = [points.numbering(len(shown)), Column("verdict", [verdicts.label(model, each) for each in shown], False)]
    after = [Column("learning", [verdicts.MOTION[point.stability] for point in shown], False)]
    tables, is_full = points.rows(model, shown, before, after, width)
    is_lone_family = len(shown) == 1 and any(role.index for role in model.roles)
    if len(shown) <= MOST_IN_FULL and (len(tables) > 1 or not is_full or is_lone_family):
        yield from text.spaced(
            [points.detail(model, f"point {number}", point)] for number, point in enumerate(shown, 1)
        )
        return
    yield from tables
    yield from text.left_out(len(solution.points), "point")
    if said := _said_of(model, shown):
        yield Text()
        yield text.pairs(said)
    if not is_full:
        yield Text()
        yield points.detail(model, "point 1", shown[0])


def _said_of(model: Model, shown: Sequence["Point"]) -> list[tuple[str, str]]:
    """The deviations and remarks, with each sentence once, after the numbers of the points that it holds for."""
    holders: dict[str, list[int]] = {}
    for number, point in enumerate(shown, 1):
        moves = [verdicts.deviation(point.deviation)] if point.deviation else []
        remarks = [
            said if topic in ("note", "slope") else f"{topic} {said}" for topic, said in points.remarks(model, point)
        ]
        for sentence in moves + remarks:
            holders.setdefault(sentence, []).append(number)
    return [(f"At {_spans(numbers)}", sentence) for sentence, numbers in holders.items()]


def _spans(numbers: Sequence[int]) -> str:
    runs = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) > 1) + 1)
    spans = [f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return text.some(spans)


def _meanings(solution: "Solution") -> Iterator[str]:
    """The words that a student may not know. That of an equilibrium is in the sentence on its proof."""
    for verdict in dict.fromkeys(point.verdict for point in solution.points):
        if verdict != "equilibrium" or solution.model.is_conjectural:
            said = text.capitalised(verdicts.name(solution.model, verdict))
            yield f"{said}: {verdicts.meaning(solution.model, verdict)}."
    if len({point.stability for point in solution.points}) > 1:
        yield "Learning: whether players who learn by small steps are drawn to the point."


def sketch(solution: "Solution") -> Iterator[RenderableType]:
    """The points in the plane by their numbers, or else the entries of the first."""
    model, shown = solution.model, solution.points[:MOST_SKETCHED]
    if model.size == 2 and shown:
        series = [Series("", point.z[0], point.z[1], False, str(number)) for number, point in enumerate(shown, 1)]
        yield Chart("Points: {1} against {0}".format(*model.labels()), series[::-1])
    elif shown:
        yield Chart(
            "The actions at point 1, entry by entry", [Series("", 1 + np.arange(model.size), shown[0].z, False, "*")]
        )


def _proofs(solution: "Solution") -> Iterator[str]:
    if solution.model.is_conjectural:
        return
    for is_proved in (True, False):
        numbers = [k for k, point in enumerate(solution.equilibria, 1) if point.proved == is_proved]
        if numbers:
            noun = "points" if len(numbers) > 1 else "point"
            where = f" at {noun} {_spans(numbers)}" if len(solution.points) > 1 else ""
            yield (
                f"Proved: no player can gain by changing its own action{where}."
                if is_proved
                else f"A global search found no gain for any player{where}; that none exists is not proved."
            )


def _coverage(solution: "Solution") -> Iterator[str]:
    coverage = solution.coverage
    yield f"Searched: {region(coverage.region)}."
    other = "other " if solution.points else ""
    if coverage.complete:
        where = "anywhere" if coverage.everywhere else "in this region"
        how = f" ({coverage.method})" if coverage.method else ""
        yield f"Proved: no {other}point {where} meets the first-order conditions{how}."
    else:
        yield f"Not proved: the search may have missed {other}points."
    if coverage.undecided:
        yield f"Undecided: {counted(coverage.undecided, 'region')}{':' if coverage.boxes else '.'}"
    for box in coverage.boxes[:MOST_REGIONS]:
        lower, upper = map(solution.model.unflatten, box)
        yield "  " + region({name: (lower[name], upper[name]) for name in lower})


def region(ranges: dict[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """Each action's widest range, with the actions that share one together."""
    sharing: dict[str, list[str]] = {}
    for name, (low, high) in ranges.items():
        ends = f"[{text.number(np.min(low), 4)}, {text.number(np.max(high), 4)}]"
        is_even = np.all(low == np.min(low)) and np.all(high == np.max(high))
        sharing.setdefault(f"{'in' if is_even else 'within'} {ends}", []).append(name)
    said = [f"{text.some(names)} {ends}" for ends, names in sharing.items()]
    return text.some(said, separator="; ")
