"""Convexity by composition rules (Boyd and Vandenberghe, Convex Optimization), entry by entry of a term.

A function counts as convex when it is so on its domain and that domain is convex, as with −log(x).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gamedsl.model.terms import ONE, Term, deep_recursion, unnamed
from gamedsl.proofs.interval import Interval
from gamedsl.proofs.tangents import LINEAR


class Curvature(NamedTuple):
    convex: bool
    concave: bool

    def __neg__(self) -> "Curvature":
        return Curvature(self.concave, self.convex)


AFFINE, CONVEX = Curvature(True, True), Curvature(True, False)
CONCAVE, UNKNOWN = Curvature(False, True), Curvature(False, False)

RISING_CONVEX = frozenset({"exp", "softplus", "maximum", "max", "logsumexp"})
RISING_CONCAVE = frozenset({"log", "sqrt", "minimum", "min"})
EVEN_CONVEX = frozenset({"abs", "cosh", "norm"})
S_SHAPED = frozenset({"tanh", "atan", "erf", "sigmoid"})


def _all(parts: list[Curvature]) -> Curvature:
    return Curvature(all(part.convex for part in parts), all(part.concave for part in parts))


def is_entropy(x: Term, y: Term) -> bool:
    return unnamed(y).op == "log" and unnamed(unnamed(y).args[0]) == unnamed(x)


class Rules:
    """Curvatures in the symbols of one kind. `span` gives a term's range; `share` may settle a quotient."""

    def __init__(self, kind: str, span: Callable[[Term], Interval], share: Callable[[Term, Term], bool]) -> None:
        self.kind, self.span, self.share = kind, span, share
        self.known: dict[Term, Curvature] = {}
        self.states: dict[str, Curvature] = {}  # assumed of the earlier entries of a state over time

    def moves(self, term: Term) -> bool:
        return any(kind in (self.kind, "past") for kind, _ in term.symbols)

    def of(self, term: Term) -> Curvature:
        if term.op == "past":
            return self.states[term.detail]
        if not self.moves(term) or not term.args:
            return AFFINE
        if term not in self.known:
            with deep_recursion():
                self.known[term] = self._compose(term, *term.args)
        return self.known[term]

    def _is_positive(self, term: Term) -> bool:
        return bool(np.all(self.span(term).lo >= 0))

    def _is_negative(self, term: Term) -> bool:
        return bool(np.all(self.span(term).hi <= 0))

    def _compose(self, term: Term, first: Term, *others: Term) -> Curvature:
        op = term.op
        if op in ("add", "concat") or (op == "where" and not self.moves(first)):
            return _all([self.of(arg) for arg in term.args])
        if op in LINEAR and not any(map(self.moves, others)):
            return -self.of(first) if op == "neg" else self.of(first)
        if op in RISING_CONVEX:
            return Curvature(all(self.of(arg).convex for arg in term.args), False)
        if op in RISING_CONCAVE:
            return Curvature(False, all(self.of(arg).concave for arg in term.args))
        if op in EVEN_CONVEX:
            return self._even(first)
        if op in S_SHAPED:
            inner = self.of(first)
            return Curvature(inner.convex and self._is_negative(first), inner.concave and self._is_positive(first))
        match op:
            case "sub":
                return _all([self.of(first), -self.of(others[0])])
            case "mul" | "matmul":
                return self._product(op, first, others[0])
            case "div":
                return self._quotient(first, others[0])
            case "pow":
                return self._power(first, others[0])
            case "scan":
                return self._state(str(term.detail), first)
        return UNKNOWN

    def _state(self, name: str, law: Term) -> Curvature:
        """By induction over time: a state has any curvature that its law of motion hands on."""
        for assumed in (AFFINE, CONCAVE, CONVEX):
            step = Rules(self.kind, self.span, lambda *_: False)
            step.states = self.states | {name: assumed}
            if _all([step.of(law), assumed]) == assumed:
                return assumed
        return UNKNOWN

    def _even(self, x: Term) -> Curvature:
        """A convex function that grows with the size of x."""
        inner = self.of(x)
        holds = inner == AFFINE or (inner.convex and self._is_positive(x)) or (inner.concave and self._is_negative(x))
        return Curvature(holds, False)

    def _scaled(self, inner: Curvature, factor: Term) -> Curvature:
        if inner in (AFFINE, UNKNOWN) or self._is_positive(factor):
            return inner
        return -inner if self._is_negative(factor) else UNKNOWN

    def _product(self, op: str, left: Term, right: Term) -> Curvature:
        if unnamed(left) == unnamed(right) and (op == "mul" or len(left.shape) == 1):
            return self._even(left)
        for x, y in (left, right), (right, left):
            if not self.moves(y):
                return self._scaled(self.of(x), y)
            if is_entropy(x, y) and self.of(x) == AFFINE and (op == "mul" or len(x.shape) == 1):
                return CONVEX
        return UNKNOWN

    def _quotient(self, top: Term, bottom: Term) -> Curvature:
        if not self.moves(bottom):
            return self._scaled(self.of(top), bottom)
        if not self.moves(top):
            return self._scaled(Curvature(self.of(bottom).concave and self._is_positive(bottom), False), top)
        return Curvature(False, self.of(top) == self.of(bottom) == AFFINE and self.share(top, bottom))

    def _power(self, base: Term, exponent: Term) -> Curvature:
        if self.moves(exponent):
            is_exponential = base.is_known and np.all(self.span(base).lo > 0) and self.of(exponent) == AFFINE
            return Curvature(bool(is_exponential), False)
        inner, power = self.of(base), self.span(exponent)
        if unnamed(exponent) == ONE or np.all((power.lo == 1) & (power.hi == 1)):
            return inner
        if np.all((power.lo == power.hi) & (power.lo > 0) & (power.lo % 2 == 0)):
            return self._even(base)
        # A power that is not whole has no value at a negative base, which is then outside the domain.
        stays_positive = self._is_positive(base) or (inner.concave and bool(np.all(np.floor(power.hi) < power.lo)))
        is_convex = (inner.convex and np.all(power.lo >= 1)) or (inner.concave and np.all(power.hi < 0))
        is_concave = inner.concave and np.all((power.lo > 0) & (power.hi <= 1))
        return Curvature(stays_positive and bool(is_convex), stays_positive and bool(is_concave))
