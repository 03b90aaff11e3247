"""A slower way towards equilibria, for starts from which Newton fails or finds only saddles.

It takes implicit steps along the learning flow, ever longer (pseudo-transient continuation; Kelley and Keyes 1998), and
keeps off the bounds by a shrinking barrier, as a primal-dual interior point method does. So it leaves unstable points,
crosses flat regions, and needs no guess of the active set.
"""

from typing import NamedTuple

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.steps import solve_free

SIGNS = np.array([1.0, -1.0])[:, None]  # for the lower and the upper bounds
LONGEST_MOVE = 3.0  # in units
ARRIVED = 1e-5  # a move so short leaves the rest to Newton
JAMMED = 1e-7
BALANCED = 1e-9
TOLERANCE = 1e-6


class _Travellers(NamedTuple):
    """One row for each start that is still on its way."""

    w: np.ndarray
    safe: np.ndarray  # the last point at which the conditions were defined
    duals: np.ndarray  # the forces of the lower and the upper bounds
    fraction: np.ndarray  # of the last step, as far as it was taken
    first_lengths: np.ndarray
    stakes: np.ndarray  # the scale of the barrier


@np.errstate(all="ignore")
def flow(system: System, starts: np.ndarray, paces: np.ndarray, iterations: int = 70) -> np.ndarray:
    """Rows of w near which Newton is worth trying again. Each row's damping shrinks by its pace at each step."""
    lower, upper = system.box
    margin = np.minimum(0.2 * linearise(system, starts).units.lengths, 0.05 * (upper - lower))
    w = np.clip(starts, lower + margin, upper - margin)
    units = linearise(system, w).units
    stakes, (is_bounded, gaps) = (units.forces * units.lengths)[:, None], _gaps(system, w)
    state = _Travellers(w, w, np.where(is_bounded, stakes / gaps, 0.0), np.ones((len(w), 1)), units.lengths, stakes)
    ends, rows = w.copy(), np.arange(len(w))
    for iteration in range(iterations):
        state, has_arrived = _advanced(system, state, damping=2 * paces[rows, None] ** iteration)
        ends[rows] = state.safe
        rows, state = rows[~has_arrived], _Travellers(*(part[~has_arrived] for part in state))
        if system.allowance < 0 or not len(rows):
            break
    return ends


def _gaps(system: System, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which bounds have a barrier, and each row's distance from them."""
    ends = np.array(system.box)
    is_bounded = np.isfinite(ends) & (ends[0] < ends[1])
    return is_bounded, np.where(is_bounded, np.maximum(SIGNS * (w[:, None] - ends), 1e-300), 1.0)


def _advanced(system: System, state: _Travellers, damping: np.ndarray) -> tuple[_Travellers, np.ndarray]:
    w, duals, linear = state.w, state.duals, linearise(system, state.w)
    is_usable = (linear.defined & np.isfinite(linear.values).all(axis=1))[:, None]
    units = linear.units_for(np.maximum(linear.units.lengths, 0.1 * state.first_lengths))
    is_bounded, gaps = _gaps(system, w)

    # The barrier may not fall ahead of the imbalance of forces, or the steps jam against the bounds.
    level = (gaps * duals / state.stakes).sum(axis=(1, 2))[:, None] / max(is_bounded.sum(), 1)
    imbalance = np.abs(np.nan_to_num((linear.values - (SIGNS * duals).sum(axis=1)) / units.forces)).clip(max=1)
    level = np.maximum((0.1 + 0.6 * (1 - state.fraction) ** 2) * level, imbalance.mean(axis=1, keepdims=True))
    push = is_bounded * np.maximum(level, 1e-14)[:, None] * state.stakes / gaps

    shift = damping + (duals / gaps).sum(axis=1) * units.lengths / units.forces
    right = np.where(is_usable, (SIGNS * push).sum(axis=1) - linear.values, 0.0) / units.forces
    move = solve_free(linear, units, is_usable & (system.box[0] < system.box[1]), right, shift, TOLERANCE)[0]
    step = move * units.lengths
    dual_step = push - duals - duals / gaps * SIGNS * step[:, None]

    closing = np.where(is_bounded, np.maximum(-SIGNS * step[:, None] / gaps, -dual_step / duals), 0.0).max(axis=(1, 2))
    length = np.abs(move).max(axis=1)
    fraction = 1 / np.maximum(np.maximum(closing / 0.99, length / LONGEST_MOVE), 1.0)[:, None]
    state = state._replace(
        w=np.where(is_usable, w + fraction * step, (w + state.safe) / 2),
        safe=np.where(is_usable, w, state.safe),
        duals=np.where(is_usable[:, None], duals + fraction[:, None] * dual_step, duals),
        fraction=fraction,
    )
    is_moving = (length > ARRIVED) & (fraction[:, 0] * length > JAMMED) & (level + damping**2 > BALANCED)[:, 0]
    return state, is_usable[:, 0] & ~is_moving
