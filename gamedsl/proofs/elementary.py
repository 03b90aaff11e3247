"""The language's functions over intervals, under the names that tapes give them.

A truth value is an interval inside [0, 1]. A comparison whose sides may be equal is undecided, so that every box that
touches a kink or a jump sees both sides of it.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gamedsl.compiler.tape import Tape
from gamedsl.model.evaluate import NUMPY
from gamedsl.proofs.interval import (
    EDGE,
    KINK,
    POLE,
    VOID,
    Array,
    Interval,
    graded,
    joined,
    number,
    padded,
    point,
    quietly,
    signed,
    worst,
)

LIBRARY_ULPS = 16  # the error allowed to NumPy's functions, whose own tests hold them to 4 at most


def _increasing(function: Callable[[Array], Array], x: Interval) -> Interval:
    return padded(function(x.lo), function(x.hi), x.grade, LIBRARY_ULPS)


def _through_zero(function: Callable[[Array], Array], x: Interval) -> Interval:
    return signed(_increasing(function, x), x)


def _positive(function: Callable[[Array], Array], x: Interval) -> Interval:
    return _clipped(_increasing(function, x), 0.0, np.inf)


def _clipped(x: Interval, least: float, most: float) -> Interval:
    return Interval(np.maximum(x.lo, least), np.minimum(x.hi, most), x.grade)


def _sizes(x: Interval) -> Interval:
    return Interval(x.mignitude, x.magnitude, x.grade)


def absolute(x: Interval) -> Interval:
    return Interval(x.mignitude, x.magnitude, graded(x.mignitude == 0, KINK, x.grade))


def power(x: Interval, exponent: int) -> Interval:
    if exponent < 0:
        return power(x, -exponent).reciprocal()
    if exponent < 2:
        return x if exponent else Interval(np.ones(x.shape), np.ones(x.shape), x.grade)
    if exponent % 2:
        return _through_zero(lambda end: end * np.abs(end) ** (exponent - 1), x)
    return _through_zero(lambda end: end**exponent, _sizes(x))


def real_power(x: Interval, y: Interval) -> Interval:
    """On x >= 0 it is monotone in each argument, so its extremes are at the corners."""
    if np.size(y.lo) == 1 and y.lo == y.hi and (whole := np.asarray(y.lo).item()).is_integer() and abs(whole) < 1024:
        return power(x * Interval(np.ones(y.shape), np.ones(y.shape), y.grade) if y.shape else x, int(whole))
    corners = [np.power(np.abs(np.maximum(base, 0.0)), end) for base in (x.lo, x.hi) for end in (y.lo, y.hi)]
    value = padded(reduce(np.minimum, corners), reduce(np.maximum, corners), worst(x.grade, y.grade), LIBRARY_ULPS)
    # A negative base has a power only where the exponent is whole.
    is_wild = (x.lo < 0) & (np.floor(y.hi) >= y.lo)
    is_void = (x.hi < 0) | ((x.hi == 0) & (y.hi < 0))
    grade = np.select([is_wild, is_void, y.hi < 0, (x.lo == 0) & (y.lo > 0)], [EDGE, VOID, POLE, KINK], EDGE)
    lo = np.where(is_wild, -np.inf, np.maximum(value.lo, 0.0))
    hi = np.where(is_wild, np.inf, np.where((x.hi == 0) & (y.lo > 0), 0.0, value.hi))
    return Interval(lo, hi, graded(x.lo <= 0, grade, value.grade))


def sqrt(x: Interval) -> Interval:
    value = _through_zero(np.sqrt, Interval(np.maximum(x.lo, 0.0), np.maximum(x.hi, 0.0)))
    grade = np.where(x.hi < 0, VOID, np.where(x.lo < 0, EDGE, KINK))
    return Interval(value.lo, value.hi, graded(x.lo <= 0, grade, x.grade))


def _logarithm(function: Callable[[Array], Array], pole: float, x: Interval) -> Interval:
    value = _increasing(lambda end: function(np.maximum(end, pole)), x)
    value = signed(value, Interval(x.lo - (pole + 1), x.hi - (pole + 1)))
    return Interval(value.lo, value.hi, graded(x.lo <= pole, np.where(x.hi <= pole, VOID, POLE), x.grade))


def _may_hold(x: Interval, phase: float, period: float) -> Array:
    """Whether phase + k·period may lie in x for a whole k."""
    first, last = (x.lo - phase) / period, (x.hi - phase) / period
    return np.ceil(first - 1e-14 * (1 + np.abs(first))) <= last + 1e-14 * (1 + np.abs(last))


def _wave(function: Callable[[Array], Array], crest: float, x: Interval) -> Interval:
    first, last = function(x.lo), function(x.hi)
    lo = np.where(_may_hold(x, crest + math.pi, math.tau), -1.0, np.minimum(first, last))
    hi = np.where(_may_hold(x, crest, math.tau), 1.0, np.maximum(first, last))
    return _clipped(padded(lo, hi, x.grade, LIBRARY_ULPS), -1.0, 1.0)


def tan(x: Interval) -> Interval:
    value, has_pole = _increasing(np.tan, x), _may_hold(x, math.pi / 2, math.pi)
    lo, hi = np.where(has_pole, -np.inf, value.lo), np.where(has_pole, np.inf, value.hi)
    return Interval(lo, hi, graded(has_pole, POLE, x.grade))


def _logistic(x: Array) -> Array:
    return np.exp(np.minimum(x, 0.0)) / (1 + np.exp(-np.abs(x)))


def maximum(a: Interval, b: Interval) -> Interval:
    lo, hi = np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi)
    return Interval(lo, hi, worst(((a.hi >= b.lo) & (b.hi >= a.lo)) * KINK, worst(a.grade, b.grade)))


def sign(x: Interval) -> Interval:
    return Interval(
        np.where(x.lo > 0, 1.0, -1.0), np.where(x.hi < 0, -1.0, 1.0), graded(x.mignitude == 0, EDGE, x.grade)
    )


def floor(x: Interval) -> Interval:
    return Interval(np.floor(x.lo), np.floor(x.hi), graded(np.floor(x.hi) >= x.lo, EDGE, x.grade))


def _truth(surely: Array, surely_not: Array, *operands: Interval) -> Interval:
    # A comparison with NaN is false rather than undefined, so a side that may not exist decides nothing.
    exists = reduce(worst, [operand.grade for operand in operands]) <= KINK
    return Interval((surely & exists) * 1.0, 1.0 - (surely_not & exists))


def less(a: Interval, b: Interval) -> Interval:
    return _truth(a.hi < b.lo, a.lo > b.hi, a, b)


def equal(a: Interval, b: Interval) -> Interval:
    differ = (a.hi < b.lo) | (a.lo > b.hi)
    return _truth(np.zeros_like(differ), differ, a, b)


def select(condition: Interval, if_true: Interval, if_false: Interval) -> Interval:
    def chosen(yes: Array, no: Array, either: Array) -> Array:
        return np.where(condition.lo > 0, yes, np.where(condition.hi > 0, either, no))

    lo = chosen(if_true.lo, if_false.lo, np.minimum(if_true.lo, if_false.lo))
    hi = chosen(if_true.hi, if_false.hi, np.maximum(if_true.hi, if_false.hi))
    return Interval(lo, hi, np.broadcast_to(chosen(if_true.grade, if_false.grade, EDGE), lo.shape))


OPERATIONS: dict[str, Callable[..., Interval]] = {
    "constant": number,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "power": power,
    "pow": real_power,
    "sqrt": sqrt,
    "exp": partial(_positive, np.exp),
    "expm1": partial(_through_zero, np.expm1),
    "log": partial(_logarithm, np.log, 0.0),
    "log1p": partial(_logarithm, np.log1p, -1.0),
    "logistic": lambda x: _clipped(_increasing(_logistic, x), 0.0, 1.0),
    "softplus": partial(_positive, NUMPY["softplus"]),
    "erf": partial(_through_zero, NUMPY["erf"]),
    "sin": partial(_wave, np.sin, math.pi / 2),
    "cos": partial(_wave, np.cos, 0.0),
    "tan": tan,
    "atan": partial(_through_zero, np.arctan),
    "sinh": partial(_through_zero, np.sinh),
    "cosh": lambda x: _increasing(np.cosh, _sizes(x)),
    "tanh": lambda x: _clipped(_through_zero(np.tanh, x), -1.0, 1.0),
    "abs": absolute,
    "sign": sign,
    "floor": floor,
    "max": maximum,
    "min": lambda a, b: -maximum(-a, -b),
    "select": select,
    "lt": less,
    "le": less,
    "eq": equal,
    "is_finite": lambda x: _truth(np.isfinite(x.magnitude), np.zeros(x.shape, bool), x),
    "and": lambda a, b: Interval(np.minimum(a.lo, b.lo), np.minimum(a.hi, b.hi)),
    "or": lambda a, b: Interval(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi)),
    "not": lambda a: Interval(1.0 - a.hi, 1.0 - a.lo),
}


def columns(boxes: Interval) -> list[Interval]:
    """Each coordinate of a batch of boxes, laid out for speed."""
    lo = np.ascontiguousarray(boxes.lo.T)
    if boxes.lo is boxes.hi:
        return [point(column) for column in lo]
    return [Interval(*ends) for ends in zip(lo, np.ascontiguousarray(boxes.hi.T), strict=True)]


def side_by_side(values: Sequence[Interval], rows: int) -> Interval:
    """One column for each value, and a grade for each entry."""
    table = joined(lambda parts: np.array(parts).reshape(len(parts), rows).T, list(values), (rows,))
    return Interval(table.lo, table.hi, np.broadcast_to(table.grade, table.shape))


def enclose(tape: Tape, boxes: Interval, *more: Any) -> Interval:
    """The tape's outputs over each row of boxes, followed by further inputs. Those left out must be unused."""
    inputs = [*columns(boxes), *more]
    with quietly():
        return side_by_side(tape.evaluate(OPERATIONS, inputs + [None] * (tape.inputs - len(inputs))), boxes.shape[0])
