"""Matrix games need no search: all their equilibria are listed exactly, and a continuum by its corners."""

import math
from dataclasses import replace

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.found import Found
from gamedsl.equilibria.finding.merge import spread_out
from gamedsl.equilibria.judging.judge import judged
from gamedsl.equilibria.solution import Coverage, Solution, ranked
from gamedsl.proofs.boxes import Budget
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.matrices import cost_tables, extreme_equilibria, is_matrix_game
from gamedsl.proofs.ranges import CANNOT
from gamedsl.proofs.region import is_unrestricted

WORK = 3e7
MOST_CORNERS = 24


def by_supports(system: System, time_limit: float | None) -> Solution | None:
    """None unless it is a matrix game, and small enough."""
    model = system.model
    if not (is_matrix_game(model) and is_unrestricted(model)):
        return None
    budget, (first, second) = Budget.of(WORK, time_limit), model.actions
    if math.comb(model.size, first.size) > budget.work / 10:  # pairs of supports, of which few are ever visited
        return None
    try:
        row_costs, column_costs = cost_tables(Expansion(model))
        equilibria = extreme_equilibria(row_costs, column_costs, budget)
    except CANNOT:
        return None
    z = np.array([[*row[: first.size], *column[: second.size]] for row, column, _ in equilibria], float)
    # A simplex's multiplier is minus the cost of a best reply.
    least = np.array([[(row_costs @ column).min(), (column_costs @ row).min()] for row, column, _ in equilibria], float)
    w = np.hstack([z, -least[:, [first.simplex, second.simplex]]])
    is_kept = np.array([equilibrium.is_isolated for equilibrium in equilibria])
    found = Found(system, w, np.zeros(len(w)), is_kept.copy(), np.zeros(len(w)))
    corners, notes = np.flatnonzero(~is_kept), list[str]()
    coverage = Coverage.of(model, *model.bounds(), True, method="support enumeration", everywhere=True)
    if len(corners):
        is_kept[corners[spread_out(z[corners], MOST_CORNERS)]] = True
        hull = z[corners].min(axis=0), z[corners].max(axis=0)
        coverage, notes = Coverage.of(model, *model.bounds(), undecided=1, boxes=(hull,)), [_note(len(corners))]
    points = judged(system, found.take(is_kept), np.ones(2, bool))
    return Solution(model, ranked(replace(point, proved=True) for point in points), coverage, tuple(notes))


def _note(corners: int) -> str:
    shown = f"; {MOST_CORNERS} of them are shown" if corners > MOST_CORNERS else ""
    return f"The game is degenerate: its other equilibria are all mixtures of {corners} that are not isolated{shown}."
