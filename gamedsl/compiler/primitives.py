"""What each JAX primitive does to arrays of scalar nodes.

A rule takes the graph, the equation and one object array per operand. The rules of primitives that hold other jaxprs
are in unroll.py, and those of indexing in indexing.py.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from jax import lax

from gamedsl.compiler.graph import Graph, Node
from gamedsl.compiler.tape import FUNCTIONS, Unsupported
from gamedsl.compiler.trace import Equation


def constants(graph: Graph, value: Any) -> np.ndarray:
    array = np.asarray(value)
    return np.array([graph.constant(number) for number in array.ravel().tolist()], object).reshape(array.shape)


def _truncate(g: Graph, x: Node) -> Node:
    return g.apply("sign", x) * g.apply("floor", g.apply("abs", x))


def _quotient(g: Graph, a: Node, b: Node) -> Node:
    """Integer division toward zero. The added half keeps a rounded quotient away from the integers."""
    size = (g.apply("abs", a) + g.constant(Fraction(1, 2))) / g.apply("abs", b)
    return g.apply("sign", a) * g.apply("sign", b) * g.apply("floor", size)


def _wrap(g: Graph, x: Node) -> Node:
    """An integer as a uint32, the type of some of JAX's indices."""
    return x - g.constant(2**32) * g.apply("floor", x / g.constant(2**32))


def _after(g: Graph, a: Node, b: Node) -> Node:
    """Whether a sorts after b, with NaN last."""
    return ~g.apply("le", a, b) & g.apply("eq", b, b)


SCALAR: dict[str, Callable[..., Node]] = {
    **{
        name: partial(lambda name, g, *x: g.apply(name, *x), name)
        for name in (*FUNCTIONS, "lt", "le", "eq", "is_finite")
    },
    **{name: getattr(Graph, name) for name in ("add", "mul", "div", "neg", "pow")},
    "add_any": Graph.add,
    "sub": lambda g, a, b: a - b,
    "square": lambda g, x: g.power(x, 2),
    "rsqrt": lambda g, x: g.one / g.apply("sqrt", x),
    "one_minus_square": lambda g, x: (g.one + x) * (g.one - x),
    "ceil": lambda g, x: -g.apply("floor", -x),
    "max": lambda g, a, b: g.extreme("max", a, b),
    "min": lambda g, a, b: g.extreme("min", a, b),
    "clamp": lambda g, low, x, high: g.extreme("min", g.extreme("max", low, x), high),
    "gt": lambda g, a, b: g.apply("lt", b, a),
    "ge": lambda g, a, b: g.apply("le", b, a),
    "ne": lambda g, a, b: ~g.apply("eq", a, b),
    "and": lambda g, a, b: a & b,
    "or": lambda g, a, b: a | b,
    "xor": lambda g, a, b: ~g.apply("eq", a, b),
    "not": lambda g, x: ~x,
    "rem": lambda g, a, b: a - b * _quotient(g, a, b),
}
_ONLY_FOR = {"and": "b", "or": "b", "xor": "b", "not": "b", "rem": "i"}


def _scalar_rule(name: str, eqn: Equation) -> Callable[..., Node]:
    kind = eqn.outvars[0].aval.dtype.kind
    if kind == "u" and name in ("add", "sub"):
        return lambda g, a, b: _wrap(g, SCALAR[name](g, a, b))
    if kind == "u" or _ONLY_FOR.get(name, kind) != kind:
        raise Unsupported(f"{name} of {eqn.outvars[0].aval.dtype}")
    return _quotient if (name, kind) == ("div", "i") else SCALAR[name]


def _elementwise(g: Graph, eqn: Equation, *operands: np.ndarray) -> np.ndarray:
    return g.lift(partial(_scalar_rule(eqn.primitive.name, eqn), g), *operands)


def _convert(g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    old, new = eqn.invars[0].aval.dtype.kind, eqn.outvars[0].aval.dtype.kind
    if new == "u":
        if old == "f":
            raise Unsupported("conversion of floats to unsigned integers")
        return g.lift(partial(_wrap, g), x)
    if new == "b" and old != "b":
        return g.lift(lambda node: ~g.apply("eq", node, g.zero), x)
    return g.lift(partial(_truncate, g), x) if (old, new) == ("f", "i") else x


def choose(g: Graph, index: np.ndarray, *cases: np.ndarray) -> np.ndarray:
    """The case with the given number, elementwise."""
    if len(cases) == 2:
        return g.where(index, cases[1], cases[0])
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = g.where(g.lift(partial(g.apply, "le"), g.constant(number), index), case, chosen)
    return chosen


def _along(function: Callable[[list[Node]], Any], x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """`function` of each run of nodes over the axes. What it returns, a node or a list, makes the last axes."""
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    runs = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(kept), math.prod(x.shape[a] for a in axes))
    results = np.array([function(list(run)) for run in runs], object)
    return results.reshape((*kept, *results.shape[1:]))


def _reduce(name: str, neutral: float, g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    combine = partial(_scalar_rule(name, eqn), g)
    return _along(lambda run: reduce(combine, run) if run else g.constant(neutral), x, eqn.params["axes"])


def _accumulate(name: str, g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    axis, order = eqn.params["axis"], -1 if eqn.params["reverse"] else 1
    totals = _along(lambda run: list(accumulate(run[::order], partial(SCALAR[name], g)))[::order], x, (axis,))
    return np.moveaxis(totals, -1, axis)


def _argmax(g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    def first_largest(run: list[Node]) -> Node:
        best, index = run[0], g.zero
        for number, node in enumerate(run[1:], 1):
            better = _after(g, node, best)
            best, index = g.select(better, node, best), g.select(better, g.constant(number), index)
        return index

    return _along(first_largest, x, eqn.params["axes"])


def _sort(g: Graph, eqn: Equation, *operands: np.ndarray) -> list[np.ndarray]:
    """Odd-even transposition: it swaps only neighbours that are out of order, so it is stable."""
    if eqn.params["num_keys"] != 1:
        raise Unsupported("sort by several keys")
    axis = eqn.params["dimension"]
    table = np.stack([np.moveaxis(operand, axis, -1) for operand in operands])
    length = table.shape[-1]
    for turn in range(length):
        left, right = table[..., turn % 2 : length - 1 : 2], table[..., turn % 2 + 1 :: 2]
        swap = g.lift(partial(_after, g), left[0], right[0])
        left[...], right[...] = g.where(swap, right, left), g.where(swap, left, right)
    return [np.moveaxis(column, -1, axis) for column in table]


def _dot(g: Graph, eqn: Equation, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    summed, batched = eqn.params["dimension_numbers"]

    def stacked(x: np.ndarray, side: int) -> np.ndarray:
        groups = batched[side], [i for i in range(x.ndim) if i not in (*batched[side], *summed[side])], summed[side]
        sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(sizes)

    products = stacked(a, 0)[:, :, None] * stacked(b, 1)[:, None]
    return products.sum(-1, initial=g.zero).reshape(_shape(eqn))


def _shape(eqn: Equation) -> tuple[int, ...]:
    return eqn.outvars[0].aval.shape


def _broadcast(g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    sizes = dict(zip(eqn.params["broadcast_dimensions"], x.shape, strict=True))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(_shape(eqn)))]), _shape(eqn))


def _slice(g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    strides = eqn.params["strides"] or (1,) * x.ndim
    return x[tuple(map(slice, eqn.params["start_indices"], eqn.params["limit_indices"], strides))]


def _pad(g: Graph, eqn: Equation, x: np.ndarray, filler: np.ndarray) -> np.ndarray:
    padded = np.full(_shape(eqn), filler.item(), object)
    for index in np.ndindex(x.shape):
        target = tuple(
            low + i * (gap + 1) for i, (low, _, gap) in zip(index, eqn.params["padding_config"], strict=True)
        )
        if all(0 <= i < size for i, size in zip(target, padded.shape, strict=True)):
            padded[target] = x[index]
    return padded


def _reshape(g: Graph, eqn: Equation, x: np.ndarray) -> np.ndarray:
    order = eqn.params.get("dimensions") if eqn.primitive is lax.reshape_p else None
    return (x if order is None else x.transpose(order)).reshape(_shape(eqn))


RULES: dict[str, Callable] = {
    **dict.fromkeys(SCALAR, _elementwise),
    **dict.fromkeys(("copy", "copy_p", "stop_gradient", "name"), lambda g, eqn, x: x),
    "convert_element_type": _convert,
    "integer_pow": lambda g, eqn, x: g.lift(partial(g.power, exponent=int(eqn.params["y"])), x),
    "select_n": lambda g, eqn, index, *cases: choose(g, index, *cases),
    "reduce_sum": partial(_reduce, "add", 0),
    "reduce_prod": partial(_reduce, "mul", 1),
    "reduce_max": partial(_reduce, "max", -math.inf),
    "reduce_min": partial(_reduce, "min", math.inf),
    "reduce_and": partial(_reduce, "and", 1),
    "reduce_or": partial(_reduce, "or", 0),
    "cumsum": partial(_accumulate, "add"),
    "cumprod": partial(_accumulate, "mul"),
    "cummax": partial(_accumulate, "max"),
    "cummin": partial(_accumulate, "min"),
    "argmax": _argmax,
    "argmin": lambda g, eqn, x: _argmax(g, eqn, -x),
    "sort": _sort,
    "dot_general": _dot,
    "threefry2x32": lambda g, eqn, *words: [g.lift(partial(g.hashed, which), *words) for which in (0, 1)],
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": _reshape,
    "slice": _slice,
    "pad": _pad,
    "transpose": lambda g, eqn, x: x.transpose(eqn.params["permutation"]),
    "rev": lambda g, eqn, x: np.flip(x, eqn.params["dimensions"]),
    "tile": lambda g, eqn, x: np.tile(x, eqn.params["reps"]),
    "concatenate": lambda g, eqn, *parts: np.concatenate(parts, eqn.params["dimension"]),
    "stack": lambda g, eqn, *parts: np.stack(parts, eqn.params["axis"]),
    "unstack": lambda g, eqn, x: list(np.moveaxis(x, eqn.params["axis"], 0)),
    "split": lambda g, eqn, x: np.split(x, np.cumsum(eqn.params["sizes"])[:-1], eqn.params["axis"]),
    "iota": lambda g, eqn: constants(g, np.indices(_shape(eqn))[eqn.params["dimension"]]),
    "empty": lambda g, eqn: np.full(_shape(eqn), g.zero, object),
    # jax.numpy gives some functions a variant for one platform; the default, which is last, suits them all.
    "platform_index": lambda g, eqn: g.constant(len(eqn.params["platforms"]) - 1),
}
