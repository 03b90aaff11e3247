"""The distinct places where rides end. They are compared in actions, since solutions lie at infinite logits."""

from dataclasses import dataclass, field

import numpy as np

from gamedsl.equilibria.finding.found import polished
from gamedsl.equilibria.finding.starts import feasible
from gamedsl.equilibria.judging.stability import spectrum
from gamedsl.equilibria.nonsmooth.corners import has_corners
from gamedsl.equilibria.solution import Point
from gamedsl.equilibria.solve import system_of
from gamedsl.grr.optimise import Descent
from gamedsl.grr.result import Status
from gamedsl.grr.terrain import Terrain
from gamedsl.results import outcomes

SAME, NEAR = 1e-3, 0.03  # beside the actions' size
SLIDING_BRANCHED = 8
FADED = 1e-10
SAME_CYCLE = 0.15  # beside its width
SAME_OBJECTIVES, CREEPING_OBJECTIVES = 1e-4, 0.03  # beside their range; logits stop short of their limits


@dataclass(eq=False)
class Place:
    z: np.ndarray
    status: Status
    isolated: bool = False
    box: np.ndarray | None = None  # a cycle's least and greatest actions
    rides: list[int] = field(default_factory=list)


class Catalogue:
    def __init__(self, terrain: Terrain, start: np.ndarray, own_rule: bool) -> None:
        """With `own_rule` the optimiser follows the game's own field, so that `solve`'s stability is also its own."""
        self.terrain, self.own_rule, self.system = terrain, own_rule, system_of(terrain.model)
        self.places: list[Place] = []
        self.has_logits = bool(terrain.coordinates.in_logits.any())
        self.slack = self._range(start, 1.0) * (CREEPING_OBJECTIVES if self.has_logits else SAME_OBJECTIVES)

    def of(self, status: Status) -> list[Place]:
        return [place for place in self.places if place.status == status]

    def is_news(self, place: Place) -> bool:
        """Whether a place is worth branching from. A continuum would otherwise feed the search without end."""
        sliding = [other for other in self.places if other.box is None and not other.isolated]
        return place.box is None and not place.rides and (place.isolated or place in sliding[:SLIDING_BRANCHED])

    def file(self, descents: list[Descent]) -> list[Place | None]:
        """Where each descent ended: a known place, a new one, or None if it never settled."""
        ends = np.array([self._limit(descent, shrunk=1.0) for descent in descents])
        places = [self._known(z) if self._is_still(one) else None for one, z in zip(descents, ends, strict=True)]
        unknown = np.flatnonzero(
            [not place and one.status != "diverged" for one, place in zip(descents, places, strict=True)]
        )
        if len(unknown):
            found, rows = polished(self.system, ends[unknown])
            for row, w, isolated in zip(unknown[rows], found.w, found.isolated, strict=True):
                places[row] = self._at_root(descents[row], w, isolated)
        for row in sorted(unknown, key=lambda row: descents[row].status == "running"):
            places[row] = places[row] or self._without_root(descents[row])
        return places

    def _limit(self, descent: Descent, shrunk: float) -> np.ndarray:
        """The last actions, with each small probability that has shrunk by this factor of late taken to 0."""
        terrain, z = self.terrain, descent.tail[[0, -1]]
        for bound in terrain.bounds if self.has_logits else ():
            earlier, last = np.abs(z - bound) / self._sizes(z[-1])
            vanishing = terrain.coordinates.in_logits & (last < NEAR) & (last <= shrunk * earlier + 1e-9)
            z[-1] = np.where(vanishing, bound, z[-1])
        return feasible(terrain.model, z[-1:], terrain.bounds)[0]

    def _at_root(self, descent: Descent, w: np.ndarray, isolated: bool) -> Place | None:
        """A solution of the first-order conditions, if the descent has arrived there or stays close beside it."""
        z, converged = w[self.system.actions], descent.status == "converged"
        latest = self._limit(descent, shrunk=0.9) if converged else descent.tail
        gap = (np.abs(latest - z) / self._sizes(z)).max()
        if not gap <= (SAME if converged and not self.own_rule else NEAR):
            return None
        if (known := self._same(z)) and (converged or known.status == "solution"):
            return known
        unstable = spectrum(self.system, w)[1] == "unstable"
        # Beside a continuum there is always a root, so being near one shows nothing.
        if not converged and (unstable or not isolated):
            return None
        return self._added(Place(z, "unstable" if unstable and self.own_rule else "solution", isolated))

    def _without_root(self, descent: Descent) -> Place | None:
        """A cycle, or a point where a rule such as LOLA rests although the gradients do not vanish."""
        tail, z = descent.tail, self._limit(descent, shrunk=0.9)
        if descent.status in ("cycle", "running") and (cycle := self._cycle(tail, may_add=descent.status == "cycle")):
            return cycle
        if self.own_rule and not has_corners(self.system):  # it has only stalled, where the field fades
            return None
        if not self._is_still(descent):
            return None
        if not self.has_logits and np.all(self._range(z, NEAR) <= FADED * self.slack):
            return None
        return self._same(z) or self._added(Place(z, "solution"))

    def _same(self, z: np.ndarray) -> Place | None:
        points = [place for place in self.places if place.box is None]
        if not points:
            return None
        gaps = (np.abs(np.array([place.z for place in points]) - z) / self._sizes(z)).max(axis=1)
        return points[gaps.argmin()] if gaps.min() <= SAME else None

    def _known(self, z: np.ndarray) -> Place | None:
        return self._same(z) or self._joined(z, [place for place in self.of("solution") if not place.isolated])

    def _added(self, new: Place) -> Place:
        """The known place on the same continuum, or else the new one."""
        others = [place for place in self.of(new.status) if not (place.isolated and new.isolated)]
        if not (place := self._joined(new.z, others)):
            self.places.append(place := new)
        return place

    def _joined(self, z: np.ndarray, places: list[Place]) -> Place | None:
        """The first place such that no player's objective changes on the line from z to it.

        Entries that have no effect, such as replies in states that are never reached, make many points one solution.
        """
        if not places:
            return None
        between = z + np.array([0, 0.3, 0.5, 1])[:, None, None] * (np.array([place.z for place in places]) - z)
        values = self._objectives(between.reshape(-1, len(z))).reshape(len(between), len(places), -1)
        flat = (np.ptp(values, axis=0) <= self.slack).all(axis=1)
        return places[flat.argmax()] if flat.any() else None

    def _is_still(self, descent: Descent) -> bool:
        """Converged, or with logits that still grow while the actions hardly move."""
        if descent.status != "running" or not self.has_logits:
            return descent.status == "converged"
        tail = descent.tail
        return bool(np.all(np.ptp(tail, axis=0) <= NEAR / 3 * self._sizes(tail[-1])))

    def _range(self, x: np.ndarray, radius: float) -> np.ndarray:
        """How much each player's objective varies around a point."""
        moves = radius * self.terrain.units(x[None]) * np.random.default_rng(0).uniform(-1, 1, (8, len(x)))
        around = self._objectives(self.terrain.actions(self.terrain.feasible(x + moves)))
        return np.fmax.reduce(around) - np.fmin.reduce(around)

    def _objectives(self, z: np.ndarray) -> np.ndarray:
        return np.column_stack(list(outcomes(self.terrain.model, z).objectives.values()))

    def verdicts(self, points: list[Point | None], z: np.ndarray) -> list[Point | None]:
        """Without those that belong to a mere neighbour: a rule such as LOLA rests beside the game's own points."""
        return [
            point if point and np.all(np.abs(point.z - at) <= SAME * self._sizes(at)) else None
            for point, at in zip(points, z, strict=True)
        ]

    def _cycle(self, tail: np.ndarray, may_add: bool) -> Place | None:
        box = np.array([tail.min(axis=0), tail.max(axis=0)])
        sizes = self._sizes(np.abs(box).max(axis=0))
        for place in self.of("cycle"):
            if (np.abs(place.box - box) / sizes).max() <= SAME_CYCLE * ((box[1] - box[0]) / sizes).max():
                return place
        if not may_add:
            return None
        self.places.append(Place(tail[-1], "cycle", box=box))
        return self.places[-1]

    def _sizes(self, z: np.ndarray) -> np.ndarray:
        lower, upper = self.terrain.bounds
        return np.where(self.terrain.coordinates.in_logits, upper - lower, self.terrain.units(z[None])[0]) + 1e-300
