"""What happens between two neighbouring points of a curve, and exactly where.

Three whole numbers stay the same along a regular curve (Allgower and Georg, chapter 8; Kuznetsov, chapter 10): the
direction in which t moves, the sign of the bordered Jacobian's determinant, and the number of repelling eigenvalues.
A change in one is located by bisection and then named by what is singular there. Counting eigenvalues sees two that
cross together, which no determinant does, and is blind to neutral saddles, which are no Hopf points.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gamedsl.sweep.curves import FULL_RANK, NEUTRAL, SLACK, Node, as_node
from gamedsl.sweep.results import Kind
from gamedsl.sweep.spans import LOCATED, Lost, Secant, Span

STRAIGHT = np.cos(0.2)  # the tangents at the ends of one step must agree this well
SPLIT = 0.4837  # off centre, since round ranges put events in the very middle
MOST_CHANGES = 6  # within one step; more are rounding
UPRIGHT = 1e-10  # t stands still along a tangent with less of it than this
CLEARLY = 1e-7  # and it moves beyond doubt with more than this
VANISHED = 1e-3  # of a singular value or a real part at an event, against the same at the step's ends


@dataclass(frozen=True, eq=False)
class Happening:
    kind: Kind
    node: Node
    directions: np.ndarray | None = None  # at a branch point, the scaled null space: all curves start within it
    changing: np.ndarray | None = None  # at a bound, the (side, unknown) pairs whose margins vanish
    clarity: float = 0.0  # at a branch point, how regular the curve is beside it, and so how exact the place


def climb(node: Node) -> float:
    """The share of t in the tangent."""
    share = node.tangent[-1] / node.scale[-1]
    return share if abs(share) > UPRIGHT else 0.0


def _signature(node: Node) -> tuple[float, float, int]:
    return np.sign(climb(node)), node.orientation, int((node.real_parts < 0).sum())


def bifurcations(start: Node, end: Node) -> list[Happening]:
    """The folds, branch points and Hopf points of one step."""
    found: list[Happening] = []
    if _signature(start) == _signature(end):
        return found
    for node, brackets in islice(_changes([Span.of(start, end)]), MOST_CHANGES):
        if found and node.length(node.y - found[-1].node.y) < 1e-7:
            continue  # rounding can part the changes that belong to one event
        # A count can change with nothing singular, as when an eigenvalue passes through a pole.
        if named := branch_point(node, start, end) or _fold(node, start, end) or _hopf(node, brackets):
            found.append(named)
    return found


def _changes(brackets: list[Span]) -> Iterator[tuple[Node, list[Span]]]:
    """Where the signature changes within the last of these ever shorter spans, with all those that lie around it."""
    middle = (span := brackets[-1]).inside(SPLIT)
    if span.length < LOCATED:
        yield middle, brackets
        return
    for part in span.split(SPLIT, middle):
        if _signature(part.start) != _signature(part.end):
            yield from _changes([*brackets, part])


def branch_point(node: Node, start: Node, end: Node) -> Happening | None:
    rows = np.maximum(start.row_sizes, end.row_sizes)
    _, values, vectors = np.linalg.svd(node.balanced(rows))
    usual = np.maximum(*(np.linalg.svd(side.balanced(rows), compute_uv=False) for side in (start, end)))
    lost_rank = int((values < np.maximum(VANISHED * usual, FULL_RANK)).sum())
    return Happening("branch", node, directions=vectors[-1 - lost_rank :], clarity=usual.min()) if lost_rank else None


def _fold(node: Node, start: Node, end: Node) -> Happening | None:
    steepest = max(abs(climb(start)), abs(climb(end)))
    turns = climb(start) * climb(end) < 0 and steepest > CLEARLY and abs(climb(node)) < VANISHED * steepest
    return Happening("fold", node) if turns else None


def _hopf(node: Node, brackets: list[Span]) -> Happening | None:
    """A pair may be complex only close to the axis, so every bracket is asked, the shortest first."""
    values, found = node.eigenvalues, None
    for crossing in values[(values.imag > 0) & (np.abs(values.real) < VANISHED * values.imag)]:
        noise = 2 * NEUTRAL * abs(crossing)
        for span in reversed(brackets):
            before, after = (_nearest(side.eigenvalues, crossing) for side in (span.start, span.end))
            left_axis = max(abs(before.real), abs(after.real))
            stays_complex = max(abs(before - crossing), abs(after - crossing)) < crossing.imag
            if stays_complex and abs(crossing.real) < max(VANISHED * left_axis, noise) < left_axis:
                if before.real * after.real < 0:
                    # The count changes only once the pair is clear of rounding, which is late for a slow one.
                    return Happening("hopf", span.inside(before.real / (before.real - after.real)))
                found = Happening("hopf", node)
    return found


def _nearest(eigenvalues: np.ndarray, value: complex) -> complex:
    return eigenvalues[np.abs(eigenvalues - value).argmin()]


def first_bound(start: Node, span: Span | Secant) -> Happening:
    """Where a step that ends with the wrong active set first needs another: false position, with bisection between."""
    watched = span.end.margins < -SLACK
    for attempt in range(100):
        broken = watched & (span.end.margins < 0)
        before, after = span.start.margins[broken].clip(0), span.end.margins[broken]
        share = SPLIT if attempt % 4 == 3 else float((before / (before - after)).min())
        place = span.inside(share)
        watched |= place.margins < -SLACK
        if span.length < LOCATED or abs(least := place.margins[watched].min()) < 1e-14:
            break
        span = span.split(share, place)[int(least > 0)]  # type: ignore[arg-type]
    node = as_node(place, start.tangent)
    if node is None or node.cosine(start.tangent) < STRAIGHT:
        raise Lost
    return at_bound(node, watched & (broken if span.length < LOCATED else node.margins < 1e-9), start)


def at_bound(node: Node, changing: np.ndarray, earlier: Node) -> Happening:
    """Margins that vanish together with the given ones change too, unless they were 0 all along."""
    together = (node.margins < 1e-9) & (earlier.margins > 100 * np.maximum(node.margins, SLACK))
    return Happening("bound", node, changing=np.argwhere(changing | together))
