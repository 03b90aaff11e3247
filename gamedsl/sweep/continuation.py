"""Follows every curve of solutions that can be reached from some known ones, each stretch once."""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gamedsl import limits
from gamedsl.equilibria.judging.stability import stability_of
from gamedsl.progress import report
from gamedsl.sweep import switching
from gamedsl.sweep.arcs import Arc, Arcs
from gamedsl.sweep.curves import FREE, SLACK, Family, Node, Place, advanced, as_node, node_at, oriented
from gamedsl.sweep.events import STRAIGHT, Happening, at_bound, bifurcations, first_bound
from gamedsl.sweep.sightings import Sighting, Sightings
from gamedsl.sweep.spans import Lost, Secant, Span
from gamedsl.sweep.strides import FIRST_STEP, first_length, next_length, short_of_bifurcations
from gamedsl.sweep.switching import Lead
from gamedsl.sweep.watchers import Dips, Turns

SHORTEST_STEP = 1e-10
TINY_STEP = 1e-6
OVERSHOOT = 2e-3  # past the range's ends, so that an event on an end is seen from both sides
MOST_WORK = 40_000  # linearisations of a small game


class Mark(NamedTuple):
    y: np.ndarray
    stability: str
    on_event: bool

    @classmethod
    def of(cls, node: Node, on_event: bool = False) -> "Mark":
        return cls(node.y, "stable" if node.damping else stability_of(node.eigenvalues), on_event)


Stretch = list[Mark]  # the points of one run of steps


class Atlas:
    """What is known of the curves over a range of t."""

    def __init__(self, family: Family, low: float, high: float) -> None:
        self.family, self.low, self.high = family, low, high
        self.stretches: list[Stretch] = []
        self.skipped_large = False
        self.arcs = Arcs()
        self.sightings = Sightings()
        self._stalls: list[np.ndarray] = []
        self._waiting: deque[Lead] = deque()

    @property
    def exhausted(self) -> bool:
        return self.family.work >= MOST_WORK

    @property
    def stalls(self) -> list[float]:
        """Where a curve could not be followed, other than into a singular point that is known."""
        return sorted(float(y[-1]) for y in self._stalls if all(known.distance(y) > 1e-2 for known in self.sightings))

    def explore(self, y: np.ndarray) -> None:
        """Follow the curve through a solution, unless it is known, and all that branch from it."""
        if self.exhausted or self.arcs.cover(y, self.family.scale(y)):
            return
        sides = self.family.resting(y)
        node = node_at(self.family, y, sides, y) if self._admits(sides) else None
        if node and (node := oriented(self.family, y, node.held)):
            # A sample may lie exactly on an event, and one that a curve starts from would go unseen.
            self._waiting.extend(Lead(lead.place) for lead in switching.stepped_off(node))
        while self._waiting and not self.exhausted:
            self._pursue(self._waiting.popleft())

    def _admits(self, sides: np.ndarray) -> bool:
        is_large = bool(np.count_nonzero(sides == FREE) > limits.FOLLOWED_UNKNOWNS)
        self.skipped_large |= is_large
        return not is_large

    def _pursue(self, lead: Lead) -> None:
        near = lead.place
        if not (self._within(near, slack=10 * OVERSHOOT) and self._admits(near.sides)):
            return
        seed = lead.origin or oriented(self.family, near.y, near.held)
        if not seed or self._retraces(near.y, seed):
            return
        if lead.origin:
            self.stretches.append(self._follow(seed, first_length(seed, near, lead.allowed), Dips(seed)))
        else:
            dips = Dips(backwards := seed.heading(-seed.tangent))
            back = self._follow(backwards, FIRST_STEP, dips)
            self.stretches.append(back[:0:-1] + self._follow(seed, FIRST_STEP, dips.reversed()))

    def _follow(self, node: Node, length: float, dips: Dips) -> Stretch:
        stretch, turns, earlier = [Mark.of(node)], Turns(), node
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
            for happening in (*dips.after(end, found), *turns.after(end, found)):
                self._notice(happening, short_of_bifurcations(node, end) if end.damping else FIRST_STEP)
            stretch.extend(Mark.of(happening.node, on_event=True) for happening in found)
            if found and found[-1].kind == "bound":
                break
            stretch.append(Mark.of(end))
            if not self.family.contains(end.y) or (self._has_left(end) and (self._has_left(node) or not dips.is_open)):
                break
            node, length, earlier = end, next_length(node, end, length), node if length > TINY_STEP else earlier
        return stretch

    def _within(self, place: Place, slack: float = OVERSHOOT) -> bool:
        room = slack * place.scale[-1]
        return self.low - room <= place.y[-1] <= self.high + room and self.family.contains(place.y)

    def _has_left(self, node: Node) -> bool:
        return not self._within(node) and (node.y[-1] - self.low) * node.tangent[-1] >= 0

    def _retraces(self, y: np.ndarray, node: Node) -> bool:
        return self.arcs.cover(y, node.scale, node)

    def _stall(self, node: Node, earlier: Node) -> None:
        """The field may jump or lose its derivative on a bound, which the steps can then only approach."""
        closing = (node.margins < 1e-6) & (earlier.margins > 2 * np.maximum(node.margins, SLACK))
        if closing.any():
            self._notice(at_bound(node, closing, earlier))
        elif beyond := switching.past_corner(node):
            self._waiting.append(Lead(beyond))
        elif self._within(node, slack=-1e-6):
            self._stalls.append(node.y)

    def _notice(self, happening: Happening, allowed: float = FIRST_STEP) -> None:
        node = happening.node
        if not self._within(node):
            return
        sighting = Sighting(happening.kind, node.y, node.scale, happening.changing, happening.clarity)
        is_new = all(known.kind != happening.kind for known in self.sightings.like(sighting))
        if is_new or happening.kind != "bound":
            self.sightings.add(sighting)
        if is_new:
            self._waiting.extend(lead._replace(allowed=allowed) for lead in switching.leaving(happening))


def _step(node: Node, length: float) -> tuple[Node, list[Happening]]:
    """The next point, which is short of `length` where the active set changes, and what happens on the way."""
    if (ahead := advanced(node, length)) is None:
        raise Lost
    if not ahead.feasible:
        if length > TINY_STEP and (node.margins[ahead.margins < -SLACK] <= SLACK).any():
            raise Lost  # the curve may leave a bound and come back to it
        with suppress(Lost):
            return _up_to(node, first_bound(node, Secant(node, node, ahead)))
    end = as_node(ahead, node.tangent)
    if end is None or end.cosine(node.tangent) < STRAIGHT:
        raise Lost
    return (end, bifurcations(node, end)) if end.feasible else _up_to(node, first_bound(node, Span.of(node, end)))


def _up_to(node: Node, bound: Happening) -> tuple[Node, list[Happening]]:
    moved = node.length(bound.node.y - node.y) > SHORTEST_STEP
    return bound.node, [*(bifurcations(node, bound.node) if moved else []), bound]
