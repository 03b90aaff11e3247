"""Enclosures out to infinity. Each value lies in r^order · factor for every r >= 1, with r the distance travelled.

Plain intervals make ∞ − ∞ of x⁴ − x³. Here it is r⁴·([1, 1] − [0, 1]/R) beyond x = R, which is positive. With
r the inverse of a distance, the same enclosures reach into a pole, such as that of x/(x + y) at the origin.
"""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from gamedsl.compiler.tape import CONDITIONS, Tape
from gamedsl.proofs import elementary
from gamedsl.proofs.elementary import OPERATIONS as PLAIN
from gamedsl.proofs.interval import Array, Interval, number, point, quietly

UNIT = 72_072_000  # orders are whole numbers of 1/UNIT, so that floats add them exactly
HIGHEST = 2.0**48
STEEPEST = 64  # the order at which an exponential is credited no further
RADII = 4.0 ** np.arange(9)
PATCHES = 96


class Growth(NamedTuple):
    order: Array
    factor: Interval
    plain: Interval  # the ordinary enclosure, which carries the grade
    exact: Fraction | None = None

    @property
    def is_positive(self) -> Array:
        return (self.factor.lo > 0) | (self.plain.lo > 0)

    @property
    def is_negative(self) -> Array:
        return (self.factor.hi < 0) | (self.plain.hi < 0)


def bounded(value: Interval) -> Growth:
    return Growth(0.0, value, value)


def _either(condition: Array, first: Interval, second: Interval) -> Interval:
    return Interval(np.where(condition, first.lo, second.lo), np.where(condition, first.hi, second.hi))


def _reach(order: Array) -> Interval:
    """All that r^order can be."""
    return Interval(np.where(order < 0, 0.0, 1.0), np.where(order > 0, np.inf, 1.0))


def _growth(order: Array, factor: Interval, plain: Interval) -> Growth:
    implied = factor * _reach(order)
    plain = Interval(np.fmax(plain.lo, implied.lo), np.fmin(plain.hi, implied.hi), plain.grade)
    is_plain_better = np.isfinite(plain.magnitude) & ((order > 0) | ~np.isfinite(factor.magnitude))
    reset = is_plain_better | (np.abs(order) > HIGHEST)
    return Growth(np.where(reset, 0.0, order), _either(reset, plain, factor), plain)


def _aligned(operation: Callable[..., Interval], *values: Growth) -> Growth:
    """An operation that commutes with scaling all its arguments."""
    order = np.maximum(values[0].order, values[-1].order)
    factors = [value.factor * _reach(value.order - order) for value in values]
    return _growth(order, operation(*factors), operation(*(value.plain for value in values)))


def _plainly(operation: Callable[..., Interval], *values: Growth) -> Growth:
    return bounded(operation(*(value.plain for value in values)))


def _compared(operation: Callable[..., Interval], a: Growth, b: Growth) -> Growth:
    return bounded(operation(_aligned(PLAIN["sub"], a, b).plain, point(0.0)))


def _real_power(x: Growth, y: Growth) -> Growth:
    plain = PLAIN["pow"](x.plain, y.plain)
    if y.exact is None or max(abs(y.exact.numerator), y.exact.denominator) > 2**20:
        return bounded(plain)
    whole, rest = np.divmod(x.order, y.exact.denominator)
    factor = PLAIN["pow"](x.factor, y.plain)
    return _growth(np.where(rest == 0, whole * y.exact.numerator, 0.0), _either(rest == 0, factor, plain), plain)


def _exp(x: Growth) -> Growth:
    """Since r^k >= 1 + k·log r, exp(c·r^k) is at least exp(c)·r^(ck) for c > 0, and at most that for c < 0."""
    plain, pace = PLAIN["exp"](x.plain), x.factor.mignitude * np.maximum(x.order, 0) / UNIT
    order = np.floor(np.minimum(np.nan_to_num(pace) * 0.99, STEEPEST)) * UNIT
    start = PLAIN["exp"](x.factor)
    falls = x.factor.hi < 0
    factor = Interval(np.where(falls, 0.0, start.lo), np.where(falls, start.hi, np.inf))
    return _growth(np.where(falls, -order, order), _either(order > 0, factor, plain), plain)


def _hyperbolic(name: str, x: Growth) -> Growth:
    """cosh or sinh, as (exp(x) ± exp(−x))/2."""
    both = _aligned(PLAIN["add" if name == "cosh" else "sub"], _exp(x), _exp(Growth(x.order, -x.factor, -x.plain)))
    return _growth(both.order, both.factor * point(0.5), PLAIN[name](x.plain))


def _log(x: Growth) -> Growth:
    """log(r^k·f) is k·log r + log f, and log r lies in √r·[0, 1]."""
    plain, unit = PLAIN["log"](x.plain), Interval(np.float64(0), np.float64(1))
    factor = unit * (point(x.order) / point(UNIT)) + unit * PLAIN["log"](x.factor)
    return _growth(np.where(x.order == 0, 0.0, UNIT / 2), _either(x.order == 0, plain, factor), plain)


def _softplus(x: Growth) -> Growth:
    ramp = _aligned(PLAIN["max"], x, _constant(Fraction(0)))
    value = _aligned(PLAIN["add"], ramp, bounded(Interval(np.float64(0), np.float64(0.7))))
    return _growth(value.order, value.factor, PLAIN["softplus"](x.plain))


def _select(condition: Growth, if_true: Growth, if_false: Growth) -> Growth:
    test = condition.plain
    either = _aligned(partial(elementary.select, test), if_true, if_false)
    order = np.where(test.lo > 0, if_true.order, np.where(test.hi > 0, either.order, if_false.order))
    factor = _either(test.lo > 0, if_true.factor, _either(test.hi > 0, either.factor, if_false.factor))
    return _growth(order, factor, either.plain)


def _constant(value: Fraction | float) -> Growth:
    return Growth(0.0, number(value), number(value), value if isinstance(value, Fraction) else None)


OPERATIONS: dict[str, Callable[..., Growth]] = {
    **{name: partial(_plainly, operation) for name, operation in PLAIN.items()},
    **{name: partial(_aligned, PLAIN[name]) for name in ("add", "sub", "abs", "max", "min")},
    **{name: partial(_compared, PLAIN[name]) for name in CONDITIONS[:3]},
    "constant": _constant,
    "neg": lambda x: Growth(x.order, -x.factor, -x.plain, None if x.exact is None else -x.exact),
    "mul": lambda a, b: _growth(a.order + b.order, a.factor * b.factor, a.plain * b.plain),
    "div": lambda a, b: _growth(a.order - b.order, a.factor / b.factor, a.plain / b.plain),
    "power": lambda x, n: _growth(x.order * n, elementary.power(x.factor, n), elementary.power(x.plain, n)),
    "pow": _real_power,
    "sqrt": lambda x: _real_power(x, _constant(Fraction(1, 2))),
    "exp": _exp,
    **{name: partial(_hyperbolic, name) for name in ("cosh", "sinh")},
    "log": _log,
    "softplus": _softplus,
    "select": _select,
}


class Patches:
    """Rays from one point, in bundles, and from each of RADII on. Rows run over radii first, and then over bundles."""

    def __init__(self, falls: np.ndarray, rises: np.ndarray) -> None:
        """Directions whose largest coordinate is ±1, cut into a grid. A coordinate `falls`, `rises`, or both."""
        lo, hi, axes = -1.0 * falls, 1.0 * rises, np.flatnonzero(falls | rises)
        faces = [(axis, side) for axis in axes for side in (lo[axis], hi[axis]) if side]
        cuts = 2 ** max(0, int(math.log2(PATCHES / max(len(faces), 1)) / (len(axes) - 1))) if len(axes) > 1 else 1
        corners = np.array(list(itertools.product(range(cuts), repeat=max(len(axes) - 1, 0))), float)
        ends = np.zeros((2, len(faces), len(corners), len(lo)))
        for face, (axis, side) in enumerate(faces):
            others = axes[axes != axis]
            for end in (0, 1):
                ends[end, face][:, others] = lo[others] + (hi - lo)[others] * (corners + end) / cuts
            ends[:, face, :, axis] = side
        self.directions = Interval(*ends.reshape(2, -1, len(lo)))
        self.rows = len(RADII) * self.directions.shape[0]

    def along(self, axis: int, lengths: np.ndarray, order: float, repeats: int = 1) -> Growth:
        """r^order · length · direction in one coordinate, with a length for each of RADII."""
        with quietly():
            steps = point(lengths[:, None]) * self.directions[:, axis]
            steps = steps.moved(lambda ends: np.tile(ends.ravel(), repeats))
            return Growth(order, steps, steps * _reach(np.array(order)))

    def least_radius(self, is_clear: Array, repeats: int = 1) -> np.ndarray:
        """For each repeat, the least radius at which every patch is clear; NaN if there is none."""
        clear = np.all(np.broadcast_to(is_clear, repeats * self.rows).reshape(repeats, len(RADII), -1), axis=2)
        return np.where(clear.any(axis=1), RADII[clear.argmax(axis=1)], np.nan)


class Tails(Patches):
    """All of the box [lower, upper] that lies beyond anchor ± radius·scale. An anchor is a finite end, or 0."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, scale: np.ndarray) -> None:
        super().__init__(np.isinf(lower), np.isinf(upper))
        self.lower, self.upper, self.scale, self.anchor = lower, upper, scale, anchor(lower, upper)

    def core(self, radius: Array) -> Interval:
        """What is left of the box at a radius, or at a column of them."""
        reach = point(radius * self.scale)
        far = Interval((point(self.anchor) - reach).lo, (point(self.anchor) + reach).hi)
        return Interval(
            np.where(np.isinf(self.lower), far.lo, self.lower), np.where(np.isinf(self.upper), far.hi, self.upper)
        )

    def coordinates(self, repeats: int = 1) -> list[Growth]:
        """Each coordinate over all rows, taken `repeats` times over."""
        values = [bounded(Interval(*ends)) for ends in zip(self.lower, self.upper, strict=True)]
        with quietly():
            for k in np.flatnonzero(np.isinf(self.upper - self.lower)).tolist():
                travelled = self.along(k, RADII * self.scale[k], float(UNIT), repeats)
                values[k] = _aligned(PLAIN["add"], travelled, bounded(point(self.anchor[k])))
        return values


class Approaches(Patches):
    """All of the box [lower, upper] that lies within scale/radius of the origin, except the origin itself."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, scale: np.ndarray) -> None:
        super().__init__(lower < 0, upper > 0)
        self.scale = scale

    def coordinates(self) -> list[Growth]:
        return [self.along(k, scale / RADII, -float(UNIT)) for k, scale in enumerate(self.scale)]


def anchor(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0.0))


def grow(tape: Tape, inputs: list[Growth]) -> list[Growth]:
    """The tape's outputs. The inputs left out at the end must be unused."""
    with quietly():
        return tape.evaluate(OPERATIONS, [*inputs, *[None] * (tape.inputs - len(inputs))])
