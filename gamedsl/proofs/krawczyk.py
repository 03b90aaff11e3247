"""One interval Newton step on a batch of boxes (Neumaier, Interval Methods for Systems of Equations, §5.1).

With c the centre of X, J an enclosure of the Jacobian on X and C any matrix, every root in X lies in
K = c − C·F(c) + (I − C·J)(X − c). If K lies in the interior of X, then X holds exactly one root.
"""

from typing import NamedTuple

import numpy as np

from gamedsl.proofs.conditions import Conditions
from gamedsl.proofs.elementary import enclose
from gamedsl.proofs.interval import EPSILON, KINK, TINY, VOID, Interval, outward

INFLATION = 1.05  # lets a root on a face of its box be proved


class Step(NamedTuple):
    examined: Interval  # the box, a little inflated
    image: Interval  # K
    narrowed: Interval  # the part of the box that may hold a root; its ends cross if there is none
    is_unique: np.ndarray
    noise: np.ndarray  # the radius below which rounding keeps K from shrinking
    smear: np.ndarray  # how much each coordinate's width adds to the uncertainty of F; NaN if F is not smooth


def step(conditions: Conditions, boxes: Interval, is_free: np.ndarray, padding: np.ndarray) -> Step:
    """The coordinates that are not free are parameters, and their equations are left out."""
    rows, size = boxes.shape
    centre, radius = boxes.centred()
    reach = radius * INFLATION + padding
    examined = _only(is_free, outward(centre - reach, centre + reach), boxes)
    radius = np.maximum(centre - examined.lo, examined.hi - centre) * (is_free * (1 + 2 * EPSILON))

    at_centre = enclose(conditions.residuals, _only(is_free, Interval(centre, centre), boxes))
    over_box = enclose(conditions.slopes, examined)
    grades = over_box.grade
    entries = Interval(over_box.lo[:, size:], over_box.hi[:, size:])
    row_of, column_of = np.divmod(conditions.pattern, size)
    counts = is_free[:, row_of] & is_free[:, column_of]
    value, value_radius = (np.where(is_free, part, 0.0) for part in at_centre.centred())
    slope, slope_radius = (np.where(counts, part, 0.0) for part in entries.centred())
    is_usable = np.isfinite(value_radius.sum(axis=1) + slope_radius.sum(axis=1))
    is_usable &= ~np.any(is_free & (grades[:, :size] > KINK), axis=1) & ~np.any(
        counts & (grades[:, size:] == VOID), axis=1
    )

    by_row, by_column = np.eye(size)[row_of], np.eye(size)[column_of]
    slack = 4 * size * EPSILON  # covers the rounding of every sum of products below
    spreads = (np.abs(slope) + slope_radius) * radius[:, column_of]
    variation = (spreads @ by_row) * (1 + slack) + TINY
    matrix = np.zeros((rows, size * size))
    matrix[:, conditions.pattern] = np.where(is_usable[:, None], slope, 0.0)
    matrix[:, :: size + 1] += ~is_free | ~is_usable[:, None]
    matrix = matrix.reshape(rows, size, size)
    inverse = _inverses(matrix)
    sizes = np.abs(inverse)
    noise = _times(sizes, value_radius + slack * np.abs(value) + TINY) + 2 * EPSILON * np.abs(centre)
    bending = (slope_radius * radius[:, column_of]) @ by_row + slack * variation
    spread = _times(np.abs(np.eye(size) - inverse @ matrix), radius) + _times(sizes, bending)
    shift, width = _times(inverse, value), (noise + spread) * (1 + slack) + TINY
    image = _only(is_free, outward(centre - shift - width, centre - shift + width), boxes)

    is_inside = (image.lo > examined.lo) & (image.hi < examined.hi)
    lo, hi = np.fmax(boxes.lo, image.lo), np.fmin(boxes.hi, image.hi)
    # Each equation also bounds each of its unknowns, given the ranges of the others.
    others = variation[:, row_of] - spreads + (value_radius + slack * (variation + np.abs(value)))[:, row_of]
    divisor = np.where(counts & (np.abs(slope) > 2 * slope_radius), slope, np.nan)
    moves = Interval(-value[:, row_of] - others, -value[:, row_of] + others)
    ends = [end / (divisor + side * slope_radius) for end in (moves.lo, moves.hi) for side in (-1, 1)]
    near = outward(np.minimum.reduce(ends) - TINY, np.maximum.reduce(ends) + TINY, ulps=4)
    near = outward(centre[:, column_of] + near.lo, centre[:, column_of] + near.hi)
    for entry, column in enumerate(column_of):
        lo[:, column], hi[:, column] = (
            np.fmax(lo[:, column], near.lo[:, entry]),
            np.fmin(hi[:, column], near.hi[:, entry]),
        )

    return Step(
        examined,
        image,
        _only(is_usable[:, None], Interval(lo, hi), boxes),
        is_usable & np.all(is_inside | ~is_free, axis=1),
        np.where(is_usable[:, None] & is_free, noise, 0.0),
        np.where(is_usable[:, None], (spreads / variation[:, row_of]) @ by_column, np.nan),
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
