"""How long the next step along a curve is.

Steps slow down where a quantity heads for zero, so that none can dip below it and return unseen.
"""

import numpy as np

from gamedsl.sweep.curves import SLACK, Node, Place
from gamedsl.sweep.events import STRAIGHT, climb

FIRST_STEP, LONGEST_STEP, CAREFUL_STEP = 0.0093, 0.041, 2.3e-4
DAMPED_STRIDE = 3  # times the longest step, where every direction plainly attracts
PAST_ZERO = 1.37  # how far a step goes, against the distance at which a quantity is due to vanish


def next_length(start: Node, end: Node, length: float) -> float:
    growth = 2 if end.cosine(start.tangent) > np.sqrt(STRAIGHT) else 1
    return min(growth * length, short_of_bifurcations(start, end), _short_of_bounds(start, end))


def first_length(origin: Node, near: Place, allowed: float) -> float:
    """After a bound. A damped family keeps the pace that it was `allowed` before, since one member changes little."""
    return min(allowed, _short_of_bounds(origin, near)) if origin.damping else FIRST_STEP


def short_of_bifurcations(start: Node, end: Node) -> float:
    steps_left = min(
        _steps_to_zero(start.real_parts, end.real_parts),
        _steps_to_zero(np.array([climb(start)]), np.array([climb(end)])),
    )
    if start.damping and end.damping and (share := end.family.softening(start, end)):
        steps_left = min(steps_left, 1 / share)  # the direction that will give way need not be the weakest yet
    # Where many unknowns move together, a long step changes each only a little.
    fastest = min(1, 2 * np.abs(end.tangent / end.scale).max())
    return min(LONGEST_STEP / fastest * (DAMPED_STRIDE if end.damping else 1), _past(start, end, steps_left))


def _short_of_bounds(start: Place, end: Place) -> float:
    clear = end.margins > SLACK
    return _past(start, end, _steps_to_zero(start.margins[clear], end.margins[clear]))


def _past(start: Place, end: Place, steps: float) -> float:
    return max(CAREFUL_STEP, PAST_ZERO * end.length(end.y - start.y) * steps)


def _steps_to_zero(before: np.ndarray, after: np.ndarray) -> float:
    """For the first of these quantities, if each goes on as in the last step."""
    if len(before) != len(after):
        return np.inf
    closing = np.isfinite(before) & (np.sign(before) * np.sign(after) > 0) & (np.abs(after) < np.abs(before))
    return (after[closing] / (before[closing] - after[closing])).min(initial=np.inf)
