"""A seeded part of benchmarks/soundness.py, through `solve`."""

import exact_games
import numpy as np
import pytest

import gamedsl


def test_polynomial_games():
    complete = 0
    for seed in range(24):
        game, costs, ends = exact_games.polynomial_game(seed)
        solution = game.solve()
        assert not exact_games.check_polynomial(solution, costs, ends), seed
        complete += solution.coverage.complete
    assert complete >= 20


@pytest.mark.parametrize("seed", range(16))
def test_matrix_games(seed):
    game, a, b = exact_games.matrix_game(seed, shapes=[(2, 3), (3, 3)])
    solution, extremes = game.solve(), exact_games.extreme_equilibria(a, b)
    assert not exact_games.check_matrix(solution, a, b, extremes)
    reported = sorted(point.z.tolist() for point in solution.points)
    np.testing.assert_allclose(reported, np.array(sorted(extremes), float), atol=1e-15)
    assert all(point.proved for point in solution.points)
    assert solution.coverage.complete == all(point.isolated for point in solution.points)


def test_the_oracles_catch_a_false_claim():
    game, costs, ends = exact_games.polynomial_game(0)
    assert exact_games.check_polynomial(game.solve(), [costs[0] + exact_games.X, costs[1]], ends)
    game, a, b = exact_games.matrix_game(1)
    assert exact_games.check_matrix(game.solve(), -a, b, exact_games.extreme_equilibria(100 - a, b))


def test_there_is_no_pure_equilibrium_only_where_that_is_proved():
    chase = "player a: x in [-1, 1]\nplayer b: y in [-1, 1]\ncost a = (x - y)^2\npayoff b = (x - y)^2"
    assert gamedsl.parse(chase).solve().none_exists
    far = gamedsl.parse("player a: x\ncost a = (x - 50)^2\nsearch x in [0, 1]").solve()
    assert not far.points and far.coverage.complete and not far.none_exists
