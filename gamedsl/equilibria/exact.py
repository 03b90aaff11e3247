"""Closed forms for the points of a solution, from the same conditions that the search solved."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import sympy

from gamedsl.compiler.cache import cached_tape
from gamedsl.compiler.lower import JAX
from gamedsl.compiler.tape import NotScalar
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.notation.sympy_printing import latex, text
from gamedsl.proofs.symbolic import Value, exact_number, expressions, quadrature_number, solved

DEFAULT_SECONDS = 10
MOST_OPERATIONS = 10_000
MOST_POINTS = 64
ON_BOUND = 1e-12


def with_closed_forms(system: System, solution: Solution, time_limit: float | None) -> Solution:
    """Each isolated point gets formulas in the params if they can be found, and else exact numbers."""
    seconds = time_limit or DEFAULT_SECONDS
    if not system.expectation.exact:
        return _noted(solution, "No closed forms: the expectations are estimates.")
    try:
        algebra = _Algebra(system)
    except NotScalar:
        return _noted(solution, "No closed forms: the game is too large for algebra.")
    chosen = [k for k, point in enumerate(solution.points) if point.isolated and len(point.w) == system.size]
    problems = {k: algebra.problem(solution.points[k].w) for k in chosen[:MOST_POINTS]}
    answers, is_late = solved(problems, seconds) if problems else ({}, False)
    points = [
        algebra.described(point, *answers[k]) if k in answers else point for k, point in enumerate(solution.points)
    ]
    solution = replace(solution, points=tuple(points))
    if is_late:
        solution = _noted(solution, f"The algebra was stopped after {seconds:g} s; --time-limit gives it longer.")
    if lacking := sum(point.exact is None for point in points):
        solution = _noted(solution, f"No closed form was found for {lacking} of {len(points)} points.")
    return solution


def _noted(solution: Solution, note: str) -> Solution:
    return replace(solution, notes=(*solution.notes, note))


def _named(name: str, at: tuple[int, ...]) -> sympy.Expr:
    return sympy.IndexedBase(sympy.Symbol(name))[tuple(k + 1 for k in at)] if at else sympy.Symbol(name)


class _Algebra:
    """The algebra sees numbered symbols; users' names come back only to be printed."""

    def __init__(self, system: System) -> None:
        self.system, self.model = system, system.model
        self.tape = cached_tape(
            (*system.key, "algebra"),
            lambda w, params: (system.residual(w, params), *system.bounds(params, JAX)),
            np.zeros(system.size),
            system.params,
            pivot=False,
            budget=MOST_OPERATIONS,
        )
        self.unknowns = sympy.symbols(f"w:{system.size}")
        self.names: dict[sympy.Expr, sympy.Expr] = {}
        self.values: dict[sympy.Expr, sympy.Expr] = {}
        self.params = [
            Value(self._param(path[0].key, at, float(value)), np.float64(float(value)))  # type: ignore[attr-defined]
            for path, leaf in jax.tree.leaves_with_path(system.params)
            for at, value in np.ndenumerate(leaf)
        ]

    def _param(self, name: str, at: tuple[int, ...], value: float) -> sympy.Expr:
        if name not in self.model.params:
            return quadrature_number(value)
        if name in self.model.structural or not np.isfinite(value):
            return exact_number(value)
        symbol = sympy.Symbol(f"p{len(self.names)}")
        self.names[symbol], self.values[symbol] = _named(name, at), exact_number(value)
        return symbol

    def problem(self, w: np.ndarray) -> dict[str, Any]:
        """Unknowns on a bound are set to it, and their equations become conditions on the params."""
        size, (lower, upper) = len(w), self.system.box
        sizes = np.abs(w) + 1e-3 * (np.abs(w).max() or 1)
        sides = np.where(w - lower <= ON_BOUND * sizes, -1, np.where(upper - w <= ON_BOUND * sizes, 1, 0))
        outputs, _ = expressions(self.tape, [*map(Value, self.unknowns, w), *self.params])
        ends = {-1: outputs[size : 2 * size], 0: self.unknowns, 1: outputs[2 * size :]}
        held = [ends[side][k] for k, side in enumerate(sides.tolist())]
        field, signs = expressions(self.tape, [*map(Value, held, w), *self.params])
        free = np.flatnonzero(sides == 0)
        signs += [-int(sides[k]) * field[k] for k in np.flatnonzero(sides)]
        signs += [side * (ends[side][k] - held[k]) for k in free for side in (-1, 1)]
        equations = [field[k] for k in free]
        signs = [sign for sign in signs if not sign.has(sympy.oo, -sympy.oo, sympy.nan, sympy.zoo)]
        used = set().union(*(expression.free_symbols for expression in [*equations, *held, *signs]))
        return {
            "equations": equations,
            "unknowns": {self.unknowns[k]: float(w[k]) for k in free},
            "sizes": {self.unknowns[k]: float(sizes[k]) for k in free},
            "params": {symbol: value for symbol, value in self.values.items() if symbol in used},
            "wanted": held[: self.model.size],
            "signs": signs,
        }

    def described(self, point: Point, forms: list[sympy.Expr], signs: list[sympy.Expr]) -> Point:
        if any(form.has(sympy.Float) for form in forms):
            return point
        forms = [sympy.factor_terms(form.xreplace(self.names), clear=True) for form in forms]
        conditions = list(dict.fromkeys(map(self._inequality, signs)))
        names = [_named(action.name, at) for action in self.model.actions for at in np.ndindex(action.shape)]
        lines = [f"{latex(name)} &= {latex(form)}" for name, form in zip(names, forms, strict=True)]
        lines += [rf"&\text{{if }} {latex(condition)}" for condition in conditions]
        block = "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
        texts = self.model.unflatten(np.array([text(form) for form in forms], object))
        details = {"exact_conditions": [text(condition) for condition in conditions], "exact_latex": block}
        exact = {name: np.asarray(entries).tolist() for name, entries in texts.items()}
        return replace(point, exact=exact, details={**point.details, **details})

    def _inequality(self, sign: sympy.Expr) -> sympy.Basic:
        """sign >= 0, without a numerical factor."""
        factor, rest = sympy.factor_terms(sign.xreplace(self.names), clear=True).as_coeff_Mul()
        return (sympy.Ge if factor > 0 else sympy.Le)(rest, 0, evaluate=False)
