"""Uniqueness in one large family whose members affect each other through sums alone, in time linear in its size."""

from functools import lru_cache

import numpy as np

from gamedsl.model.deviate import is_member_first
from gamedsl.model.sums import LARGE_FAMILY
from gamedsl.model.terms import ONE, Term, broadcast, leaf, rewrite, take, variable, walk
from gamedsl.proofs.convexity import Problem, at_rest, derivative, direction, unit_seed
from gamedsl.proofs.elementary import power, sqrt
from gamedsl.proofs.interval import VOID, Interval, definiteness, point, total
from gamedsl.proofs.tangents import is_entrywise

SHARES = np.array([0.001, 0.5, 0.999])  # of the members' own curvature, spent on the differences between them


def reason_by_aggregates(problems: list[Problem], is_box: bool) -> str | None:
    problem, actions = problems[0], problems[0].model.actions
    index = problem.role.index
    if len(problems) > 1 or len(actions) > 1 or index is None or index.size <= LARGE_FAMILY:
        return None
    if not is_member_first(actions[0], problem.role):
        return None
    action = leaf("action", actions[0].name, actions[0].shape)
    gradient, mine = at_rest(problem.slope(problem.cost)), take(action, variable(index))
    if (sums := _sums(gradient, mine)) is None:
        return None
    if not mine.shape:
        return _for_numbers(problem, gradient, mine, sums, is_box)
    return "strong monotonicity" if _for_arrays(problem, gradient, mine, sums) else None


def without(term: Term, parts: set[Term]) -> Term:
    return rewrite(term, lambda part: broadcast(ONE, part.shape) if part in parts else None)


@lru_cache(maxsize=64)
def _sums(gradient: Term, mine: Term) -> list[Term] | None:
    """The sums over members through which alone the gradient depends on the others."""
    sums = [part for part in walk(gradient) if part.op == "sum" and not part.free and part.names("action")]
    if without(gradient, {mine, *sums}).names("action"):
        return None
    return sums if all(_is_by_member(part.args[0], mine.args[0]) for part in sums) else None


def _is_by_member(array: Term, action: Term) -> bool:
    if array.shape != action.shape:
        return False
    if array.op == "table" and array.detail.first == 1:
        return not without(array, {take(action, variable(array.detail))}).names("action")
    return is_entrywise(array, action)


def _for_numbers(problem: Problem, gradient: Term, mine: Term, sums: list[Term], is_box: bool) -> str | None:
    """For J = diag(d) + u wᵀ, each principal minor is Π d_i · (1 + Σ u_i w_i / d_i)."""
    action, count = mine.args[0], problem.role.count

    def partial(moved: Term) -> Interval:
        seeds = tuple((part, ONE if part == moved else None) for part in (mine, *sums))
        return problem.ranges.of(derivative(gradient, seeds), problem.role.indices)

    d, w = partial(mine), point(np.ones(count))
    all_move = ((action, broadcast(ONE, action.shape)),)
    weights = [problem.ranges.of(derivative(part.args[0], all_move)) for part in sums]
    if len(sums) == 1:
        w = weights[0]
    elif not all(np.all((weight.lo == 1) & (weight.hi == 1)) for weight in weights):
        return None
    u = sum(map(partial, sums), point(np.zeros(count)))
    if not np.all(d.lo > 0):
        return None
    inverse = point(d.lo).reciprocal()
    # The least eigenvalue of the symmetric part of a bᵀ is (a·b − |a||b|)/2.
    lengths = sqrt(total(power(u, 2) * inverse, 0) * total(power(w, 2) * inverse, 0))
    if (total(u * w * inverse, 0) - lengths).lo > -2:
        return "strong monotonicity"
    worst_minor = total(point(np.minimum((u * w * inverse).lo, 0.0)), 0)
    return "the signs of the Jacobian's minors" if is_box and worst_minor.lo > -1 else None


def _for_arrays(problem: Problem, gradient: Term, mine: Term, sums: list[Term]) -> bool:
    """With s = Σ v_i, vᵀJv is Σ v_iᵀD_i v_i + sᵀU s + Σ v_iᵀE_i s, where E_i is what sets member i apart."""
    if not sums or not all(_is_plain_total(part, mine.args[0]) for part in sums):
        return False
    rows, columns = direction(1, problem.width), direction(2, problem.width)
    seed = unit_seed(np.arange(mine.size, dtype=float).reshape(mine.shape), columns)

    def block(moved: list[Term]) -> Interval:
        rate = derivative(gradient, tuple((part, seed if part in moved else None) for part in (mine, *sums)))
        return problem.ranges.of(rate, (*problem.role.indices, rows, columns))

    own, shared = block([mine]), block(sums)
    least = definiteness(own)
    if not np.all(least > 0) or np.any(own.grade == VOID) or np.any(shared.grade == VOID):
        return False
    inverse, common = point(least).reciprocal(), point(shared.centred()[0].mean(axis=0))
    apart = total(power(shared - common, 2), (1, 2))
    spent, kept = point(SHARES), point(1 - SHARES - 1e-9)
    margins = point(definiteness(common)) - total(apart * inverse, 0) / (point(4.0) * spent) + kept / total(inverse, 0)
    return bool(np.any(margins.lo > 0))


def _is_plain_total(part: Term, action: Term) -> bool:
    array = part.args[0]
    is_table = array.op == "table" and array.args[0] == take(action, variable(array.detail))
    return part.detail == (0,) and (array == action or is_table)
