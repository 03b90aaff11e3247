"""The search and the verdicts on their own, with no proof to make up for what they miss."""

import numpy as np
import pytest
from scipy.optimize import linprog

import gamedsl
from gamedsl.dynamics.coordinates import onto_simplex
from gamedsl.equilibria.finding.krylov import gmres, ritz_pairs
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import search
from gamedsl.equilibria.judging.deviations import best_replies
from gamedsl.equilibria.judging.judge import judged
from gamedsl.equilibria.nonsmooth.kinks import nash_system
from gamedsl.equilibria.solve import judge
from gamedsl.model.evaluate import NUMPY

WELLS = """
param unit = [1, 1]
param centre = [0, 0]
param weight = [1, 1]
param offset = 0
player a: x
player b: y
let u = (x - centre[1]) / unit[1]
let v = (y - centre[2]) / unit[2]
cost a = offset + weight[1]*((u^2 - 1)^2 - u*v)
payoff b = offset - weight[2]*((v^2 - 1)^2 - u*v)
"""


def points(game):
    system = nash_system(game.model)
    return judged(system, search(system))


@pytest.mark.parametrize(
    "change",
    [
        {"unit": [1e6, 1e6], "weight": [1e8, 1e-8]},
        {"unit": [1e-6, 1e-6]},
        {"unit": [1e6, 1e-6]},
        {"centre": [1000, -500], "offset": 1e9},
        {"centre": [1e6, 2e6]},
    ],
    ids=str,
)
def test_answers_do_not_depend_on_units(change):
    def summary(game):
        places = [((point.z - game.params["centre"]) / game.params["unit"], point) for point in points(game)]
        return sorted((*np.round(place, 5), point.verdict, point.stability) for place, point in places)

    plain = summary(gamedsl.parse(WELLS))
    assert [sum(row[2] == verdict for row in plain) for verdict in ("equilibrium", "local", "stationary")] == [2, 2, 5]
    assert summary(gamedsl.parse(WELLS, **change)) == plain


def test_a_zero_sum_matrix_game_has_the_value_of_its_linear_program():
    game = gamedsl.parse(
        "param A = randn(25, 25, seed = 2)\nplayer a: p in simplex(25)\nplayer b: q in simplex(25)\n"
        "cost a = p @ A @ q\npayoff b = p @ A @ q"
    )
    system, ones = nash_system(game.model), np.ones((25, 1))
    (point,) = judged(system, search(system, thorough=False))
    rows = {"A_ub": np.hstack([game.params["A"].T, -ones]), "b_ub": np.zeros(25), "A_eq": [[1] * 25 + [0]], "b_eq": [1]}
    value = linprog([0] * 25 + [1], bounds=[(0, None)] * 25 + [(None, None)], **rows).fun
    assert point.verdict == "equilibrium" and point.objectives["a"] == pytest.approx(value)


def test_rounding_in_a_shared_constraint_is_no_gain():
    (point,) = points(
        gamedsl.parse(
            "param v = linspace(1, 2, 20)\nplayer u[i in 1..20]: x[i] >= 0\n"
            "payoff u[i] = v[i]*log(1 + x[i]) - 0.01*x[i]*sum(x)\nconstraint all: sum(x) <= 8"
        )
    )
    x, price = point.z, point.multipliers[0]
    margins = np.linspace(1, 2, 20) / (1 + x) - 0.01 * (8 + x) - price
    assert point.verdict == "equilibrium" and x.sum() == pytest.approx(8)
    assert np.allclose(np.minimum(x, -margins), 0, atol=1e-10)


def test_a_price_so_high_that_its_share_underflows_is_no_solution(case):
    assert len(case("merger").solve().points) == 1


def test_each_row_may_have_its_own_params_and_bounds(case):
    system, costs = nash_system(case("cournot").model), np.array([[10.0] * 5, [40.0] * 5])
    assert np.allclose(newton(system, np.ones((2, 5)), {"c": costs}).w, (100 - costs) / 6)
    held = np.array([0, 0, 0, 0, 30.0]), np.array([np.inf] * 4 + [30.0])
    assert np.allclose(newton(system, np.ones((1, 5)), {"c": costs[:1]}, held).w, [12, 12, 12, 12, 30])


def test_given_points_are_polished_and_judged(case):
    near, nowhere = judge(case("double_well").checked, np.array([[0.87, -0.86], [7.0, 3.0]]))
    assert nowhere is None and near.verdict == "local"
    assert near.z == pytest.approx([np.sqrt(0.75), -np.sqrt(0.75)])


def test_stability_counts_only_unblocked_directions(case):
    (point,) = case("cournot").solve().points
    assert np.allclose(point.eigenvalues, np.linalg.eigvalsh(np.eye(4) + 1))


def test_krylov_methods_agree_with_dense_algebra():
    rng = np.random.default_rng(0)
    matrix, right = rng.standard_normal((30, 30)) + 6 * np.eye(30), rng.standard_normal(30)
    assert np.allclose(gmres(matrix.dot, right, 30)[0], np.linalg.solve(matrix, right))
    values, vectors, _ = ritz_pairs(matrix.dot, 30)
    assert np.allclose(matrix @ vectors, vectors * values) and np.isclose(values.sum(), np.trace(matrix))


def test_the_projection_is_nearer_than_any_vertex_allows():
    given = 3 * np.random.default_rng(0).standard_normal((50, 4))
    nearest = onto_simplex(given, NUMPY)
    assert np.allclose(nearest.sum(axis=1), 1) and nearest.min() >= 0
    assert np.all(np.einsum("bi,bvi->bv", given - nearest, np.eye(4) - nearest[:, None]) < 1e-12)


def test_a_pole_that_steps_creep_towards_is_no_point():
    game = gamedsl.parse("player r[i in 1..2]: x[i] >= 0\npayoff r[i] = x[i]^3/sum(x^3) - x[i]")
    (point,) = game.solve().points
    assert point.verdict == "local" and point.z == pytest.approx([0.75, 0.75])


def test_a_flat_root_in_a_curved_valley_is_one_point():
    costs = "cost a = (x - 1)^4 + x*(y - x^2)^2 + 2*x*fixed(y - x^2)\ncost b = (y - x^2)^2"
    (point,) = points(gamedsl.parse(f"player a: x\nplayer b: y\n{costs}"))
    assert point.isolated and point.z == pytest.approx([1, 1], abs=1e-3)


def test_a_constant_in_a_cost_hides_no_distant_gain():
    system = nash_system(gamedsl.parse("player a: y in [-1, 1]\ncost a = -6e-6*y^2/2 - y^3/3 + 1e6").model)
    assert best_replies(system, np.array([[-6e-6]])).gain[0, 0] == pytest.approx(1 / 3, rel=1e-3)


@pytest.mark.parametrize(("size", "rivalry"), [(40, 0.8), (100, 0)])
def test_a_large_bimatrix_game_has_an_equilibrium(size, rivalry):
    game = gamedsl.parse(
        f"param A = randn({size}, {size}, seed = 2)\nparam B = randn({size}, {size}, seed = 3) - {rivalry}*A\n"
        f"player a: p in simplex({size})\nplayer b: q in simplex({size})\npayoff a = p @ A @ q\npayoff b = p @ B @ q"
    )
    found = search(nash_system(game.model), thorough=False)
    assert len(found.z)
    for p, q in found.z.reshape(-1, 2, size):
        rows, columns = game.params["A"] @ q, p @ game.params["B"]
        assert (rows.max(), columns.max()) == pytest.approx((p @ rows, columns @ q), abs=1e-12)


@pytest.mark.parametrize("valley", ["1e10 + 1e8*(100*(y - x^2)^2 + (1 - x)^2)", "1e-4*(y - x^2)^2 + 1e-8*(1 - x)^2"])
def test_the_far_end_of_a_steep_valley_is_no_continuum(valley):
    (point,) = points(gamedsl.parse(f"player a: x\nplayer b: y\ncost all = {valley}"))
    assert point.z == pytest.approx([1, 1])


@pytest.mark.parametrize("gap", ["x + 3*y - 7100000.1", "x^2 + y^2/3 - 1.1e12"])
def test_a_continuum_in_the_millions_is_kept(gap):
    found = points(gamedsl.parse(f"player a: x\nplayer b: y\ncost a = ({gap})^2\ncost b = 0.7*({gap})^2"))
    assert sum(point.verdict == "equilibrium" and not point.isolated for point in found) >= 4


def in_units(unit, first, second, x="x0", y="y0"):
    lets = f"let x = x0/{unit}\nlet y = y0/{unit}"
    return gamedsl.parse(f"player a: {x}\nplayer b: {y}\n{lets}\ncost a = {first}\ncost b = {second}")


def test_an_equilibrium_beyond_a_complete_region_is_found():
    game = in_units(1e6, "exp(x) + exp(-x) + 6*x^3 - 6*sin(x)", "y^2 + log(1 + (x - y)^2)/1e9")
    (point,) = game.solve().equilibria
    x = point.z[0] / 1e6
    assert x < -6 and 2 * np.sinh(x) + 18 * x**2 - 6 * np.cos(x) == pytest.approx(0, abs=1e-8)


def test_a_gain_that_is_only_rounding_does_not_count():
    game = in_units(1e6, "3*log(1 + x^2) - x^2", "(y - x)^2", x="x0 in [-1e6, 1e6]")
    assert [point.verdict for point in points(game)] == ["equilibrium"]


def test_a_cost_that_curves_down_from_a_bound_is_no_local_equilibrium():
    game = in_units(1e-6, "1e4 + x^4 - x^2", "1e4 + y^2", x="x0 >= 0")
    assert [point.verdict for point in points(game) if not point.z.any()] == ["stationary"]


def test_a_root_whose_edge_is_out_of_reach_adds_no_candidates():
    game = in_units(1, "x^4 + sqrt(1 + x^2)*y + x*y", "y + y^1.5", y="y0 >= 0")
    (point,) = game.solve().points
    assert point.isolated and point.z == pytest.approx([0, 0], abs=1e-9)


def test_a_cost_that_explodes_hides_no_small_gain():
    system = nash_system(gamedsl.parse("player a: x\ncost a = cosh(x)").model)
    assert best_replies(system, np.array([[375.0]])).nearby[0, 0]


def test_minute_equilibria_beside_one_at_zero_are_kept_apart():
    first = "x^4/4 + (x - y^2)^2/2 - sqrt(1 + x^2)*y/2 + x^2*y"
    second = "y^4/4 + 3*y*x^2 - 3*softplus(y*x) - exp(-(y + 2)^2)"
    plain, minute = (in_units(unit, first, second, y="y0 >= 0").solve().points for unit in (1, 1e-6))
    assert len(plain) == 3 and np.allclose([1e6 * point.z for point in minute], [point.z for point in plain])


def test_conditions_that_hold_only_in_the_limit_give_no_point():
    (point,) = in_units(1, "x^4 + 3*x^3 - x^2*y - 4*x^2 + 3*x", "4*x^2*y + 2*x*y").solve().points
    assert point.z == pytest.approx([-0.5, -8.75])


def test_an_action_that_is_always_zero_takes_its_scale_from_the_others():
    game = in_units(1e-6, "1e4 + cosh(x) + log(x + 0.5)", "1e4 + y^4/4 + 3*y*x - log(1 + (y - x)^2)", x="x0 >= 0")
    assert [point.verdict for point in game.solve().points] == ["equilibrium", "equilibrium", "stationary"]
