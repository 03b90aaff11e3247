"""Proofs that at most one point meets the first-order conditions.

With J the Jacobian of the players' own gradients, that holds on any convex set if J + Jᵀ is positive definite (Rosen
1965), and on a box if J is a P-matrix (Moré and Rheinboldt 1973).
"""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from gamedsl.model.deviate import is_member_first
from gamedsl.model.game import Inequality, Model
from gamedsl.model.sums import LARGE_FAMILY
from gamedsl.model.terms import ONE, Term, broadcast, leaf, rewrite, take, unnamed, variable, walk
from gamedsl.proofs.convexity import Problem, at_rest, derivative, direction, is_regular, unit_seeds
from gamedsl.proofs.curvature import AFFINE, Rules
from gamedsl.proofs.elementary import power, sqrt
from gamedsl.proofs.interval import EPSILON, VOID, Interval, definiteness, point, total
from gamedsl.proofs.ranges import OutOfReach
from gamedsl.proofs.tangents import is_entrywise

MOST_DENSE = 700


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
            return _by_aggregate(problems, is_box) or _by_dense_jacobian(model, problems, is_box)
    return None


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
    return all(is_member_first(action, role) for action in actions) and not _without(row.gap, mine).names("action")


def _without(term: Term, parts: set[Term]) -> Term:
    return rewrite(term, lambda part: broadcast(ONE, part.shape) if part in parts else None)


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


@lru_cache(maxsize=64)
def _aggregates(gradient: Term, action: Term, mine: Term) -> list[tuple[Term, Term]] | None:
    """The sums over members through which alone the gradient depends on the others, each with its own gradient."""
    sums = [part for part in walk(gradient) if part.op == "sum" and not part.free and part.names("action")]
    if _without(gradient, {mine, *sums}).names("action") or not all(_is_by_member(s.args[0], action) for s in sums):
        return None
    return [(part, derivative(part.args[0], ((action, broadcast(ONE, action.shape)),))) for part in sums]


def _is_by_member(array: Term, action: Term) -> bool:
    if array.shape != action.shape:
        return False
    if array.op == "table" and array.detail.first == 1:
        return not _without(array, {take(action, variable(array.detail))}).names("action")
    return is_entrywise(array, action)


def _by_aggregate(problems: list[Problem], is_box: bool) -> str | None:
    """For J = diag(d) + u wᵀ, each principal minor is Π d_i · (1 + Σ u_i w_i / d_i)."""
    problem, model = problems[0], problems[0].model
    index, declared = problem.role.index, model.actions[0]
    if len(problems) > 1 or index is None or index.size <= LARGE_FAMILY or model.size != index.size:
        return None
    if declared.shape != (index.size,) or np.any(declared.owners != np.arange(index.size)):
        return None
    action = leaf("action", declared.name, declared.shape)
    gradient, mine = at_rest(problem.slope(problem.cost)), take(action, variable(index))
    if (sums := _aggregates(gradient, action, mine)) is None:
        return None

    def partial(moved: Term) -> Interval:
        seeds = tuple((part, ONE if part == moved else None) for part in (mine, *(part for part, _ in sums)))
        return problem.ranges.of(derivative(gradient, seeds), (index,))

    d, w = partial(mine), point(np.ones(index.size))
    weights = [problem.ranges.of(weight) for _, weight in sums]
    if len(sums) == 1:
        w = weights[0]
    elif not all(np.all((weight.lo == 1) & (weight.hi == 1)) for weight in weights):
        return None
    u = sum((partial(part) for part, _ in sums), point(np.zeros(index.size)))
    if not np.all(d.lo > 0):
        return None
    inverse = point(d.lo).reciprocal()
    # The least eigenvalue of the symmetric part of a bᵀ is (a·b − |a||b|)/2.
    lengths = sqrt(total(power(u, 2) * inverse, 0) * total(power(w, 2) * inverse, 0))
    if (total(u * w * inverse, 0) - lengths).lo > -2:
        return "strong monotonicity"
    worst_minor = total(point(np.minimum((u * w * inverse).lo, 0.0)), 0)
    return "the signs of the Jacobian's minors" if is_box and worst_minor.lo > -1 else None


def _by_dense_jacobian(model: Model, problems: list[Problem], is_box: bool) -> str | None:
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
    if not np.all(np.diag(lo) > 0) or any(row.holder is None for c in model.constraints for row in c.inequalities):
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
