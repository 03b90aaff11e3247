"""A slower way towards equilibria, for starts from which Newton fails or finds only saddles.

It takes implicit steps along the learning flow, ever longer (pseudo-transient continuation; Kelley and Keyes 1998), and
keeps off the bounds by a shrinking barrier, as a primal-dual interior point method does. So it leaves unstable points,
crosses flat regions, and needs no guess of the active set.
"""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.steps import solve_free

SIGNS = np.array([1.0, -1.0])[:, None, None]  # for the lower and the upper bounds


@np.errstate(all="ignore")
def flow(system: System, starts: np.ndarray, paces: np.ndarray, iterations: int = 70) -> np.ndarray:
    """Rows of w near which Newton is worth trying again. Each row's damping shrinks by its pace at each step."""
    lower, upper = system.box
    free = np.broadcast_to(lower < upper, starts.shape)
    ends = np.array([lower, upper])[:, None, :]
    bounded = np.isfinite(ends) & free
    margin = np.minimum(0.2 * linearise(system, starts).units.lengths, 0.05 * (upper - lower))
    w = before = np.clip(starts, lower + margin, upper - margin)
    first = linearise(system, w).units
    stakes = first.forces * first.lengths
    duals = np.where(bounded, stakes / (SIGNS * (w - ends)), 0.0)
    fraction = np.ones((len(w), 1))
    for iteration in range(iterations):
        linear = linearise(system, w)
        usable = (linear.defined & np.isfinite(linear.values).all(axis=1))[:, None]
        units = linear.units_for(np.maximum(linear.units.lengths, 0.1 * first.lengths))
        gaps = np.where(bounded, np.maximum(SIGNS * (w - ends), 1e-300), 1.0)
        damping = 2 * paces[:, None] ** iteration
        level = (gaps * duals / stakes).sum(axis=(0, 2)) / np.maximum(bounded.sum(axis=(0, 2)), 1)
        # The barrier may not fall ahead of the imbalance of forces, or the steps jam against the bounds.
        imbalance = np.abs(np.nan_to_num((linear.values - (SIGNS * duals).sum(axis=0)) / units.forces)).clip(max=1)
        level = np.maximum((0.1 + 0.6 * (1 - fraction) ** 2) * level[:, None], imbalance.mean(axis=1, keepdims=True))
        push = bounded * np.maximum(level, 1e-14) * stakes / gaps
        shift = damping + (duals / gaps).sum(axis=0) * units.lengths / units.forces
        right = np.where(usable, (SIGNS * push).sum(axis=0) - linear.values, 0.0) / units.forces
        move = solve_free(linear, units, free & usable, right, shift)[0]
        step = move * units.lengths
        dual_step = push - duals - duals / gaps * SIGNS * step
        closing = np.where(bounded, np.maximum(-SIGNS * step / gaps, -dual_step / duals), 0.0).max(axis=(0, 2))
        fraction = 1 / np.maximum(np.maximum(closing / 0.99, np.abs(move).max(axis=1) / 3), 1.0)[:, None]
        duals = np.where(usable, duals + fraction * dual_step, duals)
        w, before = np.where(usable, w + fraction * step, (w + before) / 2), np.where(usable, w, before)
        if system.allowance < 0 or (not (fraction * np.abs(move) > 1e-7).any() and usable.all()):
            break
    return before
