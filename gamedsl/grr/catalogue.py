"""The distinct places where rides end. They are compared in actions, since solutions lie at infinite logits."""

from dataclasses import dataclass, field

import numpy as np

from gamedsl.equilibria.search import polished
from gamedsl.equilibria.solution import Point
from gamedsl.equilibria.solve import system_of
from gamedsl.equilibria.stability import spectrum
from gamedsl.equilibria.starts import feasible
from gamedsl.grr.optimise import Descent
from gamedsl.grr.result import Status
from gamedsl.grr.terrain import Terrain
from gamedsl.results import outcomes

SAME, NEAR = 1e-3, 0.03  # beside the actions' size
SAME_CYCLE = 0.15  # beside its width
SAME_OBJECTIVES = 2e-3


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
        moves = terrain.units(start[None]) * np.random.default_rng(0).uniform(-1, 1, (8, len(start)))
        around = self._objectives(terrain.actions(terrain.feasible(start + moves)))
        self.stakes = np.fmax.reduce(around) - np.fmin.reduce(around)

    def of(self, status: Status) -> list[Place]:
        return [place for place in self.places if place.status == status]

    def file(self, descents: list[Descent]) -> list[Place | None]:
        """Where each descent ended: a known place, a new one, or None if it never settled."""
        ends = np.array([self._limit(descent) for descent in descents])
        unknown = [
            row
            for row, descent in enumerate(descents)
            if descent.status != "diverged" and not (descent.status == "converged" and self._same(ends[row]))
        ]
        roots = {}
        if unknown:
            found, rows = polished(self.system, ends[unknown])
            roots = {unknown[row]: (w, alone) for row, w, alone in zip(rows, found.w, found.isolated, strict=True)}
        return [self._placed(descent, ends[row], roots.get(row)) for row, descent in enumerate(descents)]

    def _limit(self, descent: Descent) -> np.ndarray:
        """The last actions, with each probability that is small and still shrinking taken to its limit."""
        terrain, z = self.terrain, self.terrain.actions(descent.tail[[0, -1]])
        if not terrain.coordinates.in_logits.any():
            return z[-1]
        for bound in terrain.model.bounds():
            earlier, last = np.abs(z - bound) / self._sizes(z[-1])
            z[-1] = np.where(terrain.coordinates.in_logits & (last < NEAR) & (last <= 0.9 * earlier + 1e-9), bound, z[-1])
        return feasible(terrain.model, z[-1:], terrain.bounds)[0]

    def _placed(self, descent: Descent, z: np.ndarray, root: tuple[np.ndarray, bool] | None) -> Place | None:
        if descent.status == "diverged":
            return None
        tail, converged = self.terrain.actions(descent.tail), descent.status == "converged"
        if root is not None:
            w, isolated = root
            exact = w[self.system.actions]
            gaps = np.abs(np.vstack([tail, z]) - exact) / self._sizes(exact)
            if gaps[-1].max() <= SAME if converged else gaps[len(gaps) // 2 :].max() <= NEAR:
                place = self._same(exact) or self._at_root(w, isolated, converged)
                if place and (converged or place.status == "solution"):
                    return place
        if descent.status == "cycle":
            return self._cycle(tail)
        creeping = self.terrain.coordinates.in_logits.any() and (np.ptp(tail, axis=0) <= NEAR / 3 * self._sizes(z)).all()
        return self._same(z) or self._added(Place(z, "solution")) if converged or creeping else None

    def _at_root(self, w: np.ndarray, isolated: bool, converged: bool) -> Place | None:
        unstable = spectrum(self.system, w)[1] == "unstable"
        if unstable and not converged:
            return None
        return self._added(Place(w[self.system.actions], "unstable" if unstable and self.own_rule else "solution", isolated))

    def _same(self, z: np.ndarray) -> Place | None:
        points = [place for place in self.places if place.box is None]
        if not points:
            return None
        gaps = (np.abs(np.array([place.z for place in points]) - z) / self._sizes(z)).max(axis=1)
        return points[gaps.argmin()] if gaps.min() <= SAME else None

    def _added(self, new: Place) -> Place:
        """The known place on the same continuum, or else the new one.

        Entries that have no effect, such as the replies in states that are never reached, make many points one
        solution. Then no player's objective changes along the line between them.
        """
        others = [place for place in self.of(new.status) if not (place.isolated and new.isolated)]
        if others:
            shares = np.array([0, 0.3, 0.5, 1])[:, None, None]
            between = new.z + shares * (np.array([place.z for place in others]) - new.z)
            values = self._objectives(between.reshape(-1, len(new.z))).reshape(len(shares), len(others), -1)
            flat = (np.ptp(values, axis=0) <= SAME_OBJECTIVES * self.stakes).all(axis=1)
            if flat.any():
                return others[flat.argmax()]
        self.places.append(new)
        return new

    def _objectives(self, z: np.ndarray) -> np.ndarray:
        return np.column_stack(list(outcomes(self.terrain.model, z).objectives.values()))

    def verdicts(self, points: list[Point | None], z: np.ndarray) -> list[Point | None]:
        """Without those that belong to a mere neighbour: a rule such as LOLA rests beside the game's own points."""
        return [
            point if point and np.all(np.abs(point.z - at) <= SAME * self._sizes(at)) else None
            for point, at in zip(points, z, strict=True)
        ]

    def _cycle(self, tail: np.ndarray) -> Place:
        box = np.array([tail.min(axis=0), tail.max(axis=0)])
        sizes = self._sizes(np.abs(box).max(axis=0))
        for place in self.of("cycle"):
            if (np.abs(place.box - box) / sizes).max() <= SAME_CYCLE * ((box[1] - box[0]) / sizes).max():
                return place
        self.places.append(Place(tail[-1], "cycle", box=box))
        return self.places[-1]

    def _sizes(self, z: np.ndarray) -> np.ndarray:
        lower, upper = self.terrain.bounds
        return np.where(self.terrain.coordinates.in_logits, upper - lower, self.terrain.units(z[None])[0]) + 1e-300
