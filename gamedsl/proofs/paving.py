"""Branch and prune: every box of a region is shown to hold no root of the conditions, or exactly one, or is left over.

Each set of active bounds and constraints is a case of its own, and all cases advance in one batch.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamedsl import progress
from gamedsl.proofs import krawczyk
from gamedsl.proofs.boxes import MOST_BOXES, OVERHEAD, Budget, overlaps, split, stacked
from gamedsl.proofs.conditions import Conditions
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.interval import EDGE, KINK, VOID, Interval, around, outward, quietly
from gamedsl.proofs.ranges import OutOfReach

LOWER, FREE, UPPER = -1, 0, 1
ROUNDING = 1e-13  # relative widths: of a box that doubles cannot tell from a point,
FINEST = 1e-9  # and of one that is not split again
NEAR_ZERO = 1e-4  # what counts as a coordinate's size there, relative to its scale
THICKNESS = 1e-100
LEAST_PASSES = 12  # over the conditions, in any proof: four rounds of three
CHUNK = 2048  # boxes whose arrays stay in the cache


class Batch(NamedTuple):
    boxes: Interval
    sides: np.ndarray  # LOWER, FREE or UPPER for each unknown
    padding: np.ndarray

    def rows(self, chosen: np.ndarray | slice) -> "Batch":
        return Batch(self.boxes[chosen], self.sides[chosen], self.padding[chosen])

    def __len__(self) -> int:
        return len(self.sides)


def _joined(batches: list[Batch]) -> Batch:
    boxes, sides, padding = zip(*batches, strict=True)
    return Batch(stacked(*boxes), np.concatenate(sides), np.concatenate(padding))


@dataclass(frozen=True)
class Paving:
    roots: Interval  # each holds one root, to rounding; no two are the same point
    specks: np.ndarray  # for each known point, whether boxes shrank to it although their multipliers are not unique
    undecided: Interval


def pave(
    conditions: Conditions, region: Interval, scale: np.ndarray, known: np.ndarray, budget: Budget, hole: np.ndarray
) -> Paving:
    """All the roots whose actions lie in the region. There is none whose actions are all within `hole` of 0."""
    with quietly():
        return _Paver(conditions, scale, known, budget, hole).run(region)


class _Paver:
    def __init__(
        self, conditions: Conditions, scale: np.ndarray, known: np.ndarray, budget: Budget, hole: np.ndarray
    ) -> None:
        self.conditions, self.known, self.budget, self.hole = conditions, known, budget, hole
        self.scale = np.concatenate([scale, np.ones(len(conditions.equalities))])
        self.roots: list[Batch] = []
        self.basins: list[Interval] = []  # for each root, a box in which it is the only one of its case
        self.is_speck = np.zeros(len(known), bool)
        self.stuck: list[Batch] = []

    def run(self, region: Interval) -> Paving:
        conditions, whole = self.conditions, self.budget.work
        if LEAST_PASSES * OVERHEAD * len(conditions.values) > whole:
            raise OutOfReach
        batch = self._cases(region)
        nothing = batch.rows(slice(0))
        tapes = conditions.values, conditions.residuals, conditions.slopes
        steps = 40 + conditions.size**2 + len(conditions.pattern)
        while len(batch) and self.budget.spend(len(batch), *tapes, more=steps):
            parts = [self._advance(batch.rows(slice(start, start + CHUNK))) for start in range(0, len(batch), CHUNK)]
            waiting, to_split, urgency = zip(*parts, strict=True)
            parents = _joined(list(to_split))
            children, chosen = split(parents.boxes, np.concatenate(urgency))
            batch = _joined([*waiting, Batch(children, parents.sides[chosen], parents.padding[chosen])])
            if any(map(len, self.stuck)):
                self.budget.concede()
            progress.report("proving", int(whole - self.budget.work), int(whole))
        roots = self._distinct(_joined([nothing, *self.roots]), stacked(nothing.boxes, *self.basins))
        return Paving(roots, self.is_speck, _joined([batch, *self.stuck]).boxes)

    def _cases(self, region: Interval) -> Batch:
        """An action on a bound gets a sliver beside it, in which an infinite slope or a jump there can be seen."""
        conditions, equalities = self.conditions, self.conditions.equalities
        lower, upper = around(conditions.lower), around(conditions.upper)
        # Past an end that is no bound the region goes on a little, so that a kink there is seen from both sides.
        margin = FINEST * self.scale[: conditions.actions]
        free = Interval(np.maximum(region.lo - margin, lower.lo), np.minimum(region.hi + margin, upper.hi))
        options = [
            [FREE, *[LOWER] * int(free.lo[k] <= lower.hi[k]), *[UPPER] * int(free.hi[k] >= upper.lo[k])]
            for k in range(conditions.actions)
        ] + [[FREE] if is_equality else [FREE, LOWER] for is_equality in equalities]
        count = math.prod(map(len, options))
        if count > MOST_BOXES or count * (len(conditions.values) + conditions.size**2) > self.budget.work / 4:
            raise OutOfReach
        sides, zeros = np.array(list(itertools.product(*options)), np.int8), np.zeros(len(equalities))
        inward, most = outward(upper.lo - THICKNESS, lower.hi + THICKNESS), self._largest_multipliers(free)
        lows = [np.append(lower.lo, zeros), np.append(free.lo, -most * equalities), np.append(inward.lo, zeros)]
        highs = [np.append(inward.hi, zeros), np.append(free.hi, most), np.append(upper.hi, zeros)]
        return Batch(Interval(np.choose(sides + 1, lows), np.choose(sides + 1, highs)), sides, np.zeros(sides.shape))

    def _largest_multipliers(self, region: Interval) -> np.ndarray:
        conditions, equalities = self.conditions, self.conditions.equalities
        most = 1.0 * (np.arange(len(equalities)) >= conditions.simplices)
        if conditions.simplices:
            box = Interval(np.append(region.lo, -most * equalities), np.append(region.hi, most))
            slopes = enclose(conditions.residuals, box[None])[0, : conditions.actions]
            if not np.all(np.isfinite(slopes.magnitude) & (slopes.grade < VOID)):
                raise OutOfReach
            most[: conditions.simplices] = 2 * slopes.magnitude.max() / conditions.units[: conditions.simplices] + 1
        return most

    def _examine(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which boxes may hold a root, in which F can be trusted, and in which its signs and μ₀'s are no accident."""
        actions, size = self.conditions.actions, self.conditions.size
        values = enclose(self.conditions.values, batch.boxes)
        field, weight, grade = values[:, :size], values[:, size], values.grade[:, actions:].max(axis=1)
        is_high, is_low = (field.lo > 0) & (field.grade < VOID), (field.hi < 0) & (field.grade < VOID)
        fails = np.any((is_high & (batch.sides != LOWER)) | (is_low & (batch.sides != UPPER)), axis=1)
        is_void = grade == VOID if self.conditions.costs else np.any(field.grade == VOID, axis=1)
        # A broken constraint rules a box out whatever the costs do there.
        is_empty = is_void | is_low[:, actions:].any(axis=1) | (weight.hi < 0) | (fails & (grade < EDGE))
        is_empty |= np.all(batch.boxes[:, :actions].magnitude <= self.hole, axis=1)
        is_sure = np.all(is_high | is_low | (field.grade <= KINK), axis=1) & (grade <= KINK) & (weight.lo > 0)
        return ~is_empty, grade < EDGE, is_sure

    def _advance(self, batch: Batch) -> tuple[Batch, Batch, np.ndarray]:
        """The boxes that go on as they are, and those to be split, with how urgently along each axis."""
        may_hold, is_trusted, _ = self._examine(batch)
        batch, is_trusted = batch.rows(may_hold), is_trusted[may_hold]
        is_free, size = batch.sides == FREE, batch.boxes.magnitude + NEAR_ZERO * self.scale
        step = krawczyk.step(
            self.conditions, batch.boxes, is_free & is_trusted[:, None], batch.padding + ROUNDING * size
        )
        is_alive = np.all(step.narrowed.lo <= step.narrowed.hi, axis=1)

        is_tight = step.image.width <= 4 * step.noise + ROUNDING * size / 16
        is_root = is_alive & is_trusted & step.is_unique & np.all(is_tight | ~is_free, axis=1)
        if is_root.any():
            self._record(Batch(step.image, batch.sides, batch.padding).rows(is_root), step.examined[is_root])

        narrowed = Batch(step.narrowed, batch.sides, np.minimum(8 * step.noise, 100 * FINEST * size))
        before, after = batch.boxes.width * is_free / size, step.narrowed.width * is_free / size
        needs_room = np.any(narrowed.padding > 2 * (step.examined.hi - batch.boxes.hi), axis=1)
        goes_on = _is_converging(before, after) | (needs_room & np.all(after <= FINEST, axis=1))
        has_stalled = is_alive & ~is_root & ~goes_on
        is_pinned = is_trusted & np.all(after[:, : self.conditions.actions] <= ROUNDING, axis=1)
        is_coarse = np.any(after > FINEST, axis=1)
        self.stuck.append(narrowed.rows(has_stalled & ~is_coarse))
        to_split = has_stalled & is_coarse
        to_split[to_split & is_pinned] = ~self._is_known(narrowed.boxes[to_split & is_pinned])

        extent = step.narrowed.width * is_free / self.scale
        extent /= extent.max(axis=1, keepdims=True)
        urgency = np.where(np.isnan(step.smear), extent, step.smear * after / before + extent / 2)
        # The other unknowns settle a simplex's multiplier.
        urgency[:, self.conditions.actions :][:, : self.conditions.simplices] /= 64
        urgency = np.where(after > FINEST, urgency, 0.0)[to_split]
        return narrowed.rows(is_alive & ~is_root & goes_on), narrowed.rows(to_split), urgency

    def _is_known(self, specks: Interval) -> np.ndarray:
        actions = slice(self.conditions.actions)
        allowed = FINEST * (np.abs(self.known) + NEAR_ZERO * self.scale[actions])
        holds = overlaps(specks[:, None, actions], Interval(self.known - allowed, self.known + allowed))
        self.is_speck |= holds.any(axis=0)
        return np.any(holds, axis=1)

    def _record(self, roots: Batch, basins: Interval) -> None:
        may_hold, is_trusted, is_regular = self._examine(roots)
        is_root = may_hold & is_trusted & is_regular
        self.roots.append(roots.rows(is_root))
        self.basins.append(basins[is_root])
        self.stuck.append(roots.rows(may_hold & ~is_root))

    def _distinct(self, roots: Batch, basins: Interval) -> Interval:
        """Two enclosures in one case are of one root if either lies where the other is the only one.

        In different cases they are one point, on a bound that is active with multiplier 0, if their actions overlap.
        """
        actions = roots.boxes[:, : self.conditions.actions]
        along = np.random.default_rng(0).random(self.conditions.actions) / self.scale[: self.conditions.actions]
        margin = ROUNDING * (actions.magnitude @ along)
        starts, ends = actions.lo @ along - margin, actions.hi @ along + margin
        order = np.argsort(starts, kind="stable")
        stops = np.searchsorted(starts[order], ends[order], side="right")
        is_kept = np.ones(len(roots), bool)
        for place in np.flatnonzero(stops > np.arange(len(roots)) + 1):
            first, later = order[place], order[place + 1 : stops[place]]
            for second in later[overlaps(actions[first], actions[later])]:
                is_kept[second] = False
                is_same = _holds(basins[first], roots.boxes[second]) or _holds(basins[second], roots.boxes[first])
                if not is_same and np.array_equal(roots.sides[first], roots.sides[second]):
                    self.stuck.append(roots.rows(slice(second, second + 1)))
        return roots.boxes[order[is_kept[order]]]


def _is_converging(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Whether a step has halved every coarse width of a box; or, once all are fine, any that is above rounding."""
    has_halved = after < before / 2
    is_fine = np.all(after <= FINEST, axis=1)
    refines: np.ndarray = np.any((has_halved & (before > ROUNDING / 64)) | (before > FINEST), axis=1)
    return np.where(is_fine, refines, np.all(has_halved | (after <= FINEST), axis=1))


def _holds(outer: Interval, inner: Interval) -> bool:
    return bool(np.all((outer.lo <= inner.lo) & (inner.hi <= outer.hi)))
