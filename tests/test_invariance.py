"""Answers must not depend on how a game happens to be written."""

import numpy as np
import pytest

import gamedsl

# Each game has the costs $a and $b of two players, in terms of their actions $x and $y.
GAMES = {
    "wells": ("", "($x^2 - 1)^2 - $x*$y", "($y^2 - 1)^2 - $x*$y + 0.3*$y"),
    "corner": (">= 0", "-(10 - $x - $y)*$x", "-(4 - $x - $y)*$y"),
    "kink": ("in [-3, 3]", "3*abs($x - 1) + ($x - $y)^2", "($y - $x - 0.5)^2"),
}


def answer(text, names=("x", "y"), **params):
    found = []
    for point in gamedsl.parse(text, **params).solve().points:
        at = np.concatenate([np.ravel(point.actions[name]) for name in names])
        found.append((point.verdict, point.stability, *(np.round(at, 6) + 0.0)))
    return sorted(found)


def spelt(game, x="x", y="y"):
    bounds, *costs = GAMES[game]
    return bounds, *(cost.replace("$x", x).replace("$y", y) for cost in costs)


def plain(game):
    bounds, a, b = spelt(game)
    return f"""
        param k = [1, 1]
        param c = 0
        player a: x {bounds}
        player b: y {bounds}
        cost a = k[1]*({a}) + c
        cost b = k[2]*({b}) - c
    """


@pytest.mark.parametrize("game", GAMES)
def test_renamed_reordered_and_as_payoffs(game):
    bounds, a, b = spelt(game, "θ", "lambda")
    text = f"player second: lambda {bounds}\npayoff first = -({a})\nplayer first: θ {bounds}\npayoff second = -({b})"
    assert answer(text, ("θ", "lambda")) == answer(plain(game)) != []


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("params", [{"k": [1e8, 1e8]}, {"k": [1e-8, 1e-8]}, {"c": 1e8}], ids=str)
def test_scaled_and_shifted(game, params):
    assert answer(plain(game), **params) == answer(plain(game))


@pytest.mark.parametrize("game", GAMES)
def test_each_cost_on_its_own_scale(game):
    """Stability is left out: it rightly depends on how fast each player learns."""
    apart, together = answer(plain(game), k=[1e8, 1e-8]), answer(plain(game))
    assert sorted((verdict, x, y) for verdict, _, x, y in apart) == sorted((v, x, y) for v, _, x, y in together)


@pytest.mark.parametrize("game", GAMES)
def test_as_a_family(game):
    bounds, a, b = spelt(game, "z[1]", "z[2]")
    assert answer(f"player f[i in 1..2]: z[i] {bounds}\ncost f[i] = {a} if i == 1 else {b}", ("z",)) == answer(
        plain(game)
    )


def test_a_large_family_written_out_by_hand():
    names = [f"q{i}" for i in range(1, 21)]
    lines = [f"player f{i}: q{i} >= 0\npayoff f{i} = (100 - total - {2 * i})*q{i}" for i in range(1, 21)]
    by_hand = "\n".join([*lines, f"let total = {' + '.join(names)}"])
    family = "player f[i in 1..20]: q[i] >= 0\npayoff f[i] = (100 - sum(q) - 2*i)*q[i]"
    assert answer(by_hand, names) == answer(family, ("q",)) != []
