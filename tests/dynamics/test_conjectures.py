"""Conjectural fields against closed forms, and the passes for large families against one pass a player."""

import numpy as np
import pytest

import gamedsl
from gamedsl.compiler.program import program
from gamedsl.dynamics.calculus import Landscape
from gamedsl.dynamics.conjectures import Conjectures
from gamedsl.dynamics.coordinates import onto_simplex

COURNOT = """
param n = 40
param c = linspace(1, 2, n)
player firm[i in 1..n]: q[i] >= 0
cost firm[i] = c[i]*q[i]^2/2 - (100 - sum(q))*q[i]
"""


def field(text, x, multipliers=None, **params):
    model = gamedsl.parse(text, **params).model
    landscape = Landscape(model)
    compute = program(None, lambda x, prices: Conjectures(landscape.at(x, model.params, prices)).field, (None, None))
    return compute(np.array(x, float), multipliers)


@pytest.mark.parametrize(
    ("statement", "slopes"),
    [
        ("conjecture all: slope(-0.01)", lambda c: np.full((40, 40), -0.01)),
        ("conjecture firm[i]: slope(c[i])", lambda c: np.tile(c[:, None], 40)),
        ("conjecture firm[i] about firm[j]: slope(c[i]/j)", lambda c: c[:, None] / np.arange(1, 41)),
        ("conjecture firm about firm[j]: gradient(alpha = c[j])", lambda c: -np.tile(c, (40, 1))),
        ("conjecture all: implicit", lambda c: -np.tile((np.arange(40) > 0) / (2 + c), (40, 1))),
        (
            "conjecture all: slope(1)\nconjecture firm[2]: static\nconjecture all about firm[3]: response(sum(q)/2)",
            lambda c: np.where(np.arange(40) == 2, 0.5, 1) * (np.arange(40) != 1)[:, None],
        ),
    ],
)
def test_a_familys_slopes(statement, slopes):
    """The first firm makes nothing, so it does not best-respond."""
    q, c = np.linspace(0, 2, 40), np.linspace(1, 2, 40)
    total_slope = (slopes(c) * (1 - np.eye(40))).sum(axis=1)
    np.testing.assert_allclose(field(COURNOT + statement, q), c * q - 100 + q.sum() + q + q * total_slope)


@pytest.mark.parametrize(
    ("costs", "route"),
    [
        (
            "player tax: t\ncost tax = (t - mean(x^2))^2\ncost node[i] = x[i]^2*sum(y) + sin(y[i]*t*sum(x)/i)",
            "aggregates",
        ),
        ("let next = concat(x[2..20], x[1])\ncost node[i] = sin(x[i]*next[i]) + y[i]^2*next[i]", "colours"),
    ],
)
def test_structure_gives_the_shaping_term_of_the_plain_passes(costs, route):
    model = gamedsl.parse("player node[i in 1..20]: x[i], y[i]\n" + costs).model
    quick, plain = Landscape(model), Landscape(model)
    plain.aggregated, plain.colours = None, np.arange(model.player_count)
    assert quick.aggregated if route == "aggregates" else quick.colours.max() < 4

    def both(x):
        return [landscape.at(x, {}).shaping(lambda u: x * u, ahead=x**2) for landscape in (quick, plain)]

    np.testing.assert_allclose(*program(None, both, (None,))(np.cos(np.arange(model.size))), atol=1e-10)


def test_a_rival_slides_along_its_binding_constraint():
    text = "player a: x\nplayer b: y\ncost a = x^2 + y\ncost b = (y - 5*x)^2\nconstraint b: y + 2*x <= 1\n"
    assert field(text + "conjecture a: implicit", [1, -1], np.array([3.0]))[0] == pytest.approx(2 - 2, abs=1e-9)
    assert field(text + "conjecture a: implicit", [1, -1], np.array([0.0]))[0] == pytest.approx(2 + 5)


def test_a_rival_reacts_within_its_simplex():
    text = "player a: x\nplayer b: p in simplex(3)\ncost a = p[1]\ncost b = sum(p^2)/2 - x*p[1]\nconjecture a: implicit"
    assert field(text, [0, 0.5, 0.5, 0])[0] == pytest.approx(1 / 2)


def test_a_price_taker_is_expected_to_follow_the_price():
    """The fringe supplies y = price = 100 − x − y, so dy/dx = −1/2. Its own conjecture cannot move what is fixed."""
    text = """player big: x\nplayer fringe: y\nlet price = 100 - x - y
    payoff big = price*x\npayoff fringe = fixed(price)*y - y^2/2
    conjecture big: implicit\nconjecture fringe: slope(3)"""
    assert field(text, [10, 20]) == pytest.approx([-70 + 10 / 2, -70 + 20])


@pytest.mark.parametrize("size", [3, 12])
def test_projection_onto_a_simplex_meets_its_optimality_conditions(size):
    points = np.round(np.random.default_rng(size).normal(size=(50, size)), 1)
    projected = program(None, onto_simplex, (0,))(points)
    np.testing.assert_allclose(projected.sum(axis=1), 1)
    shift = (points - projected).max(axis=1, keepdims=True)
    np.testing.assert_allclose(projected, np.maximum(points - shift, 0), atol=1e-12)
