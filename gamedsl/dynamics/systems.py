"""Linear systems given by their products: solved densely while their blocks are small, and by Krylov methods above."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler import linear
from gamedsl.model.evaluate import Array

Operator = Callable[[Array], Array]

LARGEST_DENSE_BLOCK = 96
KRYLOV_RESTART = 60
KRYLOV_RESTARTS = 50


def slots(groups: np.ndarray) -> np.ndarray:
    """The place of each entry among those of its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def generic_vector(size: int, seed: int = 0) -> np.ndarray:
    """A fixed vector that no structure of a game is likely to annihilate."""
    random = np.random.default_rng(seed)
    return random.uniform(0.5, 1.5, size) * random.choice([-1, 1], size)


def inverse(operator: Operator, size: int, groups: np.ndarray | None = None, positive: bool = False) -> Operator:
    """The inverse of a linear map, which couples only the entries of one group. `positive`: it is positive definite."""
    groups = np.zeros(size, int) if groups is None else np.unique(groups, return_inverse=True)[1]
    places = slots(groups)
    width = int(places.max()) + 1
    if width > LARGEST_DENSE_BLOCK:
        return _krylov(operator, size, positive)
    if width == 1:
        diagonal = operator(jnp.ones(size))
        return lambda right: right / diagonal
    # One product gives the same column of every block.
    rows = jax.vmap(operator, out_axes=1)((places == np.arange(width)[:, None]).astype(float))
    if width == size:
        return lambda right: linear.solve(rows, right)
    entries = np.full((groups.max() + 1, width), -1)
    entries[groups, places] = np.arange(size)
    blocks = jnp.where(entries[..., None] >= 0, rows[entries], np.eye(width))
    return lambda right: jax.vmap(linear.solve)(blocks, jnp.where(entries >= 0, right[entries], 0))[groups, places]


def _krylov(operator: Operator, size: int, positive: bool) -> Operator:
    from jax.scipy.sparse.linalg import cg, gmres

    # What the operator computes on first use must be traced outside the solver's loop.
    tolerance = 1e4 * float(jnp.finfo(operator(jnp.zeros(size)).dtype).eps)
    restarted = partial(gmres, solve_method="incremental", restart=KRYLOV_RESTART, maxiter=KRYLOV_RESTARTS)
    method: Callable[..., tuple[Array, Array]] = cg if positive else restarted

    def solve(product: Operator, right: Array) -> Array:
        # The solvers' absolute thresholds suit a right-hand side of size 1.
        scale = jnp.where(jnp.any(right != 0), jnp.abs(right).max(), 1)
        found = scale * method(product, right / scale, tol=tolerance)[0]
        # They stop at their caps without a word. NaN ends the run, as a singular dense system does.
        return jnp.where(jnp.abs(product(found) - right).max() <= tolerance**0.5 * scale, found, jnp.nan)

    return lambda right: jax.lax.custom_linear_solve(operator, right, solve, solve)
