"""A field's Jacobian at one point, on the directions that no bound, simplex or active constraint blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamedsl.dynamics.coordinates import Coordinates
from gamedsl.dynamics.systems import generic_vector
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.krylov import gmres, ritz_pairs
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging import stability
from gamedsl.model.evaluate import NUMPY
from gamedsl.spectra.field import Field

AT_REST = 1e-4  # of a Newton step beside the actions' size, so that a point may be copied from a table


@dataclass(frozen=True, eq=False)
class Restricted:
    field: Field
    system: System
    coordinates: Coordinates
    z: np.ndarray
    prices: np.ndarray  # one for each row of the constraints

    @cached_property
    def y(self) -> np.ndarray:
        return np.r_[self.coordinates.of(self.z, self.system.params, NUMPY), self.prices]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.where(self.coordinates.in_logits, 1.0, reach(self.system, self.z[None])[0])

    @cached_property
    def forces(self) -> tuple[np.ndarray, np.ndarray]:
        """v, and how much it changes over a move of the actions' own size."""
        move = np.r_[self.lengths * generic_vector(len(self.z)), np.zeros_like(self.prices)]
        values, changes = self.field.products(self.y[None], move[None])
        return values[0, : len(self.z)], np.abs(changes[0, : len(self.z)])

    @cached_property
    def free(self) -> np.ndarray:
        """The entries that no force holds on a bound. A probability of 0 or 1 lies at an infinite logit, and stays."""
        (lower, upper), (v, typical) = self.system.model.bounds(), self.forces
        side = (self.z >= upper).astype(int) - (self.z <= lower)
        side[self.coordinates.in_simplex & (side > 0)] = 0
        with np.errstate(invalid="ignore"):
            pressed = -side * (v - self._simplex_means(v, side == 0)) > stability.WEAK * typical
        return ~(pressed | (lower == upper) | (self.coordinates.in_logits & (side != 0)))

    @cached_property
    def active(self) -> np.ndarray:
        """The positions in y of the multipliers that are in force."""
        return len(self.z) + np.flatnonzero((self.prices != 0) | self.system.functions.equalities)

    @property
    def is_large(self) -> bool:
        return self.free.sum() > stability.FULL_SPECTRUM

    @cached_property
    def _bordered(self) -> np.ndarray:
        """The Jacobian on the free entries, with a row and a column for each active constraint and each simplex."""
        sets = self.system.simplex_of[self.free]
        sums = np.unique(sets[sets < self.system.simplex_count])[:, None] == sets
        matrix = np.pad(self.field.block(self.y, np.r_[np.flatnonzero(self.free), self.active]), (0, len(sums)))
        matrix[len(matrix) - len(sums) :, : len(sets)] = sums
        matrix[: len(sets), len(matrix) - len(sums) :] = sums.T
        return matrix

    @cached_property
    def own_bases(self) -> dict[int, np.ndarray]:
        """For each player, orthonormal columns over the free entries that span the moves it can make alone."""
        owners = self.system.model.owners[self.free]
        pushes, bases = self._bordered[: len(owners), len(owners) :].T, {}
        for player in np.unique(owners).tolist():
            mine = owners == player
            faced = pushes[:, mine][pushes[:, mine].any(axis=1)]
            inner = stability.null_space(faced[None])[0] if len(faced) else np.eye(mine.sum())
            bases[player] = np.zeros((len(owners), inner.shape[1]))
            bases[player][mine] = inner
        return bases

    def own_block(self, player: int) -> np.ndarray:
        basis = self.own_bases.get(player, np.zeros((self.free.sum(), 0)))
        return basis.T @ self._bordered[: len(basis), : len(basis)] @ basis

    @cached_property
    def owners(self) -> np.ndarray | None:
        """The player of each row of `matrix`; None where an active constraint ties players together."""
        owners = self.system.model.owners[self.free]
        normals = self._bordered[len(owners) :, : len(owners)]
        if any(len(np.unique(owners[normal != 0])) > 1 for normal in normals):
            return None
        return np.repeat(list(self.own_bases), [basis.shape[1] for basis in self.own_bases.values()]).astype(int)

    @cached_property
    def matrix(self) -> np.ndarray:
        count = int(self.free.sum())
        if self.owners is None or not count:
            return stability.reduced(self._bordered[None], count, len(self._bordered) - count)[0]
        basis = np.hstack(list(self.own_bases.values()))
        return basis.T @ self._bordered[:count, :count] @ basis

    def eigenvalues(self) -> np.ndarray:
        """All of them, or for a large game the Krylov estimates at both ends of the spectrum."""
        if not self.is_large:
            return stability.ordered(np.sort_complex(np.linalg.eigvals(self.matrix)))
        values, vectors, _ = ritz_pairs(self.times, len(self.z))
        values = values[[np.linalg.norm(self.projected(u.real) + 1j * self.projected(u.imag)) > 0.5 for u in vectors.T]]
        ends = [np.argsort(key, kind="stable")[:4] for key in (values.real, -values.real, -np.abs(values.imag))]
        return stability.ordered(np.unique(values[np.concatenate(ends)].astype(complex)))

    @cached_property
    def is_at_rest(self) -> bool:
        """Judged by the Newton step, since a field can fade far from any point of rest."""
        v, typical = self.forces
        left = self.projected(np.where(self.free, v, 0.0))
        if np.linalg.norm(left) <= 1e-12 * np.linalg.norm(np.where(self.free, typical + np.abs(v), 0.0)):
            return True
        step, unexplained = gmres(self.times, left, 60)
        return bool(unexplained < 0.5 and np.all(np.abs(step) <= AT_REST * self.lengths))

    def times(self, vector: np.ndarray) -> np.ndarray:
        move = np.r_[self.projected(vector), np.zeros_like(self.prices)]
        return self.projected(self.field.times(self.y, move)[: len(self.z)])

    def projected(self, vector: np.ndarray) -> np.ndarray:
        """The part of a move that nothing blocks."""
        vector = self.centred(vector)
        return vector - self._normals @ (self._normals.T @ vector)

    @cached_property
    def _normals(self) -> np.ndarray:
        """Orthonormal columns that span the directions in which the active constraints push."""
        if not len(self.active):
            return np.zeros((len(self.z), 0))
        pushes = self.field.times(self.y, 1.0 * (self.active[:, None] == np.arange(len(self.y))))[:, : len(self.z)]
        vectors, sizes, _ = np.linalg.svd(np.array([self.centred(push) for push in pushes]).T, full_matrices=False)
        return vectors[:, sizes > 1e-12 * sizes.max()]

    def centred(self, vector: np.ndarray) -> np.ndarray:
        return np.where(self.free, vector - self._simplex_means(vector, self.free), 0.0)

    def _simplex_means(self, vector: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """For each entry of a simplex, the mean over those of its entries that count; 0 elsewhere."""
        sets = self.system.simplex_of
        means = np.bincount(sets, np.where(counted, vector, 0.0)) / np.maximum(np.bincount(sets, counted), 1)
        return np.where(self.coordinates.in_simplex, means[sets], 0.0)


@dataclass(frozen=True, eq=False)
class Replying(Restricted):
    """The Jacobian of x − best replies at an equilibrium: that of gradient play, divided by the own Hessians."""

    own: Restricted

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.linalg.pinv(self.own.matrix) @ super().matrix
