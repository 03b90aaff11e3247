"""Follows every curve of solutions that can be reached from some known ones, each stretch once."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from gamedsl import limits
from gamedsl.progress import report
from gamedsl.sweep import switching
from gamedsl.sweep.arcs import Arc, Arcs
from gamedsl.sweep.curves import FREE, SLACK, Family, Node, advanced, node_at, oriented
from gamedsl.sweep.events import Happening, Lost, Turns, at_bound, bifurcations, climb, first_bound, real_parts

FIRST_STEP, LONGEST_STEP, CAREFUL_STEP, SHORTEST_STEP = 0.0093, 0.041, 2.3e-4, 1e-10
STRAIGHT = np.cos(0.2)
OVERSHOOT = 2e-3  # past the range's ends, so that an event on an end is seen from both sides
MOST_WORK = 40_000  # linearisations of a small game
RANKS = {"bound": 0, "branch": 1, "fold": 2, "hopf": 3}  # where several coincide, the first names the event


@dataclass(eq=False)
class Stretch:
    """The points of one run of steps, with the eigenvalues at each."""

    points: list[np.ndarray] = field(default_factory=list)
    eigenvalues: list[np.ndarray] = field(default_factory=list)
    on_event: list[bool] = field(default_factory=list)

    def add(self, node: Node, on_event: bool = False) -> None:
        self.on_event.append(on_event)
        self.points.append(node.y)
        self.eigenvalues.append(node.eigenvalues)


class Atlas:
    """What is known of the curves over a range of t."""

    def __init__(self, family: Family, low: float, high: float) -> None:
        self.family, self.low, self.high = family, low, high
        self.stretches: list[Stretch] = []
        self._noticed: list[Happening] = []
        self._stalls: list[Node] = []
        self.skipped_large = False
        self.arcs = Arcs()
        self._waiting: deque[Node] = deque()

    @property
    def exhausted(self) -> bool:
        return self.family.work >= MOST_WORK

    @property
    def happenings(self) -> list[Happening]:
        """Each once, as it was seen best."""
        kept: list[Happening] = []
        for happening in sorted(self._noticed, key=lambda seen: (RANKS[seen.kind], -seen.clarity)):
            if not any(_coincide(known, happening) for known in kept):
                kept.append(happening)
        return kept

    @property
    def stalls(self) -> list[float]:
        """Where a curve could not be followed, other than into a singular point that is known."""
        unexplained = (n for n in self._stalls if all(_distance(known.node, n) > 1e-2 for known in self._noticed))
        return sorted(float(node.y[-1]) for node in unexplained)

    def explore(self, y: np.ndarray) -> None:
        """Follow the curve through a solution, unless it is known, and all that branch from it."""
        if self.exhausted or self.arcs.cover(y, self.family.scale(y)):
            return
        sides = self.family.resting(y)
        if (sides == FREE).sum() > limits.FOLLOWED_UNKNOWNS:
            self.skipped_large = True
        elif (node := node_at(self.family, y, sides, y)) and (node := oriented(self.family, y, node.held)):
            # A sample may lie exactly on an event, and one that a curve starts from would go unseen.
            self._waiting.extend(switching.stepped_off(node))
        while self._waiting and not self.exhausted:
            self._follow_both_ways(self._waiting.popleft())

    def _follow_both_ways(self, near: Node) -> None:
        seed = oriented(self.family, near.y, near.held)
        if seed and self._within(seed, slack=10 * OVERSHOOT) and not self._retraces(seed.y, seed):
            back, ahead = self._follow(seed.heading(-seed.tangent)), self._follow(seed)
            pairs = zip(vars(back).values(), vars(ahead).values(), strict=True)
            self.stretches.append(Stretch(*(first[:0:-1] + second for first, second in pairs)))

    def _follow(self, node: Node) -> Stretch:
        stretch, turns, length, earlier = Stretch(), Turns(), FIRST_STEP, node
        stretch.add(node)
        while not self.exhausted:
            report("following branches", self.family.work, MOST_WORK)
            try:
                end, found = _step(node, length)
            except Lost:
                if (length := length / 3) < SHORTEST_STEP:
                    self._stall(node, earlier)
                    break
                continue
            if self._retraces(Arc.between(node, end).at(0.01), node) and self._retraces(end.y, end):
                break
            self.arcs.add(node, end)
            for happening in turns.after(end, found):
                self._notice(happening)
            for happening in found:
                stretch.add(happening.node, on_event=True)
            if found and found[-1].kind == "bound":
                break
            stretch.add(end)
            if not self._within(end) and (not self.family.contains(end.y) or self._departs(end)):
                break
            node, length, earlier = end, _next_length(node, end, length), node if length > 1e-6 else earlier
        return stretch

    def _within(self, node: Node, slack: float = OVERSHOOT) -> bool:
        room = slack * node.scale[-1]
        return self.low - room <= node.y[-1] <= self.high + room and self.family.contains(node.y)

    def _departs(self, node: Node) -> bool:
        return (node.y[-1] - self.low) * node.tangent[-1] >= 0

    def _retraces(self, y: np.ndarray, node: Node) -> bool:
        return self.arcs.cover(y, node.scale, node)

    def _stall(self, node: Node, earlier: Node) -> None:
        """The field may jump or lose its derivative on a bound, which the steps can then only approach."""
        closing = (node.margins < 1e-6) & (earlier.margins > 2 * np.maximum(node.margins, SLACK))
        if closing.any():
            self._notice(at_bound(node, closing, earlier))
        elif beyond := switching.past_corner(node):
            self._waiting.append(beyond)
        elif self._within(node, slack=-1e-6):
            self._stalls.append(node)

    def _notice(self, happening: Happening) -> None:
        node = happening.node
        if not self._within(node):
            return
        is_new = not any(known.kind == happening.kind and _coincide(known, happening) for known in self._noticed)
        if is_new or happening.kind != "bound":
            self._noticed.append(happening)
        if is_new:
            self._waiting.extend(switching.leaving(happening))


def _coincide(first: Happening, second: Happening) -> bool:
    """Curves that touch at a branch point are nearly singular all around it, and rounding scatters it along them."""
    kinds, apart = {first.kind, second.kind}, abs(first.node.y[-1] - second.node.y[-1]) / second.node.scale[-1]
    if "branch" in kinds:
        return apart < 2e-6 and _distance(first.node, second.node) < 1e-2
    return apart < 1e-7 and _distance(first.node, second.node) < (1e-7 if kinds == {"bound"} else 1e-4)


def _distance(first: Node, second: Node) -> float:
    return float(np.abs((first.y - second.y) / second.scale).max())


def _step(node: Node, length: float) -> tuple[Node, list[Happening]]:
    """The next point, which is short of `length` where the active set changes, and what happens on the way."""
    end = advanced(node, length)
    if end is None or end.cosine(node.tangent) < STRAIGHT:
        raise Lost
    if end.feasible:
        return end, bifurcations(node, end)
    bound = first_bound(node, end)
    moved = node.length(bound.node.y - node.y) > SHORTEST_STEP
    return bound.node, [*(bifurcations(node, bound.node) if moved else []), bound]


def _next_length(start: Node, end: Node, length: float) -> float:
    """Steps slow down where a quantity heads for zero, so that none can dip below it and return unseen."""
    before, after = (np.concatenate([real_parts(n), n.margins.ravel(), [climb(n)]]) for n in (start, end))
    # Where many unknowns move together, a long step changes each only a little.
    fastest = min(1, 2 * np.abs(end.tangent / end.scale).max())
    longest = min(LONGEST_STEP / fastest, length * (2 if end.cosine(start.tangent) > np.sqrt(STRAIGHT) else 1))
    if len(before) != len(after):
        return longest
    closing = np.isfinite(before) & (np.sign(before) * np.sign(after) > 0) & (np.abs(after) < np.abs(before))
    closing[-1 - end.margins.size : -1] &= end.margins.ravel() > SLACK
    steps_left = after[closing] / (before[closing] - after[closing])
    return min(longest, max(CAREFUL_STEP, 1.37 * length * steps_left.min(initial=np.inf)))
