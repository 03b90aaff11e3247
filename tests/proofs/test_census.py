"""Branch and prune, and the bounds on deviations, with no numerical search to help them."""

import numpy as np
import pytest

import gamedsl
from gamedsl.proofs.boxes import Budget
from gamedsl.proofs.census import census
from gamedsl.proofs.conditions import of_game
from gamedsl.proofs.expansion import Expansion
from gamedsl.proofs.interval import quietly
from gamedsl.proofs.nonexistence import has_no_equilibrium
from gamedsl.proofs.region import region_around
from gamedsl.proofs.replies import bound_replies


def expanded(first, second="(y - x)^2", x="x", y="y", more=""):
    return Expansion(gamedsl.parse(f"player a: {x}\nplayer b: {y}\ncost a = {first}\ncost b = {second}\n{more}").model)


def counted(game, known=(), work=1e7):
    known = np.reshape(known, (-1, game.model.size)).astype(float)
    with quietly():
        return census(game.model, of_game(game, region_around(game.model, known)), known, Budget(work))


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        ({"first": "x^3/3 - 1e-12*x"}, [[-1e-6] * 2, [1e-6] * 2]),
        ({"first": "x^3/3 - 250*x^2"}, [[0, 0], [500, 500]]),
        ({"first": "x^3 + x"}, []),
        ({"first": "-x^2", "x": "x in [-1, 0.3]"}, [[-1, -1], [0, 0], [0.3, 0.3]]),
        ({"first": "x^2", "x": "x >= 0", "y": "y >= 0"}, [[0, 0]]),
        ({"first": "x - log(x)", "x": "x >= 0"}, [[1, 1]]),
        ({"first": "x - 2*sqrt(x)", "x": "x >= 0"}, [[1, 1]]),
        ({"first": "abs(x) + (x - 2)^2"}, [[1.5, 1.5]]),
        ({"first": "(x^2 - 3)*exp(-x^2/2)"}, [[-np.sqrt(5)] * 2, [0, 0], [np.sqrt(5)] * 2]),
        ({"first": "x - 2*x/(x + y)", "second": "y - y/(x + y)", "x": "x >= 0", "y": "y >= 0"}, [[4 / 9, 2 / 9]]),
        (
            {"first": "x - 1e-4*x/(x + y)", "second": "y - 1e-4*y/(x + y)", "x": "x in [0, 1]", "y": "y in [0, 1]"},
            [[2.5e-5] * 2],
        ),
        ({"first": "-1e8*x^2", "more": "constraint a: x^2 <= 4"}, [[-2, -2, 1e8], [0, 0, 0], [2, 2, 1e8]]),
        ({"first": "x", "more": "constraint a: x^2 == 1"}, [[-1, -1, 0.5], [1, 1, -0.5]]),
        (
            {"first": "-sum(x^2)", "second": "y^2", "x": "x in simplex(2)"},
            [[0, 1, 0, 2], [0.5, 0.5, 0, 1], [1, 0, 0, 2]],
        ),
    ],
)
def test_every_point_is_found_once(game, expected):
    result = counted(expanded(**game))
    assert result.complete and result.everywhere
    np.testing.assert_allclose(sorted(result.missed.tolist()), expected, rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize(
    ("game", "hidden"),
    [
        ({"first": "x^4"}, 0),
        ({"first": "abs(x - 1)"}, 1),
        ({"first": "(x^2)^0.25 + x/100"}, 0),
        ({"first": "x + 0*sqrt(x - 2)"}, 2),
        ({"first": "sqrt(x)", "more": "search x in [0, 4]"}, 0),
        ({"first": "x if x >= 1 else 9 - x"}, 1),
        ({"first": "-x + (5 if x > 0 else 0)", "x": "x in [0, 1]"}, 0),
        ({"first": "x", "more": "constraint a: (x - 1)^2 <= 0"}, 1),
    ],
)
def test_equilibria_that_are_not_regular_roots_stay_undecided(game, hidden):
    result = counted(expanded(**game))
    assert not result.complete and not result.everywhere
    assert np.any((result.undecided.lo[:, 0] <= hidden) & (hidden <= result.undecided.hi[:, 0]))


def test_a_continuum_is_one_region():
    assert counted(expanded("(x - y)^2"), work=2e6).undecided.shape[0] == 1


def test_a_point_that_is_no_root_spoils_completeness():
    assert counted(expanded("x^2"), [0, 0]).complete
    assert not counted(expanded("x^2"), [[0, 0], [1, 1]]).complete


def test_a_root_too_far_away_is_not_denied():
    result = counted(expanded("x^2 - 1e-9*x^3"), [0, 0])
    assert result.complete and not result.everywhere


def test_a_vertex_with_many_multipliers_is_one_point():
    game = expanded("-x", "-y", "x in [0, 1]", "y in [0, 2]", "constraint a: x <= 1")
    assert counted(game, [1, 2]).complete


def test_the_budget_is_work():
    game = expanded("sin(40*x*y)", "cos(30*x - y^2)", "x in [-3, 3]", "y in [-3, 3]")
    first, second = counted(game, work=1e6), counted(game, work=1e6)
    assert not first.complete and np.array_equal(first.undecided.lo, second.undecided.lo)


@pytest.mark.parametrize(
    ("game", "w", "outcome"),
    [
        ({"first": "(x^2 - 1)^2"}, [1, 1], "proved"),
        ({"first": "1e-8*(x^2 - 1)^2 + 5"}, [1, 1], "proved"),
        ({"first": "-exp(-x^2)"}, [0, 0], "proved"),
        ({"first": "-x^2 - x", "more": "constraint a: x^2 <= 1"}, [1, 1, 1.5], "proved"),
        ({"first": "-x^2 - x", "more": "constraint a: x^2 <= 1"}, [-1, -1, 0.5], 2),
        ({"first": "x^2 - 2000*exp(-1e8*(x - 30)^2)"}, [0, 0], 1100),
        ({"first": "x^2 - 10*exp(-1e8*(x - 3)^2)", "x": "x in [-1e12, 1e12]"}, [0, 0], 1),
        ({"first": "(x^2 - 1)^2 + 1e-7*(x^3 - 3*x)"}, [-1, -1], 4e-7),
        ({"first": "x^2 - 1e-30*x^4"}, [0, 0], "open"),
    ],
)
def test_deviations(game, w, outcome):
    replies = bound_replies(expanded(**game), 0, np.array([w], float), Budget(1e7))
    assert replies.proved[0] == (outcome == "proved")
    assert replies.gain[0] == pytest.approx(0 if isinstance(outcome, str) else outcome, rel=2e-3)


@pytest.mark.parametrize(
    ("first", "second", "has_none"),
    [
        ("(x - y)^2", "-(x - y)^2", True),
        ("abs(x - y)", "-abs(x - y)", True),
        ("(x - y)^2", "(x - y)^2", False),
        ("x*y", "-x*y", False),
    ],
)
def test_no_pure_equilibrium(first, second, has_none):
    with quietly():
        assert has_no_equilibrium(expanded(first, second, "x in [-1, 1]", "y in [-1, 1]"), Budget(4e6)) == has_none
