import numpy as np
import pytest

import gamedsl

ORIGIN = {"x": 0, "y": 0}


@pytest.mark.parametrize(("rule", "limit"), [("extragradient", 2), ("optimistic", 2 / np.sqrt(3)), ("altgrad", None)])
def test_the_largest_rate_of_the_whole_step_on_a_centre(case, rule, limit):
    (point,) = case("dirac_gan").spectrum(at=ORIGIN, rule=rule, rate=0.1).points
    assert point.max_rate == (limit and pytest.approx(limit))


def test_best_replies_contract_by_the_product_of_their_slopes():
    game = gamedsl.parse("player a: x\nplayer b: y\ncost a = x^2 + x*y\ncost b = 2*y^2 + x*y")
    (point,) = game.spectrum(at=ORIGIN, rule="best_response").points
    assert point.step_radius == pytest.approx(np.sqrt(1 / 2 * 1 / 4))


def test_an_attractor_that_is_stackelberg_but_not_nash(case):
    result = case("polynomial").spectrum(at={"x": -1.316528, "y": -1.224275})
    (point,) = result.points
    assert (result.zero_sum, result.potential, point.at_rest) == (True, False, True)
    assert (point.differential_nash, point.differential_stackelberg) == (False, True)
    assert point.hessians["p1"] < 0 < point.hessians["p2"]
    assert point.summary[0] == "Spirals in; steps above 0.214 diverge."


def test_a_faded_field_is_not_at_rest(case):
    (point,) = case("polynomial").spectrum(at={"x": 90, "y": 70}).points
    assert not point.at_rest and not point.differential_nash


def test_the_stackelberg_test_counts_third_derivatives():
    # The reply is y = x², along which the leader's cost is −x². Its second derivatives alone give +2.
    game = gamedsl.parse("player a: x\nplayer b: y\ncost a = x^2 - 2*y\ncost b = (y - x^2)^2")
    (point,) = game.spectrum(at=ORIGIN).points
    assert point.differential_nash and not point.differential_stackelberg


@pytest.mark.parametrize("name", ["rock_paper_scissors", "cournot", "river_basin", "discs", "mixed"])
def test_the_eigenvalues_are_those_of_solve(case, name):
    game = case(name)
    for ours, theirs in zip(game.spectrum().points, game.solve().points, strict=True):
        assert ours.eigenvalues == pytest.approx(theirs.eigenvalues, abs=1e-9)


def test_logits_count_their_own_curvature_away_from_rest():
    game = gamedsl.parse("player a: p in [0, 1] via logits\ncost a = p")
    assert game.spectrum(at={"p": 0.2}).points[0].eigenvalues == pytest.approx([0.2 * 0.8 * 0.6])


def test_a_large_game_gets_its_extremes_marked_as_partial():
    game = gamedsl.parse("param n = 2000\nplayer firm[i in 1..n]: q[i]\npayoff firm[i] = (n + 1 - sum(q))*q[i]")
    (point,) = game.spectrum(at={"q": 1}).points
    assert point.partial and point.differential_nash
    assert point.eigenvalues[[0, -1]] == pytest.approx([1, 2001])


@pytest.mark.parametrize(
    ("at", "words"), [({"x": 0}, "no value for `y`"), (3, "is a dict"), ({"z": 1}, "not an action")]
)
def test_a_bad_point_is_refused(case, at, words):
    with pytest.raises(gamedsl.GameError, match=words):
        case("dirac_gan").spectrum(at=at)


def test_a_nash_equilibrium_from_which_the_leader_would_move(case):
    (point,) = case("duopoly").spectrum().points
    assert point.differential_nash and point.differential_stackelberg is False


def test_a_kink_that_moves_with_a_draw_curves_as_its_density():
    game = gamedsl.parse("random D ~ uniform(0, 100)\nplayer a: x\npayoff a = 10*min(x, D) - 4*x")
    (point,) = game.spectrum(at={"x": 60}).points
    assert point.eigenvalues == pytest.approx([10 / 100], rel=1e-3)
