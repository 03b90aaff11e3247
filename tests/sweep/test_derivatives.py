"""Implicit derivatives against finite differences and closed forms."""

import jax
import numpy as np
import pytest

import gamedsl

MARKET = """
param a = 100
param c = [10, 16, 60]
param cap = 20
param total = 2.2*cap
player firm[i in 1..3]: q[i] in [0, 1.3*cap]
let price = a - sum(q)^1.05
payoff firm[i] = (price - c[i])*q[i]
constraint quota for all: sum(q) <= total
report price
report rent = multiplier(quota)
"""
TWO = """
param a = 100
param c = 10
player p1: x >= 0
player p2: y >= 0
payoff p1 = (a - x - y)*x - x^2
payoff p2 = (a - x - y - c)*y - y^2
"""
MIXED = """
param a = 2
player p1: p in simplex(2)
player p2: q in simplex(2)
payoff p1 = p @ [[a, -1], [-1, 1]] @ q
cost p2 = p @ [[a, -1], [-1, 1]] @ q
"""


@pytest.mark.parametrize("text", [MARKET, MIXED, TWO + "leader p1", TWO + "conjecture all: consistent"])
def test_sensitivities_match_finite_differences(text):
    game = gamedsl.parse(text)
    point = game.solve(sensitivity=True).points[0]
    assert point.sensitivity.keys() == game.params.keys()
    for name, value in game.params.items():
        for at in np.ndindex(value.shape):
            step = np.zeros(value.shape)
            step[at] = 1e-4
            up, down = (game.with_params(**{name: value + shift}).solve().points[0] for shift in (step, -step))
            for group, derivatives in point.sensitivity[name].items():
                for key, derivative in derivatives.items():
                    expected = (getattr(up, group)[key] - getattr(down, group)[key]) / 2e-4
                    assert derivative[..., *at] == pytest.approx(expected, rel=1e-5, abs=1e-6), (name, key)


def test_there_is_no_derivative_on_a_corner_or_a_branch_point(case):
    corner = case("duopoly", c2=55).solve(sensitivity=True).points[0].sensitivity
    assert np.isnan(corner["c2"]["actions"]["q2"]) and corner["b"]["actions"]["q1"] == pytest.approx(-11.25)
    assert np.isnan(case("fold", k=0).solve(sensitivity=True).points[0].sensitivity["c"]["actions"]["x"])


def test_an_equilibrium_takes_grad_vmap_and_jit(case):
    """firm1 earns (80 + c2)²/18 until its rival leaves at c2 = 55."""
    equilibrium = case("duopoly").equilibrium()
    slope = jax.grad(lambda c2: equilibrium(c2=c2).objectives["firm1"])
    both = jax.jit(jax.vmap(lambda c2: (slope(c2), jax.grad(slope)(c2))))(np.array([10.0, 46.0, 70.0]))
    assert np.array(both) == pytest.approx(np.array([[10, 14, 0], [1 / 9, 1 / 9, 0]]), abs=1e-4)


def test_only_equilibria_are_returned():
    equilibrium = gamedsl.parse("param a = 1\nparam t = 0.1\nplayer p: x\ncost p = a*(x^2 - 1)^2 + t*x").equilibrium()
    x = jax.jit(lambda a, t: equilibrium({"a": a}, t=t).actions["x"])
    assert x(1.0, 0.1) < -1 and x(1.0, -0.1) > 1 and np.isnan(x(-1.0, 0.1))


def test_params_are_given_by_name(case):
    with pytest.raises(gamedsl.GameError, match="by name"):
        case("duopoly").equilibrium()(1.5)
