"""The game's own field in learning coordinates: its eigenpairs, and how long a move is neither tiny nor huge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamedsl.dynamics.calls import learner_for
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.krylov import ritz_pairs
from gamedsl.equilibria.finding.starts import feasible, reach
from gamedsl.equilibria.judging.stability import null_space
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import NUMPY
from gamedsl.spectra.field import rule_field

DENSE_UNKNOWNS = 48
KRYLOV_STEPS, TRACKING_STEPS = 40, 6
SATURATED = 3.0  # logits beyond this have too little slope to show a way back


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """At each of a batch of points: the field, and eigenvalues of its Jacobian with their unit vectors as rows."""

    v: np.ndarray
    values: np.ndarray
    vectors: np.ndarray


class Terrain:
    def __init__(self, game: Checked, rates: np.ndarray) -> None:
        """The rates matter only to conjectures whose `alpha` is the rate."""
        learner, setting = learner_for(game)
        setting = setting._replace(rate=np.where(np.isnan(rates), 0.0, rates))
        self.model, self.coordinates, self.params = learner.model, learner.coordinates, setting.params
        self.system, self.field = System(learner.model), rule_field(learner, setting)
        self.is_large = self.model.size > DENSE_UNKNOWNS
        self.bounds, self.region, self.evaluations = self.model.bounds(), self.model.search_region(), 0
        self.landmarks = np.zeros((0, self.model.size))  # the points of rest known so far, which set the scale

    def actions(self, x: np.ndarray) -> np.ndarray:
        return self.coordinates.actions(x, self.params, NUMPY)

    def position(self, z: np.ndarray) -> np.ndarray:
        return self.coordinates.of(z, self.params, NUMPY)

    def feasible(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.coordinates.in_logits, x, feasible(self.model, x, self.bounds))

    def unsaturated(self, x: np.ndarray, limit: float = SATURATED) -> np.ndarray:
        """With no logit beyond the limit; in a softmax, no further than that below the largest."""
        clipped = np.clip(x, -limit, limit)
        for sets in self.model.simplices:
            clipped[..., sets] = np.maximum(x[..., sets] - x[..., sets].max(axis=-1, keepdims=True), -limit)
        return np.where(self.coordinates.in_logits, clipped, x)

    def units(self, x: np.ndarray) -> np.ndarray:
        """For each entry of each row: one logit, or else the spread of the landmarks, or else the action's size."""
        if self.coordinates.in_logits.all():
            return np.ones_like(x)
        groups, sizes = self.system.by_action, reach(self.system, self.actions(x))
        lower, upper = self.region
        sizes = np.where(np.isfinite(upper - lower) & (np.abs(x) <= 1e-12) & (upper > lower), upper - lower, sizes)
        if len(self.landmarks) > 1:
            spread = groups.spread(groups.max(np.ptp(self.landmarks, axis=0))) / 2
            sizes = np.where(spread > 1e-4 * np.abs(self.landmarks).max(axis=0), spread, sizes)
        return np.where(self.coordinates.in_logits, 1.0, sizes)

    def stride(self, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far to go from a point along each direction: one logit, or half way to the nearest landmark."""
        units, share = self.units(x[None])[0], 1.0
        if not self.coordinates.in_logits.any():
            distances = np.linalg.norm((self.landmarks - x) / units, axis=1)
            share = distances[distances > 1e-3].min(initial=1.0) / 2
        return share / np.linalg.norm(directions / units, axis=1)

    def products(self, x: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: v and J·vector. Ridges take no notice of `constraint` statements."""
        self.evaluations += len(x)
        values, images = self.field.products(self._with_prices(x), self._with_prices(vectors))
        return values[:, : self.model.size], images[:, : self.model.size]

    def squared_field(self, x: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """At one point: Σ weights·v², and its gradient."""
        if self.is_large:
            v = self.products(x[None], x[None])[0][0]
            pulled = self.field.transposed_times(self._with_prices(x), self._with_prices(weights * v))[: len(x)]
            self.evaluations += 1
        else:
            values, images = self.products(np.tile(x, (len(x), 1)), np.eye(len(x)))
            v, pulled = values[0], images @ (weights * values[0])
        return float(weights @ v**2), 2 * self._centred(pulled)

    def _with_prices(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x, np.zeros((*x.shape[:-1], self.system.functions.rows))], axis=-1)

    def jacobians(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: v, and the Jacobian between the rows of `tangents`."""
        count, (free, size) = len(x), self.tangents.shape
        values, images = self.products(np.repeat(x, free, axis=0), np.tile(self.tangents, (count, 1)))
        return values[::free], self.tangents @ images.reshape(count, free, size).mT

    def eigenpairs(self, x: np.ndarray, near: np.ndarray | None = None) -> Eigenpairs:
        """All of them; in a large game a few Krylov estimates, which are those closest to `near` if it is given."""
        if not self.is_large:
            v, matrices = self.jacobians(x)
            values, vectors = np.linalg.eig(matrices)
            return Eigenpairs(v, values.astype(complex), vectors.mT.astype(complex) @ self.tangents)
        first = np.random.default_rng(0).standard_normal(x.shape) if near is None else near
        steps = KRYLOV_STEPS if near is None else TRACKING_STEPS
        found = [self._ritz_pairs(point, self._centred(vector), steps) for point, vector in zip(x, first, strict=True)]
        return Eigenpairs(self.products(x, first)[0], *(np.array(part, complex) for part in zip(*found, strict=True)))

    def _ritz_pairs(self, x: np.ndarray, first: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        def times(vector: np.ndarray) -> np.ndarray:
            return self._centred(self.products(x[None], vector[None])[1][0])

        values, vectors, _ = ritz_pairs(times, len(x), steps, first=first)
        padded = np.minimum(np.arange(steps), len(values) - 1)  # the Krylov space may close early
        return values[padded], vectors.T[padded]

    @cached_property
    def tangents(self) -> np.ndarray:
        """Orthonormal rows that span the moves that keep each simplex's sum."""
        sums = np.arange(self.system.simplex_count)[:, None] == self.system.simplex_of
        return null_space(1.0 * sums[None])[0].T if len(sums) else np.eye(self.model.size)

    def _centred(self, vector: np.ndarray) -> np.ndarray:
        vector = vector.copy()
        for sets in self.model.simplices:
            vector[sets] -= vector[sets].mean(axis=-1, keepdims=True)
        return vector
