"""The eigenvalues of the learning field's Jacobian, on the directions that no active constraint blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gamedsl.equilibria.conditions import System, Varied
from gamedsl.equilibria.krylov import ritz_pairs
from gamedsl.equilibria.linearise import Linear, linearise
from gamedsl.equilibria.solution import Stability
from gamedsl.equilibria.starts import reach
from gamedsl.equilibria.steps import ASSEMBLY_WORK

FULL_SPECTRUM = 600
PARTIAL_VALUES = 12
MARGIN = 1e-9
WEAK = 1e-9


@dataclass(frozen=True, eq=False)
class Spectrum:
    eigenvalues: np.ndarray
    stability: Stability
    partial: bool = False


def stability_of(eigenvalues: np.ndarray, noise: float = 0.0) -> Stability:
    """Positive real parts attract. One that is tiny beside its eigenvalue, or within the noise, counts as 0."""
    sizes = np.abs(eigenvalues)
    margin = MARGIN * sizes + 1e-13 * sizes.max(initial=0.0) + noise
    real = np.real(eigenvalues)
    return "unstable" if (real < -margin).any() else "stable" if (real > margin).all() else "marginal"


def active_sets(linear: Linear) -> tuple[np.ndarray, np.ndarray]:
    """For each unknown, −1 or 1 if it is on a bound; and whether a force holds it there."""
    system, w = linear.system, linear.w
    lower, upper = system.row_bounds(linear.varied, len(w))
    if not (np.isfinite(lower) | np.isfinite(upper)).any():
        return np.zeros(w.shape, int), np.zeros(w.shape, bool)
    lengths = linear.units.lengths
    side = np.where(w - lower <= 1e-12 * lengths, -1, np.where(upper - w <= 1e-12 * lengths, 1, 0))
    return side, (side != 0) & ((np.abs(linear.values) > WEAK * linear.units.forces) | (lower == upper))


def null_space(normals: np.ndarray) -> np.ndarray:
    """For a batch of matrices of one rank, orthonormal columns that span what all their rows are orthogonal to."""
    lengths = np.linalg.norm(normals, axis=-1, keepdims=True)
    _, values, vectors = np.linalg.svd(normals / np.where(lengths > 0, lengths, 1.0))
    return vectors[:, (values > 1e-9).sum(axis=-1).max() :].mT


def unblocked(system: System, w: np.ndarray, varied: Varied | None = None) -> np.ndarray:
    """At one point, orthonormal columns in the space of z that span the directions in which it is free to move."""
    linear = linearise(system, w[None], varied)
    moving, blocking, _ = _roles(system, active_sets(linear)[1][0])
    rows = linear.block(0, np.concatenate([moving, blocking]))[len(moving) :, : len(moving)]
    inner = null_space(rows[None])[0] if len(blocking) else np.eye(len(moving))
    basis = np.zeros((system.model.size, inner.shape[1]))
    basis[moving] = inner
    return basis


def _roles(system: System, held: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The actions that can move, the multipliers that block them, and the extras that follow them."""
    free = np.flatnonzero(~held)
    last = system.size if system.extras_block else system.prices.stop
    return free[free < system.model.size], free[(free >= system.model.size) & (free < last)], free[free >= last]


def reduced_jacobians(linear: Linear) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """The rows that share an active set, with their Jacobians on the unblocked directions; None if those are many."""
    system = linear.system
    side, held = active_sets(linear)
    held[:, system.actions.stop :] = side[:, system.actions.stop :] != 0
    for action in system.model.actions:
        if action.logits:  # a probability of 0 or 1 lies at an infinite logit
            held[:, action.part] = side[:, action.part] != 0
    groups: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(held):
        groups.setdefault(pattern.tobytes(), []).append(row)
    for members in groups.values():
        rows = np.array(members)
        moving, blocking, following = _roles(system, held[rows[0]])
        kept = np.concatenate([moving, blocking, following])
        if linear.matrix is not None:
            matrix = linear.matrix[np.ix_(rows, kept, kept)]
        elif len(kept) <= FULL_SPECTRUM * (3 if len(blocking) else 1) and len(kept) * system.work <= ASSEMBLY_WORK:
            matrix = np.array([linear.block(row, kept) for row in rows])
        else:
            yield rows, None
            continue
        if any(action.logits for action in system.model.actions):
            matrix = _in_logits(system, linear.w[rows], moving, matrix)
        yield rows, _reduced(matrix, len(moving), len(blocking))


def _in_logits(system: System, w: np.ndarray, moving: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """S J S, where S is the derivative of the probabilities in their logits."""
    count, model = len(moving), system.model
    logits = system.by_action.spread(np.array([action.logits for action in model.actions]))[moving]
    sets = system.simplex_of[moving]
    in_set = sets < system.simplex_count
    z, (lower, upper) = w[:, moving], (end[moving] for end in system.box)
    diagonal = np.where(logits, np.where(in_set, z, (z - lower) * (upper - z) / (upper - lower)), 1.0)
    together = (sets[:, None] == sets) & in_set & logits
    slopes = diagonal[:, :, None] * np.eye(count) - together * z[:, :, None] * z[:, None, :]
    matrix = matrix.copy()
    matrix[:, :count, :count] = slopes @ matrix[:, :count, :count] @ slopes
    plain = np.arange(count + system.simplex_count, matrix.shape[1])
    matrix[:, plain, :count] = matrix[:, plain, :count] @ slopes
    matrix[:, :count, plain] = slopes @ matrix[:, :count, plain]
    return matrix


def _reduced(matrix: np.ndarray, moving: int, blocking: int) -> np.ndarray:
    """The extras eliminated, then the motion restricted to the active constraints, which push along their columns."""
    kept = moving + blocking
    if kept < matrix.shape[1]:
        response = np.linalg.pinv(matrix[:, kept:, kept:]) @ matrix[:, kept:, :kept]
        matrix = matrix[:, :kept, :kept] - matrix[:, :kept, kept:] @ response
    jacobian = matrix[:, :moving, :moving]
    if not blocking or not moving:
        return jacobian
    rows, columns = matrix[:, moving:, :moving], matrix[:, :moving, moving:].mT
    along, unpushed = null_space(rows), null_space(columns)
    if along.shape == unpushed.shape and along.size:
        overlap = unpushed.mT @ along
        if np.linalg.svd(overlap, compute_uv=False).min() > 1e-6:
            return np.linalg.solve(overlap, unpushed.mT @ jacobian @ along)
    along = null_space(np.concatenate([rows, columns], axis=1))
    return along.mT @ jacobian @ along


@np.errstate(all="ignore")
def spectra(linear: Linear) -> list[Spectrum]:
    """One for each row."""
    found: dict[int, Spectrum] = {}
    noises = _noises(linear)
    for rows, matrices in reduced_jacobians(linear):
        if matrices is None:
            found |= {row: _partial_spectrum(linear.take(np.array([row]))) for row in rows}
            continue
        symmetric = np.array_equal(matrices, matrices.mT)
        values = np.sort((np.linalg.eigvalsh if symmetric else np.linalg.eigvals)(matrices).astype(complex))
        for row, eigenvalues in zip(rows, values, strict=True):
            found[row] = Spectrum(_ordered(eigenvalues), stability_of(eigenvalues, noises[row]))
    return [found[row] for row in range(len(linear.w))]


def _noises(linear: Linear) -> np.ndarray:
    """How far eigenvalues may be from 0 at a multiple root, which rounding lets us place only roughly."""
    system = linear.system
    if linear.matrix is None:
        return np.zeros(len(linear.w))
    w, actions = linear.w.copy(), system.actions
    w[:, actions] += 1e-4 * reach(system, w[:, actions]) * np.cos(1.0 + np.arange(actions.stop) ** 2)
    w = np.clip(w, *system.row_bounds(linear.varied, len(w)))
    change = np.abs(linearise(system, w, linear.varied).dense() - linear.matrix)[:, actions, actions].max(axis=2)
    return 1e-3 * change.min(axis=1)


def _ordered(eigenvalues: np.ndarray) -> np.ndarray:
    """By real part and then imaginary part, where real parts that differ by rounding alone are equal."""
    if not eigenvalues.imag.any():
        return eigenvalues
    steps = np.diff(eigenvalues.real, prepend=-np.inf) > 1e-12 * np.abs(eigenvalues).max()
    return np.sort(eigenvalues.real[steps][np.cumsum(steps) - 1] + 1j * eigenvalues.imag)


def _partial_spectrum(linear: Linear) -> Spectrum:
    """Krylov estimates for one point. The active constraints' normals are projected away, as far as they are few."""
    system = linear.system
    side, held = active_sets(linear)
    held[:, system.actions.stop :] = side[:, system.actions.stop :] != 0
    moving, blocking, _ = _roles(system, held[0])
    sums = blocking[blocking < system.sums.stop]
    others = blocking[len(sums) : len(sums) + FULL_SPECTRUM]
    sets = system.simplex_of[moving]

    def times(positions: np.ndarray, vector: np.ndarray | float) -> np.ndarray:
        whole = np.zeros_like(linear.w)
        whole[0, positions] = vector
        return linear.times(whole)[0, moving]

    def centred(vector: np.ndarray) -> np.ndarray:
        means = np.bincount(sets, vector) / np.maximum(np.bincount(sets), 1)
        return vector - np.where(sets < system.simplex_count, means[sets], 0.0)

    normals = np.linalg.qr(np.array([centred(times(k, 1.0)) for k in others]).reshape(-1, len(moving)).T)[0]

    def projected(vector: np.ndarray) -> np.ndarray:
        return centred(vector) - normals @ (normals.T @ vector)

    values, vectors, misses = ritz_pairs(lambda vector: projected(times(moving, projected(vector))), len(moving), 40)
    inside = np.array([np.linalg.norm(projected(v.real)) + np.linalg.norm(projected(v.imag)) > 0.5 for v in vectors.T])
    values, misses = values[inside], misses[inside]
    trusted = (misses <= 0.1 * np.abs(values)) | (values.real > 0)
    values = values[trusted] if trusted.any() else values
    half = PARTIAL_VALUES // 2
    shown = values if len(values) <= PARTIAL_VALUES else np.concatenate([values[:half], values[-half:]])
    return Spectrum(_ordered(shown.astype(complex)), stability_of(values), partial=True)


def spectrum(system: System, w: np.ndarray) -> tuple[np.ndarray, Stability, bool]:
    """At one point: the eigenvalues, their verdict, and whether they are only some of them."""
    found = spectra(linearise(system, w[None]))[0]
    return found.eigenvalues, found.stability, found.partial
