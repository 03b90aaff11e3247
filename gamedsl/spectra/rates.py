"""The rates, and the ratios between two players' rates, at which a point attracts."""

from collections.abc import Callable

import numpy as np

ROUNDING = 1e-13
SPAN = 1e8  # of the ratios looked at, either way from the natural one
KRONECKER_UNKNOWNS = 30  # the exact roots cost O(d⁶)


def max_rate(eigenvalues: np.ndarray) -> float:
    """min 2 Re λ / |λ|²: below it, x − γv(x) contracts at a stable point whose Jacobian has these eigenvalues."""
    return float(np.min(2 * (1 / eigenvalues).real))


def first_failing_rate(radius: Callable[[float], float], scale: float) -> float | None:
    """The end of the first range of rates in which a step's spectral radius is below 1.

    `scale` is a typical rate. None if no rate contracts; inf if all large ones do.
    """
    good = None
    for rate in scale * np.geomspace(1e-6, 1e6, 37):
        if radius(rate) < 1 - ROUNDING:
            good = rate
        elif good is not None:
            return _boundary(lambda rate: radius(rate) < 1, good, rate)
    return None if good is None else np.inf


def tau_star(jacobian: np.ndarray, second: np.ndarray) -> float | None:
    """The ratio τ = γ₂/γ₁ above which diag(I, τI) J is stable, or None. `second` marks the second player's rows.

    Stability changes only at roots of det(J₀⊕J₀ + τ J₁⊕J₁), where diag(I, τI) J = J₀ + τJ₁. Rounding makes false roots
    out of the many at 0 and ∞, so the roots only say where to look, and the eigenvalues between them decide.
    """
    curvatures = np.linalg.eigvalsh(jacobian + jacobian.T)
    if curvatures[0] > ROUNDING * curvatures[-1]:  # then xᵀ diag(I, I/τ) x is a Lyapunov function, whatever τ is
        return 0.0
    slow, fast = jacobian * ~second[:, None], jacobian * second[:, None]
    unit = _natural_ratio(jacobian, second)

    def margin(ratio: float) -> float:
        eigenvalues = np.linalg.eigvals(slow + ratio * unit * fast)
        return float(eigenvalues.real.min() / max(np.abs(eigenvalues).max(), np.finfo(float).tiny))

    # Rounding hides the slow eigenvalues at the largest ratios, so the first clear sign from there decides.
    margins = map(margin, np.geomspace(SPAN, 1, 9))
    if next((value for value in margins if abs(value) > ROUNDING), 0.0) <= 0:
        return None
    if len(jacobian) <= KRONECKER_UNKNOWNS:
        marks = np.union1d(np.geomspace(1 / SPAN, SPAN, 33), _crossings(slow, unit * fast))
        ratios = np.r_[np.sqrt(marks[1:] * marks[:-1]), marks[-1]]
    else:
        ratios = np.geomspace(1 / SPAN, SPAN, 129)
    for above, below in zip(ratios[:0:-1], ratios[-2::-1], strict=True):
        if margin(below) < -ROUNDING:
            return unit * _boundary(lambda ratio: margin(ratio) <= 0, below, above)
    return 0.0


def _natural_ratio(jacobian: np.ndarray, second: np.ndarray) -> float:
    """The ratio at which the two players move about equally fast."""
    (own_first, cross_first), (cross_second, own_second) = (
        [float(np.linalg.norm(jacobian[np.ix_(rows, columns)])) for columns in (~second, second)]
        for rows in (~second, second)
    )
    coupling = cross_first * cross_second
    if own_second > 0:
        return (own_first + coupling / own_second) / own_second or 1.0
    return own_first**2 / coupling if own_first * coupling > 0 else 1.0


def _crossings(slow: np.ndarray, fast: np.ndarray) -> np.ndarray:
    """The τ at which two eigenvalues of slow + τ fast may sum to 0, from a pencil shifted to τ = 1."""
    try:
        shifted = np.linalg.eigvals(np.linalg.solve(_kronecker_sum(slow + fast), _kronecker_sum(fast)))
    except np.linalg.LinAlgError:  # 1 is itself a root
        return 1.7 * _crossings(slow, 1.7 * fast)
    roots = (1 - 1 / shifted[np.abs(shifted) > ROUNDING]).real
    return roots[(roots > 1 / SPAN) & (roots < SPAN)]


def _kronecker_sum(matrix: np.ndarray) -> np.ndarray:
    """M⊕M on symmetric matrices only, where each sum λᵢ + λⱼ is an eigenvalue once rather than twice."""
    size = len(matrix)
    rows, columns = np.triu_indices(size)
    whole = (np.kron(matrix, np.eye(size)) + np.kron(np.eye(size), matrix))[rows * size + columns]
    return whole[:, rows * size + columns] + whole[:, columns * size + rows] * (rows != columns)


def _boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where something that holds at `low` and not at `high` stops holding."""
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return float((low + high) / 2)
