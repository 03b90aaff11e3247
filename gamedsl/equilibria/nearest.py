"""The actions that keep to the constraints and lie nearest to a target."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import Params
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.newton import newton

TARGET, LENGTHS = "~target", "~lengths"
ITERATIONS = 20


class Nearest(System):
    """The conditions of that projection."""

    name = "nearest"

    def field(self, z: Array, prices: Array, extras: Array, params: Params) -> tuple[Array, Array]:
        priced = prices[self.functions.faced_rows]
        normal = jax.grad(lambda own: priced @ self.functions.faced(own, z, params))(z)
        return (z - params[TARGET]) / params[LENGTHS] ** 2 + normal, jnp.zeros(0)

    def to(self, z: np.ndarray, lengths: np.ndarray, free: np.ndarray | bool = True) -> np.ndarray:
        """For each row, with distances in `lengths`; the row itself if none is found. Only `free` unknowns change."""
        w = self.lifted(z)
        box = np.where(free, self.box[0], w), np.where(free, self.box[1], w)
        roots = newton(self, w, {TARGET: z, LENGTHS: lengths}, box, ITERATIONS)
        return np.where(roots.converged[:, None], roots.w[:, self.actions], z)
