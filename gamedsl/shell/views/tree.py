"""The tree of `grr`, and the table of the solutions at its leaves."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich import tree as rich_tree
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.results import Outcome
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.grr.result import Ride, Tree

ORIGINS = {"saddle": "Saddle", "lyapunov": "Lyapunov start", "random": "Random start", "given": "Start"}
ENDS = {"unstable": "an unstable point", "diverged": "diverges", "running": "still moving"}
EVENTS = {"fold": "a fold", "hopf": "a Hopf point"}


def numbered(tree: "Tree") -> list[Outcome]:
    return [leaf.judged or leaf.outcome for leaf in (*tree.solutions, *tree.cycles)]


def leaf_number(tree: "Tree", ride: "Ride") -> int | None:
    """The row of the table that the ride led to."""
    if ride.reached is None:
        return None
    rows_above = len(tree.solutions) if ride.status == "cycle" else 0
    return rows_above + ride.reached + 1


def table(tree: "Tree", width: int) -> Iterator[RenderableType]:
    found = counted(len(tree.solutions), "solution")
    if tree.cycles:
        found += f" and {counted(len(tree.cycles), 'cycle')}"
    yield text.heading(tree.model.title, f"{found} from {counted(len(tree.rides), 'ride')}", width)
    yield Text()
    leaves = (*tree.solutions, *tree.cycles)[: text.MOST_ROWS]
    first_paths = {ride.number for leaf in leaves for ride in leaf.path}
    starts = sorted({ride.start for ride in tree.rides if ride.number in first_paths}) or [0]
    for start in starts[: len(tree.starts)]:
        root = rich_tree.Tree(text.words(f"{ORIGINS[tree.origin]} at {text.assigned(tree.starts[start].actions, 3)}"))
        _grow(root, tree, start, None, first_paths)
        yield root
    if len(tree.starts) > len(starts):
        yield text.words(f"{counted(len(tree.starts) - len(starts), 'more start')} led to nothing new.", "dim")
    if leaves:
        labels = [
            verdicts.label(tree.model, leaf.judged) if leaf in tree.solutions else Text("cycle") for leaf in leaves
        ]
        before = [points.numbering(len(leaves)), Column("verdict", labels, False)]
        after = [Column("rides", [str(leaf.rides) for leaf in leaves])]
        yield Text()
        yield from points.rows(tree.model, numbered(tree)[: text.MOST_ROWS], before, after, width)[0]
        yield from text.left_out(len(numbered(tree)), "solution")
    yield Text()
    rate = f" at rate {text.brief(tree.rate, 3, 0).removeprefix('all ')}" if np.isfinite(tree.rate).all() else ""
    yield text.words(f"After its ridge, each ride follows {text.rule(tree.rule)}{rate}.")
    yield from map(text.words, tree.notes)


def _grow(node: rich_tree.Tree, tree: "Tree", start: int, parent: int | None, first_paths: set[int]) -> None:
    """Each ride on the first way to a solution gets a branch; the others share one."""
    rides = list(tree.branches(start, parent))
    for ride in rides:
        if ride.number in first_paths:
            _grow(node.add(_described(tree, ride)), tree, start, ride.number, first_paths)
    others = [ride for ride in rides if ride.number not in first_paths]
    if len(others) == 1:
        node.add(_described(tree, others[0]), style="dim")
    elif others:
        numbers = sorted({number for ride in others if (number := leaf_number(tree, ride))})
        ends = [text.some(f"#{number}" for number in numbers)] if numbers else []
        ends += dict.fromkeys(ENDS[ride.status] for ride in others if ride.reached is None)
        node.add(Text(f"{len(others)} more rides → {'; '.join(ends)}", "dim"))


def _described(tree: "Tree", ride: "Ride") -> Text:
    way = "no ridge"
    if ride.eigenvalue is not None:
        way = f"ridge of λ = {text.eigenvalue(ride.eigenvalue, 3)}, {'forward' if ride.sign > 0 else 'backward'}"
    events = "".join(f", past {EVENTS[kind]}" for kind in dict.fromkeys(event.kind for event in ride.events))
    number = leaf_number(tree, ride)
    return Text.assemble(f"{way}{events} → ", (f"#{number}", "bold") if number else ENDS[ride.status])
