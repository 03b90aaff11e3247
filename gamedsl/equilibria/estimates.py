"""Points of a game whose expectations are inexact: placed as well as the draws allow, and with their likely error."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from gamedsl.compiler.lower import DRAWS, WEIGHTS, Params
from gamedsl.compiler.sampling import expectation
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.found import Found
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging.judge import described
from gamedsl.equilibria.nonsmooth.soften import WIDTHS
from gamedsl.equilibria.solution import Point, Solution

Numbers = dict[str, Any]

NUMBERS = ("w", "z", "actions", "objectives", "reports", "multipliers")  # the fields of a point that a rule moves
MOST_DRAWS, MOST_DRAWN, MOST_WORK = 2**16, 4_000_000, 20_000_000  # in the rule that places the points
NEARBY = 0.25  # of the actions' size: Newton that goes further has found another point
SMOOTHED = " Kinks and jumps that move with a draw were smoothed, and the smoothing extrapolated to 0."


def with_error_estimates(system: System, solution: Solution) -> Solution:
    """Each point is solved again under a second rule. Nothing is proved about a game that is only approximated."""
    if system.expectation.exact:
        return solution
    model, points = system.model, solution.points
    note = f"Expectations are estimated by {system.expectation.method}." + SMOOTHED * (WIDTHS in model.params)
    if points:
        rule, check = _rules(system)
        w = np.array([point.w for point in points])
        best, other = _unbiased(system, w, rule, widening=1), _unbiased(system, w, check, widening=2)
        points = tuple(_placed(system, *each) for each in zip(points, best, other, strict=True))
        if shifts := [np.abs(one["z"] - point.z).max() for point, one in zip(points, other, strict=True) if one]:
            note += f" A second rule moves the actions by up to {max(shifts):.1g}."
    coverage = replace(solution.coverage, complete=False)
    return replace(solution, points=points, coverage=coverage, notes=(*solution.notes, note))


def _rules(system: System) -> tuple[Params, Params]:
    """A search tries thousands of points. The few that it finds can afford many more draws."""
    draws = len(system.params[WEIGHTS])
    if system.expectation.method == "quasi-random samples" and not system.extras_block:
        drawn = sum(values.size for values in system.params[DRAWS].values())
        room = min(MOST_DRAWS / draws, MOST_DRAWN / drawn, MOST_WORK / (system.work * system.size))
        draws <<= max(int(np.log2(room)), 0)
    rule, check = (expectation(system.model, check=check, count=draws).params for check in (False, True))
    return rule, check


def _placed(system: System, point: Point, best: Numbers | None, other: Numbers | None) -> Point:
    """Where Newton does not settle, the point stays where the search left it, and its error is unknown."""
    if best:
        w = np.clip(best["w"], *system.box)
        z = w[system.actions]
        best.update(w=w, z=z, actions=system.model.unflatten(z))
        point = replace(point, **best)
    error = {
        group: {name: np.abs(value - (other[group][name] if other else np.nan)) for name, value in values.items()}
        for group, values in (("actions", point.actions), ("objectives", point.objectives))
    }
    return replace(point, proved=False, expectation_error=error)


def _unbiased(system: System, w: np.ndarray, rule: Params, widening: float) -> list[Numbers | None]:
    """Softened kinks move everything by a multiple of their widths squared, so two widths cancel it (Richardson)."""
    if WIDTHS not in rule:
        return _solved(system.under(rule), w)
    widths = widening * rule[WIDTHS]
    wide, narrow = (_solved(system.under({**rule, WIDTHS: share * widths}), w) for share in (1, 0.5))
    return [
        jax.tree.map(lambda far, near: near + (near - far) / 3, *pair) if all(pair) else None
        for pair in zip(wide, narrow, strict=True)
    ]


def _solved(system: System, w: np.ndarray) -> list[Numbers | None]:
    """The solution beside each row, where there is one."""
    roots, z = newton(system, w), w[:, system.actions]
    stays = roots.converged & (np.abs(roots.w[:, system.actions] - z) <= NEARBY * reach(system, z)).all(axis=1)
    found = Found(system, roots.w, roots.error, roots.regular, roots.error).take(stays)
    numbers = ({name: getattr(point, name) for name in NUMBERS} for point in described(system, found))
    return [next(numbers) if stayed else None for stayed in stays]
