"""One interval Newton step on a batch of boxes (Neumaier, Interval Methods for Systems of Equations).

With c the centre of X, J an enclosure of the Jacobian on X and C any matrix, every root in X lies in
K = c − C·F(c) + (I − C·J)(X − c). If K lies in the interior of X, then X holds exactly one root.
"""

from typing import NamedTuple

import numpy as np

from gamedsl.proofs.conditions import Conditions
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.interval import EPSILON, KINK, TINY, VOID, Interval, outward, padded, point

INFLATION = 1.05  # lets a root on a face of its box be proved


class Step(NamedTuple):
    examined: Interval  # the box, a little inflated
    image: Interval  # K
    narrowed: Interval  # the part of the box that may hold a root; its ends cross if there is none
    is_unique: np.ndarray
    noise: np.ndarray  # the radius below which rounding keeps K from shrinking
    smear: np.ndarray  # how much each coordinate's width adds to the uncertainty of F; NaN if F is not smooth


class _Linearised:
    """F at the centres and J over the boxes, as midpoints and radii. J has a column for each entry of its pattern.

    The coordinates that are not free are parameters, and their equations are left out.
    """

    def __init__(self, conditions: Conditions, boxes: Interval, centre: np.ndarray, is_free: np.ndarray) -> None:
        self.centre, self.is_free, self.pattern, size = centre, is_free, conditions.pattern, conditions.size
        self.radius = np.maximum(centre - boxes.lo, boxes.hi - centre) * (is_free * (1 + 2 * EPSILON))
        self.rows, self.columns = np.divmod(self.pattern, size)
        self.slack = 4 * size * EPSILON  # covers the rounding of every sum of products below
        at_centre = enclose(conditions.residuals, _only(is_free, point(centre), boxes))
        over_box = enclose(conditions.slopes, boxes)
        field, entries = over_box[:, :size], over_box[:, size:]
        counts = is_free[:, self.rows] & is_free[:, self.columns]
        self.value, self.value_radius = (np.where(is_free, part, 0.0) for part in at_centre.centred())
        self.slope, self.slope_radius = (np.where(counts, part, 0.0) for part in entries.centred())
        is_rough = np.any(is_free & (field.grade > KINK), axis=1) | np.any(counts & (entries.grade == VOID), axis=1)
        self.is_usable = np.isfinite(self.value_radius.sum(axis=1) + self.slope_radius.sum(axis=1)) & ~is_rough
        # How far each unknown can move each equation, and how far all can.
        self.effects = (np.abs(self.slope) + self.slope_radius) * self.radius[:, self.columns]
        self.variation = self.summed(self.effects, self.rows) * (1 + self.slack) + TINY

    def summed(self, entries: np.ndarray, by: np.ndarray) -> np.ndarray:
        return entries @ np.eye(self.centre.shape[1])[by]

    def image(self) -> tuple[Interval, np.ndarray]:
        """K, and the part of its radius that is due to rounding."""
        (count, size), slack, is_usable = self.centre.shape, self.slack, self.is_usable[:, None]
        matrix = np.zeros((count, size * size))
        matrix[:, self.pattern] = np.where(is_usable, self.slope, 0.0)
        matrix[:, :: size + 1] += ~(self.is_free & is_usable)
        matrix = matrix.reshape(count, size, size)
        inverse = _inverses(matrix)
        sizes = np.abs(inverse)
        noise = _times(sizes, self.value_radius + slack * np.abs(self.value) + TINY) + 2 * EPSILON * np.abs(self.centre)
        bending = self.summed(self.slope_radius * self.radius[:, self.columns], self.rows) + slack * self.variation
        spread = _times(np.abs(np.eye(size) - inverse @ matrix), self.radius) + _times(sizes, bending)
        middle, radius = self.centre - _times(inverse, self.value), (noise + spread) * (1 + slack) + TINY
        return outward(middle - radius, middle + radius), noise

    def by_single_equations(self) -> Interval:
        """For each entry of J, the range that its equation leaves to its unknown; NaN if it says nothing."""
        error = self.value_radius + self.slack * (self.variation + np.abs(self.value))
        rest, value = (self.variation + error)[:, self.rows] - self.effects, self.value[:, self.rows]
        slope = np.where(np.abs(self.slope) > 2 * self.slope_radius, self.slope, np.nan)
        steps = [top / (slope + side * self.slope_radius) for top in (-value - rest, rest - value) for side in (-1, 1)]
        return point(self.centre[:, self.columns]) + padded(np.minimum.reduce(steps), np.maximum.reduce(steps), ulps=3)


def step(conditions: Conditions, boxes: Interval, is_free: np.ndarray, padding: np.ndarray) -> Step:
    centre, radius = boxes.centred()
    reach = radius * INFLATION + padding
    examined = _only(is_free, outward(centre - reach, centre + reach), boxes)
    linear = _Linearised(conditions, examined, centre, is_free)
    is_used = is_free & linear.is_usable[:, None]
    image, noise = linear.image()
    lo, hi, ranges = np.fmax(boxes.lo, image.lo), np.fmin(boxes.hi, image.hi), linear.by_single_equations()
    for entry, column in enumerate(linear.columns):
        np.fmax(lo[:, column], ranges.lo[:, entry], out=lo[:, column])
        np.fmin(hi[:, column], ranges.hi[:, entry], out=hi[:, column])
    is_inside = (image.lo > examined.lo) & (image.hi < examined.hi)
    smear = linear.summed(linear.effects / linear.variation[:, linear.rows], linear.columns)
    return Step(
        examined,
        image=_only(is_free, image, boxes),
        narrowed=_only(is_used, Interval(lo, hi), boxes),
        is_unique=linear.is_usable & np.all(is_inside | ~is_free, axis=1),
        noise=np.where(is_used, noise, 0.0),
        smear=np.where(is_used, smear, np.nan),
    )


def _only(where: np.ndarray, boxes: Interval, otherwise: Interval) -> Interval:
    return Interval(np.where(where, boxes.lo, otherwise.lo), np.where(where, boxes.hi, otherwise.hi))


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("bij,bj->bi", matrices, vectors)


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """Any matrix will do for a singular one."""
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.slogdet(matrices)[0] == 0
        return np.linalg.inv(np.where(is_singular[:, None, None], np.eye(matrices.shape[-1]), matrices))
