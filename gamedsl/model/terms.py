"""Shaped SymPy expressions: the small core to which the whole language is lowered.

A term is kept as it was written. SymPy's own arithmetic would turn `x/x` into 1 and `v - v` into a scalar, losing a
domain and a shape; notation/entries.py gives that form for `show`.

    leaves        number, pi, data, index, and the named inputs in SYMBOLS
    elementwise   the operations in ELEMENTWISE, which broadcast as in NumPy
    reductions    sum, prod, max, min                       detail: the axes
    arrays        take (detail: the axis; positions count from 1), concat, reshape, broadcast, transpose, cumsum,
                  matmul, solve, inv, det, norm, softmax, logsumexp
    binders       table and scan (detail: the Index), grad (detail: the name of its `shift` symbol)
    marks         named (detail: the user's name), fixed, product (detail: J, Jt or Jo in a user's rule)
"""

import hashlib
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from gamedsl import limits

Shape = tuple[int, ...]

SYMBOLS = frozenset({"param", "action", "own", "draw", "multiplier", "input", "past", "shift"})
FUNCTIONS = frozenset(
    {"exp", "log", "sqrt", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf", "abs", "sigmoid", "softplus"}
)
CONDITIONS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not"})
ARITHMETIC = frozenset({"add", "sub", "mul", "div", "pow", "neg"})
ELEMENTWISE = ARITHMETIC | FUNCTIONS | CONDITIONS | {"maximum", "minimum", "floor", "where", "gate"}
REDUCTIONS = frozenset({"sum", "prod", "max", "min"})
NOTHING: frozenset[Any] = frozenset()

_fresh_serials = itertools.count(10**9)  # they sort last, so that G[i, j] needs no transposing


@dataclass(frozen=True, order=True)
class Index:
    """A variable that runs over whole numbers. A term in which it is free has one value for each of them."""

    serial: int
    name: str
    first: int
    size: int

    @classmethod
    def fresh(cls, size: int, name: str = "j") -> "Index":
        return cls(next(_fresh_serials), name, 1, size)


class Term(sympy.Expr):
    """One operation on other terms. Build terms with `make`, `leaf` and the operators."""

    is_commutative = True
    _op_priority = 100.0

    op: str
    detail: Any
    shape: Shape
    free: tuple[Index, ...]
    symbols: frozenset[tuple[str, str]]  # the kind and the name of each input on which it depends
    kinds: frozenset[str]  # of those symbols
    depth: int
    room: int  # the most entries that any part of it holds
    digest: bytes

    def __new__(cls, op: str, args: tuple["Term", ...], detail: Any, shape: Shape, free: Iterable[Index]) -> "Term":
        term: Term = sympy.Expr.__new__(cls, *args)
        term.op, term.detail, term.shape, term.free = op, detail, shape, tuple(sorted(set(free)))
        term.symbols, term.kinds = _symbols_of(op, args, detail)
        term.depth = 1 + max([arg.depth for arg in args], default=0)
        term.room = max([term.entries, *[arg.room for arg in args]])
        digest = hashlib.sha1(repr((op, shape, term.free)).encode(), usedforsecurity=False)
        digest.update(detail.ravel().data if op == "data" else repr(detail).encode())
        digest.update(b"".join([arg.digest for arg in args]))
        term.digest = digest.digest()
        return term

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Term, (self.op, self.args, self.detail, self.shape, self.free)

    # Comparing digests keeps equality cheap where one subexpression is shared many times over.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Term({self.op}, shape={self.shape})"

    __str__ = __repr__

    @property
    def func(self) -> Callable[..., "Term"]:
        return lambda *args: self.with_args(args)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def entries(self) -> int:
        """How many numbers its value holds, over all values of its free indices."""
        return self.size * math.prod(index.size for index in self.free)

    def with_args(self, args: Iterable["Term"]) -> "Term":
        args = tuple(args)
        return self if args == self.args else make(self.op, *args, detail=self.detail)

    def names(self, *kinds: str) -> set[str]:
        """The names of the symbols of these kinds on which it depends."""
        return set() if self.kinds.isdisjoint(kinds) else {name for kind, name in self.symbols if kind in kinds}

    @property
    def is_known(self) -> bool:
        """Whether the params settle its value, before anyone moves."""
        return self.kinds <= {"param"}

    def __add__(self, other: "Term") -> "Term":
        return make("add", self, other)

    def __sub__(self, other: "Term") -> "Term":
        return make("sub", self, other)

    def __mul__(self, other: "Term") -> "Term":
        return make("mul", self, other)

    def __truediv__(self, other: "Term") -> "Term":
        return make("div", self, other)

    def __neg__(self) -> "Term":
        return make("neg", self)


def _symbols_of(op: str, args: tuple[Term, ...], detail: Any) -> tuple[frozenset[tuple[str, str]], frozenset[str]]:
    """The symbols and their kinds."""
    if op in SYMBOLS:
        return frozenset({(op, detail)}), frozenset({op})
    symbols = _union([arg.symbols for arg in args])
    if op not in ("scan", "grad"):
        return symbols, _union([arg.kinds for arg in args])
    symbols -= {("past", str(detail)) if op == "scan" else ("shift", detail)}
    return symbols, frozenset(kind for kind, _ in symbols)


def _union(sets: list[frozenset[Any]]) -> frozenset[Any]:
    """The largest set itself if it holds the others, so that the users of one long sum share its symbols."""
    largest = max(sets, key=len, default=NOTHING)
    others = [each for each in sets if each is not largest and not each <= largest]
    return largest.union(*others) if others else largest


def leaf(kind: str, name: str, shape: Shape = (), free: Iterable[Index] = ()) -> Term:
    return Term(kind, (), name, shape, free)


def number(value: int | float | Fraction) -> Term:
    """An exact number. A float stands for the decimal that it prints as; infinities and NaN stay floats."""
    if isinstance(value, float) and math.isfinite(value):
        value = Fraction(repr(float(value)))
    return Term("number", (), value if isinstance(value, float) else Fraction(value), (), ())


def data(values: Any) -> Term:
    array = np.asarray(values, float)
    return Term("data", (), array, array.shape, ()) if array.ndim else number(float(array))


def variable(index: Index) -> Term:
    return Term("index", (), index, (), (index,))


PI = Term("pi", (), None, (), ())
ZERO, ONE = number(0), number(1)


def make(op: str, *args: Term, detail: Any = None) -> Term:
    """The operation applied to terms whose shapes are known to fit."""
    free = {index for arg in args for index in arg.free}
    if op in ("table", "scan"):
        free.discard(detail)
    if op == "scan":
        args = (_with_past_over(args[0], str(detail), free),)
    return Term(op, args, detail, _shape_of(op, [arg.shape for arg in args], detail), free)


def _shape_of(op: str, shapes: list[Shape], detail: Any) -> Shape:
    first = shapes[0]
    if op in ELEMENTWISE:
        return first if shapes.count(first) == len(shapes) else np.broadcast_shapes(*shapes)
    if op in REDUCTIONS:
        return tuple(length for axis, length in enumerate(first) if axis not in detail)
    match op:
        case "take":
            return first[:detail] + shapes[1] + first[detail + 1 :]
        case "table" | "scan":
            return (detail.size, *first)
        case "concat":
            return (sum(shape[0] for shape in shapes), *first[1:])
        case "reshape" | "broadcast":
            return detail
        case "transpose":
            return first[::-1]
        case "matmul":
            return first[:-1] + shapes[1][1:]
        case "solve":
            return shapes[1]
        case "grad":
            return first + shapes[1]
        case "det" | "norm" | "logsumexp":
            return ()
        case "named" | "fixed" | "product" | "cumsum" | "inv" | "softmax":
            return first
    raise NotImplementedError(op)


def _with_past_over(body: Term, name: str, free: set[Index]) -> Term:
    """A state has a past for each value of every index that its rule depends on."""
    symbol = ("past", name)

    def widened(term: Term) -> Term | None:
        if symbol not in term.symbols:
            return term
        return None if term.args else leaf(*symbol, term.shape, free)

    return rewrite(body, widened)


def take(array: Term, positions: Term, axis: int = 0) -> Term:
    return make("take", array, positions, detail=axis)


def table(body: Term, index: Index) -> Term:
    return make("table", body, detail=index)


def reshape(term: Term, shape: Shape) -> Term:
    return term if term.shape == shape else make("reshape", term, detail=shape)


def broadcast(term: Term, shape: Shape) -> Term:
    return term if term.shape == shape else make("broadcast", term, detail=shape)


def total(term: Term, axes: Iterable[int] | None = None) -> Term:
    axes = tuple(range(len(term.shape)) if axes is None else axes)
    return make("sum", term, detail=axes) if axes else term


def unnamed(term: Term) -> Term:
    while term.op == "named":
        term = term.args[0]
    return term


def is_condition(term: Term) -> bool:
    return unnamed(term).op in CONDITIONS


def walk(*roots: Term) -> Iterator[Term]:
    """Each distinct term under the roots once, arguments first."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        term, finished = stack.pop()
        if finished:
            yield term
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            stack.extend((arg, False) for arg in reversed(term.args))


def rewrite(root: Term, replacement: Callable[[Term], Term | None]) -> Term:
    """The term with parts replaced from the top down. Where `replacement` gives None, its arguments are visited."""
    done: dict[Term, Term] = {}

    def visit(term: Term) -> Term:
        if term not in done:
            replaced = replacement(term)
            done[term] = term.with_args([visit(arg) for arg in term.args]) if replaced is None else replaced
        return done[term]

    with deep_recursion():
        return visit(root)


def substitute(root: Term, index: Index, value: Term) -> Term:
    """The term with a free index set to a scalar value."""

    def replacement(term: Term) -> Term | None:
        if term.op == "past" or index not in term.free:
            return term
        return value if term.op == "index" else None

    return rewrite(root, replacement)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room to recurse through the deepest term that the limits allow."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 12 * limits.DEPTH))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
