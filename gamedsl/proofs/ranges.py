"""The range of a term while the actions run over a box, in array form: a family of any size is one operation."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from gamedsl.compiler.tape import NotScalar
from gamedsl.model.evaluate import NUMPY, Backend, Evaluator, constant
from gamedsl.model.game import Model
from gamedsl.model.terms import Index, Term, is_condition
from gamedsl.proofs import interval
from gamedsl.proofs.elementary import OPERATIONS, power
from gamedsl.proofs.interval import EDGE, KINK, Interval, around, joined, point

MOST_ENTRIES, MOST_HELD = 4_000_000, 50_000_000  # in one array, and in all

# What tapes call the operations of terms, where the names differ.
TAPE_NAMES = {"sigmoid": "logistic", "maximum": "max", "minimum": "min", "where": "select"}
DRAW_RANGES = {"normal": (-np.inf, np.inf), "uniform": (0.0, 1.0), "choice": (0.0, 1.0)}


class OutOfReach(Exception):
    """This proof does not apply to the game, or would take too long."""


CANNOT = (OutOfReach, NotScalar)


def _rearranging(function: Callable[..., Any]) -> Callable[..., Interval]:
    return lambda x, *args, **options: x.moved(lambda part: function(part, *args, **options))


def _multiplying(function: Callable[..., Any]) -> Callable[..., Interval]:
    """`function` with intervals for its two arrays, wherever they stand among its arguments."""

    def product(*args: Any) -> Interval:
        first, second = (k for k, arg in enumerate(args) if isinstance(arg, Interval))
        return interval.bilinear(
            lambda x, y: function(*args[:first], x, *args[first + 1 : second], y, *args[second + 1 :]),
            args[first],
            args[second],
        )

    return product


def _extreme(function: Callable[..., Any], x: Interval, axis: Any) -> Interval:
    return Interval(function(x.lo, axis=axis), function(x.hi, axis=axis), int(max(KINK, np.max(x.grade))))


def _softmax(x: Interval) -> Interval:
    weights = OPERATIONS["exp"](x)
    shares = weights / interval.total(weights, -1)[..., None]
    return Interval(shares.lo, np.minimum(shares.hi, 1.0), int(np.max(x.grade)))


def _out_of_reach(*_: Any, **__: Any) -> Interval:
    raise OutOfReach


INTERVALS = Backend(
    SimpleNamespace(
        **{name: _rearranging(getattr(np, name)) for name in ("broadcast_to", "moveaxis", "take", "take_along_axis")},
        concatenate=lambda parts, axis: joined(partial(np.concatenate, axis=axis), parts),
        matmul=_multiplying(np.matmul),
        einsum=_multiplying(partial(np.einsum, optimize=True)),
    ),
    {
        **OPERATIONS,
        **{name: OPERATIONS[alias] for name, alias in TAPE_NAMES.items()},
        **dict.fromkeys(("prod", "solve", "inv", "det"), _out_of_reach),
        "number": interval.number,
        "pi": lambda: around(math.pi),
        "ne": lambda a, b: OPERATIONS["not"](OPERATIONS["eq"](a, b)),
        "integer_power": power,
        "sum": interval.total,
        "cumsum": partial(interval.total, add=np.cumsum),
        "max": partial(_extreme, np.max),
        "min": partial(_extreme, np.min),
        "norm": lambda x: OPERATIONS["sqrt"](interval.total(power(x, 2), -1)),
        "logsumexp": lambda x: OPERATIONS["log"](interval.total(OPERATIONS["exp"](x), -1)),
        "softmax": _softmax,
    },
)


class Ranges(Evaluator):
    """Evaluates terms with the actions anywhere within their bounds, and `own` there too or at the lower bounds.

    Positions and conditions that depend on params alone are computed in floats, just as the solver computes them.
    """

    def __init__(self, model: Model, own_at_lower: bool = False) -> None:
        lower, upper = model.bounds()
        box = Interval(around(lower).lo, around(upper).hi)
        own = point(lower) if own_at_lower else box
        draws = {
            name: Interval(*(np.full(law.shape, end) for end in DRAW_RANGES[law.kind]))
            for name, law in model.randoms.items()
        }
        inputs = {"action": model.unflatten(box), "own": model.unflatten(own), "draw": draws}
        super().__init__(INTERVALS, inputs)
        self.params, self.held = model.params, 0
        ends = [end for action in model.actions for end in (action.lower, action.upper)]
        self.params_read = {name for end in ends for name in end.names("param")}

    def of(self, term: Term, over: Sequence[Index] | None = None) -> Interval:
        self.params_read |= term.names("param")
        self._reserve(term)
        return self.evaluate(term, over)

    def _reserve(self, term: Term) -> None:
        """Refuses a term whose parts, with those already enclosed, would take too much memory."""
        waiting, sizes = [term], dict[Term, int]()
        while waiting:
            if (part := waiting.pop()).args and part not in sizes and part not in self.known:
                sizes[part] = part.entries
                waiting += part.args
        if max(sizes.values(), default=0) > MOST_ENTRIES or self.held + sum(sizes.values()) > MOST_HELD:
            raise OutOfReach
        self.held += sum(sizes.values())

    def give(self, kind: str, values: Mapping[str, Interval]) -> None:
        """New ranges for one kind of symbol. What does not depend on it is kept."""
        self.inputs = {**self.inputs, kind: values}
        self.known = {term: value for term, value in self.known.items() if not term.names(kind)}
        self.held = sum(term.entries for term in self.known if term.args)

    def value(self, term: Term) -> Interval:
        if term not in self.known:
            if term.op == "param":
                self.known[term] = around(self.params[term.detail])
            elif term.op == "data":
                self.known[term] = around(term.detail)
            elif term.op == "index" or (is_condition(term) and term.is_known):
                self.known[term] = point(constant(term, self.params))
            elif term.op in ("scan", "past"):
                far = np.full((*self._sizes(term.free), *term.shape), np.inf)
                self.known[term] = Interval(-far, far, EDGE)
            elif term.op == "grad":
                raise OutOfReach
        return super().value(term)

    def _take(self, term: Term, array: Term, positions: Term) -> Interval:
        if not positions.is_known:
            raise OutOfReach

        def taken(part: np.ndarray) -> np.ndarray:
            floats = Evaluator(NUMPY, {"param": self.params})
            floats.known[array] = part
            return floats.value(term)

        return self.value(array).moved(taken)
