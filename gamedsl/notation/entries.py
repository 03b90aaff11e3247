"""Terms in index notation, as SymPy's own expressions, and their derivatives.

One entry of an array stands for all of them, so a family of any size or a large matrix product has a short formula.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np
import sympy

from gamedsl.model.terms import ELEMENTWISE, FUNCTIONS, Index, Term

At = tuple[sympy.Expr, ...]
MOST_STEPS = 1500
MOST_OPERATIONS = 400


class sigmoid(sympy.Function):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * (1 - self)


class softplus(sympy.Function):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sigmoid(self.args[0])


class fixed(sympy.Function):
    """Hides its argument from a player's own derivative."""

    def _eval_derivative(self, variable: sympy.Expr) -> sympy.Expr:
        return sympy.S.Zero


def _choice(test: sympy.Basic, yes: sympy.Expr, no: sympy.Expr) -> sympy.Expr:
    if isinstance(test, sympy.Eq | sympy.Ne) and all(side.is_integer for side in test.args):
        same = sympy.KroneckerDelta(*test.args)
        return no + same * (yes - no) if isinstance(test, sympy.Eq) else yes + same * (no - yes)
    return sympy.Piecewise((yes, test), (no, True))


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if exponent.is_number and abs(exponent) > 1000:
        raise NoFormula  # SymPy would work out every digit
    return base**exponent


SCALAR: dict[str, Callable[..., sympy.Basic]] = {
    **{name: getattr(sympy, name) for name in FUNCTIONS if hasattr(sympy, name)},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{"lt": sympy.Lt, "le": sympy.Le, "eq": sympy.Eq, "ne": sympy.Ne, "and": sympy.And, "or": sympy.Or},
    **{"not": sympy.Not, "div": operator.truediv, "pow": _power, "where": _choice},
    **{"sigmoid": sigmoid, "softplus": softplus},
    "abs": lambda x: _choice(x >= 0, x, -x),
    "maximum": lambda a, b: _choice(a >= b, a, b),
    "minimum": lambda a, b: _choice(a <= b, a, b),
}


class NoFormula(Exception):
    """The expression has no short form."""


def index_symbol(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, integer=True)


def element(name: str, at: At) -> sympy.Expr:
    return sympy.IndexedBase(name, real=True)[at] if at else sympy.Symbol(name, real=True)


def _numeral(value: Fraction | float) -> sympy.Expr:
    """Decimals stay decimals, as the user typed them."""
    if isinstance(value, Fraction) and (value.denominator == 1 or 10**15 % value.denominator):
        return sympy.Rational(value.numerator, value.denominator)
    is_whole = float(value).is_integer() and abs(float(value)) < 1e15
    return sympy.Integer(int(value)) if is_whole else sympy.Float(float(value))


class Entries:
    """Converts terms. `taken` holds the names that new summation indices must avoid."""

    def __init__(self, taken: set[str], spelt_out: int, tables: Mapping[str, np.ndarray]) -> None:
        self.tables = tables  # params whose single entries are written as numbers
        self.spelt_out = spelt_out  # sums up to this length are written term by term
        numbered = (f"k{number}" for number in itertools.count(1))
        self.unused = (index_symbol(name) for name in itertools.chain("klmrstuvw", numbered) if name not in taken)
        self.steps = 0

    def of(self, term: Term, at: At, bound: Mapping[Index, sympy.Expr]) -> sympy.Expr:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise NoFormula

        def inner(part: Term, *position: sympy.Expr) -> sympy.Expr:
            return self.of(part, position, bound)

        def spread(part: Term) -> sympy.Expr:
            own = zip(at[len(at) - len(part.shape) :], part.shape, strict=True)
            return inner(part, *(sympy.S.One if length == 1 else position for position, length in own))

        if term.op in ELEMENTWISE and term.op in SCALAR:
            return SCALAR[term.op](*[spread(arg) for arg in term.args])
        match term.op, term.args:
            case "param", _ if term.detail in self.tables and all(position.is_Integer for position in at):
                return _datum(self.tables[term.detail], at)
            case (("param" | "action"), _):
                return element(term.detail, at)
            case "named", (body,):
                return element(term.detail, at) if _stays_named(term) else inner(body, *at)
            case "fixed", (body,):
                return fixed(inner(body, *at))
            case "number", _:
                return _numeral(term.detail)
            case "pi", _:
                return sympy.pi
            case "index", _:
                return bound[term.detail]
            case "data", _:
                return _datum(term.detail, at)
            case "broadcast", (array,):
                return spread(array)
            case "transpose", (array,):
                return inner(array, *at[::-1])
            case "reshape", (array,) if [n for n in array.shape if n > 1] == [n for n in term.shape if n > 1]:
                kept = iter([position for position, length in zip(at, term.shape, strict=True) if length > 1])
                return inner(array, *(next(kept) if length > 1 else sympy.S.One for length in array.shape))
            case "table", (body,):
                return self.of(body, at[1:], {**bound, term.detail: at[0] + term.detail.first - 1})
            case "take", (array, chosen):
                axis, after = term.detail, term.detail + len(chosen.shape)
                return inner(array, *at[:axis], inner(chosen, *at[axis:after]), *at[after:])
            case "concat", pieces:
                return self._piece(pieces, at, bound)
            case "sum", (array,):
                return self._sum_over(term.detail, array, at, bound)
            case "matmul", (left, right):
                rows, columns = at[: len(left.shape) - 1], at[len(left.shape) - 1 :]
                return self._sum(right.shape[0], lambda k: inner(left, *rows, k) * inner(right, k, *columns))
            case "norm", (array,):
                return sympy.sqrt(self._sum_over(tuple(range(len(array.shape))), array * array, (), bound))
            case (("logsumexp" | "softmax"), (array,)) if len(array.shape) == 1:
                whole = self._sum(array.size, lambda k: sympy.exp(inner(array, k)))
                return sympy.exp(inner(array, *at)) / whole if at else sympy.log(whole)
        raise NoFormula

    def _sum(self, length: int, summand: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr:
        if length <= self.spelt_out:
            return sympy.Add(*[summand(sympy.Integer(k + 1)) for k in range(length)])
        index = next(self.unused)
        return sympy.Sum(summand(index), (index, 1, length))

    def _sum_over(self, axes: tuple[int, ...], array: Term, at: At, bound: Mapping[Index, sympy.Expr]) -> sympy.Expr:
        if not axes:
            return self.of(array, at, bound)
        axis = axes[0]
        return self._sum(
            array.shape[axis], lambda k: self._sum_over(axes[1:], array, (*at[:axis], k, *at[axis:]), bound)
        )

    def _piece(self, pieces: tuple[Term, ...], at: At, bound: Mapping[Index, sympy.Expr]) -> sympy.Expr:
        first, *rest = [piece for piece in pieces if piece.size]
        within = sympy.Le(at[0], first.shape[0])
        if not rest or within is sympy.true:
            return self.of(first, (sympy.S.One, *at[1:]) if first.shape[0] == 1 else at, bound)
        later = self._piece(tuple(rest), (at[0] - first.shape[0], *at[1:]), bound)
        return later if within is sympy.false else _choice(within, self._piece((first,), at, bound), later)


def _stays_named(term: Term) -> bool:
    """What no action touches keeps its name, and so does a random variable."""
    return not term.names("action") and not term.free


def _datum(values: np.ndarray, at: At) -> sympy.Expr:
    if all(position.is_Integer and 1 <= position <= length for position, length in zip(at, values.shape, strict=True)):
        return _numeral(float(values[tuple(int(position) - 1 for position in at)]))
    if values.ndim == 1 and values.size and np.all(np.diff(values) == 1):
        return at[0] + _numeral(float(values[0] - 1))
    raise NoFormula


def derivative(
    expression: sympy.Expr,
    variable: sympy.Expr,
    lengths: Mapping[sympy.Expr, int],
    most_operations: int = MOST_OPERATIONS,
) -> sympy.Expr:
    """The derivative, with sums collapsed where they meet a free index. `lengths` says how far each of those runs."""
    if sympy.count_ops(expression) > most_operations:
        raise NoFormula
    result = _collapsed(sympy.diff(expression, variable), lengths)
    if sympy.count_ops(result) > most_operations:
        raise NoFormula
    return result.xreplace({number: _numeral(float(number)) for number in result.atoms(sympy.Float)})


def _collapsed(expression: sympy.Basic, lengths: Mapping[sympy.Expr, int]) -> sympy.Basic:
    if not expression.has(sympy.Sum):
        return expression
    if not isinstance(expression, sympy.Sum):
        return expression.func(*[_collapsed(arg, lengths) for arg in expression.args])
    return functools.reduce(
        lambda body, limit: _collapsed_sum(body, limit, lengths),
        expression.limits,
        _collapsed(expression.function, lengths),
    )


def _collapsed_sum(body: sympy.Expr, limit: At, lengths: Mapping[sympy.Expr, int]) -> sympy.Expr:
    """Σ_k f(k, δ(k, i)) = Σ_k f(k, 0) + f(i, 1) − f(i, 0), where i is one of k's values."""
    index, _, last = limit
    for delta in sorted(body.atoms(sympy.KroneckerDelta), key=sympy.default_sort_key):
        others = [side for side in delta.args if side != index]
        if len(others) == 1 and (others[0] if others[0].is_Integer else lengths.get(others[0], last + 1)) <= last:
            apart, together = body.xreplace({delta: sympy.S.Zero}), body.xreplace({delta: sympy.S.One})
            return _collapsed_sum(apart, limit, lengths) + (together - apart).xreplace({index: others[0]})
    outside, inside = body.as_independent(index, as_Add=False)
    return outside * sympy.Sum(inside, limit) if body.has(index) else last * body
