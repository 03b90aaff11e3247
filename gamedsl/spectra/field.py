"""A vector field's values and derivatives at batches of points, all from one small program."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.program import program, resident
from gamedsl.dynamics.calculus import Landscape
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model

NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Field:
    """`function(y, given)` maps a flat vector to another of its size. The key must determine it."""

    key: tuple[Any, ...] | None
    function: Callable[[Array, Any], Array]
    given: Any

    def products(self, points: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: the field, and its Jacobian times the vector."""

        def product(y: Array, u: Array, given: Any) -> tuple[Array, Array]:
            return jax.jvp(lambda y: self.function(y, given), (y,), (u,))

        values, images = program(self.key and (*self.key, "product"), product, (0, 0, None))(
            points, vectors, self.given
        )
        # Curvature can be infinite on a bound where the slope is not, as for q^1.5 at 0.
        return values, np.nan_to_num(images, posinf=0, neginf=0)

    def times(self, point: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The Jacobian at one point, times one vector or times each row."""
        rows = np.atleast_2d(vectors)
        return self.products(np.broadcast_to(point, rows.shape), rows)[1].reshape(vectors.shape)

    def transposed_times(self, point: np.ndarray, vector: np.ndarray) -> np.ndarray:
        def pulled(y: Array, u: Array, given: Any) -> Array:
            return jax.vjp(lambda y: self.function(y, given), y)[1](u)[0]

        return program(self.key and (*self.key, "transposed"), pulled, (None, None, None))(point, vector, self.given)

    def matrices(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: the field, and its Jacobian."""
        count, size = points.shape
        values, images = self.products(np.repeat(points, size, axis=0), np.tile(np.eye(size), (count, 1)))
        return values[::size], images.reshape(count, size, size).mT

    def block(self, point: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The Jacobian at one point, on the rows and columns at these positions."""
        if not len(kept):
            return np.zeros((0, 0))
        parts = np.array_split(kept, min(len(kept), 1 + len(kept) * len(point) // NUMBERS_AT_ONCE))
        return np.vstack(
            [self.times(point, 1.0 * (part[:, None] == np.arange(len(point))))[:, kept] for part in parts]
        ).T


def rule_field(learner: Learner, setting: Setting, memory: Any = None) -> Field:
    """y = (x, multipliers) → (v, −constraints), as in the first-order conditions."""
    size = learner.model.size

    def function(y: Array, given: Any) -> Array:
        setting, memory = given
        v = learner.field(y[:size], setting, y[size:], memory)
        return _with_constraints(learner.landscape, v, y, setting.params)

    return Field(learner.key("field"), function, resident((setting, memory)))


def own_field(model: Model, params: Any) -> Field:
    """As `rule_field` for gradient play, but with a Jacobian that holds only each player's own Hessian."""
    landscape, size = Landscape(model), model.size

    def function(y: Array, params: Any) -> Array:
        gradient = landscape.at(y[:size], params, y[size:]).own_gradient(y[:size], jax.lax.stop_gradient(y[:size]))
        return _with_constraints(landscape, gradient, y, params)

    return Field((model.digest, "own field"), function, resident(params))


def step_field(learner: Learner, setting: Setting, state: State) -> Field:
    """A change to x, the multipliers and the rule's memory → all of them after one whole step."""

    def function(change: Array, given: Any) -> Array:
        flat, step = learner.step_map(*given)
        return step(flat + change)

    return Field(learner.key("step"), function, (state, setting))


def _with_constraints(landscape: Landscape, v: Array, y: Array, params: Any) -> Array:
    if not landscape.functions.rows:
        return v
    return jnp.concatenate([v, -landscape.at(y[: len(v)], params).constraints(y[: len(v)])])
