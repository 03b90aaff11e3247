"""What can be learnt of a matrix from its products with vectors: solutions, and a few eigenpairs.

Both come from one Arnoldi process (Saad, Iterative Methods for Sparse Linear Systems). SciPy's `eigs` gives
nothing when no eigenvalue stands apart, as in bilinear games, where all have one real part.
"""

from collections.abc import Callable, Iterator

import numpy as np

Product = Callable[[np.ndarray], np.ndarray]

TRIAL_STEPS = 40


def irregular(size: int) -> np.ndarray:
    """A fixed vector with no pattern that a game's matrices are likely to share."""
    return np.cos(1.0 + np.arange(size) ** 2)


def arnoldi(times: Product, first: np.ndarray, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """After each step k, an orthonormal basis Q (k rows) and the (k + 1) × k matrix H with A Qᵀ = Q₊ᵀ H."""
    basis, hessenberg = np.empty((steps + 1, len(first))), np.zeros((steps + 1, steps))
    basis[0] = first / np.linalg.norm(first)
    for k in range(1, steps + 1):
        vector = np.nan_to_num(times(basis[k - 1]), posinf=0, neginf=0)
        for _ in range(2):
            overlaps = basis[:k] @ vector
            vector = vector - overlaps @ basis[:k]
            hessenberg[:k, k - 1] += overlaps
        hessenberg[k, k - 1] = length = np.linalg.norm(vector)
        yield basis[:k], hessenberg[: k + 1, :k]
        if length <= 1e-14 * np.abs(hessenberg[: k + 1, :k]).max():
            return
        basis[k] = vector / length


def gmres(
    times: Product, right: np.ndarray, steps: int, tolerance: float = 1e-11, may_give_up: bool = False
) -> tuple[np.ndarray, float]:
    """The x that makes A x − right least over a Krylov space, and that residual relative to `right`.

    If it `may_give_up`, it does so once its pace shows that the steps will not be enough.
    """
    length = float(np.linalg.norm(right))
    if not 0 < length < np.inf:
        return np.zeros_like(right), 0.0 if length == 0 else 1.0
    # The residual is 1/‖u‖ for the u with uᵀH = 0 and u₀ = 1, which grows by one entry a step.
    left_null = np.ones(1)
    for basis, hessenberg in arnoldi(times, right, min(steps, len(right))):
        left_null = np.append(left_null, -left_null @ hessenberg[:-1, -1] / max(hessenberg[-1, -1], 1e-100))
        progress = np.log(np.linalg.norm(left_null)) / -np.log(tolerance)
        if progress >= 1 or (may_give_up and len(basis) >= TRIAL_STEPS and progress < 0.5 * len(basis) / steps):
            break
    target = np.eye(1, len(hessenberg))[0]
    weights = np.linalg.lstsq(hessenberg, target, rcond=1e-12)[0]
    return length * weights @ basis, float(np.linalg.norm(hessenberg @ weights - target))


def ritz_pairs(
    times: Product, size: int, steps: int = 60, first: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimates of eigenvalues, least real part first; their vectors as columns; and each residual ‖Av − λv‖."""
    first = np.random.default_rng(0).standard_normal(size) if first is None else first
    *_, (basis, hessenberg) = arnoldi(times, first, min(steps, size))
    values, vectors = np.linalg.eig(hessenberg[:-1])
    order = np.lexsort((values.imag, values.real))
    return values[order], basis.T @ vectors[:, order], np.abs(hessenberg[-1, -1] * vectors[-1, order])
