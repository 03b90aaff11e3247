"""Closed forms, against textbook formulas."""

import math

import pytest
import sympy

import gamedsl
from gamedsl.proofs import algebra, symbolic

x, y, a = sympy.symbols("x y a")


def evaluated(formula, **params):
    return eval(formula.replace("^", "**"), {"sqrt": math.sqrt, **params})


def problem(equations, root, **params):
    return {
        "equations": equations,
        "unknowns": dict(zip((x, y), root, strict=True)),
        "sizes": {x: 1.0, y: 1.0},
        "params": {sympy.Symbol(name): sympy.Integer(value) for name, value in params.items()},
        "wanted": [x, y],
        "signs": [],
    }


def test_a_firm_that_stays_out_gives_a_condition():
    text = """
    param E = 12
    param c = [2, 9]
    player firm[i in 1..2]: q[i] >= 0
    payoff firm[i] = (E - sum(q) - c[i])*q[i]
    """
    (point,) = gamedsl.parse(text).solve(exact=True).points
    assert point.exact == {"q": ["(E - c[1])/2", "0"]}
    for c2, holds in (15.9, False), (16.1, True):
        assert all(evaluated(test, E=30, c=[None, 2, c2]) for test in point.details["exact_conditions"]) == holds
    assert r"\frac" in point.details["exact_latex"]


def test_radicals_in_the_params():
    text = "param lambda = 1\nplayer p1: x\nplayer p2: y\ncost p1 = (x^2 - 1)^2 - lambda*x*y\ncost p2 = (y - x)^2"
    forms = [point.exact["x"].replace("lambda", "k") for point in gamedsl.parse(text).solve(exact=True).points]
    assert sorted(evaluated(form, k=5) for form in forms) == pytest.approx([-1.5, 0, 1.5])


def test_a_conjecture():
    text = "param r = -0.25\nplayer f[i in 1..3]: q[i]\npayoff f[i] = (90 - sum(q))*q[i]\nconjecture all: slope(r)"
    (point,) = gamedsl.parse(text).solve(exact=True).points
    assert evaluated(point.exact["q"][0], r=0.5) == pytest.approx(90 / (4 + 2 * 0.5))


def test_a_formula_that_holds_at_one_value_only_gives_way_to_numbers():
    special = problem([x**5 - x - a, y - 2 * x], (1.0, 2.0), a=0)
    assert algebra.answer(special, as_numbers=True)[0] == [1, 2]
    with pytest.raises(algebra.NoClosedForm):
        algebra.answer(special, as_numbers=False)


def test_a_form_must_agree_with_the_point():
    with pytest.raises(algebra.NoClosedForm):
        algebra.answer(problem([x**2 - 2, y - x], (1.4, 1.4)), as_numbers=True)


def test_the_algebra_is_stopped_at_the_time_limit():
    endless = problem([(x + y + 1) ** 60 - x * y**7 - 3, (x - 2 * y) ** 59 + y**11 - x], (0.1, 0.2))
    assert symbolic.solved({0: endless}, 0.5) == ({}, True)
