"""Dense linear algebra that is safe under vmap and cheap to differentiate many times.

The scalar form replaces calls of `inverse` and `determinant`, which it knows by name, with straight-line code.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from gamedsl.compiler.opaque import opaque

inverse = opaque("inverse", jnp.linalg.inv, rank=2)
determinant = opaque("determinant", jnp.linalg.det, rank=0)


def solve(matrix: Array, right: Array) -> Array:
    """matrix⁻¹ right, for a vector or a matrix. Derivatives of every order reuse the one inverse."""
    inverted = inverse(lax.stop_gradient(matrix))
    return lax.custom_linear_solve(lambda x: matrix @ x, right, lambda _, b: inverted @ b, lambda _, b: inverted.T @ b)


def inv(matrix: Array) -> Array:
    return solve(matrix, jnp.eye(len(matrix)))


def det(matrix: Array) -> Array:
    """Small determinants are expanded by minors, which keeps their derivatives right at singular matrices too."""
    if len(matrix) > 5:
        return _large_det(matrix)
    minors: dict[tuple[int, ...], Array] = {(): jnp.ones(())}

    def minor(columns: tuple[int, ...]) -> Array:
        if columns not in minors:
            row = matrix[len(matrix) - len(columns)]
            terms = [(-1) ** k * row[c] * minor(columns[:k] + columns[k + 1 :]) for k, c in enumerate(columns)]
            minors[columns] = sum(terms[1:], terms[0])
        return minors[columns]

    return minor(tuple(range(len(matrix))))


@jax.custom_jvp
def _large_det(matrix: Array) -> Array:
    return determinant(matrix)


@_large_det.defjvp
def _jacobis_formula(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    value = _large_det(*primals)
    return value, value * jnp.trace(solve(*primals, *tangents))
