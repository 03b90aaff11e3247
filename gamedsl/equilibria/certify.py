"""What the proofs add to a search: the points that it missed, whether there are others, and proved verdicts."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import jax
import numpy as np

from gamedsl.compiler.cache import cached_tape
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.found import Found, including
from gamedsl.equilibria.finding.search import first_round, further_rounds
from gamedsl.equilibria.solution import Coverage, Deviation, Point, Solution
from gamedsl.model.game import Model
from gamedsl.proofs import structure as structures
from gamedsl.proofs.boxes import LEAST_WORK, Budget
from gamedsl.proofs.census import Census, census
from gamedsl.proofs.conditions import Conditions, of_field, of_game
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.interval import quietly
from gamedsl.proofs.nodes import exactly
from gamedsl.proofs.nonexistence import has_no_equilibrium
from gamedsl.proofs.ranges import CANNOT, OutOfReach
from gamedsl.proofs.region import is_unrestricted, region_around
from gamedsl.proofs.replies import bound_replies, can_afford
from gamedsl.proofs.structure import Structure

# The default work of a proof, in interval operations.
PAVING_WORK = {2: 5e6, 3: 8e6, 4: 1.2e7, 5: 2e7, 6: 2e7, 7: 2e7}  # by the number of unknowns
REPLY_WORK = 1.5e7
MOST_UNKNOWNS = 40
CONTINUUM_SAMPLES = 32
SHARP = 1e-12

_expansion = lru_cache(maxsize=1)(Expansion)


def structure(system: System) -> Structure:
    return structures.structure(system.model)


def covered_search(
    system: System, seed: int, shape: Structure, time_limit: float | None, thorough: bool
) -> tuple[Found, Coverage]:
    """A search, and what is proved about it. One round of starts is enough if it can be proved that none are left."""
    rng = np.random.default_rng(seed)
    found = first_round(system, rng, thorough, CONTINUUM_SAMPLES)
    if len(found.w) and not thorough:
        return cover(system, found, shape, time_limit)
    early, coverage = cover(system, found, shape, None)
    if leaves_nothing(system, coverage):
        return early, coverage
    found = further_rounds(early, rng)
    is_unchanged = np.array_equal(found.w, early.w) and np.array_equal(found.isolated, early.isolated)
    return (found, coverage) if is_unchanged and time_limit is None else cover(system, found, shape, time_limit)


def leaves_nothing(system: System, coverage: Coverage) -> bool:
    """Whether every point is known, as far as `search` statements let a search go."""
    return coverage.everywhere or all(coverage.settles(system.model.unflatten(end)) for end in system.region)


def cover(system: System, found: Found, shape: Structure, time_limit: float | None) -> tuple[Found, Coverage]:
    """With the solutions that the search missed, and what is proved about any others."""
    missed, coverage = _missed(system, found, shape, time_limit)
    if coverage.complete:  # every root is simple, so what looked like its blur was a close neighbour
        found = replace(found, blur=np.minimum(found.blur, SHARP))
    known, found = len(found.w), including(system, found, missed)
    if coverage.complete and len(found.w) == known + len(missed) and found.isolated[:known].all():
        found.isolated[known:] = True  # each is alone in its box, which may be far shorter than any nudge
        return found, coverage
    return found, replace(coverage, complete=False, everywhere=False, method="")


@quietly()
def _missed(system: System, found: Found, shape: Structure, time_limit: float | None) -> tuple[np.ndarray, Coverage]:
    model = system.model
    region, missed = region_around(model, found.z), np.zeros((0, system.size))
    if not system.expectation.exact:
        return missed, Coverage.of(model, region.lo, region.hi)
    if shape.uniqueness and len(found.w) == 1:
        return missed, Coverage.of(model, region.lo, region.hi, True, method=shape.uniqueness, everywhere=True)
    try:
        result = _census(system, found, time_limit)
    except CANNOT:
        return missed, Coverage.of(model, region.lo, region.hi)
    boxes = tuple(zip(result.undecided.lo, result.undecided.hi, strict=True))
    more = {"undecided": len(boxes), "boxes": boxes, "method": "interval branch and prune" * result.complete}
    everywhere = result.everywhere and is_unrestricted(model)
    coverage = Coverage.of(model, result.region.lo, result.region.hi, result.complete, everywhere=everywhere, **more)
    missed = system.lifted(result.missed[:, system.actions])
    missed[:, : system.prices.stop] = result.missed
    return missed, coverage


def _census(system: System, found: Found, time_limit: float | None) -> Census:
    model, unknowns = system.model, system.prices.stop
    if unknowns > MOST_UNKNOWNS:
        raise OutOfReach
    work = PAVING_WORK.get(unknowns - system.simplex_count, LEAST_WORK) if found.isolated.all() else LEAST_WORK
    budget, (lower, upper) = Budget.of(work, time_limit), (end[:unknowns] for end in system.box)
    # Writing the game out in scalars takes a while, and is no use if its active sets alone are too many.
    cases = np.prod(1.0 + np.isfinite(lower) + np.isfinite(upper)) if is_unrestricted(model) else 1
    if cases * unknowns**2 > budget.work / 4:
        raise OutOfReach
    return census(model, _conditions(system, found), found.z, budget)


def _conditions(system: System, found: Found) -> Conditions:
    model = system.model
    if model.concept in ("nash", "generalized"):
        return of_game(_expansion(model), region_around(model, found.z))
    if model.concept != "conjectural" or system.size != model.size:
        raise OutOfReach
    constants = [exactly(value) for leaf in jax.tree.leaves(system.params) for value in np.ravel(leaf)]
    tape = cached_tape((*system.key, "residual"), system.residual, np.zeros(system.size), system.params, pivot=False)
    return of_field(tape, constants, *model.bounds())


@quietly()
def prove(system: System, points: list[Point], shape: Structure, time_limit: float | None) -> list[Point]:
    """The points with `proved` set where no player can gain, and a lower verdict where a bound has found a gain."""
    model, budget = system.model, Budget.of(REPLY_WORK, time_limit)
    rows = [row for row, point in enumerate(points) if point.verdict == "equilibrium"]
    if not rows or not system.expectation.exact:
        return points
    points, w = list(points), np.array([points[row].w[: system.prices.stop] for row in rows])
    is_proved = shape.convex & np.array([[points[row].balanced] for row in rows])
    with suppress(*CANNOT):
        doubtful = np.flatnonzero(~is_proved.all(axis=0)).tolist()
        for done, player in enumerate(doubtful):
            if not can_afford(_expansion(model), len(doubtful) - done, budget):
                break
            pending = np.flatnonzero(~is_proved[:, player] & [points[row].verdict == "equilibrium" for row in rows])
            if not len(pending) or np.count_nonzero(model.owners == player) > MOST_UNKNOWNS:
                continue
            replies = bound_replies(_expansion(model), player, w[pending], budget)
            is_proved[pending, player] = replies.proved
            if not replies.proved.any() and not replies.gain.any():
                break  # nothing is left to prove
            for k in np.flatnonzero(replies.gain > 0):
                row = rows[pending[k]]
                points[row] = _refuted(model, points[row], player, replies.own[k], replies.gain[k])
    for row in np.array(rows)[is_proved.all(axis=1)]:
        points[row] = replace(points[row], proved=True)
    return points


@quietly()
def rules_out_equilibria(solution: Solution, time_limit: float | None) -> bool:
    """For a solution without an equilibrium, whose coverage does not already show that there is none."""
    with suppress(*CANNOT):
        return has_no_equilibrium(_expansion(solution.model), Budget.of(LEAST_WORK * 2, time_limit))
    return False


def _refuted(model: Model, point: Point, player: int, own: np.ndarray, gain: float) -> Point:
    return replace(point, verdict="local", deviation=Deviation.of(model, player, point.z, own, gain))
