"""A game's first-order conditions with one param set free: what continuation needs of a game."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gamedsl.compiler.lower import JAX
from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.judging.stability import on_unblocked
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import in_search
from gamedsl.sweep.curves import FREE, LOWER, UPPER, Linearised, Node

NARROWEST = 1e-4  # of the param: finer steps would drown in its rounding
FARTHEST = 1e7  # scales from the known solutions, where a curve counts as gone to infinity


class GameFamily:
    def __init__(self, system: System, grid: Grid, known: np.ndarray) -> None:
        """`known` holds solutions from all over the range, which give the unknowns their scales."""
        self.system, self.grid, self.work = system, grid, 0.0
        low, high = grid.axes[0].values[[0, -1]]
        self.span = max(high - low, NARROWEST * abs(low))
        self.nearest = min(abs(low), abs(high)) if low > 0 or high < 0 else np.inf
        self.centre, self.base = _centres_and_scales(system, known)
        self.reach = np.maximum(FARTHEST * self.base, 10 * np.abs(known - self.centre).max(axis=0))
        self._linearise = program((*system.key, grid.key, "along"), self._along, (None, None, 0, None))

    def scale(self, y: np.ndarray) -> np.ndarray:
        """A range over many decades is followed in proportion to the param's size, and infinity in long strides."""
        of_param, away = min(self.span, 10 * max(abs(y[-1]), self.nearest)), np.abs(y[:-1] - self.centre)
        return np.append(np.maximum(self.base, away * np.minimum(away / self.base / 2, 6)), of_param)

    def contains(self, y: np.ndarray) -> bool:
        actions = self.system.actions
        searched = in_search(self.system.model, y[None, actions], 0.05 * self.base[actions])[0]
        return bool(searched and (np.abs(y[:-1] - self.centre) < self.reach).all())

    def resting(self, y: np.ndarray) -> np.ndarray:
        at, near = self.linearise(y, np.full(len(y) - 1, FREE), np.zeros((1, len(y)))), 1e-10 * self.base
        return np.select([y[:-1] - at.lower <= near, at.upper - y[:-1] <= near], [LOWER, UPPER], FREE)

    def linearise(self, y: np.ndarray, sides: np.ndarray, directions: np.ndarray) -> Linearised:
        self.work += 1 + (len(directions) / 100) ** 2 + directions.size / 30_000
        values, drift, slopes = self._linearise(y, sides.astype(float), directions, self.system.resident_params)
        y, field, lower, upper = np.split(values[0], np.cumsum([len(y), len(sides), len(sides)]))
        return Linearised(y, field, lower, upper, slopes, drift[-1])

    def _along(self, y: Any, sides: Any, direction: Any, params: Any) -> Any:
        def field(y: Any) -> Any:
            changed = self.system.merged(self.grid.changes(params, y[-1:], JAX), params)
            lower, upper = self.system.bounds(changed, JAX)
            w, nudge = y[:-1], y[:-1] - lax.stop_gradient(y[:-1])
            w = jnp.where(sides < 0, lower + nudge, jnp.where(sides > 0, upper + nudge, w))
            return (jnp.append(w, y[-1]), self.system.residual(w, changed)), (lower, upper)

        values, (drift, slopes), box = jax.jvp(field, (y,), (direction,), has_aux=True)
        return jnp.concatenate([*values, *box]), drift, slopes

    def eigenvalues(self, node: Node) -> np.ndarray:
        if self.system.extras_identify:
            # Consistent slopes, the last unknowns, are stable where iterating their equations contracts.
            count = self.system.size - self.system.base.size  # type: ignore[attr-defined]
            return 1 + 0j - np.abs(np.linalg.eigvals(np.eye(count) - node.jacobian[-count:, -1 - count : -1]))
        matrix = on_unblocked(self.system, node.y[None, :-1], node.sides != FREE, node.jacobian[None, :, :-1])[0]
        if not np.isfinite(matrix).all():
            return np.zeros(0, complex)
        symmetric = np.abs(matrix - matrix.T).max(initial=0) <= 1e-15 * np.abs(matrix).max(initial=0)
        return (np.linalg.eigvalsh if symmetric else np.linalg.eigvals)(matrix).astype(complex)


def _centres_and_scales(system: System, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much each unknown varies, leaving out the few solutions that lie near a pole."""
    low, centre, high = np.quantile(known, [0.1, 0.5, 0.9], axis=0, method="nearest")
    sizes = np.abs(centre)
    spread = np.where(high - low > 1e-8 * sizes, high - low, np.ptp(known, axis=0))
    scales = np.where(spread > 1e-8 * sizes, np.maximum(spread, 1e-5 * sizes), sizes)
    width = system.box[1] - system.box[0]
    scales = np.where((scales == 0) & (width > 0) & np.isfinite(width), width, scales)
    # The entries of one action share a scale, and what is always 0 takes the largest.
    actions = scales[system.actions]
    actions[:] = np.maximum(actions, 0.1 * system.by_action.spread(system.by_action.max(actions)))
    largest = actions.max() or 1.0
    actions[actions < 1e-13 * largest] = largest
    others = scales[system.actions.stop :]
    others[others <= 1e-13 * others.max(initial=0)] = others.max(initial=0) or largest
    return centre, scales
