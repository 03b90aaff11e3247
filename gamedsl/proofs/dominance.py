"""Uniqueness where each player's own curvature outweighs the pull of all the others, as on a sparse or weak network.

Give each player a radius r. Between two solutions, take the player whose move is longest in radii. Its own curvature
must be undone by the others' moves, which are no longer in theirs; so none can differ if that is always too little
(Facchinei and Pang's P-matrix condition). The pull is enclosed as a Jacobian-vector product, with no matrix.
"""

import numpy as np

from gamedsl.model.game import Model
from gamedsl.model.terms import Term, leaf, walk
from gamedsl.proofs.convexity import Problem, at_rest, derivative, direction
from gamedsl.proofs.elementary import power, sqrt
from gamedsl.proofs.interval import VOID, Interval, point, total
from gamedsl.proofs.ranges import Ranges

MOST_ROUNDS = 40
ROUNDS_WORK = 3e7  # entries enclosed


def own_curvature_dominates(model: Model, problems: list[Problem]) -> bool:
    """For players whose feasible sets do not depend on each other."""
    curvatures = np.concatenate([problem.least_curvature(problem.cost) for problem in problems])
    if not np.all(curvatures > 0):
        return False
    seeds = tuple((leaf("action", a.name, a.shape), leaf("input", a.name, a.shape)) for a in model.actions)
    pulls = [at_rest(derivative(problem.slope(problem.cost), seeds)) for problem in problems]
    ranges, radii = problems[0].ranges, np.ones(model.player_count)
    work = sum(part.entries for part in walk(*pulls) if part.names("input"))
    for _ in range(int(np.clip(ROUNDS_WORK / (work + 1), 1, MOST_ROUNDS))):
        ranges.give("input", model.unflatten(Interval(-radii[model.owners], radii[model.owners])))
        sizes = np.concatenate([_size(pull, problem, ranges) for pull, problem in zip(pulls, problems, strict=True)])
        yields = (point(sizes) / point(curvatures)).hi
        if np.all(yields < radii):
            return True
        if not np.isfinite(yields).all() or np.all(yields >= radii):
            return False
        radii = 1 + yields  # the Neumann series, which converges exactly if some radii will do
    return False


def _size(pull: Term, problem: Problem, ranges: Ranges) -> np.ndarray:
    """For each member, a bound on the length of the pull."""
    entries = ranges.of(pull, (*problem.role.indices, direction(1, problem.width))).reshape((problem.role.count, -1))
    return sqrt(total(power(entries, 2), 1)).hi if np.all(entries.grade < VOID) else np.full(problem.role.count, np.inf)
