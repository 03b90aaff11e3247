"""F and its Jacobian at a batch of points, with the units in which each unknown and each condition is measured.

Small systems get the matrix itself; large ones only its products with vectors.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System, Varied, rows_of
from gamedsl.equilibria.finding.krylov import irregular
from gamedsl.equilibria.finding.starts import reach
from gamedsl.model.game import SHARED

DENSE_UNKNOWNS = 300
DENSE_WORK = 30_000_000
PROBES = 4
COLUMNS = 128
BATCH_ENTRIES = 4_000_000
UNDERFLOW = 1e-200


def is_dense(system: System) -> bool:
    """Krylov methods are slow on saddle-point matrices, so systems with many multipliers stay dense for longer."""
    is_saddle = system.simplex_count > 0 or system.functions.rows > 20
    return system.size <= DENSE_UNKNOWNS * (5 if is_saddle else 1) and system.size * system.work <= DENSE_WORK


def is_small(system: System) -> bool:
    """Whether many starts can be afforded."""
    return system.size <= DENSE_UNKNOWNS and is_dense(system)


def linearise(system: System, w: np.ndarray, varied: Varied | None = None) -> "Linear":
    varied = dict(varied or {})
    if not is_dense(system):
        values, costs, _ = _products(system, w, np.zeros_like(w), varied)
        return Linear(system, w, varied, values, costs, None)

    system.allowance -= len(w) * system.work * system.size / 2

    def evaluate(w: Any, varied: Any, params: Any) -> Any:
        params = system.merged(varied, params)
        matrix, values = jax.jacfwd(lambda w: (system.residual(w, params),) * 2, has_aux=True)(w)
        return values, system.objectives(w, params), matrix

    values, costs, matrix = program((*system.key, "jacobian"), evaluate, (0, 0, None))(
        w, varied, system.resident_params
    )
    return Linear(system, w, varied, values, costs, _finite(matrix))


def _products(system: System, w: np.ndarray, vectors: np.ndarray, varied: Varied) -> tuple[np.ndarray, ...]:
    system.allowance -= len(w) * system.work

    def evaluate(w: Any, vector: Any, varied: Any, params: Any) -> Any:
        params = system.merged(varied, params)
        values, product = jax.jvp(lambda w: system.residual(w, params), (w,), (vector,))
        return values, system.objectives(w, params), product

    return program((*system.key, "product"), evaluate, (0, 0, 0, None))(w, vectors, varied, system.resident_params)


def _finite(values: np.ndarray) -> np.ndarray:
    """Curvature can be infinite on a bound where the slope is not, as for q^1.5 at 0."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0.0)


@dataclass(frozen=True, eq=False)
class Linear:
    system: System
    w: np.ndarray
    varied: Varied
    values: np.ndarray
    costs: np.ndarray  # each player's objective
    matrix: np.ndarray | None
    blur: np.ndarray | float = 3e-5  # the relative distance within which each row may miss its root

    def take(self, rows: np.ndarray) -> "Linear":
        if len(rows) == len(self.w) == 1:
            return self  # with all that it has worked out
        matrix = None if self.matrix is None else self.matrix[rows]
        varied = rows_of(self.varied, rows)
        return replace(
            self, w=self.w[rows], varied=varied, values=self.values[rows], costs=self.costs[rows], matrix=matrix
        )

    @property
    def defined(self) -> np.ndarray:
        """The costs must be finite too: the slope of a logarithm is, outside its domain."""
        return np.isfinite(self.costs).all(axis=1) & ~np.isnan(self.values).any(axis=1)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """J v, with one vector for each row."""
        if self.matrix is None:
            return _finite(_products(self.system, self.w, vectors, self.varied)[2])
        return np.einsum("bij,bj->bi", self.matrix, vectors)

    def block(self, row: int, kept: np.ndarray) -> np.ndarray:
        """One point's Jacobian, on the unknowns and conditions at the positions `kept`."""
        if self.matrix is not None:
            return self.matrix[row][np.ix_(kept, kept)]
        system, columns = self.system, [np.zeros((0, len(kept)))]
        system.allowance -= len(kept) * system.column_work / 4
        width = int(np.clip(BATCH_ENTRIES // system.largest_array, 1, COLUMNS))
        for first in range(0, len(kept), width):
            vectors = np.resize(kept[first : first + width], width)[:, None] == np.arange(system.size)
            columns.append(self._times_each(row, vectors.astype(float), "residual")[:, kept])
        return np.vstack(columns)[: len(kept)].T

    @cached_property
    def own_blocks(self) -> np.ndarray:
        """For a single point, the Jacobian on each row of `System.own_unknowns`."""
        members = self.system.own_unknowns
        vectors = np.zeros((members.shape[1], self.system.size + 1))
        vectors[np.arange(members.shape[1]), members] = 1.0
        return np.moveaxis(self._times_each(0, vectors[:, :-1], "own_residual")[:, members], 0, -1)

    def _times_each(self, row: int, vectors: np.ndarray, conditions: str) -> np.ndarray:
        """The products of one point's Jacobian with many vectors at once, which makes them products of matrices."""
        system = self.system

        def evaluate(w: Any, vectors: Any, varied: Any, params: Any) -> Any:
            residual = partial(getattr(system, conditions), params=system.merged(varied, params))
            return jax.vmap(lambda vector: jax.jvp(residual, (w,), (vector,))[1])(vectors)

        varied = {name: values[row] for name, values in self.varied.items()}
        products = program((*system.key, conditions, "columns"), evaluate, (None,) * 4)
        return _finite(products(self.w[row], vectors, varied, system.resident_params))

    def dense(self) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix
        return np.array([self.block(row, np.arange(self.system.size)) for row in range(len(self.w))])

    @cached_property
    def drift(self) -> np.ndarray:
        """How much the actions' Jacobian changes within the blur: at a multiple root, by more than its size."""
        system, w, actions = self.system, self.w.copy(), self.system.actions
        w[:, actions] += np.reshape(self.blur, (-1, 1)) * reach(system, w[:, actions]) * irregular(actions.stop)
        w = np.clip(w, *system.row_bounds(self.varied, len(w)))
        return np.abs(linearise(system, w, self.varied).dense() - self.dense())[:, actions, actions]

    @cached_property
    def units(self) -> "Units":
        return self.units_for(_lengths(self.system, self.w, blockwise=self.matrix is None))

    def units_for(self, lengths: np.ndarray) -> "Units":
        """The units that follow from a typical size for each unknown; the multipliers' entries are replaced."""
        system, lengths = self.system, lengths.copy()
        duals = system.duals
        lengths[:, duals] = np.abs(self.w[:, duals])
        forces = self._magnitudes(lengths)
        flat = forces < UNDERFLOW
        if duals.start < duals.stop:
            # A multiplier is measured in its holder's cost for each unit of its constraint.
            stakes = system.by_player.mean((forces * lengths)[:, system.actions])
            stakes = np.where(stakes > 0, stakes, 1.0)
            holders = system.holders[duals]
            stakes = np.where(holders == SHARED, stakes.mean(axis=1, keepdims=True), stakes[:, holders])
            lengths[:, duals] += stakes / np.where(flat, 1.0, forces)[:, duals]
            forces = self._magnitudes(lengths)
        return Units(lengths, np.where(forces < UNDERFLOW, 1.0, forces), flat)

    def _magnitudes(self, lengths: np.ndarray) -> np.ndarray:
        """The size of the terms in each condition: |F| + |J| lengths, or an estimate of it."""
        sizes, lengths = np.abs(_finite(self.values)), np.where(self.system.resting(self.w), 0.0, lengths)
        if self.matrix is not None:
            return sizes + np.einsum("bij,bj->bi", np.abs(self.matrix), lengths)
        # Signs that cancel hide what all players feel alike, and so leave the diagonal: a preconditioner.
        rng, actions = np.random.default_rng(0), self.system.actions
        # They differ a little in size, lest they cancel exactly where a condition has few terms.
        halves = rng.uniform(0.9, 1.1, (PROBES, (self.system.size + 1) // 2))
        signs = rng.permuted(np.hstack([halves, -halves])[:, : self.system.size], axis=1)
        probed = np.mean([np.abs(self.times(lengths * sign)) for sign in signs], axis=0)
        groups = self.system.by_action
        typical = groups.spread(groups.mean(probed[:, actions]))
        probed[:, actions] = np.where(np.abs(np.log(probed[:, actions] / typical)) < 2, typical, probed[:, actions])
        duals = self.system.duals
        if duals.start < duals.stop:  # a constraint's terms mostly share a sign, and add up
            probed[:, duals] = np.maximum(probed, np.abs(self.times(lengths)))[:, duals]
        return probed + sizes


@dataclass(frozen=True, eq=False)
class Units:
    """In these units nothing depends on how costs and actions are scaled."""

    lengths: np.ndarray  # of the unknowns
    forces: np.ndarray  # of the conditions
    flat: np.ndarray  # conditions that vanish together with all their derivatives

    def take(self, rows: np.ndarray) -> "Units":
        return Units(self.lengths[rows], self.forces[rows], self.flat[rows])


def _lengths(system: System, w: np.ndarray, blockwise: bool) -> np.ndarray:
    """Each unknown's own size, with a share of its neighbours' so that none is 0."""
    lengths, groups = np.abs(w), system.by_action
    z = lengths[:, system.actions]
    peers, largest = groups.spread(groups.mean(z)), z.max(axis=1, keepdims=True)
    z[:] = (peers if blockwise else z + 0.1 * peers) + np.where(largest > 0, 1e-6 * largest + 1e-30, 1.0)
    if system.extra_count:
        lengths[:, system.extras] = system.extra_lengths(w, z)
    return lengths
