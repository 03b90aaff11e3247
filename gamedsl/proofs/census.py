"""All the first-order points of a small game: in a region around those already found, and beyond it if possible."""

from dataclasses import dataclass, replace

import numpy as np

from gamedsl.model.game import Model
from gamedsl.proofs import growth
from gamedsl.proofs.boxes import Budget, clustered, overlaps, stacked
from gamedsl.proofs.conditions import Conditions
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.growth import Approaches, Tails
from gamedsl.proofs.interval import EDGE, VOID, Interval, around, point
from gamedsl.proofs.nodes import ancestors, substituted, tape_of
from gamedsl.proofs.paving import NEAR_ZERO, pave
from gamedsl.proofs.region import reach, region_around, scales

SAME_POINT = 1e-7  # relative: how far a point of the numerical search may be from the root that it stands for
FEW_OPEN_AXES, MOST_OPEN_AXES = 2, 12
GENEROUS = 5.0


@dataclass(frozen=True, eq=False)
class Census:
    region: Interval
    missed: np.ndarray  # rows of actions and multipliers that meet the conditions, and were not among those given
    undecided: Interval  # a few regions, outside which there are no others
    complete: bool
    everywhere: bool = False  # nor are there any beyond the region, within what `search` statements allow


def census(model: Model, conditions: Conditions, points: np.ndarray, budget: Budget) -> Census:
    """`points` are rows of z that a numerical search took for first-order points."""
    lower, upper = model.search_region()
    scale, open_axes = scales(model, points), int(np.isinf(upper - lower).sum())
    far = reach(model, points - growth.anchor(lower, upper))
    radius = _clear_radius(conditions, Tails(lower, upper, far)) if 0 < open_axes <= MOST_OPEN_AXES else np.nan
    hole = _hole(conditions, scale)
    # Where the tails stay open, a few axes are cheap to follow further than the search may have gone.
    widening = GENEROUS if np.isnan(radius) and 0 < open_axes <= FEW_OPEN_AXES else radius
    if widening > 1 and not (np.isnan(radius) and conditions.is_linear):
        wide = _count(conditions, region_around(model, points, widening), scale, points, replace(budget), hole)
        if wide.complete or (len(wide.missed) and radius > 1):
            return replace(wide, everywhere=bool(wide.complete and radius > 1))
    found = _count(conditions, region_around(model, points), scale, points, budget, hole)
    # Linear equations with one isolated root have no other.
    is_only = conditions.size == open_axes and np.isinf([lower, upper]).all() and len(points) + len(found.missed) == 1
    is_all = open_axes == 0 or radius == 1 or (is_only and conditions.is_linear)
    return replace(found, everywhere=bool(found.complete and is_all))


def _matched(roots: np.ndarray, points: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which roots no point stands for, and which points stand for a root. Each stands for one at most."""
    is_missed, is_explained = np.ones(len(roots), bool), np.zeros(len(points), bool)
    for k, z in enumerate(points if len(roots) else ()):
        distances = np.max(np.abs(roots - z) / (np.abs(z) + NEAR_ZERO * scale), axis=1)
        nearest = distances.argmin()
        if distances[nearest] <= SAME_POINT and is_missed[nearest]:
            is_missed[nearest], is_explained[k] = False, True
    return is_missed, is_explained


def _count(
    conditions: Conditions, region: Interval, scale: np.ndarray, points: np.ndarray, budget: Budget, hole: np.ndarray
) -> Census:
    paving, actions = pave(conditions, region, scale, points, budget, hole), slice(conditions.actions)
    roots = paving.roots[overlaps(paving.roots[:, actions], region)]
    centres = np.where(roots.mignitude > 0, roots.centred()[0], 0.0)
    is_missed, is_explained = _matched(centres[:, actions], points, scale)
    # A point that no root accounts for is on a kink, or is a mistake: either way nothing is proved about it.
    undecided = stacked(paving.undecided[:, actions], point(points[~is_explained & ~paving.specks]))
    undecided = Interval(np.clip(undecided.lo, region.lo, region.hi), np.clip(undecided.hi, region.lo, region.hi))
    missed = np.hstack([np.clip(centres[:, actions], region.lo, region.hi), conditions.multipliers(centres)])
    return Census(region, missed[is_missed], clustered(undecided, scale), complete=not undecided.shape[0])


def _hole(conditions: Conditions, scale: np.ndarray) -> np.ndarray:
    """The half-widths of a box about a pole at the origin, as in a contest, that holds no root; or NaN."""
    lower, upper, size = conditions.lower, conditions.upper, conditions.size
    if (
        conditions.actions <= MOST_OPEN_AXES
        and conditions.costs
        and np.all((lower <= 0) & (upper >= 0) & (lower < upper))
    ):
        at_origin = enclose(conditions.values, point(np.zeros((1, size))))
        if at_origin.grade[0, size:].max() == VOID:
            return scale / _clear_radius(conditions, Approaches(lower, upper, scale))
    return scale * np.nan


def _clear_radius(conditions: Conditions, patches: Tails | Approaches) -> float:
    """The least radius from which on no point of the patches meets the conditions; or NaN."""
    graph, actions = conditions.graph, conditions.actions
    unpriced = dict.fromkeys(graph.inputs[actions : conditions.size], graph.zero)
    field = substituted(graph, conditions.field, unpriced) if unpriced else conditions.field
    coordinates = patches.coordinates()
    values = growth.grow(tape_of(graph, [*field, *conditions.costs]), coordinates)
    slacks, grade = values[actions : conditions.size], np.zeros(patches.rows, int)
    for value in values[actions:]:
        grade = np.maximum(grade, value.plain.grade)
    is_clear, is_free = grade == VOID, np.tile(grade < EDGE, (actions, 1))
    for node, slack, is_equality in zip(field[actions:], slacks, conditions.equalities, strict=True):
        is_clear = is_clear | slack.is_negative | (slack.is_positive & is_equality)
        involved = [used.literal for used in ancestors([node]) if used.operation == "input"]
        is_free[involved] &= slack.is_positive & ~is_equality
    lower, upper = around(conditions.lower).hi, around(conditions.upper).lo
    for k, (slope, x) in enumerate(zip(values, coordinates, strict=False)):
        can_fall = np.isinf(conditions.lower[k]) | (x.plain.lo > lower[k]) | (x.is_positive & (lower[k] <= 0))
        can_rise = np.isinf(conditions.upper[k]) | (x.plain.hi < upper[k]) | (x.is_negative & (upper[k] >= 0))
        would_move = (slope.is_positive & can_fall) | (slope.is_negative & can_rise)
        is_clear = is_clear | (is_free[k] & would_move & (slope.plain.grade != VOID))
    return float(patches.least_radius(is_clear)[0])
