"""The eigenvalues of the learning field's Jacobian, on the directions that no active constraint blocks."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.krylov import ritz_pairs
from gamedsl.equilibria.finding.large import can_assemble
from gamedsl.equilibria.finding.linearise import Linear, linearise
from gamedsl.equilibria.solution import Stability

FULL_SPECTRUM = 600
PARTIAL_VALUES = 12
MARGIN = 1e-9
ROUNDING = 1e-13
WEAK = 1e-9
WELL_CONDITIONED = 1e10


def stability_of(eigenvalues: np.ndarray) -> Stability:
    return _stabilities(eigenvalues, ROUNDING * np.abs(eigenvalues).max(initial=0.0)).item()


def _stabilities(eigenvalues: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Positive real parts attract. One that is tiny beside its eigenvalue, or within the noise, counts as 0."""
    real, margin = np.real(eigenvalues), MARGIN * np.abs(eigenvalues) + noise
    return np.where(
        (real < -margin).any(axis=-1), "unstable", np.where((real > margin).all(axis=-1), "stable", "marginal")
    )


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


def _roles(system: System, held: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The actions that can move, the multipliers that block them, and the extras that follow them."""
    free = np.flatnonzero(~held)
    last = system.size if system.extras_block else system.prices.stop
    return free[free < system.model.size], free[(free >= system.model.size) & (free < last)], free[free >= last]


def _held(linear: Linear) -> np.ndarray:
    """The unknowns that stay on their bounds while the players learn."""
    system, (side, held) = linear.system, active_sets(linear)
    held[:, system.actions.stop :] = side[:, system.actions.stop :] != 0
    for action in system.model.actions:
        if action.logits:  # a probability of 0 or 1 lies at an infinite logit
            held[:, action.part] = side[:, action.part] != 0
    return held


def reduced_jacobians(linear: Linear) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """The rows that share an active set, with their Jacobians on the unblocked directions; None if those are many."""
    system, held = linear.system, _held(linear)
    patterns = np.unique(held.view(f"V{system.size}").ravel(), return_inverse=True)[1]
    for pattern in range(patterns.max(initial=-1) + 1):
        rows = np.flatnonzero(patterns == pattern)
        kept = np.flatnonzero(~held[rows[0]])
        if linear.matrix is not None:
            matrices = linear.matrix[np.ix_(rows, kept, kept)]
        elif len(kept) <= FULL_SPECTRUM and can_assemble(linear, len(kept)):
            matrices = np.array([linear.block(row, kept) for row in rows.tolist()])
        else:
            yield rows, None
            continue
        yield rows, on_unblocked(system, linear.w[rows], held[rows[0]], matrices)


def on_unblocked(system: System, w: np.ndarray, held: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Jacobians on the unknowns that are not `held`, reduced to the learning field on the unblocked directions."""
    moving, blocking, _ = _roles(system, held)
    if any(action.logits for action in system.model.actions):
        matrices = _in_logits(system, w, moving, matrices)
    return reduced(matrices, len(moving), len(blocking))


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


def reduced(matrix: np.ndarray, moving: int, blocking: int) -> np.ndarray:
    """The extras eliminated, then the motion restricted to the active constraints, which push along their columns."""
    kept = moving + blocking
    if kept < matrix.shape[1]:
        response = _inverse(matrix[:, kept:, kept:]) @ matrix[:, kept:, :kept]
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


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """The pseudo-inverse, by elimination where that gives the same."""
    with suppress(np.linalg.LinAlgError):
        inverses = np.linalg.inv(matrices)
        if np.abs(inverses).max() * np.abs(matrices).max() < WELL_CONDITIONED:
            return inverses
    return np.linalg.pinv(matrices)


@np.errstate(all="ignore")
def spectra_arrays(linear: Linear) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: its eigenvalues, padded with NaN; their verdict; and whether they are only some of them."""
    count = len(linear.w)
    table = np.full((count, linear.system.model.size if linear.matrix is not None else FULL_SPECTRUM), np.nan, complex)
    words, partial = np.full(count, "marginal"), np.zeros(count, bool)
    for rows, matrices in reduced_jacobians(linear):
        if matrices is None:
            for row in rows:
                values, words[row] = _partial_spectrum(linear.take(np.array([row])))
                table[row, : len(values)], partial[row] = values, True
            continue
        symmetric = np.abs(matrices - matrices.mT).max(initial=0.0) == 0
        values = (np.linalg.eigvalsh if symmetric else np.linalg.eigvals)(np.nan_to_num(matrices)).astype(complex)
        noise = ROUNDING * np.abs(values).max(axis=1, keepdims=True, initial=0.0)
        for k in np.flatnonzero((np.abs(values) < 1e4 * noise).any(axis=1)):
            if (sharp := _sharpened(matrices[k], values[k])) is not None:
                values[k], noise[k] = sharp, 0.0
        if linear.matrix is not None:
            # At a multiple root, an eigenvalue of 0 comes out as small as the Jacobian's drift.
            noise = np.where(np.abs(values) <= 0.1 * linear.drift[rows].max(axis=2).min(axis=1)[:, None], np.inf, noise)
        table[rows, : values.shape[1]], words[rows] = ordered(values), _stabilities(values, noise)
    return table, words, partial


def _sharpened(matrix: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray | None:
    """Where costs differ vastly in size, the small eigenvalues come from the inverse. None if there is no inverse."""
    heights = np.abs(matrix).max(axis=1, keepdims=True)
    widths = np.abs(matrix / heights).max(axis=0, keepdims=True)
    if not (heights.all() and widths.all()) or np.linalg.cond(matrix / heights / widths) > 1e8:
        return None
    small = 1 / np.linalg.eigvals(np.linalg.inv(matrix / heights / widths) / widths.T / heights.T).astype(complex)
    large, small = (values[np.argsort(np.abs(values))] for values in (eigenvalues, small))
    return np.sort(
        np.where(np.abs(large) ** 2 > np.abs(large[-1] * small[0]) + 1e-24 * np.abs(large[-1]) ** 2, large, small)
    )


def ordered(eigenvalues: np.ndarray) -> np.ndarray:
    """By real part and then imaginary part, where real parts that differ by rounding alone are equal."""
    eigenvalues = np.sort(eigenvalues)
    steps = np.diff(eigenvalues.real, prepend=-np.inf) > 1e-12 * np.abs(eigenvalues.imag)
    real = np.maximum.accumulate(np.where(steps, eigenvalues.real, -np.inf), axis=-1)
    return np.sort(real + 1j * eigenvalues.imag)


def _partial_spectrum(linear: Linear) -> tuple[np.ndarray, Stability]:
    """Krylov estimates for one point."""
    moving, blocking, _ = _roles(linear.system, _held(linear)[0])
    projected = _projector(linear, moving, blocking)

    def times(vector: np.ndarray) -> np.ndarray:
        return projected(_pushed(linear, moving, projected(vector))[moving])

    values, vectors, misses = ritz_pairs(times, len(moving), 40)
    inside = np.array([np.linalg.norm(projected(v.real)) + np.linalg.norm(projected(v.imag)) > 0.5 for v in vectors.T])
    values, misses = values[inside], misses[inside]
    trusted = (misses <= 0.1 * np.abs(values)) | (values.real > 0)
    values = values[trusted] if trusted.any() else values
    half = PARTIAL_VALUES // 2
    shown = values if len(values) <= PARTIAL_VALUES else np.concatenate([values[:half], values[-half:]])
    return ordered(shown.astype(complex)), stability_of(values)


def spectrum(system: System, w: np.ndarray) -> tuple[np.ndarray, Stability, bool]:
    """At one point: the eigenvalues, their verdict, and whether they are only some of them."""
    table, words, partial = spectra_arrays(linearise(system, w[None]))
    return table[~np.isnan(table)], words.item(), partial.item()


def _pushed(linear: Linear, positions: np.ndarray, amounts: np.ndarray | float) -> np.ndarray:
    """The change in the conditions when these unknowns change."""
    whole = np.zeros_like(linear.w)
    whole[0, positions] = amounts
    return linear.times(whole)[0]


def _projector(linear: Linear, moving: np.ndarray, blocking: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Takes the active constraints' normals out of a move: each player's own, and the others as far as they are few."""
    system, members = linear.system, linear.system.own_unknowns
    sets, others = system.simplex_of[moving], blocking[blocking >= system.sums.stop]
    is_own = np.isin(others, members)
    if is_own.any():
        own = linear.own_blocks * np.isin(members, moving)[:, :, None] * np.isin(members, blocking)[:, None, :]
        across = own @ np.linalg.pinv(own, WEAK)

    def within_own(vector: np.ndarray) -> np.ndarray:
        means = np.bincount(sets, vector) / np.maximum(np.bincount(sets), 1)
        whole = np.zeros(system.size + 1)  # the last entry takes the padding of `members`
        whole[moving] = vector - np.where(sets < system.simplex_count, means[sets], 0.0)
        if is_own.any():
            whole[members] -= (across @ whole[members][:, :, None])[:, :, 0]
        return whole[moving]

    columns = [within_own(_pushed(linear, k, 1.0)[moving]) for k in others[~is_own][:FULL_SPECTRUM]]
    normals = np.linalg.qr(np.reshape(columns, (-1, len(moving))).T)[0]
    return lambda vector: within_own(vector) - normals @ (normals.T @ vector)
