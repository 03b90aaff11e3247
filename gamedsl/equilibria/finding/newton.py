"""Damped Newton from a batch of starts. A point is accepted by the size of its step, never by its residual."""

from dataclasses import dataclass

import numpy as np

from gamedsl.equilibria.conditions import Box, System, Varied, rows_of
from gamedsl.equilibria.finding.linearise import Linear, Units, is_dense, linearise
from gamedsl.equilibria.finding.steps import natural_residual, newton_step

EXACT_STEP = 1e-13  # relative to each unknown; such a step ends the iteration at once
NOISY_STEP = 1e-7  # relative to the point; enough once rounding keeps steps from shrinking
NEGLIGIBLE = 1e-15  # a step of this absolute size is noise about 0
FARTHEST = 1e15
FEW_UNKNOWNS = 12
ITERATIONS = 60
FAILURES = 6
PATIENCE = 20
BATCH_NUMBERS = 2_000_000


@dataclass(frozen=True, eq=False)
class Roots:
    """Where each start ended."""

    w: np.ndarray
    converged: np.ndarray
    error: np.ndarray  # the relative size of the last step
    regular: np.ndarray  # so that the point is isolated
    flat: np.ndarray  # some action's condition vanishes with all its derivatives, as it does after an underflow

    def take(self, rows: np.ndarray) -> "Roots":
        return Roots(self.w[rows], self.converged[rows], self.error[rows], self.regular[rows], self.flat[rows])


def newton(
    system: System,
    starts: np.ndarray,
    varied: Varied | None = None,
    box: Box | None = None,
    iterations: int = ITERATIONS,
    hasty: bool = False,
) -> Roots:
    """`varied` gives each row its own params, and `box` its own bounds: equal ends hold an unknown where it is.

    A `hasty` batch, whose rows are interchangeable, gives up on those that drift or straggle.
    """
    count = len(starts)
    ends = system.row_bounds(varied, count) if box is None else box
    lower, upper = (np.broadcast_to(end, starts.shape) for end in ends)
    w = np.clip(starts, lower, upper)
    roots = Roots(w, np.zeros(count, bool), np.full(count, np.inf), np.zeros(count, bool), np.zeros(count, bool))
    width = max(1, BATCH_NUMBERS // system.size**2) if is_dense(system) else 1
    with np.errstate(all="ignore"):
        for first in range(0, count, width):
            _Run(system, roots, varied, (lower, upper), hasty).iterate(
                np.arange(first, min(first + width, count)), iterations
            )
    return roots


class _Run:
    """All rows advance together, by one evaluation each a round: a row either takes a new step or shortens its last."""

    def __init__(self, system: System, roots: Roots, varied: Varied | None, box: Box, hasty: bool) -> None:
        self.system, self.roots, self.varied, self.box = system, roots, varied, box
        count, shape = len(roots.w), roots.w.shape
        self.trial, self.target = roots.w.copy(), roots.w.copy()
        self.step, self.ratio = np.zeros(shape), np.zeros(shape)
        self.units = Units(np.ones(shape), np.ones(shape), np.zeros(shape, bool))
        self.stragglers, self.drifting = count // 16 if hasty else 0, np.zeros(count, int)
        self.merit, self.fraction = np.full(count, np.inf), np.ones(count)
        self.failures = np.full(count, FAILURES)  # an undefined start has no step to shorten
        self.arrived = np.zeros(count, bool)
        self.leaping, self.unsolved = np.zeros(count, bool), np.zeros(count, int)

    def iterate(self, rows: np.ndarray, iterations: int) -> None:
        for left in reversed(range(iterations)):
            if self.system.allowance < 0:
                return
            linear = linearise(self.system, self.trial[rows], rows_of(self.varied, rows))
            merit = self._merit(linear, self.units.take(rows), rows)
            better = linear.defined & np.isfinite(merit) & (merit <= self.merit[rows])
            going = np.empty(len(rows), bool)
            if better.any():
                improved = linear if better.all() else linear.take(np.flatnonzero(better))
                going[better] = self._advance(improved, rows[better], last=left == 0)
            if not better.all():
                going[~better] = self._retreat(rows[~better])
            rows = rows[going]
            if len(rows) <= (self.stragglers if iterations - left > PATIENCE else 0):
                return

    def _merit(self, linear: Linear, units: Units, rows: np.ndarray) -> np.ndarray:
        residual = natural_residual(linear.w, linear.values, units, (self.box[0][rows], self.box[1][rows]))
        return np.linalg.norm(np.where(units.flat, 0.0, residual), axis=1)

    def _advance(self, linear: Linear, rows: np.ndarray, last: bool) -> np.ndarray:
        """Take a new step from each accepted point. Says which rows go on."""
        roots, w, units, actions = self.roots, linear.w, linear.units, self.system.actions
        box = (self.box[0][rows], self.box[1][rows])
        found = newton_step(linear, box)
        step = found.target - w
        distance = np.abs(step)
        size = (distance / units.lengths).max(axis=1)
        own_size, extras = np.abs(w), self.system.extras
        own_size[:, actions.stop :] = units.lengths[:, actions.stop :]
        own_size[:, extras] *= w[:, extras] != 0  # at 0 their length is a mere guess
        exact = (distance <= EXACT_STEP * own_size + NEGLIGIBLE**2).all(axis=1)
        small = (distance <= NOISY_STEP * units.lengths + NEGLIGIBLE).all(axis=1)
        noise = (distance <= EXACT_STEP * own_size) | (
            distance <= NEGLIGIBLE * units.lengths.max(axis=1, keepdims=True)
        )
        ratio = step / self.step[rows]
        shrinking = ((np.abs(ratio) < 0.95) & ~noise).any(axis=1) | ~self.step[rows].any(axis=1)
        if w.shape[1] > FEW_UNKNOWNS:  # among many noisy steps, some always shrink
            shrinking &= size < 0.95 * roots.error[rows]
        # F may jump on a bound, so one that has only just been reached is looked at first.
        arriving = (((found.target == box[0]) | (found.target == box[1])) & (step != 0))[:, actions].any(axis=1)
        done = found.solved & ~(arriving & ~self.arrived[rows]) & (exact | (small & (~shrinking | last)))

        self.arrived[rows] = arriving & small
        roots.w[rows] = np.where(done[:, None], _tidied(found.target, distance, box), w)
        roots.converged[rows], roots.regular[rows] = done, found.regular
        roots.error[rows] = np.where(done, np.minimum(size, distance.max(axis=1) / NOISY_STEP), size)
        roots.flat[rows] = units.flat[:, actions].any(axis=1)

        # At a multiple root the steps shrink by a steady ratio, and their sum is taken in one leap (Aitken).
        steady = (ratio > 0.4) & (ratio < 0.97) & (np.abs(ratio - self.ratio[rows]) < 0.02 * (1 - ratio))
        self.trial[rows] = np.clip(np.where(steady, w + step / (1 - ratio), found.target), *box)
        self.target[rows], self.step[rows], self.ratio[rows] = found.target, step, ratio
        self.leaping[rows], self.fraction[rows], self.failures[rows] = steady.any(axis=1), 1.0, 0
        self.units.lengths[rows], self.units.forces[rows], self.units.flat[rows] = (
            units.lengths,
            units.forces,
            units.flat,
        )
        self.merit[rows] = np.where(small, np.inf, self._merit(linear, units, rows) * (1 - 1e-6))
        lost = ~np.isfinite(size) | (np.abs(w[:, actions]).max(axis=1) > FARTHEST) | (exact & ~found.solved)
        self.unsolved[rows] = np.where(found.solved, 0, self.unsolved[rows] + 1)
        self.drifting[rows] = np.where(np.abs(np.abs(ratio).min(axis=1) - 1) < 0.08, self.drifting[rows] + 1, 0)
        lost |= (self.unsolved[rows] > FAILURES) | ((self.drifting[rows] > 3) & (self.stragglers > 0))
        roots.converged[rows[lost]] = False
        return ~done & ~lost

    def _retreat(self, rows: np.ndarray) -> np.ndarray:
        """Shorten each rejected step, at once to the point's own size if it was far longer."""
        shorter = np.minimum(0.3 * self.fraction[rows], 3 / self.roots.error[rows])
        self.fraction[rows] = fraction = np.where(self.leaping[rows], 1.0, shorter)
        self.trial[rows] = self.target[rows] - (1 - fraction[:, None]) * self.step[rows]
        self.ratio[rows], self.leaping[rows] = 0.0, False
        self.failures[rows] += 1
        return self.failures[rows] <= FAILURES


def _tidied(w: np.ndarray, last_step: np.ndarray, box: Box) -> np.ndarray:
    """What is smaller than its own uncertainty is 0."""
    return np.clip(np.where(np.abs(w) <= 30 * last_step, 0.0, w), *box)
