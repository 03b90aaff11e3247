"""A search in which the param is one more unknown, for closed branches so small that no sample meets them.

With one unknown too many, Newton's method takes the shortest step that solves its linearisation (Ben-Israel 1966).
Near a small closed branch the residual has a valley, and such steps run down it.
"""

from typing import NamedTuple

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.equilibria.finding.steps import least_squares
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import varied_params
from gamedsl.sweep.roots import cell_starts

ITERATIONS = 30
DIFFERENCE = 1e-7  # of the range: a rough slope in the param is enough, since the roots are polished without it
ARRIVED = 1e-9
LEAVING = 0.1  # a longer step may overshoot the range and return


class Moved(NamedTuple):
    t: np.ndarray
    w: np.ndarray
    size: np.ndarray  # of the step, in units


@np.errstate(all="ignore")
def anywhere(system: System, grid: Grid, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some values of the param within its range, and a regular root at each."""
    low, high = grid.axes[0].values[[0, -1]]
    count = start_budget(system) // 2
    t, w = np.linspace(low, high, count), cell_starts(system, np.zeros(1, int), count, seed + 2)
    going = np.arange(count)
    for _ in range(ITERATIONS):
        moved = _stepped(system, grid, t[going], w[going])
        t[going], w[going] = moved.t.clip(low, high), moved.w
        # What lies on an end of the range is found there by the first or the last sample.
        leaves = (t[going] != moved.t) & (moved.size < LEAVING)
        if not len(going := going[(moved.size > ARRIVED) & ~leaves]):
            break
    roots = newton(system, w, varied_params(system.model, grid, t[:, None]), iterations=8)
    kept = roots.converged & roots.regular & ~roots.flat
    return t[kept], roots.w[kept]


def _stepped(system: System, grid: Grid, t: np.ndarray, w: np.ndarray) -> Moved:
    span, varied = np.ptp(grid.axes[0].values), varied_params(system.model, grid, t[:, None])
    lower, upper = system.row_bounds(varied, len(t))
    here = linearise(system, w := np.clip(w, lower, upper), varied)
    ahead = linearise(system, w, varied_params(system.model, grid, t[:, None] + DIFFERENCE * span))
    lengths, forces = here.units.lengths, here.units.forces
    free = ~(((w == lower) & (here.values > 0)) | ((w == upper) & (here.values < 0)))
    slopes = [here.dense() * (free * lengths)[:, None], (ahead.values - here.values)[..., None] / DIFFERENCE]
    matrix = np.concatenate(slopes, axis=2) * (free / forces)[..., None]
    matrix[~np.isfinite(matrix)] = 0
    # The shortest step is a sum of the matrix's rows, whose weights solve the normal equations.
    products = matrix @ matrix.mT + ~free[:, None] * np.eye(system.size)
    weights, _ = least_squares(products, np.nan_to_num(free * here.values / forces))
    step = np.nan_to_num(np.einsum("bij,bi->bj", matrix, weights))
    size = np.abs(step).max(axis=1)
    step /= np.maximum(1, size[:, None])
    return Moved(t - step[:, -1] * span, w - step[:, :-1] * lengths, size)
