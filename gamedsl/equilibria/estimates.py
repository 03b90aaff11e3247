"""How far an inexact expectation may have moved each point."""

from dataclasses import replace

import numpy as np

from gamedsl.compiler.lower import WEIGHTS
from gamedsl.compiler.sampling import expectation
from gamedsl.equilibria.conditions import System, first_draws
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.solution import Solution
from gamedsl.results import outcomes


def with_error_estimates(system: System, solution: Solution) -> Solution:
    """Each point is solved again under a second rule. Nothing is proved about a game that is only approximated."""
    if system.expectation.exact:
        return solution
    model, points = system.model, solution.points
    note = f"Expectations are estimated by {system.expectation.method}."
    if points:
        other = first_draws(expectation(model, check=True).params, len(system.params[WEIGHTS]))
        w = np.array([point.w for point in points])
        again = newton(system.under(other), w)
        shifts = np.where(again.converged[:, None], np.abs(again.w - w), np.nan)[:, system.actions]
        values = outcomes(model, again.w[:, system.actions], again.w[:, system.prices], other).objectives
        points = tuple(
            replace(
                point,
                proved=False,
                expectation_error={
                    "actions": model.unflatten(shifts[row]),
                    "objectives": {name: np.abs(values[name][row] - point.objectives[name]) for name in values},
                },
            )
            for row, point in enumerate(points)
        )
        if again.converged.any():
            note += f" A second rule moves the actions by up to {np.nanmax(shifts):.1g}."
    coverage = replace(solution.coverage, complete=False)
    return replace(solution, points=points, coverage=coverage, notes=(*solution.notes, note))
