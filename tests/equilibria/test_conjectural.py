import itertools

import numpy as np
import pytest

import gamedsl

DUOPOLY = "player a: x >= 0; player b: q in [0, {}]; payoff a = (90 - x - q)*x; payoff b = (90 - x - q)*q;"


def solved(text, **params):
    return gamedsl.parse(text.replace(";", "\n"), **params).solve()


@pytest.mark.parametrize(("unit", "weight"), [(1, 1), (1e6, 1e8)])
def test_bresnahans_consistent_duopoly_in_any_units(unit, weight):
    solution = solved(
        "param unit = 1; param weight = 1; player a: x; player b: y; let q = [x/unit, y*unit];"
        "let profit = (90 - sum(q))*q - q^2/2; payoff a = profit[1]/weight; payoff b = profit[2]*weight;"
        "conjecture all: consistent",
        unit=unit,
        weight=weight,
    )
    slopes = (-3 + np.array([1, -1]) * 5**0.5) / 2  # r = −1/(3 + r)
    assert [(point.verdict, point.stability) for point in solution.points] == [
        ("equilibrium", "stable"),
        ("stationary", "unstable"),
    ]
    assert [point.slopes["a"]["b"] * unit**2 for point in solution.points] == pytest.approx(slopes)
    assert [point.z[0] / unit for point in solution.points] == pytest.approx(90 / (4 + slopes))


def test_three_consistent_firms_expect_the_joint_reaction():
    text = "player f[i in 1..3]: q[i] >= 0; payoff f[i] = (90 - sum(q))*q[i] - q[i]^2/2; conjecture all: consistent"
    (point,) = solved(text).equilibria
    slope = 0.5**0.5 - 1  # r = −1/(4 + 2r)
    assert point.slopes["f[1]"] == pytest.approx({"f[2]": slope, "f[3]": slope})
    assert point.z == pytest.approx([90 / (5 + 2 * slope)] * 3)


def test_matrix_slopes_are_those_that_iteration_reaches():
    A, B = np.array([[2, 0.3], [0.3, 1]]), np.array([[0.5, 0.1], [-0.2, 0.4]])
    C, D = np.diag([1.5, 2.5]), np.array([[0.3, -0.4], [0.2, 0.6]])
    L, M = np.zeros((2, 2)), np.zeros((2, 2))
    for _ in range(200):
        L, M = -np.linalg.solve(C + M.T @ D.T, D + 0.4 * M.T), -np.linalg.solve(A + L.T @ B.T, B + 0.2 * L.T)
    solution = solved(
        "param A = eye(2); param B = eye(2); param C = eye(2); param D = eye(2); player a: x in R^2;"
        "player b: y in R^2; cost a = x @ A @ x/2 + x @ B @ y + 0.1*sum(y^2) - x[1];"
        "cost b = y @ C @ y/2 + y @ D @ x + 0.2*sum(x^2) - y[2]; conjecture all: consistent",
        **{"A": A, "B": B, "C": C, "D": D},
    )
    (point,) = (point for point in solution.points if point.stability == "stable")
    assert point.slopes["a"]["b"] == pytest.approx(L)
    assert point.slopes["b"]["a"] == pytest.approx(M)


def test_every_consistent_solution_of_a_quadratic_game_is_found():
    """Each choice of two eigenvectors of H₂⁻¹H₁ spans the moves that a expects, and the other two span b's."""
    rng = np.random.default_rng(2)
    (H1, H2), (b1, b2) = ((M + M.T) / 4 + 2 * np.eye(4) for M in rng.normal(size=(2, 4, 4))), rng.normal(size=(2, 4))
    vectors, expected = np.linalg.eig(np.linalg.solve(H2, H1))[1].real, []
    for chosen in itertools.combinations(range(4), 2):
        Z1, Z2 = vectors[:, chosen], np.delete(vectors, chosen, axis=1)
        expected.append(np.linalg.solve(np.vstack([Z1.T @ H1, Z2.T @ H2]), np.r_[b1 @ Z1, b2 @ Z2]).tolist())
    solution = solved(
        "param H = zeros(2, 4, 4); param b = zeros(2, 4); player p[i in 1..2]: x[i] in R^2; let z = concat(x[1], x[2]);"
        "cost p[i] = z @ H[i] @ z/2 - dot(b[i], z); conjecture all: consistent",
        H=[H1, H2],
        b=[b1, b2],
    )
    assert np.array(sorted(point.z.tolist() for point in solution.points)) == pytest.approx(np.array(sorted(expected)))
    assert [point.stability for point in solution.points].count("stable") == 1


def test_each_active_set_of_the_rival_gives_its_own_point():
    points = solved(DUOPOLY.format(24) + "conjecture a: implicit").points
    assert np.array([point.z for point in points]) == pytest.approx(np.array([[33, 24], [45, 22.5]]))
    assert all(point.verdict == "equilibrium" and point.isolated for point in points)


def test_a_point_that_needs_a_reaction_from_rivals_on_their_bounds_settles_nothing():
    points = solved(
        "player f[i in 1..3]: q[i] in [0, [100, 100, 5][i]]; payoff f[i] = (90 - sum(q))*q[i];conjecture f[1]: implicit"
    ).points
    assert [point.verdict for point in points] == ["equilibrium", "degenerate"]
    assert np.array([point.z for point in points]) == pytest.approx(np.array([[42.5, 21.25, 5], [90, 0, 0]]))


def test_a_rival_held_by_a_constraint_does_not_react():
    (point,) = solved(DUOPOLY.format("inf") + "constraint b: q <= 10; conjecture a: implicit").points
    assert point.z == pytest.approx([40, 10])


def test_constraint_gradients_are_taken_along_the_conjecture():
    (point,) = solved(DUOPOLY.format("inf") + "constraint all: x + q <= 30; conjecture all: slope(0.5)").points
    assert point.z == pytest.approx([15, 15])
    assert point.multipliers[0] == pytest.approx((60 - 1.5 * 15) / 1.5)


def test_a_singular_second_order_test_settles_nothing():
    (point,) = solved(
        "player a: x; player b: y; cost a = x^4 - 4*x^3 + 6*x^2 - 4*x + (y - x)^2; cost b = (y - x)^2;"
        "conjecture a: implicit"
    ).points
    assert point.verdict == "degenerate"


def test_a_player_without_a_conjecture_is_judged_by_its_deviations():
    points = solved(
        "player a: x; player b: y; cost a = (x - y)^2 + x^2; cost b = (y^2 - 1)^2 + 0.3*y; conjecture a: slope(0.5)"
    ).points
    assert [point.verdict for point in points] == ["equilibrium", "local", "stationary"]
    assert [point.z[1] for point in points] == pytest.approx(np.sort(np.roots([4, 0, -4, 0.3]))[[0, 2, 1]])
    assert points[1].deviation.player == "b"


def test_a_conjecture_in_logits_rests_where_learning_does():
    game = gamedsl.parse("""
        player a: p in simplex(2) via logits
        player b: q in simplex(2) via logits
        payoff a = p @ [[2, -1], [-1, 1]] @ q - sum(p^2)
        payoff b = -p @ [[2, -1], [-1, 1]] @ q - sum(q^2)
        conjecture all: gradient(alpha = 0.5)
    """)
    (point,) = game.solve().equilibria
    assert game.run(rate=0.3, steps=3000).actions["p"][0] == pytest.approx(point.actions["p"], abs=1e-6)


def test_a_step_size_is_asked_for():
    with pytest.raises(gamedsl.GameError, match="step size"):
        solved(DUOPOLY.format(24) + "conjecture a: gradient")


def test_a_kink_that_moves_with_a_draw_is_smoothed():
    game = """random demand ~ uniform(0, 100);player a: x >= 0;player b: y >= 0;conjecture a: slope(1)
    payoff a = 4*min(x, demand) - x*y/75;cost b = (y - x)^2"""
    (point,) = gamedsl.parse(game.replace(";", "\n")).solve().points
    assert point.z == pytest.approx([60, 60])  # 4·(1 − x/100) = 2x/75


def test_curvature_that_cancels_along_the_reaction_settles_nothing():
    game = "player a: x\nplayer b: y\ncost a = x^2 + y + x^4\ncost b = (y + x^2)^2\nconjecture a: implicit"
    (point,) = gamedsl.parse(game).solve().points
    assert (point.verdict, point.isolated) == ("degenerate", True)


def test_a_continuum_along_a_rivals_bound_is_a_few_marginal_points():
    game = """player firm[i in 1..3]: q[i] >= 0\npayoff firm[i] = (90 - sum(q))*q[i]
    conjecture all: implicit\nconjecture firm[1]: static"""
    points = gamedsl.parse(game).solve().points
    assert 1 < len(points) < 10
    assert all((point.isolated, point.stability) == (False, "marginal") for point in points)
    assert all(point.z.sum() == pytest.approx(90) for point in points)
