"""Arrays of intervals with outward rounding (Moore, Kearfott and Cloud, Introduction to Interval Analysis).

A result holds the true real value for every choice of arguments at which that value exists. Its `grade` says how well
the function behaves on the whole of them, in the manner of IEEE 1788's decorations. Exact zeros and signs survive
rounding. Infinities and overflow are ordinary here, so callers switch NumPy's warnings off with `quietly`.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np

Array = Any

SMOOTH = 0
KINK = 1  # defined and continuous throughout
POLE = 2  # continuous on the open set where it is defined, which may not be everywhere
EDGE = 3  # it may jump, or its domain may end at a point that belongs to it
VOID = 4  # defined nowhere

EPSILON = 2.0**-52
TINY = 2.0**-1000  # all that is smaller may have underflowed
HUGE = float(np.finfo(float).max)
PARAM_ULPS = 4  # how far a float may be from the number that it stands for


def quietly() -> np.errstate:
    return np.errstate(all="ignore")


class Interval:
    __slots__ = ("grade", "hi", "lo")
    __array_ufunc__ = None  # so that an array on the left of an operator leaves the work to this class

    def __init__(self, lo: Array, hi: Array, grade: Array = SMOOTH) -> None:
        self.lo, self.hi, self.grade = lo, hi, grade

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.lo)

    @property
    def width(self) -> Array:
        return self.hi - self.lo

    @property
    def magnitude(self) -> Array:
        return np.maximum(-self.lo, self.hi)

    @property
    def mignitude(self) -> Array:
        """The least absolute value."""
        return np.maximum(np.maximum(self.lo, -self.hi), 0.0)

    def centred(self) -> tuple[Array, Array]:
        """A midpoint and a radius that cover the interval."""
        middle = self.lo / 2 + self.hi / 2
        return middle, np.maximum(middle - self.lo, self.hi - middle) * (1 + 2 * EPSILON)

    def moved(self, move: Callable[[Array], Array]) -> "Interval":
        """With its entries picked or rearranged by a function of arrays."""
        return Interval(move(self.lo), move(self.hi), move(self.grade) if np.ndim(self.grade) else self.grade)

    def reshape(self, *shape: Any) -> "Interval":
        return self.moved(lambda part: np.reshape(part, *shape))

    def __getitem__(self, where: Any) -> "Interval":
        return self.moved(lambda part: part[where])

    def __neg__(self) -> "Interval":
        return Interval(-self.hi, -self.lo, self.grade)

    def __add__(self, other: "Interval") -> "Interval":
        return outward(self.lo + other.lo, self.hi + other.hi, worst(self.grade, other.grade))

    def __sub__(self, other: "Interval") -> "Interval":
        return outward(self.lo - other.hi, self.hi - other.lo, worst(self.grade, other.grade))

    def __mul__(self, other: "Interval") -> "Interval":
        pairs = [(x, y) for x in self._ends() for y in other._ends()]
        try:
            with np.errstate(under="raise", invalid="raise"):
                lows = highs = [x * y for x, y in pairs]
        except FloatingPointError:
            lows, highs = map(list, zip(*(_careful_product(x, y) for x, y in pairs), strict=True))
        return outward(reduce(np.minimum, lows), reduce(np.maximum, highs), worst(self.grade, other.grade))

    def __truediv__(self, other: "Interval") -> "Interval":
        return self * other.reciprocal()

    def reciprocal(self) -> "Interval":
        lo, hi = np.divide(1.0, self.hi), np.divide(1.0, self.lo)
        touches = (self.lo <= 0) & (self.hi >= 0)
        if not np.any(touches):
            return signed(padded(lo, hi, self.grade), self)
        lo = np.where(touches & ((self.lo < 0) | (self.hi == 0)), -np.inf, lo)
        hi = np.where(touches & ((self.hi > 0) | (self.lo == 0)), np.inf, hi)
        grade = np.where(self.lo == self.hi, VOID, POLE) * touches
        return signed(padded(lo, hi, worst(self.grade, grade)), self)

    def _ends(self) -> tuple[Array, ...]:
        return (self.lo,) if self.lo is self.hi else (self.lo, self.hi)


def worst(first: Array, second: Array) -> Array:
    return max(first, second) if type(first) is type(second) is int else np.maximum(first, second)


def graded(where: Array, grade: Array, otherwise: Array) -> Array:
    """The grade `otherwise`, made at least `grade` in some places."""
    return worst(where * grade, otherwise) if np.any(where) else otherwise


def outward(lo: Array, hi: Array, grade: Array = SMOOTH, ulps: float = 1) -> Interval:
    """Ends that are wrong by a relative error of at most `ulps` units in the last place, made safe."""
    lo, hi = np.minimum(lo, HUGE), np.maximum(hi, -HUGE)
    if np.ndim(grade) and np.shape(grade) != lo.shape:
        grade = np.broadcast_to(grade, lo.shape)
    return Interval(lo - np.abs(lo) * (ulps * EPSILON), hi + np.abs(hi) * (ulps * EPSILON), grade)


def padded(lo: Array, hi: Array, grade: Array = SMOOTH, ulps: float = 1) -> Interval:
    """As `outward`, for ends that may also have underflowed."""
    return outward(lo - TINY, hi + TINY, grade, ulps + 1)


def signed(value: Interval, like: Interval) -> Interval:
    """The value, known to have the sign of `like`."""
    lo = np.where(like.lo >= 0, np.maximum(value.lo, 0.0), value.lo)
    return Interval(lo, np.where(like.hi <= 0, np.minimum(value.hi, 0.0), value.hi), value.grade)


def _careful_product(x: Array, y: Array) -> tuple[Array, Array]:
    """An infinite end is never reached, so zero times it is zero. What underflows keeps its sign."""
    product = np.where((x == 0) | (y == 0), 0.0, x * y)
    lost = (np.abs(product) < TINY) & (x != 0) & (y != 0)
    is_negative = (x < 0) != (y < 0)
    return np.where(lost, -TINY * is_negative, product), np.where(lost, TINY * np.logical_not(is_negative), product)


def point(values: Array) -> Interval:
    """Floats that are exact."""
    values = np.asarray(values, float)
    return Interval(values, values)


def around(values: Array) -> Interval:
    """Floats that stand for nearby numbers, such as 0.1. Whole numbers and short binary fractions are exact."""
    values = np.asarray(values, float)
    scaled = values * 1024
    inexact = (scaled != np.rint(scaled)) | (np.abs(values) > 2.0**40)
    if not inexact.any():
        return point(values)
    wide = signed(padded(values, values, ulps=PARAM_ULPS), point(values))
    return Interval(np.where(inexact, wide.lo, values), np.where(inexact, wide.hi, values))


@lru_cache(maxsize=4096, typed=True)
def number(value: Fraction | float) -> Interval:
    if isinstance(value, float):
        return Interval(np.float64(-np.inf), np.float64(np.inf), VOID) if math.isnan(value) else around(value)
    nearest = np.float64(value if abs(value) < HUGE else HUGE if value > 0 else -HUGE)
    if value == float(nearest):
        return Interval(nearest, nearest)
    return Interval(np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf))


def joined(combine: Callable[[list[Array]], Array], parts: list[Interval], shape: Any = None) -> Interval:
    """The parts stacked or concatenated, each first spread to `shape` if that is given."""

    def gathered(name: str) -> Array:
        values = [getattr(part, name) for part in parts]
        shapes = [part.shape if shape is None else shape for part in parts]
        return combine([v if np.shape(v) == s else np.full(s, v) for v, s in zip(values, shapes, strict=True)])

    is_smooth = all(type(part.grade) is int and part.grade == SMOOTH for part in parts)
    return Interval(gathered("lo"), gathered("hi"), SMOOTH if is_smooth else gathered("grade"))


def total(x: Interval, axis: Any, add: Callable[..., Array] = np.sum) -> Interval:
    """A sum of n floats is off by less than n·ε times the sum of their sizes, in whatever order it is taken."""
    slack = EPSILON * math.prod(x.shape[k] for k in np.atleast_1d(axis))
    lo = add(x.lo, axis=axis) - slack * add(np.abs(x.lo), axis=axis)
    hi = add(x.hi, axis=axis) + slack * add(np.abs(x.hi), axis=axis)
    return outward(np.fmax(lo, -np.inf), np.fmin(hi, np.inf), int(np.max(x.grade, initial=SMOOTH)))


def bilinear(product: Callable[[Array, Array], Array], a: Interval, b: Interval) -> Interval:
    """A matrix product, from those of the ends' positive and negative parts, so that signs and infinities are kept."""
    (a_far, a_near), (b_far, b_near) = _parts(a), _parts(b)
    slack = EPSILON * (max(*a.shape, *b.shape) + 4)

    def summed(lefts: tuple[Array, Array], rights: tuple[Array, Array], is_upper: bool) -> Array:
        value = sum(_positive_product(product, x, y, is_upper) for x, y in zip(lefts, rights, strict=True))
        return value * (1 + slack) if is_upper else np.minimum(value, HUGE) * (1 - slack)

    lo = summed(a_near, b_near, False) - summed(a_far, b_far[::-1], True)
    hi = summed(a_far, b_far, True) - summed(a_near, b_near[::-1], False)
    return outward(lo, hi, int(max(np.max(a.grade), np.max(b.grade))))


def _parts(x: Interval) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The largest and the least sizes of its positive and of its negative values."""
    return (np.maximum(x.hi, 0), np.maximum(-x.lo, 0)), (np.maximum(x.lo, 0), np.maximum(-x.hi, 0))


def _positive_product(product: Callable[[Array, Array], Array], x: Array, y: Array, is_upper: bool) -> Array:
    # Entries are kept away from underflow, which BLAS would not report.
    least = math.sqrt(TINY)
    x, y = (np.where((part > 0) & (part < least), least * is_upper, part) for part in (x, y))
    if np.isfinite(x).all() and np.isfinite(y).all():
        return product(x, y)
    unbounded = product(np.isinf(x) * 1.0, np.sign(y)) + product(np.sign(x), np.isinf(y) * 1.0)
    return np.where(unbounded > 0, np.inf, product(np.nan_to_num(x, posinf=0), np.nan_to_num(y, posinf=0)))


def definiteness(matrices: Interval) -> Array:
    """A lower bound on the eigenvalues of each matrix's symmetric part; for a diagonal one it is exact.

    It is the better of Gershgorin's bound, and the midpoint's least eigenvalue less the radius's norm.
    """
    size = matrices.shape[-1]
    eye = np.eye(size, dtype=bool)
    diagonal = matrices.lo[..., eye]
    if size == 1:
        return diagonal[..., 0]
    doubled = matrices + matrices.moved(lambda part: np.swapaxes(part, -1, -2))
    slack = 1 + 2 * size * EPSILON
    discs = (diagonal - np.where(eye, 0, doubled.magnitude).sum(axis=-1) * (slack / 2)).min(axis=-1)
    middle, radius = doubled.centred()
    middle, radius = np.where(eye, 2 * matrices.lo, middle), np.where(eye, 0, radius)
    spread = radius.sum(axis=-1).max(axis=-1) * slack + 8 * size * EPSILON * np.abs(middle).sum(axis=-1).max(axis=-1)
    least = np.linalg.eigvalsh(np.where(np.isfinite(spread)[..., None, None], middle, 0))[..., 0]
    bound = np.fmax(discs, (least - spread) / 2)
    return bound - np.abs(bound) * (2 * EPSILON)
