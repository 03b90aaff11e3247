"""The value of a term, in NumPy or in any array library that follows it.

A value has one leading axis for each free index of its term, in the order of `Term.free`, and then the term's shape.
So a family or a comprehension is computed in one array operation, and what no index touches is computed once.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from gamedsl.model.terms import ELEMENTWISE, REDUCTIONS, SYMBOLS, Index, Term, deep_recursion, walk

Array = Any
Inputs = Mapping[str, Mapping[str, Any]]

NUMPY_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "neg": "negative",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
    "and": "logical_and",
    "or": "logical_or",
    "not": "logical_not",
}
EXACT_INTEGER = 2**53
MANY_PAIRS = 256


@dataclass(frozen=True)
class Backend:
    """An array library, and the operations for which NumPy has no name or another one is better."""

    xp: Any
    special: Mapping[str, Callable[..., Array]]

    def __getitem__(self, op: str) -> Callable[..., Array]:
        return self.special[op] if op in self.special else getattr(self.xp, NUMPY_NAMES.get(op, op))


def _python_scan(step: Callable[..., tuple[Array, Array]], carry: Array, rows: Sequence[Array]) -> tuple[Array, Array]:
    outputs = []
    for row in zip(*rows, strict=True):
        carry, output = step(carry, row)
        outputs.append(output)
    return carry, np.stack(outputs)


NUMPY = Backend(
    np,
    {
        "number": lambda value: np.float64(value),
        "pi": lambda: np.float64(np.pi),
        "erf": np.vectorize(math.erf, otypes=[float]),
        "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
        "softplus": lambda x: np.logaddexp(0, x),
        "gate": lambda _, x: x,
        "integer_power": np.power,
        "norm": lambda x: np.linalg.norm(x, axis=-1),
        "logsumexp": lambda x: np.logaddexp.reduce(x, axis=-1),
        "softmax": lambda x: np.exp(x - np.logaddexp.reduce(x, axis=-1, keepdims=True)),
        "solve": np.linalg.solve,
        "inv": np.linalg.inv,
        "det": np.linalg.det,
        "scan": _python_scan,
    },
)


def unshared(value: Array) -> Array:
    """A new view of a NumPy array. JAX remembers the precision in which it first met an array object."""
    return value[...] if type(value) is np.ndarray else value


def constant(term: Term, params: Mapping[str, Array] | None = None) -> np.ndarray:
    """The value of a term that depends on params alone."""
    return np.asarray(Evaluator(NUMPY, {"param": params or {}}).evaluate(term))


def _is_contraction(term: Term) -> bool:
    """Whether it is Σ_j a_ij b_j over many pairs, which is far quicker as a product of matrices."""
    if term.op != "sum" or term.detail != (0,) or not term.free or (array := term.args[0]).op != "table":
        return False
    if (product := array.args[0]).op != "mul" or array.entries < MANY_PAIRS:
        return False
    return all(array.detail in factor.free and factor.shape in ((), product.shape) for factor in product.args)


class Evaluator:
    """Evaluates terms for one set of inputs (kind of symbol → name → value), each shared part once."""

    def __init__(self, backend: Backend, inputs: Inputs, pinned: frozenset[Index] = frozenset()) -> None:
        self.backend, self.xp, self.inputs = backend, backend.xp, inputs
        self.pinned = pinned  # indices that a scan holds at one value
        self.known: dict[Term, Array] = {}

    def evaluate(self, term: Term, over: Sequence[Index] | None = None) -> Array:
        """The term's value; with `over`, it has one full leading axis for each of those indices, in that order."""
        with deep_recursion(), np.errstate(all="ignore"):
            if over is None:
                return self.value(term)
            free = tuple(sorted(over))
            full = self._spread(self.aligned(term, free), (*self._sizes(free), *term.shape))
            return self._moved(full, [free.index(index) for index in over], range(len(over)))

    def value(self, term: Term) -> Array:
        if term not in self.known:
            if term.op in ELEMENTWISE:
                self.known[term] = self._elementwise(term)
            elif term.op in SYMBOLS:
                self.known[term] = unshared(self.inputs[term.op][term.detail])
            elif _is_contraction(term):
                self.known[term] = self._contraction(term, *term.args[0].args[0].args)
            elif term.op in REDUCTIONS:
                axes = tuple(len(term.free) + axis for axis in term.detail)
                self.known[term] = self.backend[term.op](self.value(term.args[0]), axis=axes)
            else:
                self.known[term] = getattr(self, f"_{term.op}")(term, *term.args)
        return self.known[term]

    def aligned(self, term: Term, free: Sequence[Index], shape: Sequence[int] | None = None) -> Array:
        """The value with an axis of length 1 for each of these indices that the term lacks."""
        leading = [size if index in term.free else 1 for index, size in zip(free, self._sizes(free), strict=True)]
        return self._shaped(self.value(term), (*leading, *(term.shape if shape is None else shape)))

    def _sizes(self, free: Sequence[Index]) -> list[int]:
        return [1 if index in self.pinned else index.size for index in free]

    # These three skip what would change nothing: each operation that JAX traces costs start-up time.
    def _shaped(self, value: Array, shape: tuple[int, ...]) -> Array:
        return value if np.shape(value) == shape else value.reshape(shape)

    def _spread(self, value: Array, shape: tuple[int, ...]) -> Array:
        return value if np.shape(value) == shape else self.xp.broadcast_to(value, shape)

    def _moved(self, value: Array, source: Sequence[int], target: Sequence[int]) -> Array:
        return value if list(source) == list(target) else self.xp.moveaxis(value, list(source), list(target))

    def _is_static(self, term: Term) -> bool:
        return not term.symbols and self.pinned.isdisjoint(term.free)

    def _elementwise(self, term: Term) -> Array:
        def operand(arg: Term) -> Array:
            if not arg.free and not arg.shape:
                return self.value(arg)
            return self.aligned(arg, term.free, (1,) * (len(term.shape) - len(arg.shape)) + arg.shape)

        if term.op == "pow" and term.args[1].op == "number":
            exponent = term.args[1].detail
            if isinstance(exponent, Fraction) and exponent.denominator == 1 and abs(exponent) < 1024:
                return self.backend["integer_power"](operand(term.args[0]), int(exponent))
        return self.backend[term.op](*[operand(arg) for arg in term.args])

    def _number(self, term: Term) -> Array:
        value = term.detail
        is_short = isinstance(value, Fraction) and max(abs(value.numerator), value.denominator) < EXACT_INTEGER
        if is_short and Fraction(f"{float(value):.15g}") != value:  # 1/3 stays a quotient, which proofs read exactly
            return self.backend["div"](*map(self.backend["number"], value.as_integer_ratio()))
        return self.backend["number"](value)

    def _pi(self, term: Term) -> Array:
        return self.backend["pi"]()

    def _data(self, term: Term) -> Array:
        return unshared(term.detail)

    def _index(self, term: Term) -> Array:
        return np.arange(term.detail.first, term.detail.first + term.detail.size, dtype=float)

    def _named(self, term: Term, body: Term) -> Array:
        return self.value(body)

    _fixed = _named

    def _product(self, term: Term, vector: Term) -> Array:
        return self.inputs["product"][term.detail](self.value(vector))

    def _reshape(self, term: Term, array: Term) -> Array:
        return self.aligned(array, term.free, term.shape)

    def _broadcast(self, term: Term, array: Term) -> Array:
        padded = self.aligned(array, term.free, (1,) * (len(term.shape) - len(array.shape)) + array.shape)
        return self._spread(padded, (*self._sizes(term.free), *term.shape))

    def _transpose(self, term: Term, array: Term) -> Array:
        axes = range(len(term.free), len(term.free) + len(term.shape))
        return self._moved(self.value(array), axes, axes[::-1])

    def _concat(self, term: Term, *pieces: Term) -> Array:
        return self.xp.concatenate([self.evaluate(piece, term.free) for piece in pieces], axis=len(term.free))

    def _table(self, term: Term, body: Term) -> Array:
        return self.evaluate(body, (*term.free, term.detail))

    def _cumsum(self, term: Term, array: Term) -> Array:
        return self.backend["cumsum"](self.value(array), axis=len(term.free) + term.detail)

    def _on_last_axes(self, term: Term, array: Term) -> Array:
        return self.backend[term.op](self.value(array))

    _inv = _det = _softmax = _on_last_axes

    def _on_all_entries(self, term: Term, array: Term) -> Array:
        return self.backend[term.op](self.aligned(array, term.free, (array.size,)))

    _norm = _logsumexp = _on_all_entries

    def _matmul(self, term: Term, left: Term, right: Term) -> Array:
        if not term.free and len(right.shape) <= 2:
            return self.xp.matmul(self.value(left), self.value(right))
        label = {index: axis for axis, index in enumerate(term.free)}
        own = list(range(len(label), len(label) + len(term.shape)))
        inner, split = len(label) + len(own), len(left.shape) - 1
        return self.xp.einsum(
            self.value(left),
            [*(label[index] for index in left.free), *own[:split], inner],
            self.value(right),
            [*(label[index] for index in right.free), inner, *own[split:]],
            [*label.values(), *own],
        )

    def _contraction(self, term: Term, left: Term, right: Term) -> Array:
        label = {index: axis for axis, index in enumerate((*term.free, term.args[0].detail))}
        own = list(range(len(label), len(label) + len(term.shape)))
        operands = [
            (self.value(factor), [*(label[index] for index in factor.free), *own[: len(factor.shape)]])
            for factor in (left, right)
        ]
        return self.xp.einsum(*operands[0], *operands[1], [*range(len(term.free)), *own])

    def _solve(self, term: Term, matrix: Term, right: Term) -> Array:
        columns = self._shaped(self.evaluate(right, term.free), (*self._sizes(term.free), *(*right.shape, 1)[:2]))
        solution = self.backend["solve"](self.evaluate(matrix, term.free), columns)
        return self._shaped(solution, (*self._sizes(term.free), *term.shape))

    def _take(self, term: Term, array: Term, positions: Term) -> Array:
        # Positions out of range are clipped: the checker has made sure that a condition discards them.
        xp, found = (np, constant(positions)) if self._is_static(positions) else (self.xp, self.value(positions))
        chosen = xp.clip(xp.rint(found).astype(int) - 1, 0, array.shape[term.detail] - 1)
        if set(array.free) & set(positions.free):
            return self._take_along(term, array, positions, chosen)
        axis = len(array.free) + term.detail
        flat = self._entries(self.value(array), chosen.reshape(-1), axis)
        taken = self._shaped(flat, (*flat.shape[:axis], *chosen.shape, *flat.shape[axis + 1 :]))
        source = [*range(len(array.free)), *range(axis, axis + len(positions.free))]
        return self._moved(taken, source, [term.free.index(index) for index in (*array.free, *positions.free)])

    def _entries(self, value: Array, chosen: Array, axis: int) -> Array:
        """A slice where one will do, since a gather is slower to compile and to run."""
        if isinstance(chosen, np.ndarray) and chosen.size and np.all(np.diff(chosen) == 1):
            part = slice(int(chosen[0]), int(chosen[-1]) + 1)
            return value if chosen.size == value.shape[axis] else value[(slice(None),) * axis + (part,)]
        return self.xp.take(value, chosen, axis=axis, mode="clip")

    def _take_along(self, term: Term, array: Term, positions: Term, chosen: Array) -> Array:
        sizes, axis = self._sizes(term.free), term.detail
        leading = [size if index in positions.free else 1 for index, size in zip(term.free, sizes, strict=True)]
        chosen = chosen.reshape(*leading, *(1,) * axis, positions.size, *(1,) * (len(array.shape) - axis - 1))
        taken = self.xp.take_along_axis(self.aligned(array, term.free), chosen, len(sizes) + axis)
        return self._shaped(taken, (*sizes, *term.shape))

    def _scan(self, term: Term, body: Term) -> Array:
        """An array that uses its own earlier entries. What does not use them is computed beforehand, all at once."""
        time, symbol = term.detail, ("past", str(term.detail))
        steps = [part for part in walk(body) if symbol in part.symbols]
        past = next(part for part in steps if not part.args)
        outside = {arg: self.value(arg) for part in steps for arg in part.args if symbol not in arg.symbols}
        varying = [part for part in outside if time in part.free]
        rows = [self._moved(outside[part], [part.free.index(time)], [0]) for part in varying]

        def step(window: Array, row: Sequence[Array]) -> tuple[Array, Array]:
            inner = Evaluator(self.backend, self.inputs, self.pinned | {time})
            inner.known = outside | {past: window}
            for part, value in zip(varying, row[1:], strict=True):
                inner.known[part] = self.xp.expand_dims(value, part.free.index(time))
            entry = inner.evaluate(body, (*term.free, time))
            older = window[(slice(None),) * len(term.free) + (slice(1, None),)]
            return self.xp.concatenate([older, entry], axis=len(term.free)), entry

        start = np.ones((*self._sizes(term.free), *past.shape))
        _, entries = self.backend["scan"](step, start, [np.arange(time.size), *rows])
        return self._shaped(self._moved(entries, [0], [len(term.free)]), (*self._sizes(term.free), *term.shape))

    def _grad(self, term: Term, body: Term, origin: Term) -> Array:
        def shifted(shift: Array) -> Array:
            shifts = {**self.inputs.get("shift", {}), term.detail: shift}
            inner = Evaluator(self.backend, {**self.inputs, "shift": shifts}, self.pinned)
            inner.known = {part: value for part, value in self.known.items() if part.op != "shift"}
            return inner.value(body)

        return self.backend["jacobian"](shifted)(np.zeros(origin.shape))
