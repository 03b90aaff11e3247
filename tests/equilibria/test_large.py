"""Games too large for a dense Jacobian, against conditions written out in NumPy."""

import numpy as np
import pytest

import gamedsl

ROADS = """
param n = 1000
param load = linspace(0.5, 1.5, n)
player carrier[i in 1..n]: f[i] in [0, inf]^4
cost carrier[i] = dot(f[i], [1, 2, 3, 1.5] + [9, 6, 3, 12]*mean(f, axis = 1))
constraint carrier[i]: sum(f[i]) == load[i]
"""


def test_many_players_with_constraints_of_their_own():
    solution = gamedsl.parse(ROADS).solve()
    (point,), slopes = solution.points, np.array([9, 6, 3, 12]) / 1000
    flows = point.actions["f"]
    margins = np.array([1, 2, 3, 1.5]) + slopes * (flows.sum(axis=0) + flows)
    assert np.allclose(flows.sum(axis=1), np.linspace(0.5, 1.5, 1000), rtol=1e-12) and flows.min() >= 0
    assert np.abs(flows * (margins - margins.min(axis=1, keepdims=True))).max() < 1e-11
    assert point.proved and solution.coverage.everywhere
    # On moves that keep every load, the Jacobian lies between these.
    assert slopes.min() <= point.eigenvalues.real.min() <= point.eigenvalues.real.max() <= 1001 * slopes.max()


def test_a_bilinear_game_on_which_gmres_stalls():
    game = gamedsl.parse(
        "param A = randn(400, 400, seed = 2)\nplayer a: x in R^400\nplayer b: y in R^400\n"
        "let f = x' @ A @ y + sum(x) - sum(y)\ncost a = f\npayoff b = f"
    )
    (point,), matrix = game.solve().points, game.params["A"]
    assert np.allclose(point.actions["y"], -np.linalg.solve(matrix, np.ones(400)))
    assert np.allclose(point.actions["x"], np.linalg.solve(matrix.T, np.ones(400)))


def test_a_game_that_is_undefined_at_most_starts():
    text = "player a: c in [0.001, 5]^320\nlet k[t in 1..320] = 1 if t == 1 else k[t-1]^0.5 - c[t-1]\n"
    (point,) = gamedsl.parse(text + "payoff a = sum(log(c) + log(k))").solve().points
    # Midway the stock is steady, where 1/c = 1/k + 1/(2c√k) and c = √k − k.
    assert point.actions["c"][160] == pytest.approx(3 / 4 - 9 / 16) and point.proved
