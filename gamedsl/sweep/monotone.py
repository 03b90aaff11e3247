"""Strong monotonicity at a point: J + Jᵀ is positive definite, and each constraint pushes along its own normal.

Then the point is isolated and learning is drawn to it, whichever of its bounds hold (Facchinei and Pang, chapter 3).
Cholesky's factors show that for a hundredth of what the eigenvalues cost.
"""

import numpy as np
from scipy.linalg import lapack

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
    vector = np.cos(1.0 + np.arange(actions) ** 2)
    for _ in range(ITERATIONS):
        vector = lapack.dpotrs(factor, vector / np.linalg.norm(vector))[0]
    least = 1 / float(np.linalg.norm(vector))
    return least / 2 if least > CLEARLY * largest else 0.0
