"""Newton's step for a complementarity problem: the solution of its linearisation (Josephy 1979).

The linear problem is solved by guessing which unknowns lie on their bounds, solving for the rest, and correcting the
guess: the primal-dual active set method, which is semismooth Newton on the natural residual.
"""

import contextlib
from dataclasses import dataclass

import numpy as np

from gamedsl.equilibria.conditions import Box
from gamedsl.equilibria.finding.krylov import irregular
from gamedsl.equilibria.finding.large import SOFTENING, by_products
from gamedsl.equilibria.finding.linearise import Linear, Units

SINGULAR = 1e-11
SINGULAR_GUESSES = 5
BALANCED = 1e-9
PRECISE, ROUGH = 1e-11, 1e-3


@dataclass(frozen=True, eq=False)
class Step:
    target: np.ndarray  # w plus the step, inside the box
    solved: np.ndarray  # the target does solve the linear problem
    regular: np.ndarray  # its matrix is invertible, and no bound is held without force
    leftover: np.ndarray  # the largest force that it leaves unbalanced, in units


def natural_residual(w: np.ndarray, values: np.ndarray, units: Units, box: Box) -> np.ndarray:
    """w − clip(w − F), in units: 0 exactly at the solutions."""
    return np.clip(values / units.forces, (w - box[1]) / units.lengths, (w - box[0]) / units.lengths)


def newton_step(linear: Linear, box: Box) -> Step:
    units, w = linear.units, linear.w
    low, high = ((end - w) / units.lengths for end in box)
    pull = np.clip(linear.values / units.forces, -1e100, 1e100)
    side = np.where((-pull <= low) | (low == high), -1, np.where(-pull >= high, 1, 0))
    moves, ends = np.zeros_like(w), side.copy()
    solved, regular, leftover = np.zeros(len(w), bool), np.zeros(len(w), bool), np.zeros(len(w))
    rows, part, scale, setbacks = np.arange(len(w)), linear, units, np.zeros(len(w), int)
    # A large system is solved roughly until the guess holds, each time from the last answer.
    is_large = linear.matrix is None
    tolerance = ROUGH if is_large and (np.isfinite(low) | np.isfinite(high)).any() else PRECISE
    for _ in range(8 if w.shape[1] <= 20 else 30):
        guess, lo, hi, is_rough = side[rows], low[rows], high[rows], tolerance == ROUGH
        move = np.where(guess < 0, lo, np.where(guess > 0, hi, np.clip(moves[rows], lo, hi) if is_large else 0.0))
        right = -pull[rows] - _scaled_times(part, scale, move) if move.any() else -pull[rows]
        inner, singular = solve_free(
            part, scale, guess == 0, right, np.full(right.shape, SOFTENING) if is_rough else None, tolerance
        )
        move += inner
        left = pull[rows] + _scaled_times(part, scale, move)
        slack = BALANCED * (1 + np.abs(move).max(axis=1, keepdims=True))
        better = _corrected(guess, move, left * (guess != 0) if is_rough else left, slack, lo, hi)
        settled = (better == guess).all(axis=1)
        if is_rough:
            tolerance, settled = PRECISE / ROUGH if settled.all() else ROUGH, np.zeros_like(settled)
        moves[rows], ends[rows], side[rows] = move, guess, better
        leftover[rows] = np.abs(np.where(guess == 0, left, 0.0)).max(axis=1)
        solved[rows] = settled & (leftover[rows] <= 1e-12 + 1e3 * (slack[:, 0] - BALANCED))
        touching = (guess != 0) | (move <= lo + slack) | (move >= hi - slack)
        regular[rows] = ~singular & ~(touching & (np.abs(left) <= slack) & (lo < hi)).any(axis=1)
        setbacks[rows] += singular
        going = np.flatnonzero(~settled & (setbacks[rows] < SINGULAR_GUESSES))
        if not len(going):
            break
        rows, part, scale = rows[going], part.take(going), scale.take(going)
    target = np.where(ends < 0, box[0], np.where(ends > 0, box[1], w + moves * units.lengths))
    return Step(np.clip(target, *box), solved, regular, leftover)


def _corrected(
    side: np.ndarray, move: np.ndarray, left: np.ndarray, slack: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Unknowns that cross a bound, or that a force which nothing balances drives towards one, are put on it."""
    down = (move < low - 1e-13) | ((left > slack) & np.isfinite(low))
    up = (move > high + 1e-13) | ((left < -slack) & np.isfinite(high))
    released = (side * left > 1e-4 * slack) & (low < high)
    return np.where(side == 0, np.where(down, -1, np.where(up, 1, 0)), np.where(released, 0, side))


def _scaled_times(linear: Linear, units: Units, moves: np.ndarray) -> np.ndarray:
    return linear.times(moves * units.lengths) / units.forces


def solve_free(
    linear: Linear,
    units: Units,
    free: np.ndarray,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    tolerance: float = PRECISE,
) -> tuple[np.ndarray, np.ndarray]:
    """The least s, 0 outside `free`, that best meets (J + diag(shift)) s = right there, all in units.

    It also says for each row whether the matrix was seen to be singular. Large systems are met to `tolerance`.
    """
    moves, right = np.zeros_like(right), np.where(free, right, 0.0)
    if linear.matrix is None:
        shift = np.zeros_like(right) if shift is None else shift
        for row in np.flatnonzero(free.any(axis=1)):
            one = np.array([row])
            moves[row] = _solve_large(linear.take(one), units.take(one), free[row], right[row], shift[row], tolerance)
        return moves, np.zeros(len(right), bool)
    kept = np.flatnonzero(free.any(axis=0))
    if not len(kept):
        return moves, np.zeros(len(right), bool)
    mask = free[:, kept]
    matrix = linear.matrix if len(kept) == free.shape[1] else linear.matrix[:, kept[:, None], kept]
    matrix = matrix * (mask * units.lengths[:, kept])[:, None, :] * (mask / units.forces[:, kept])[:, :, None]
    np.einsum("bii->bi", matrix)[:] += ~mask if shift is None else np.where(mask, shift[:, kept], 1.0)
    moves[:, kept], singular = least_squares(matrix, right[:, kept])
    return moves * free, singular


def _solve_large(
    linear: Linear, units: Units, free: np.ndarray, right: np.ndarray, shift: np.ndarray, tolerance: float
) -> np.ndarray:
    if (move := by_products(linear, units, free, right, shift, tolerance)) is not None:
        return move
    move, kept = np.zeros(len(free)), np.flatnonzero(free)
    matrix = linear.block(0, kept) * units.lengths[0, kept] / units.forces[0, kept, None] + np.diag(shift[kept])
    move[kept] = least_squares(matrix[None], right[None, kept])[0][0]
    return move


def least_squares(matrix: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A batch of square systems by elimination; the singular ones, which are flagged, by their pseudo-inverse."""
    heights = np.maximum(np.abs(matrix).max(axis=2), 1.0)
    matrix, right = np.nan_to_num(matrix / heights[:, :, None], copy=False), right / heights
    widths = np.maximum(np.abs(matrix).max(axis=1), 1e-4)
    matrix /= widths[:, None, :]
    # An unknown that nothing depends on stays put, and need not send the others to the slower pseudo-inverse.
    sizes = np.abs(matrix)
    is_idle = np.maximum(sizes.max(axis=1), sizes.max(axis=2)) < SINGULAR
    if is_idle.any():
        np.einsum("bii->bi", matrix)[is_idle], right = 1.0, np.where(is_idle, 0.0, right)
    # The answer to an irregular right side shows the size of the inverse. The speck keeps pivots from being 0.
    probe = irregular(right.shape[1])
    both = np.full((*right.shape, 2), np.inf)
    with contextlib.suppress(np.linalg.LinAlgError):
        sides = np.stack([right, np.broadcast_to(probe, right.shape)], axis=-1)
        both = np.linalg.solve(matrix + np.diag(1e-15 * (2 + probe)), sides)
    answer, singular = both[..., 0], ~(np.abs(both[..., 1]).max(axis=1) < 0.1 / SINGULAR)
    if singular.any():
        answer[singular] = np.einsum("bij,bj->bi", np.linalg.pinv(matrix[singular], SINGULAR), right[singular])
    return answer / widths, singular | is_idle.any(axis=1)
