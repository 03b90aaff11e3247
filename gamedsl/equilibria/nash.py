"""Nash and generalized Nash games, from first search to judged points."""

from dataclasses import replace

import numpy as np

from gamedsl.equilibria import certify
from gamedsl.equilibria.conflicts import with_conflict
from gamedsl.equilibria.estimates import with_error_estimates
from gamedsl.equilibria.finding.found import Found, including, judged_beside
from gamedsl.equilibria.finding.linearise import is_small
from gamedsl.equilibria.finding.merge import distinct, thinned
from gamedsl.equilibria.finding.replies import reply_starts
from gamedsl.equilibria.finding.search import attractors, start_budget
from gamedsl.equilibria.judging.judge import judged
from gamedsl.equilibria.nonsmooth.corners import corner_points, has_corners, has_jumps, on_surfaces
from gamedsl.equilibria.nonsmooth.kinks import nash_system
from gamedsl.equilibria.solution import Coverage, Point, Solution, ranked
from gamedsl.equilibria.supports import by_supports
from gamedsl.model.game import Model

REPLY_ROUNDS = 3


@np.errstate(all="ignore")
def solve_nash(model: Model, seed: int, time_limit: float | None) -> Solution:
    system = nash_system(model)
    if listed := by_supports(system, time_limit):
        return listed
    structure = certify.structure(system)
    found, coverage = certify.covered_search(system, seed, structure, time_limit, thorough=not structure.unique)
    points = judged(system, found, structure.convex)
    if not certify.leaves_nothing(system, coverage):
        known = len(points)
        found, points = _with_best_replies(found, points, structure.convex, seed, coverage)
        if coverage.complete and len(points) > known:  # the region must grow to hold them
            found, coverage = certify.cover(system, found, structure, time_limit)
            points = judged(system, found, structure.convex)
    if not coverage.complete and has_corners(system) and not (structure.unique and points):
        found, points = _with_corners(found, points, seed)
    points = certify.prove(system, thinned(points), structure, time_limit)
    solution = Solution(model, ranked(points), coverage, () if coverage.complete else found.notes)
    if not solution.equilibria and not solution.none_exists and certify.rules_out_equilibria(solution, time_limit):
        solution = replace(solution, coverage=replace(coverage, rules_out_equilibria=True))
    return with_error_estimates(system, with_conflict(system, solution))


def judge_nash(model: Model, z: np.ndarray) -> list[Point | None]:
    system = nash_system(model)
    structure = certify.structure(system)
    return judged_beside(
        system, z, lambda found: certify.prove(system, judged(system, found, structure.convex), structure, None)
    )


def _with_best_replies(
    found: Found, points: list[Point], convex: np.ndarray, seed: int, coverage: Coverage
) -> tuple[Found, list[Point]]:
    """Newton is drawn to saddles as much as to equilibria, so search again from where players would rather be."""
    system, rng, latest = found.system, np.random.default_rng(seed + 1), points
    for round_ in range(0 if system.allowance < 0 else REPLY_ROUNDS if is_small(system) else 1):
        settled = any(point.verdict == "equilibrium" for point in points)
        more = found.take(~found.isolated)
        if round_ == 0 and not (coverage.complete and settled):
            if is_small(system) or len(points) != 1 or not settled:
                more = attractors(more, rng)
            if found.capped or not settled:
                more = including(system, more, reply_starts(system, found.z, rng, convex))
        moves = [point.deviation.z for point in latest if point.deviation and not point.deviation.unbounded]
        moves = [z for z in moves if not coverage.settles(system.model.unflatten(z))]
        more = including(system, more, np.array(moves[: 2 * start_budget(system)]))
        found = replace(found, notes=more.notes, capped=more.capped, flowed=more.flowed)
        fresh = found.new_among(more)
        fresh = fresh.take(fresh.isolated) if settled and not found.isolated.all() else fresh
        if not len(fresh.w):
            break
        latest = judged(system, fresh, convex)
        found, points = found.joined(fresh), points + latest
    return found, points


def _with_corners(found: Found, points: list[Point], seed: int) -> tuple[Found, list[Point]]:
    system = found.system
    corners = corner_points(found, seed)
    if has_jumps(system) and not corners.capped:
        # Across a jump a blend of slopes means nothing, so only the sieve can tell what lies on a continuum.
        beaten = np.array([point.verdict == "stationary" for point in points], bool)
        kept = found.isolated & ~(beaten & on_surfaces(system, found.w))
        found, points = found.take(kept), [point for point, keep in zip(points, kept, strict=True) if keep]
    standing = np.array([point.verdict != "stationary" for point in points], bool)
    fresh = found.take(standing).new_among(corners)
    candidates = judged(system, fresh, rough=np.ones(len(fresh.w), bool))
    survivors = [replace(point.kinked(), balanced=False) for point in candidates if point.verdict != "stationary"]
    merged = survivors + points
    rows = distinct(system, np.array([point.w for point in merged]).reshape(-1, system.size))
    return replace(found, notes=found.notes + corners.notes), [merged[row] for row in rows]
