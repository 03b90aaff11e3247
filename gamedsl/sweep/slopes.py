"""A game's first-order conditions and their derivatives at y = (w, t), where t is the value of the varied param."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gamedsl.compiler.lower import JAX
from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.curves import FREE, Evaluated, Linearised

NARROW_BLOCK = 4  # directions: that of t, and three irregular ones
WIDEST_BLOCK = 320
BLOCK_WORK = 2_000_000  # operations
SMALL_WORK = 30_000  # operations that cost no more than the call itself
SMALL_SIZE = 30  # unknowns, whose factors cost no more either
CALL_WORK = 0.3  # against all that is done with a small Jacobian
UNCHANGED = 1e-13


class Slopes:
    """Directions are taken in blocks, since a call for each would cost far more than its arithmetic."""

    def __init__(self, system: System, grid: Grid, typical: np.ndarray) -> None:
        """`typical` has a typical change in each unknown."""
        self.system, self.grid, self.work = system, grid, 0.0
        count, widest = system.size + NARROW_BLOCK, int(np.clip(BLOCK_WORK // system.work, 1, WIDEST_BLOCK))
        self.block = math.ceil(count / math.ceil(count / widest))
        self.is_small = count * system.work <= SMALL_WORK and system.size <= SMALL_SIZE
        self._program = program((*system.key, grid.key, "along"), self._traced, (None, 0, None))
        self._waves = np.sin(np.outer([1.0, 2.3, 3.7], np.arange(1, system.size + 2)))
        self._witness = self._waves[-1] * np.append(typical, 0)
        self._witnessed = np.full(system.size, np.nan)
        self._columns: dict[int, np.ndarray] = {}

    def evaluate(self, y: np.ndarray, sides: np.ndarray) -> Evaluated:
        return self._along(y, sides, np.zeros((1, len(y))))[0]

    def linearise(self, y: np.ndarray, sides: np.ndarray, scale: np.ndarray) -> Linearised:
        """The first two directions move the blocked unknowns too, only to learn the size of each row of the field."""
        free = np.flatnonzero(sides == FREE)
        self.work += 1 - CALL_WORK + (len(free) / 200) ** 2
        along_t = _units([len(sides)], len(y))
        first = [scale * self._waves[:2], self._witness[None], along_t]
        at, slopes = self._along(y, sides, np.vstack([*first, _units(free, len(y))] if self.is_small else first))
        sizes = np.abs(slopes[:2]).max(axis=0)
        sizes[~np.isfinite(sizes)] = 0
        columns = slopes[NARROW_BLOCK:] if self.is_small else self._free_columns(y, sides, slopes[2])
        return Linearised(at, np.array([column[free] for column in (*columns, slopes[3])]).T, sizes)

    def _free_columns(self, y: np.ndarray, sides: np.ndarray, witnessed: np.ndarray) -> list[np.ndarray]:
        """They are kept while the slopes along one irregular direction stay the same, as in a quadratic game."""
        if not np.allclose(witnessed, self._witnessed, rtol=UNCHANGED, atol=0):
            self._columns, self._witnessed = {}, witnessed
        free = np.flatnonzero(sides == FREE).tolist()
        if missing := [unknown for unknown in free if unknown not in self._columns]:
            self._columns.update(zip(missing, self._along(y, sides, _units(missing, len(y)))[1], strict=True))
        self._columns = {unknown: self._columns[unknown] for unknown in free}
        return list(self._columns.values())

    def _along(self, y: np.ndarray, sides: np.ndarray, directions: np.ndarray) -> tuple[Evaluated, np.ndarray]:
        """A small game always takes a whole block, which saves compiling a second program."""
        count = len(directions)
        width = self.block if self.is_small or count > NARROW_BLOCK else min(NARROW_BLOCK, self.block)
        blocks = np.zeros((math.ceil(count / width), width, len(y)))
        blocks.reshape(-1, len(y))[:count] = directions
        self.work += CALL_WORK + blocks.size / 50_000
        values, slopes = self._program(np.append(y, sides), blocks, self.system.resident_params)
        w, field, lower, upper, drift = values[0]
        at = Evaluated(np.append(w, y[-1]), field, lower, upper, np.append(drift, 1.0))
        return at, slopes.reshape(-1, len(sides))[:count]

    def _traced(self, point: Any, directions: Any, params: Any) -> Any:
        """`point` is y followed by the sides."""
        y, sides = jnp.split(point, [self.system.size + 1])

        def placed(y: Any) -> Any:
            changed = self.system.merged(self.grid.changes(params, y[-1:], JAX), params)
            lower, upper = self.system.bounds(changed, JAX)
            w, nudge = y[:-1], y[:-1] - lax.stop_gradient(y[:-1])
            return jnp.where(sides < 0, lower + nudge, jnp.where(sides > 0, upper + nudge, w)), (changed, lower, upper)

        def field(y: Any) -> Any:
            w, (changed, _, _) = placed(y)
            return self.system.residual(w, changed)

        w, drift, (_, lower, upper) = jax.jvp(placed, (y,), (jnp.zeros_like(y).at[-1].set(1),), has_aux=True)
        values, slopes = jax.vmap(lambda direction: jax.jvp(field, (y,), (direction,)), out_axes=(None, 0))(directions)
        return jnp.stack([w, values, lower, upper, drift]), slopes


def _units(positions: Any, size: int) -> np.ndarray:
    units = np.zeros((len(positions), size))
    units[np.arange(len(positions)), positions] = 1
    return units
