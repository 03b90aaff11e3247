"""Starts for games on simplices, from complementary pivoting (Lemke 1965).

Newton's guesses of a support seldom settle in a large matrix game. Lemke's path always ends, at an equilibrium of the
game's linearisation: the game itself, where costs are bilinear or quadratic.
"""

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import is_dense, linearise
from gamedsl.equilibria.finding.starts import feasible, first_start

PATHS = 40
FIRST_PIVOTS, GROWTH = 200, 1.25
PIVOT_WORK = 5_000_000_000  # entries of the tableau updated, on all paths
ENOUGH_WORK = PIVOT_WORK / 100  # once some path has ended
TIE_BREAK = 1e-9


def pivoted_starts(system: System, rng: np.random.Generator) -> np.ndarray:
    """Rows of w. There are none unless every action is a simplex, and nothing else constrains them."""
    model, size = system.model, system.model.size
    if system.size > system.sums.stop or not all(action.simplex for action in model.actions) or not is_dense(system):
        return np.zeros((0, system.size))
    matrix, constant = _complementarity(system)
    ends, spent = list[np.ndarray](), 0
    for path in range(PATHS if np.isfinite(matrix).all() else 0):
        # Each path begins at the best replies to one pure profile (van den Elzen and Talman 1999).
        prior = np.concatenate([rng.choice(sets, axis=1) for sets in model.simplices])
        cover = np.append(matrix[:size, prior].sum(axis=1), np.ones(system.simplex_count))
        # Paths differ vastly in length, so the first ones are cut short.
        most = int(min(FIRST_PIVOTS * GROWTH**path, (PIVOT_WORK - spent) / matrix.size))
        end, pivots = lemke(matrix, constant + TIE_BREAK * rng.random(len(matrix)), cover, most)
        ends, spent = ends + ([] if end is None else [end[:size]]), spent + pivots * matrix.size
        if spent >= (ENOUGH_WORK if ends else PIVOT_WORK - matrix.size):
            break
    return _priced(system, feasible(model, np.reshape(ends, (-1, size)), model.bounds()))


def _priced(system: System, z: np.ndarray) -> np.ndarray:
    """Each simplex's multiplier is minus the slope of what is played. Without it, Newton would lose the support."""
    w = system.lifted(z)
    if len(w):
        slopes = linearise(system, w).values[:, system.actions]
        w[:, system.sums] = -(z * slopes) @ np.eye(system.simplex_count)[system.simplex_of]
    return w


def _complementarity(system: System) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities x and least costs v with C x − Eᵀv >= 0 and E x − 1 >= 0, where E sums over each simplex.

    On the simplices a constant can be added to C. With C positive, every path ends, and ends with E x = 1.
    """
    z, count = first_start(system.model, system.model.bounds()), system.simplex_count
    linear = linearise(system, system.lifted(z[None]))
    slopes, sums = linear.dense()[0, system.actions, system.actions], np.eye(count)[:, system.simplex_of]
    costs = slopes + (linear.values[0, system.actions] - slopes @ z)[:, None] / count
    for mine in sums.astype(bool):
        costs[mine] = 1 + (costs[mine] - costs[mine].min()) / (np.ptp(costs[mine]) or 1.0)
    return np.block([[costs, -sums.T], [sums, np.zeros((count, count))]]), np.repeat([0.0, -1.0], [len(z), count])


def lemke(matrix: np.ndarray, constant: np.ndarray, cover: np.ndarray, most: int) -> tuple[np.ndarray | None, int]:
    """An x >= 0 for which y = M x + q >= 0 and x·y = 0, or None after `most` pivots; and the pivots taken.

    The path follows y = M x + q + t·cover from a large t down to 0. Variables are numbered x, then y, then t.
    """
    size = len(constant)
    # Each row gives one basic variable in terms of the others, and of 1.
    tableau = np.column_stack([matrix, cover, constant])
    basic, column_of = np.arange(size, 2 * size), {k: k for k in range(size)}
    row, column, entering = int(np.argmin(constant / cover)), size, 2 * size
    for pivots in range(1, most + 1):
        leaving, basic[row] = int(basic[row]), entering
        solved, factors = -tableau[row] / tableau[row, column], tableau[:, column].copy()
        solved[column], tableau[:, column] = 1 / factors[row], 0.0
        tableau += np.outer(factors, solved)
        tableau[row], column_of[leaving] = solved, column
        if leaving == 2 * size:
            values = np.zeros(2 * size)
            values[basic] = tableau[:, -1]
            return values[:size], pivots
        entering = (leaving + size) % (2 * size)
        column = column_of[entering]
        if not len(falling := np.flatnonzero(tableau[:, column] < -1e-12)):
            return None, pivots
        row = falling[np.argmin(tableau[falling, -1] / -tableau[falling, column])]
    return None, most
