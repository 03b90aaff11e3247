"""Starts for consistent conjectures, from the game's quadratic model at a point.

Let the columns of Z_i span the moves that player i expects, and let H_i be the Hessian of its cost. The conjectures are
consistent when no player's condition changes along another's moves: Z_iᵀ H_i Z_j = 0 for all j ≠ i. In the slopes these
equations have poles, which fence Newton off from the steeper solutions. In the spans they have none.
"""

import jax
import numpy as np

from gamedsl.compiler.program import program
from gamedsl.equilibria.conjectures.beliefs import Conjecturing
from gamedsl.equilibria.finding.starts import first_start, reach

TRIES_PER_SLOPE, MOST_TRIES = 32, 768
ITERATIONS = 16
SOLVED, DAMPING = 1e-9, 1e-12
INDEPENDENT = 1e-4  # spans that share a direction solve the equations too, but are no joint reactions
ALIKE_DIGITS = 4
MOST_STARTS = 256


def consistent_starts(system: Conjecturing, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of w at the first of the `known` actions, with the slopes that are consistent there."""
    model, slopes = system.model, len(system.solved[0])
    others = model.owners[:, None] != model.owners
    z = known[:1] if len(known) else first_start(model, system.region)[None]
    lengths = reach(system, z)[0]
    kernel = program((model.digest, "hessians"), jax.hessian(system.functions.objectives), (0, None))
    hessians = np.nan_to_num(kernel(z, system.resident_params)[0], posinf=0, neginf=0) * np.outer(lengths, lengths)
    hessians /= np.abs(hessians).max(axis=(1, 2), keepdims=True, initial=np.finfo(float).tiny)
    spans = rng.standard_normal((min(TRIES_PER_SLOPE * slopes, MOST_TRIES), model.size, model.size))
    spans = _conjugate(spans, hessians[model.owners], others)
    spans = spans[np.linalg.svd(spans, compute_uv=False)[:, -1] > INDEPENDENT]
    # A span gives slopes only if the player's own actions move along it. Otherwise the own block has no inverse.
    matrices = spans @ np.linalg.pinv(spans * ~others)
    matrices = matrices[np.isclose(matrices * ~others, np.eye(model.size), atol=1e-6).all(axis=(1, 2))]
    matrices = matrices[np.sort(np.unique(matrices.round(ALIKE_DIGITS), axis=0, return_index=True)[1])][:MOST_STARTS]
    w = np.repeat(system.lifted(z), len(matrices), axis=0)
    w[:, system.slopes] = (matrices * lengths[:, None] / lengths)[:, system.solved[0], system.solved[1]]
    return w


def _conjugate(spans: np.ndarray, hessians: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those matrices Z that Gauss–Newton takes to a solution. Column d, like `hessians[d]`, is of the owner of d."""
    rows, columns = np.nonzero(others)
    equations, size = np.arange(len(rows)), len(others)
    for _ in range(ITERATIONS):
        # The Cholesky factor of a block-diagonal matrix is one too, so each player's columns become orthonormal.
        gram = spans.mT @ spans * ~others + DAMPING * np.eye(size)
        spans = np.linalg.solve(np.linalg.cholesky(gram), spans.mT).mT
        pushed = np.einsum("dab,kbe->kdea", hessians, spans)  # H of d's owner, times column e
        errors = np.vecdot(pushed[:, rows, columns], spans.mT[:, rows])
        jacobian = np.zeros((len(spans), len(rows), size, size))
        jacobian[:, equations, rows] = pushed[:, rows, columns]
        jacobian[:, equations, columns] = pushed[:, rows, rows]
        # Columns move across their own span: along it, they could only shrink.
        along = np.einsum("kqda,kae->kqde", jacobian, spans, optimize=True) * ~others
        jacobian = (jacobian - along @ spans.mT[:, None]).reshape(len(spans), len(rows), -1)
        weights = np.linalg.solve(jacobian @ jacobian.mT + DAMPING * np.eye(len(rows)), errors[..., None])
        spans = spans - (jacobian.mT @ weights).reshape(spans.shape).mT
    return spans[np.abs(errors).max(axis=1) < SOLVED]
