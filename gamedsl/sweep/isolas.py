"""A search in which the param is one more unknown, for closed branches so small that no sample meets them.

With one unknown too many, Newton's method takes the shortest step that solves its linearisation (Ben-Israel 1966).
Near a small closed branch the residual has a valley, and such steps run down it.
"""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.sweep.axes import Grid
from gamedsl.sweep.cells import varied_params
from gamedsl.sweep.roots import cell_starts

ITERATIONS = 30
DIFFERENCE = 1e-7  # of the range: a rough slope in the param is enough, since the roots are polished without it


@np.errstate(all="ignore")
def anywhere(system: System, grid: Grid, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some values of the param within its range, and a regular root at each."""
    low, high = grid.axes[0].values[[0, -1]]
    count, span = start_budget(system) // 2, high - low
    t, w = np.linspace(low, high, count), cell_starts(system, np.zeros(1, int), count, seed + 2)
    for _ in range(ITERATIONS):
        varied = varied_params(system.model, grid, t[:, None])
        lower, upper = system.row_bounds(varied, count)
        here = linearise(system, w := np.clip(w, lower, upper), varied)
        ahead = linearise(system, w, varied_params(system.model, grid, t[:, None] + DIFFERENCE * span))
        lengths, forces = here.units.lengths, here.units.forces
        free = ~(((w == lower) & (here.values > 0)) | ((w == upper) & (here.values < 0)))
        slopes = [here.dense() * (free * lengths)[:, None], (ahead.values - here.values)[..., None] / DIFFERENCE]
        matrix = np.concatenate(slopes, axis=2) * (free / forces)[..., None]
        inverse = np.linalg.pinv(np.where(np.isfinite(matrix), matrix, 0.0))
        step = np.nan_to_num(np.einsum("bij,bj->bi", inverse, free * here.values / forces))
        step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        w, t = w - step[:, :-1] * lengths, np.clip(t - step[:, -1] * span, low, high)
        if np.quantile(np.abs(step).max(axis=1), 0.98) < 1e-9:
            break
    roots = newton(system, w, varied_params(system.model, grid, t[:, None]), iterations=8)
    kept = roots.converged & roots.regular & ~roots.flat
    return t[kept], roots.w[kept]
