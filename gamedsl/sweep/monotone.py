"""Strong monotonicity at a point: J + Jᵀ is positive definite, and each constraint pushes along its own normal.

Then the point is isolated and learning is drawn to it, whichever of its bounds hold (Facchinei and Pang, chapter 3).
Cholesky's factors show that for a hundredth of what the eigenvalues cost.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from gamedsl.equilibria.finding.krylov import irregular

ITERATIONS = 4
SKEW = 1e-12  # relative rounding in a constraint's row and column
CLEARLY = 1e-8  # of the largest curvature


def monotonicity(jacobian: np.ndarray, actions: int) -> float:
    """About the least eigenvalue of the symmetric part, or 0 unless it is positive. The first rows are the actions'."""
    symmetric = jacobian + jacobian.T
    if not actions or (np.abs(symmetric[actions:]) > SKEW * np.abs(jacobian[actions:])).any():
        return 0.0
    largest = symmetric.diagonal().max()
    factor, failed = lapack.dpotrf(symmetric[:actions, :actions].T, overwrite_a=True, clean=False)
    if failed:
        return 0.0
    least = 1 / _largest_eigenvalue(lambda vector: lapack.dpotrs(factor, vector)[0], actions)
    return least / 2 if least > CLEARLY * largest else 0.0


def relative_change(before: np.ndarray, after: np.ndarray) -> float:
    """About the largest share by which the monotonicity along any direction differs between two monotone matrices."""
    if np.array_equal(before, after):
        return 0.0
    symmetric = after + after.T
    difference, (factor, _) = before + before.T - symmetric, lapack.dpotrf(symmetric)
    return _largest_eigenvalue(lambda vector: lapack.dpotrs(factor, difference @ vector)[0], len(after))


def _largest_eigenvalue(times: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """Its magnitude, roughly, by the power method."""
    vector = irregular(size)
    for _ in range(ITERATIONS):
        vector = times(vector / (np.linalg.norm(vector) or 1.0))
    return float(np.linalg.norm(vector))
