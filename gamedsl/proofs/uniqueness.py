"""Proofs that at most one point meets the first-order conditions.

With J the Jacobian of the players' own gradients, that holds on any convex set if J + Jᵀ is positive definite (Rosen
1965), and on a box if J is a P-matrix (Moré and Rheinboldt 1973).
"""

from contextlib import suppress

import numpy as np

from gamedsl.model.deviate import is_member_first
from gamedsl.model.game import Inequality, Model
from gamedsl.model.terms import leaf, take, unnamed, variable, walk
from gamedsl.proofs.aggregates import reason_by_aggregates, without
from gamedsl.proofs.convexity import Problem, at_rest, derivative, direction, is_regular, unit_seeds
from gamedsl.proofs.curvature import AFFINE, Rules
from gamedsl.proofs.dominance import own_curvature_dominates
from gamedsl.proofs.interval import EPSILON, VOID, Interval, definiteness, point
from gamedsl.proofs.ranges import OutOfReach

FEW_ACTIONS, MOST_DENSE = 30, 700


def reason_for_uniqueness(model: Model, problems: list[Problem]) -> str | None:
    """Why there is at most one first-order point, for a game whose players are all convex."""
    rows = [row for constraint in model.constraints for row in constraint.inequalities]
    is_box = not (rows or model.simplices or model.randoms)  # a mean of P-matrices need not be one
    with suppress(OutOfReach):
        if not all(_keeps_one_set(row, problems) for row in rows):
            return None
        if _is_zero_sum(model) and all(problem.has_strictly_convex_cost() for problem in problems):
            return "strict convexity in a zero-sum game"
        if all(is_regular(at_rest(problem.cost), problem.ranges) for problem in problems):
            return _by_jacobian(model, problems, is_box, has_shared_rows=any(row.holder is None for row in rows))
    return None


def _by_jacobian(model: Model, problems: list[Problem], is_box: bool, has_shared_rows: bool) -> str | None:
    """The cheapest tests first."""
    with suppress(OutOfReach):
        if reason := reason_by_aggregates(problems, is_box):
            return reason
    with suppress(OutOfReach):
        if model.size > FEW_ACTIONS and not has_shared_rows and own_curvature_dominates(model, problems):
            return "diagonal dominance"
    return _by_dense_jacobian(model, problems, is_box, has_shared_rows)


def _keeps_one_set(row: Inequality, problems: list[Problem]) -> bool:
    """Whether the row is one player's alone, or is shared and jointly convex: then all face one convex set."""
    if any(part.op == "fixed" for part in walk(row.gap)):
        return False
    if row.holder is None:
        curvature = Rules("action", problems[0].ranges.of, lambda *_: False).of(row.gap)
        return curvature == AFFINE if row.equality else curvature.convex
    role = row.holder.role
    problem = next(problem for problem in problems if problem.role is role)
    if role.index is None:
        return row.gap.names("action") <= set(problem.slots)
    actions = [action for action in problem.model.actions if action.name in problem.slots]
    mine = {take(leaf("action", action.name, action.shape), variable(role.index)) for action in actions if action.shape}
    return all(is_member_first(action, role) for action in actions) and not without(row.gap, mine).names("action")


def _is_zero_sum(model: Model) -> bool:
    if len(model.roles) != 2 or model.player_count != 2 or any(part.op == "fixed" for part in walk(*model.objectives)):
        return False
    if any(row.holder is None for constraint in model.constraints for row in constraint.inequalities):
        return False
    cores, sign = [], model.signs[0] * model.signs[1]
    for term in map(unnamed, model.objectives):
        while term.op == "neg":
            term, sign = unnamed(term.args[0]), -sign
        cores.append(term)
    return cores[0] == cores[1] and sign < 0


def _by_dense_jacobian(model: Model, problems: list[Problem], is_box: bool, has_shared_rows: bool) -> str | None:
    if model.size > MOST_DENSE:
        return None
    column = direction(2, model.size)
    seeds = unit_seeds("action", model.unflatten(np.arange(model.size, dtype=float)), column)
    lo, hi = np.empty((2, model.size, model.size))
    for problem in problems:
        role, rows = problem.role, direction(1, problem.width)
        block = problem.ranges.of(
            derivative(at_rest(problem.slope(problem.cost)), seeds), (*role.indices, rows, column)
        )
        if np.any(block.grade == VOID):
            return None
        slots = np.concatenate([slot.ravel() for slot in problem.slots.values()]).astype(int)
        block = block.reshape((role.count, rows.size, column.size))[model.owners[problem.entries] - role.first, slots]
        lo[problem.entries], hi[problem.entries] = block.lo, block.hi
    jacobian = Interval(lo, hi)
    if definiteness(jacobian) > 0:
        return "strong monotonicity"
    if not np.all(np.diag(lo) > 0) or has_shared_rows:
        return None
    # Dividing each player's cost by a number of its own changes no equilibrium.
    sizes = np.bincount(model.owners, np.diag(lo)) / np.bincount(model.owners)
    if definiteness(jacobian / point(sizes[model.owners, None])) > 0:
        return "strong monotonicity"
    return "diagonal dominance" if is_box and _is_dominant(jacobian) else None


def _is_dominant(jacobian: Interval) -> bool:
    """Whether its columns can be scaled so that each diagonal entry outweighs the rest of its row."""
    diagonal = np.diag(jacobian.lo)
    rest = np.where(np.eye(len(diagonal), dtype=bool), 0.0, jacobian.magnitude)
    try:
        scales = np.linalg.solve(np.diag(diagonal) - rest, diagonal)
    except np.linalg.LinAlgError:
        return False
    return bool(np.all((scales > 0) & (diagonal * scales > rest @ scales * (1 + 4 * len(diagonal) * EPSILON))))
