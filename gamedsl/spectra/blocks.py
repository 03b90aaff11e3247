"""What the blocks of a Jacobian say about its spectrum (Tretter 2008). `second` marks the second player's rows."""

import numpy as np

from gamedsl.spectra.result import Bounds


def blocks(matrix: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """J₁₁, J₁₂, J₂₁ and J₂₂."""
    return [matrix[np.ix_(rows, columns)] for rows in (~second, second) for columns in (~second, second)]


def rotation(jacobian: np.ndarray) -> float | None:
    """‖A‖/‖J‖ in the Frobenius norm, with A the antisymmetric part: 0 for a potential flow, 1 for pure rotation."""
    size = np.linalg.norm(jacobian)
    return float(np.linalg.norm(jacobian - jacobian.T) / (2 * size)) if size else None


def bounds(jacobian: np.ndarray, second: np.ndarray | None) -> Bounds:
    """The block bounds for zero-sum and potential games of two players, and otherwise Bendixson's."""
    if second is not None and _is_symmetric(np.where(second[:, None], -jacobian, jacobian)):
        (a, d), coupling = _extremes(jacobian, second)
        return Bounds((min(a[0], d[0]), max(a[1], d[1])), coupling, "zero-sum", ((a[0] + d[0]) / 2, (a[1] + d[1]) / 2))
    if second is not None and _is_symmetric(jacobian):
        (a, d), coupling = _extremes(jacobian, second)
        low, high = coupling * np.tan(np.arctan2(2 * coupling, np.abs(a - d)) / 2)
        return Bounds((min(a[0], d[0]) - low, max(a[1], d[1]) + high), 0.0, "potential")
    real = np.linalg.eigvalsh((jacobian + jacobian.T) / 2)
    return Bounds((real[0], real[-1]), float(np.linalg.norm((jacobian - jacobian.T) / 2, 2)), "general")


def _is_symmetric(matrix: np.ndarray) -> bool:
    return bool(np.linalg.norm(matrix - matrix.T) <= 1e-12 * np.linalg.norm(matrix))


def _extremes(jacobian: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
    """The least and greatest eigenvalue of each diagonal block, and ‖J₁₂‖."""
    first_own, cross, _, second_own = blocks(jacobian, second)
    extremes = [np.linalg.eigvalsh(own)[[0, -1]] for own in (first_own, second_own)]
    return np.array(extremes), float(np.linalg.norm(cross, 2))


def numerical_range(jacobian: np.ndarray, second: np.ndarray, seed: int, samples: int = 2000) -> np.ndarray:
    """Points of the quadratic numerical range: eigenvalues of [[u*J₁₁u, u*J₁₂w], [w*J₂₁u, w*J₂₂w]] for unit u and w.

    Random vectors crowd into the middle of the range, so each sample mixes two telling ones: eigenvectors of J, which
    give its eigenvalues, and of its Hermitian parts, which give the range's edges.
    """
    random = np.random.default_rng(seed)
    eigenvectors = np.linalg.eig(jacobian)[1].T
    own = jacobian * (second[:, None] == second)
    turned = [own, *(np.exp(1j * angle) * jacobian for angle in np.linspace(0, np.pi, 6, endpoint=False))]
    telling = np.concatenate([eigenvectors, *(np.linalg.eigh(m + m.conj().T)[1].T for m in turned)])
    weights = random.normal(size=(2, samples, 1)) * np.exp(2j * np.pi * random.random((2, samples, 1)))
    vectors = np.r_[eigenvectors, (weights * random.choice(telling, (2, samples))).sum(axis=0)]
    if second.size == 2:  # u and w are then mere phases, and the range is the spectrum
        vectors = vectors[:1]
    halves = np.stack([_unit(vectors, ~second), _unit(vectors, second)], axis=1)
    return np.linalg.eigvals(halves.conj() @ jacobian @ halves.transpose(0, 2, 1)).astype(complex).ravel()


def _unit(vectors: np.ndarray, part: np.ndarray) -> np.ndarray:
    """That part of each row, at length 1. Where it is zero, any unit vector does."""
    halves = np.where(np.abs(vectors * part).any(axis=1, keepdims=True), vectors * part, part)
    return halves / np.linalg.norm(halves, axis=1, keepdims=True)
