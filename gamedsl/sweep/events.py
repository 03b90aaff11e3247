"""What happens between two neighbouring points of a curve, and exactly where.

Three whole numbers stay the same along a regular curve (Allgower and Georg, chapter 8; Kuznetsov, chapter 10): the
direction in which t moves, the sign of the bordered Jacobian's determinant, and the number of repelling eigenvalues.
A change in one is located by bisection and then named by what is singular there. Counting eigenvalues sees two that
cross together, which no determinant does, and is blind to neutral saddles, which are no Hopf points.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gamedsl.sweep.arcs import Arc
from gamedsl.sweep.curves import FULL_RANK, SLACK, Node, corrected, node_at
from gamedsl.sweep.results import Kind

SPLIT = 0.4837  # off centre, since round ranges put events in the very middle
TRUSTED = 1e-3  # an arc this short lies on the curve up to rounding
LOCATED = 1e-11
MOST_CHANGES = 6  # within one step; more are rounding
UPRIGHT = 1e-10  # t stands still along a tangent with less of it than this
CLEARLY = 1e-7  # and it moves beyond doubt with more than this
VANISHED = 1e-3  # of a singular value or a real part at an event, against the same at the step's ends


class Lost(Exception):
    """The two ends of a step lie on different curves."""


@dataclass(frozen=True, eq=False)
class Happening:
    kind: Kind
    node: Node
    directions: np.ndarray | None = None  # at a branch point, the scaled null space: all curves start within it
    changing: np.ndarray | None = None  # at a bound, the (side, unknown) pairs whose margins vanish
    clarity: float = 0.0  # at a branch point, how regular the curve is beside it, and so how exact the place


def real_parts(node: Node) -> np.ndarray:
    """Those of the eigenvalues in order, with 0 in place of rounding errors."""
    values, sizes = node.eigenvalues.real, np.abs(node.eigenvalues)
    return np.sort(np.where(np.abs(values) > 1e-10 * sizes + 1e-14 * sizes.max(initial=0), values, 0.0))


def climb(node: Node) -> float:
    """The share of t in the tangent."""
    share = node.tangent[-1] / node.scale[-1]
    return share if abs(share) > UPRIGHT else 0.0


def _signature(node: Node) -> tuple[float, float, int]:
    orientation = np.linalg.slogdet(node.bordered(node.tangent)).sign
    return np.sign(climb(node)), orientation, int((real_parts(node) < 0).sum())


def bifurcations(start: Node, end: Node) -> list[Happening]:
    """The folds, branch points and Hopf points of one step."""
    found: list[Happening] = []
    for node in islice(_changes((start, _signature(start)), (end, _signature(end))), MOST_CHANGES):
        # Rounding can part the changes that belong to one event.
        if not (found and node.length(node.y - found[-1].node.y) < 1e-7) and (named := _named(node, start, end)):
            found.append(named)
    return found


def _changes(start: tuple[Node, tuple], end: tuple[Node, tuple], span: "_Span | None" = None) -> Iterator[Node]:
    if start[1] == end[1]:
        return
    span = span or _Span.of(start[0], end[0])
    middle = span.inside(SPLIT)
    if span.length < LOCATED:
        yield middle
        return
    before, after = span.split(SPLIT, middle)
    signed = middle, _signature(middle)
    yield from _changes(start, signed, before)
    yield from _changes(signed, end, after)


@dataclass(frozen=True, eq=False)
class _Span:
    """A part of an arc. Short ones are only interpolated: near a branch point, correcting would spoil them."""

    start: Node
    end: Node
    arc: Arc
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, start: Node, end: Node) -> "_Span":
        return cls(start, end, Arc.between(start, end))

    @property
    def length(self) -> float:
        return self.start.length(self.arc.at(1.0) - self.arc.at(0.0)) * (self.high - self.low)

    def inside(self, share: float) -> Node:
        start, s = self.start, self.low + share * (self.high - self.low)
        y, direction = self.arc.at(s), self.arc.direction(s)
        if self.length <= TRUSTED:
            node = node_at(start.family, y, start.sides, direction)
            node = node and node.heading(direction)
        else:
            node = corrected(start.family, y, start.sides, direction / start.length(direction), self.length / 20)
        if node is None or node.cosine(direction) < 0.99:
            raise Lost
        return node

    def split(self, share: float, middle: Node) -> tuple["_Span", "_Span"]:
        if self.length > TRUSTED:
            return _Span.of(self.start, middle), _Span.of(middle, self.end)
        s = self.low + share * (self.high - self.low)
        return replace(self, end=middle, high=s), replace(self, start=middle, low=s)


def _named(node: Node, start: Node, end: Node) -> Happening | None:
    """None where a count changed with nothing singular, as when an eigenvalue passes through a pole."""
    rows = np.maximum(start.row_sizes, end.row_sizes)
    _, values, vectors = np.linalg.svd(node.balanced(rows))
    usual = np.maximum(*(np.linalg.svd(side.balanced(rows), compute_uv=False) for side in (start, end)))
    if lost_rank := int((values < np.maximum(VANISHED * usual, FULL_RANK)).sum()):
        return Happening("branch", node, directions=vectors[-1 - lost_rank :], clarity=usual.min())
    steepest = max(abs(climb(start)), abs(climb(end)))
    if climb(start) * climb(end) < 0 and steepest > CLEARLY and abs(climb(node)) < VANISHED * steepest:
        return Happening("fold", node)
    for crossing in node.eigenvalues[node.eigenvalues.imag > 0]:
        beside = [side.eigenvalues[np.abs(side.eigenvalues - crossing).argmin()] for side in (start, end)]
        left_axis = max(abs(value.real) for value in beside)
        stays_complex = all(abs(value - crossing) < crossing.imag for value in beside)
        if stays_complex and abs(crossing.real) < max(VANISHED * left_axis, 2e-10 * abs(crossing)) < left_axis:
            return Happening("hopf", node)
    return None


def first_bound(start: Node, end: Node) -> Happening:
    """Where a step that ends with the wrong active set first needs another: false position, with bisection between."""
    span, watched = _Span.of(start, end), end.margins < -SLACK
    for attempt in range(100):
        broken = watched & (span.end.margins < 0)
        before, after = span.start.margins[broken].clip(0), span.end.margins[broken]
        share = SPLIT if attempt % 3 == 2 else float((before / (before - after)).min())
        node = span.inside(share)
        watched |= node.margins < -SLACK
        if span.length < LOCATED or abs(least := node.margins[watched].min()) < 1e-14:
            break
        span = span.split(share, node)[int(least > 0)]
    return at_bound(node, watched & (broken if span.length < LOCATED else node.margins < 1e-9), start)


def at_bound(node: Node, changing: np.ndarray, earlier: Node) -> Happening:
    """Margins that vanish together with the given ones change too, unless they were 0 all along."""
    together = (node.margins < 1e-9) & (earlier.margins > 100 * np.maximum(node.margins, SLACK))
    return Happening("bound", node, changing=np.argwhere(changing | together))


class Turns:
    """Sees the folds that are too flat for any one step to show, such as that of x⁴ = t."""

    def __init__(self) -> None:
        self.direction = 0.0
        self.flattest: Node | None = None

    def after(self, node: Node, found: list[Happening]) -> list[Happening]:
        """What a step to this node found, with such a fold if it is now behind."""
        slope, flattest = node.tangent[-1] / node.scale[-1], self.flattest
        if any(happening.kind != "hopf" for happening in found):
            self.direction = 0.0
        if abs(slope) <= CLEARLY:
            if not flattest or abs(node.tangent[-1]) < abs(flattest.tangent[-1]):
                self.flattest = node
            return found
        turned, self.direction, self.flattest = self.direction * slope < 0, slope, None
        return [Happening("fold", flattest), *found] if turned and flattest else found
