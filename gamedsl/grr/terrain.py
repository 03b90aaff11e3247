"""The game's own field in learning coordinates: its eigenpairs, and how long a move is neither tiny nor huge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamedsl.dynamics.calls import learner_for
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.starts import feasible, reach
from gamedsl.equilibria.judging.stability import null_space
from gamedsl.equilibria.nearest import Nearest
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import NUMPY
from gamedsl.spectra.field import rule_field

DENSE_UNKNOWNS, DENSE_TRACKING = 48, 24
KRYLOV_STEPS, TRACKING_STEPS = 40, 6
STRAIGHT = 0.05  # the residual, beside the eigenvalue, below which a direction still counts as its eigenvector
SPECK = 1e-10
SATURATED = 3.0  # logits beyond this have too little slope to show a way back


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """At each of a batch of points: the field, and eigenvalues of its Jacobian with their unit vectors as rows."""

    v: np.ndarray
    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, v: np.ndarray, matrices: np.ndarray, basis: np.ndarray) -> "Eigenpairs":
        """From Jacobians between the orthonormal rows of a basis."""
        values, vectors = np.linalg.eig(matrices)
        return cls(v, values.astype(complex), vectors.mT.astype(complex) @ basis)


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

    def allowed(self, x: np.ndarray) -> np.ndarray:
        """The nearest rows that are feasible and also keep to the `constraint` statements."""
        x = self.feasible(x)
        if not self.system.functions.rows:
            return x
        z = self.actions(x)
        nearest = Nearest(self.model, self.system.params).to(z, reach(self.system, z))
        return np.where(nearest == z, x, self.unsaturated(self.position(nearest), 2 * SATURATED))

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
        """Row by row: v and J·vector, without the forces of constraints."""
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
        return float(weights @ v**2), 2 * self.model.centred(pulled)

    def _with_prices(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x, np.zeros((*x.shape[:-1], self.system.functions.rows))], axis=-1)

    def jacobians(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: v, and the Jacobian between the rows of `tangents`."""
        count, (free, size) = len(x), self.tangents.shape
        values, images = self.products(np.repeat(x, free, axis=0), np.tile(self.tangents, (count, 1)))
        return values[::free], self.tangents @ images.reshape(count, free, size).mT

    def eigenpairs(self, x: np.ndarray, near: np.ndarray | None = None) -> Eigenpairs:
        """All of them, or in a large game a few estimates. With `near`, only those closest to it are wanted."""
        if near is not None:
            return self._pairs_near(x, near)
        if self.is_large:
            return self._krylov_pairs(x, np.random.default_rng(0).standard_normal(x.shape), KRYLOV_STEPS)
        return Eigenpairs.of(*self.jacobians(x), self.tangents)

    def _pairs_near(self, x: np.ndarray, near: np.ndarray) -> Eigenpairs:
        """One product shows where a ridge runs straight on. There its own pair stands for all of them."""
        free = self.model.size - self.system.simplex_count
        count = free if free <= DENSE_TRACKING else TRACKING_STEPS
        v, images = self.products(x, near)
        value = np.vecdot(images, near)
        bends = ~(np.linalg.norm(self.model.centred(images) - value[:, None] * near, axis=1) < STRAIGHT * np.abs(value))
        pairs = Eigenpairs(v, np.repeat(value[:, None] + 0j, count, 1), np.repeat(near[:, None] + 0j, count, 1))
        if bends.any():
            found = self.eigenpairs(x[bends]) if count == free else self._krylov_pairs(x[bends], near[bends], count)
            pairs.values[bends], pairs.vectors[bends] = found.values, found.vectors
        return pairs

    def _krylov_pairs(self, x: np.ndarray, first: np.ndarray, steps: int) -> Eigenpairs:
        """Rayleigh–Ritz on the Krylov space of each row, with one product a step for the whole batch."""
        basis, images = np.zeros((2, len(x), steps, x.shape[1]))
        specks = SPECK * np.random.default_rng(0).standard_normal((steps, x.shape[1]))
        vector = first
        for step, speck in enumerate(specks):
            # The speck carries the space on where it would close early.
            vector = self.model.centred(_unit(vector) + speck)
            for _ in range(2):
                vector = _unit(vector - np.vecmat(np.matvec(basis, vector), basis))
            v, image = self.products(x, vector)
            basis[:, step], images[:, step], vector = vector, image, image
        return Eigenpairs.of(v, basis @ images.mT, basis)

    @cached_property
    def tangents(self) -> np.ndarray:
        """Orthonormal rows that span the moves that keep each simplex's sum."""
        sums = np.arange(self.system.simplex_count)[:, None] == self.system.simplex_of
        return null_space(1.0 * sums[None])[0].T if len(sums) else np.eye(self.model.size)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(float).tiny)
