"""The built-in functions whose arguments are all ordinary values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from gamedsl.errors import GameError
from gamedsl.language.context import Names, described
from gamedsl.language.operators import elementwise, matmul, stacked
from gamedsl.language.syntax import Node
from gamedsl.model.terms import FUNCTIONS, ONE, PI, ZERO, Shape, Term, broadcast, data, make, number, reshape, total

CONSTANTS = {"pi": PI, "π": PI, "inf": number(math.inf)}


@dataclass(frozen=True)
class Call:
    names: Names
    node: Node

    @property
    def name(self) -> str:
        return self.node.children[0].text

    def unfit(self, needs: str, term: Term) -> GameError:
        return self.node.error(f"`{self.name}` needs {needs}, but is given {described(term.shape)}")

    def shape(self, sizes: tuple[Term, ...]) -> Shape:
        """Lengths given one by one, or as one array."""
        if len(sizes) == 1 and len(sizes[0].shape) == 1 and not sizes[0].free:
            sizes = tuple(map(number, self.names.whole_numbers(sizes[0], self.node, "a size").tolist()))
        shape = tuple(self.names.size(size, self.node) for size in sizes)
        self.names.reserve(math.prod(shape), self.node)
        return shape

    def axis(self, array: Term, axis: Term) -> int:
        chosen = self.names.size(axis, self.node, "the axis, which counts from 1,", least=1)
        if chosen > len(array.shape):
            raise self.node.error(f"{described(array.shape)} has no axis {chosen}")
        return chosen - 1

    def square(self, matrix: Term) -> Term:
        if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise self.unfit("a square matrix", matrix)
        return matrix


def reduction(call: Call, array: Term, *others: Term, axis: Term | None = None) -> Term:
    if others:
        if call.name not in ("min", "max") or axis is not None:
            raise call.node.error(
                f"`{call.name}` takes one array", f"Write {call.name}([a, b]), or {call.name}(A, axis = 1)."
            )
        return reduce(partial(elementwise, call.node, f"{call.name}imum"), others, array)
    axes = tuple(range(len(array.shape))) if axis is None else (call.axis(array, axis),)
    count = math.prod(array.shape[axis] for axis in axes)
    if count == 0 and call.name not in ("sum", "prod"):
        raise call.node.error(f"`{call.name}` of nothing has no value", "The array or the range is empty.")
    if call.name == "mean":
        return total(array, axes) / number(count)
    return make(call.name, array, detail=axes) if axes else array


def _function(call: Call, x: Term) -> Term:
    return make(call.name, x)


def _of_array(call: Call, x: Term) -> Term:
    if not x.shape or not x.size:
        raise call.unfit("an array with entries", x)
    return make(call.name, x)


def _of_square(call: Call, matrix: Term) -> Term:
    return make(call.name, call.square(matrix))


def _cumsum(call: Call, x: Term, axis: Term | None = None) -> Term:
    if axis is None and len(x.shape) != 1:
        raise call.unfit("a vector, or an axis", x)
    return make("cumsum", x, detail=0 if axis is None else call.axis(x, axis))


def _dot(call: Call, a: Term, b: Term) -> Term:
    return a * b if not a.shape and not b.shape else matmul(call.node, a, b)


def _outer(call: Call, a: Term, b: Term) -> Term:
    return reshape(a, (a.size, 1)) * reshape(b, (b.size,))


def _eye(call: Call, n: Term) -> Term:
    return data(np.eye(call.shape((n, n))[0]))


def _diag(call: Call, x: Term) -> Term:
    if len(x.shape) == 1:
        return make("where", make("eq", _eye(call, number(x.size)), ONE), x, ZERO)
    count = call.square(x).shape[0]
    return make("take", reshape(x, (x.size,)), data(1 + np.arange(count) * (count + 1)), detail=0)


def _solve(call: Call, matrix: Term, right: Term) -> Term:
    if len(right.shape) not in (1, 2) or right.shape[0] != call.square(matrix).shape[0]:
        raise call.node.error(f"cannot solve {described(matrix.shape)} against {described(right.shape)}")
    return make("solve", matrix, right)


def _linspace(call: Call, start: Term, stop: Term, count: Term) -> Term:
    for argument in (start, stop, count):
        if argument.shape:
            raise call.unfit("scalars", argument)
    (length,) = call.shape((count,))
    return start + (stop - start) * data(np.arange(length)) / number(max(length - 1, 1))


def _concat(call: Call, first: Term, *others: Term) -> Term:
    pieces = [piece if piece.shape else reshape(piece, (1,)) for piece in (first, *others)]
    for piece in pieces:
        if piece.shape[1:] != pieces[0].shape[1:]:
            raise call.node.error(f"cannot join {described(pieces[0].shape)} and {described(piece.shape)}")
    return make("concat", *pieces)


def _reshape(call: Call, x: Term, *sizes: Term) -> Term:
    shape = call.shape(sizes)
    if math.prod(shape) != x.size:
        raise call.node.error(f"{described(x.shape)} cannot be laid out as {described(shape)}")
    return reshape(x, shape)


def _len(call: Call, x: Term) -> Term:
    if not x.shape:
        raise call.unfit("an array", x)
    return number(x.shape[0])


REDUCERS = ("sum", "prod", "mean", "min", "max")
LIBRARY: dict[str, Callable[..., Term]] = {
    **dict.fromkeys([*sorted(FUNCTIONS), "fixed"], _function),
    **dict.fromkeys(REDUCERS, reduction),
    "relu": lambda call, x: make("maximum", x, ZERO),
    "softmax": _of_array,
    "logsumexp": _of_array,
    "cumsum": _cumsum,
    "dot": _dot,
    "outer": _outer,
    "norm": lambda call, x: make("norm" if x.shape else "abs", x),
    "trace": lambda call, matrix: total(_diag(call, call.square(matrix))),
    "det": _of_square,
    "inv": _of_square,
    "solve": _solve,
    "diag": _diag,
    "eye": _eye,
    "zeros": lambda call, *sizes: broadcast(ZERO, call.shape(sizes)),
    "ones": lambda call, *sizes: broadcast(ONE, call.shape(sizes)),
    "linspace": _linspace,
    "concat": _concat,
    "stack": lambda call, first, *others: stacked(call.node, (first, *others)),
    "reshape": _reshape,
    "len": _len,
}
