"""Games with conjectures, from first search to judged points."""

from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl.equilibria import certify
from gamedsl.equilibria.certify import CONTINUUM_SAMPLES
from gamedsl.equilibria.conflicts import with_conflict
from gamedsl.equilibria.conjectures.beliefs import Conjecturing
from gamedsl.equilibria.conjectures.consistent import consistent_starts
from gamedsl.equilibria.conjectures.differential import second_order
from gamedsl.equilibria.estimates import with_error_estimates
from gamedsl.equilibria.finding.found import Found, including, judged_beside
from gamedsl.equilibria.finding.linearise import Linear, is_dense, linearise
from gamedsl.equilibria.finding.merge import SAME, thinned
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import attractors, search
from gamedsl.equilibria.judging.deviations import best_replies
from gamedsl.equilibria.judging.judge import described
from gamedsl.equilibria.judging.stability import active_sets
from gamedsl.equilibria.solution import Point, Solution, Stability, ranked
from gamedsl.model.game import Model

FEW_SLOPES, SEARCHED_SLOPES = 8, 60
ONE_START = "With so many consistent slopes the search stopped at its first solution, and there may be others."
NEUTRAL = 1e-6  # a spectral radius this near 1 decides nothing


@np.errstate(all="ignore")
def solve_conjectural(model: Model, seed: int, time_limit: float | None) -> Solution:
    system = Conjecturing(model)
    found = _searched(system, seed)
    found, coverage = certify.cover(system, found, certify.structure(system), time_limit)
    if not coverage.complete and is_dense(system) and not system.extras_identify:
        found = attractors(found, np.random.default_rng(seed + 1))
    coverage = replace(coverage, complete=coverage.complete and not found.capped)
    solution = Solution(model, ranked(thinned(_judged(system, found))), coverage, found.notes)
    return with_error_estimates(system, with_conflict(system.base, solution))


@np.errstate(all="ignore")
def judge_conjectural(model: Model, z: np.ndarray) -> list[Point | None]:
    system = Conjecturing(model)
    return judged_beside(system, z, lambda found: _judged(system, found))


def _searched(system: Conjecturing, seed: int) -> Found:
    slopes = len(system.solved[0])
    if slopes > SEARCHED_SLOPES:
        return search(system, seed, thorough=False, samples=CONTINUUM_SAMPLES).with_cap(ONE_START)
    if not system.all_consistent:
        return search(system, seed, samples=CONTINUUM_SAMPLES)
    # Beyond a few slopes, random starts take long and find less than the quadratic model does.
    found = search(system, seed, thorough=slopes <= FEW_SLOPES, samples=CONTINUUM_SAMPLES)
    return including(system, found, consistent_starts(system, found.z, np.random.default_rng(seed)))


def _judged(system: Conjecturing, found: Found) -> list[Point]:
    """Players with a conjecture are judged by the second-order test, and the others by their deviations."""
    if not len(found.w):
        return []
    linear = linearise(system, found.w)
    sides, held = active_sets(linear)
    on_bound, rests = np.count_nonzero(sides, axis=1) > 0, np.ones(len(found.w), bool)
    if on_bound.any() or (system.extras_identify and not found.isolated.all()):
        again = newton(system, found.w)
        rests = again.converged & np.all(np.abs(again.w - found.w) <= SAME * linear.units.lengths, axis=1)
        # Off a bound or beside a pole, a nudge changes the slopes at once. It says little of which points are isolated.
        doubted = (on_bound | system.extras_identify) & ~found.isolated.all()
        found = replace(found, isolated=np.where(doubted, rests & (found.isolated | again.regular), found.isolated))
    movable = system.by_player.spread(~system.conjecturing & ~certify.structure(system).convex)
    replies = best_replies(system.base, found.w[:, : system.base.size], movable=movable) if movable.any() else None
    points = []
    for row, point in enumerate(described(system, found, linear)):
        # Where a rival just reaches its bound, the conditions may hold only with the slopes of the other side.
        is_limit = on_bound[row] and not rests[row]
        point = replace(
            point, verdict="degenerate" if is_limit else second_order(system, point.w, sides[row], held[row])
        )
        if replies and (deviation := replies.deviation(system, row, point.z)):
            falls = replies.nearby[row, :2].any() or point.verdict == "stationary"
            point = replace(point, verdict="stationary" if falls else "local", deviation=deviation)
        points.append(_with_slopes(system, point, linear, row) if system.extras_identify else point)
    return points


def _with_slopes(system: Conjecturing, point: Point, linear: Linear, row: int) -> Point:
    """The point is stable if iterating the slope equations converges: their Jacobian has spectral radius below 1."""
    model, kept = system.model, np.arange(system.slopes.start, system.slopes.stop)
    radius = np.abs(np.linalg.eigvals(np.eye(len(kept)) - linear.block(row, kept))).max()
    matrix = system.matrices(point.w[kept])
    slopes: dict[str, dict[str, Any]] = {}
    for believer, opponent in np.unique(model.owners[np.column_stack(system.solved[::-1])], axis=0):
        block = matrix[np.ix_(model.owners == opponent, model.owners == believer)]
        slopes.setdefault(model.player_name(believer), {})[model.player_name(opponent)] = (
            block if block.size > 1 else block[0, 0]
        )
    stability: Stability = "marginal" if abs(radius - 1) <= NEUTRAL else "stable" if radius < 1 else "unstable"
    return replace(point, slopes=slopes, stability=stability, details={"slope_radius": radius})
