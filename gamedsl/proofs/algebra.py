"""Closed forms for a root that is known numerically. This file runs as a process of its own, which can be stopped.

Knowing the root makes elimination cheap: of each polynomial on the way, only the factor that vanishes there is kept.
It reads a pickled list of problems, and writes one pickled answer after another. It imports nothing but SymPy.
"""

import pickle
import sys
from functools import cache
from typing import Any

import sympy
from sympy import Expr, Symbol

Values = dict[Symbol, Any]

DIGITS = 80
RESIDUAL = 1e-35
AGREEMENT = 1e-6
LONGEST_FORM = 400  # operations


class NoClosedForm(Exception):
    """The algebra does not lead to a formula worth reading."""


class Root:
    """A numerical root: the unknowns' values and typical sizes, and the values of the params that stay symbols."""

    def __init__(self, unknowns: Values, sizes: Values, params: Values) -> None:
        self.unknowns, self.sizes, self.params = unknowns, sizes, params
        self.values = {symbol: sympy.Float(value, DIGITS) for symbol, value in unknowns.items()}
        self.values |= {symbol: sympy.N(value, DIGITS) for symbol, value in params.items()}

    def size_of(self, expression: Expr) -> float:
        value = expression.xreplace(self.values).evalf(DIGITS)
        return float(abs(value)) if value.is_finite else float("inf")

    def agrees(self, unknown: Symbol, form: Expr) -> bool:
        return self.size_of(form - unknown) <= AGREEMENT * self.sizes[unknown]

    def vanishing_factor(self, expression: Expr) -> Expr:
        """The factor whose zeros come nearest to the root."""

        def distance(factor: Expr) -> float:
            slope = sum(self.size_of(factor.diff(x)) * self.sizes[x] for x in factor.free_symbols & set(self.unknowns))
            return self.size_of(factor) / (slope + 1e-300)

        factors = [factor for factor in _factors(expression) if factor.free_symbols & set(self.unknowns)]
        if not factors:
            raise NoClosedForm
        return min(factors, key=distance) if factors[1:] else factors[0]

    def solve(self, equations: list[Expr]) -> Values:
        unknowns = list(self.unknowns)
        tops = [_numerator(equation) for equation in equations]
        reduced = tops if _is_linear(tops, unknowns) else [self.vanishing_factor(top) for top in tops if top != 0]
        if _is_linear(reduced, unknowns):
            return self._linear(reduced)
        if all(equation.is_polynomial(*unknowns) for equation in reduced):
            return {unknown: self._radical(self._alone(reduced, unknown), unknown) for unknown in unknowns}
        for solution in _solutions(tuple(reduced), tuple(unknowns)):
            if all(unknown in solution and self.agrees(unknown, solution[unknown]) for unknown in unknowns):
                return {unknown: sympy.simplify(form) for unknown, form in solution.items()}
        raise NoClosedForm

    def _linear(self, equations: list[Expr]) -> Values:
        """A multiplier that is not unique keeps its numerical value."""
        unknowns = list(self.unknowns)
        for forms in sympy.linsolve(equations, unknowns) if unknowns else [()]:
            loose = {x: sympy.Rational(value).limit_denominator(10**9) for x, value in self.unknowns.items()}
            return {x: sympy.factor(form.xreplace(loose)) for x, form in zip(unknowns, forms, strict=True)}
        raise NoClosedForm

    def _alone(self, equations: list[Expr], kept: Symbol) -> Expr:
        """An equation in one unknown, by resultants, lowest degrees first."""
        while not (found := [eq for eq in equations if eq.free_symbols & set(self.unknowns) == {kept}]):
            choices = [(eq, x) for eq in equations for x in self.unknowns if x != kept and eq.has(x)]
            if not choices:
                raise NoClosedForm
            pivot, x = min(choices, key=lambda choice: (self._rank(*choice), sympy.count_ops(choice[0])))
            rest = [_resultant(pivot, eq, x) if eq.has(x) else eq for eq in equations if eq != pivot]
            equations = [self.vanishing_factor(eq) for eq in rest if eq != 0]
        return min(found, key=lambda eq: sympy.degree(eq, kept))

    def _rank(self, equation: Expr, x: Symbol) -> tuple[bool, int]:
        """A pivot that loses x at the root would lose the root's other coordinates with it."""
        return self.size_of(equation.diff(x)) < 1e-12, sympy.degree(equation, x)

    def _radical(self, equation: Expr, x: Symbol) -> Expr:
        for form in _roots(equation, x):
            if not form.has(sympy.I) and sympy.count_ops(form) <= LONGEST_FORM and self.agrees(x, form):
                return sympy.factor(form) if form.free_symbols else form
        raise NoClosedForm

    def check(self, equations: list[Expr], forms: Values) -> None:
        """The forms must give the numerical root, and must solve the equations at other values of the params too."""
        nudged = {x: self.values[x] + (self.values[x] or 1) / (1009 + 97 * k**2) for k, x in enumerate(self.params)}
        nudged |= {x: form.xreplace(nudged).evalf(DIGITS) for x, form in forms.items()}
        residuals = [equation.xreplace(nudged).evalf(DIGITS) for equation in equations]
        solves = all(residual.is_finite and abs(residual) < RESIDUAL for residual in residuals)
        if not solves or not all(self.agrees(x, form) for x, form in forms.items()):
            raise NoClosedForm


@cache
def _numerator(expression: Expr) -> Expr:
    return sympy.numer(sympy.together(expression))


@cache
def _factors(expression: Expr) -> list[Expr]:
    # Expanding would split exp(a + b), and hide that it is one factor.
    hidden = {call: sympy.Dummy() for call in sorted(expression.atoms(sympy.exp), key=sympy.default_sort_key)}
    shown = {dummy: call for call, dummy in hidden.items()}
    factors = sympy.Mul.make_args(sympy.factor(expression.xreplace(hidden)))
    return [factor.as_base_exp()[0].xreplace(shown) for factor in factors if factor.as_base_exp()[0] not in shown]


def _is_linear(equations: list[Expr], unknowns: list[Symbol]) -> bool:
    polynomials = [equation.as_poly(*unknowns) for equation in equations if unknowns]
    return all(polynomial is not None and polynomial.is_linear for polynomial in polynomials)


_resultant = cache(sympy.resultant)


@cache
def _roots(equation: Expr, x: Symbol) -> list[Expr]:
    return list(sympy.roots(equation, x, cubics=not equation.free_symbols - {x}, quartics=False))


@cache
def _solutions(equations: tuple[Expr, ...], unknowns: tuple[Symbol, ...]) -> list[Values]:
    return sympy.solve(equations, unknowns, dict=True, check=False, simplify=False, cubics=False, quartics=False)


def answer(problem: dict[str, Any], as_numbers: bool) -> tuple[list[Expr], list[Expr]]:
    """The forms of the problem's `wanted` expressions, and of those of its `signs` that depend on the params."""
    numbers = {x: value for x, value in problem["params"].items() if as_numbers and not value.has(sympy.Float)}
    params = {x: value for x, value in problem["params"].items() if x not in numbers}
    equations = [equation.xreplace(numbers) for equation in problem["equations"]]
    root = Root(problem["unknowns"], problem["sizes"], params)
    forms = root.solve(equations)
    root.check(equations, forms)
    signs = [] if as_numbers else [sympy.factor(sign.xreplace(forms)) for sign in problem["signs"]]
    return [form.xreplace(forms | numbers) for form in problem["wanted"]], [sign for sign in signs if sign.free_symbols]


def main() -> None:
    """Numbers come first, so that a point has them if its formulas take too long."""
    problems = pickle.load(sys.stdin.buffer)
    for key, as_numbers in [(key, True) for key in problems] + [(key, False) for key in problems]:
        if as_numbers or problems[key]["params"]:
            try:
                result = answer(problems[key], as_numbers)
            except Exception:  # SymPy gives up in many ways, and each means the same here
                continue
            pickle.dump((key, result), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
