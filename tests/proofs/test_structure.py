"""Convexity and uniqueness are claimed where they hold, and never where a counterexample is known."""

import numpy as np
import pytest

import gamedsl
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.proofs.aggregates import reason_by_aggregates
from gamedsl.proofs.convexity import Problem
from gamedsl.proofs.ranges import Ranges
from gamedsl.proofs.structure import structure


def pair(first, second="y^2", more="", x="x", y="y"):
    return structure(gamedsl.parse(f"player a: {x}\nplayer b: {y}\ncost a = {first}\ncost b = {second}\n{more}").model)


def family(n, payoff, more="", action="x[i] >= 0"):
    text = f"param n = {n}\nparam c = linspace(1, 3, n)\nplayer f[i in 1..n]: {action}\npayoff f[i] = {payoff}\n{more}"
    return structure(gamedsl.parse(text).model)


@pytest.mark.parametrize(
    ("action", "cost", "is_convex"),
    [
        ("x", "3*abs(x - 1) + (x - y)^4 + x*sin(y) + exp(y*x)", True),
        ("x >= 0", "x*(x + y) - 2*log(x) - sqrt(x) + x^1.5 + x*log(x) + 1/x", True),
        ("x", "x^2 + sin(x)", True),
        ("x in R^2", "x' @ [[2, 1], [1, 1]] @ x + norm(x - y) + logsumexp(x)", True),
        ("x in [1, 2]", "x^3 - x^2", True),
        ("x", "x^2 + 3*sin(x)", False),
        ("x", "x^3", False),
        ("x", "1/x^2", False),
        ("x", "-log(x^2)", False),
        ("x", "(x^2 - 1)^2", False),
        ("x", "(x^2 - 1)^1.5", False),
        ("x", "y*x^2", False),
        ("x", "x^2 + (1 if x > 0 else 0)", False),
        ("x", "min(x^2, (x - 1)^2)", False),
        ("x", "x^2*fixed(x - x + y)", False),
        ("x >= 0", "x/(x + y^2)", False),
        ("x >= 0", "-x/(x + y)", False),
        ("x >= 0", "-(x + 5)/(x + 1)", False),
        ("x in R^2", "x' @ [[1, 3], [0, 1]] @ x", False),
    ],
)
def test_convex_costs(action, cost, is_convex):
    assert pair(cost, x=action).convex[0] == is_convex


@pytest.mark.parametrize(
    ("constraint", "is_convex"),
    [("x^2 + y^2 <= 1", True), ("x*y == 1", True), ("x^2 >= 1", False), ("x^2 == 1", False)],
)
def test_convex_constraints(constraint, is_convex):
    assert pair("x^2", more=f"constraint a: {constraint}").convex[0] == is_convex


def test_random_expressions_that_are_called_convex_are_so():
    rng = np.random.default_rng(0)
    unary = [
        "exp({})",
        "-log({})",
        "sqrt({})",
        "abs({})",
        "({})^2",
        "({})^3",
        "({})^1.5",
        "1/({})",
        "-({})",
        "tanh({})",
    ]
    binary = ["({}) + ({})", "({}) - ({})", "({})*({})", "({})/({})", "max({}, {})", "min({}, {})"]

    def expression(depth):
        form = (
            rng.choice(rng.choice(np.array([unary, binary], object))) if depth else rng.choice(["x", "x - 1", "y", "2"])
        )
        return form.format(*(expression(rng.integers(depth)) for _ in range(form.count("{}"))))

    claims = 0
    for _ in range(250):
        cost, lower = expression(3) + " + 0*x", rng.choice([-3, 0, 1])
        try:
            model = gamedsl.parse(f"player a: x in [{lower}, 3]\nplayer b: y in [{lower}, 3]\ncost all = {cost}").model
        except gamedsl.GameError:
            continue
        if structure(model).convex[0]:
            claims += 1
            x, y = np.meshgrid(np.linspace(lower, 3, 41) + 1e-4, np.linspace(lower, 3, 5) + 1e-4)
            f = Evaluator(NUMPY, {"action": {"x": x, "y": y}}).evaluate(model.objectives[0])
            with np.errstate(all="ignore"):
                bend = f[:, :-2] + f[:, 2:] - 2 * f[:, 1:-1]
            assert not np.any(bend < -1e-9 * (1 + np.abs(f[:, 1:-1]))), cost
            assert np.all(np.diff(~np.isnan(f), prepend=False, append=False).sum(axis=1) <= 2), cost
    assert claims > 60


@pytest.mark.parametrize("n", [5, 200, 10_000])
def test_aggregative_families(n):
    assert family(n, "(100 - sum(x) - c[i])*x[i]").unique
    assert family(n, "c[i]*log(x[i]) - x[i]*sum(x) - x[i]^3", "constraint all: sum(x) <= 9").unique
    assert family(n, "(x[i] - c[i])*(10 - 2*x[i] + mean(x[j] for j in 1..n if j != i))").unique
    assert family(n, "x[i]/sum(x) - x[i]").convex.all()
    # All at 0 and all at 1 are both equilibria.
    assert not family(n, "x[i]*(3*mean(x) - 0.1) - x[i]^2", action="x[i] in [0, 1]").unique
    # Any division of a jointly held limit is an equilibrium.
    assert not family(n, "(100 - sum(x))*x[i]", "constraint f[i]: sum(x) <= 1").unique


@pytest.mark.parametrize(("strength", "is_unique"), [(1, True), (5, False)])
def test_networks(strength, is_unique):
    links = f"param G = {strength}*rand(n, n, seed = 1)/n"
    for neighbours in ("(G @ x)[i]", "sum(G[i, j]*x[j] for j in 1..n)"):
        assert family(60, f"x[i]*({neighbours} - 0.1) - x[i]^2", links, "x[i] in [0, 1]").unique == is_unique


def test_an_answer_is_not_reused_when_its_premises_change():
    text = "param k = 1\nparam low = 1\nplayer p: x in [low, 2]\ncost p = k*x^3"
    changes = [{}, {"k": -1}, {}, {"low": -1}, {"low": 0}]
    assert [structure(gamedsl.parse(text, **given).model).convex[0] for given in changes] == [1, 0, 1, 0, 1]


def test_zero_sum_games():
    big = "param A = randn(900, 900, seed = 1)\nlet f = x' @ A @ y + "
    sizes = {"x": "x in R^900", "y": "y in R^900"}
    assert pair("f", "-f", big + "sum((x - 1)^2)/2 - dot(y, y)", **sizes).unique
    assert not pair("f", "-f", big + "0*sum(x^2) - sum(y^2)", **sizes).unique
    assert not pair("f", "-f", "let f = x[1]^2 - y^2", x="x in R^2").unique
    assert pair("f", "-f", big + "sum(cosh(x - 1)) - sum(y^4)", **sizes).unique
    assert not pair("f", "-f", big + "sum(abs(x)) - sum(y^1)", **sizes).unique
    entropies = "let f = x[1]*y[2] + sum(x*log(x)) - sum(y*log(y))"
    assert pair("f", "-f", entropies, "x in simplex(3)", "y in simplex(3)").unique


def test_linear_games_called_unique_have_positive_minors():
    rng, claims = np.random.default_rng(1), 0
    game = gamedsl.parse(
        "param J = eye(3)\nplayer p[i in 1..3]: x[i] >= 0\n"
        "cost p[i] = J[i, i]*x[i]^2/2 + x[i]*sum(J[i, j]*x[j] for j in 1..3 if j != i)"
    )
    for _ in range(60):
        matrix = (rng.integers(-2, 3, (3, 3)) + 2 * np.eye(3)) * 10.0 ** rng.integers(-2, 3, (3, 1))
        if structure(game.with_params(J=matrix).model).unique:
            claims += 1
            subsets = [[0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]]
            assert all(np.linalg.det(matrix[np.ix_(rows, rows)]) > 1e-9 for rows in subsets)
    assert claims >= 5


@pytest.mark.parametrize(("weight", "is_convex"), [(1, True), (-0.001, True), (-1, False)])
def test_a_linear_state_over_time(weight, is_convex):
    # The state's share of each own Hessian has eigenvalues between 0 and about 2·weight·(2T/π)², beside the effort's 2.
    game = """param weight = 1\nplayer f[i in 1..2]: u[i] in R^10
    let k[t in 1..10] = 5 if t == 1 else k[t-1] + sum(u[:, t-1])
    cost f[i] = weight*sum((k - i)^2) + sum(u[i]^2)"""
    found = structure(gamedsl.parse(game, weight=weight).model)
    assert (found.convex.tolist(), found.unique) == ([is_convex] * 2, is_convex)


@pytest.mark.parametrize(
    ("law", "is_convex"),
    [("0.9*k[t-1] + u[t-1]*v[t-1]", True), ("k[t-1]^0.5 + 0.5*k[t-1] - u[t-1]", True), ("k[t-1]^2 - u[t-1]", False),
     ("sqrt(k[t-1]) - 2*k[t-1] - u[t-1]", False), ("k[t-1]*u[t-1]", False)],
)  # fmt: skip
def test_a_state_keeps_the_curvature_that_its_law_hands_on(law, is_convex):
    state = f"let k[t in 1..300] = 5 if t == 1 else {law}"
    assert pair("-sum(log(k))", "sum(v^2)", state, "u in [0, 1]^300", "v in [0, 1]^300").convex[0] == is_convex


@pytest.mark.parametrize(("radius", "is_unique"), [(0.95, True), (1.05, False)])
def test_a_network_with_a_hub_is_unique_below_its_spectral_radius(radius, is_unique):
    links = np.zeros((900, 900))
    links[0, 1:] = links[1:, 0] = radius / np.sqrt(899)
    text = (
        "param G = eye(900)\nplayer f[i in 1..900]: x[i] in [0, 1]\ncost f[i] = x[i]^2/2 - x[i]*(dot(G[i], x) - 0.001)"
    )
    assert structure(gamedsl.parse(text, G=links).model).unique == is_unique


def test_a_ring_of_any_size():
    left = "let left = concat(x[n], x[1..n-1])"
    assert family(20_000, "-(x[i] - c[i])^2 - (x[i] - left[i])^2", left, "x[i]").unique
    assert not family(20_000, "-(x[i] - left[i])^2", left, "x[i]").unique


def test_families_of_vectors_called_unique_are_strongly_monotone():
    rng, claims = np.random.default_rng(2), 0
    game = gamedsl.parse(
        "param U = ones(20, 2, 2)\nparam D = eye(2)\nplayer f[i in 1..20]: x[i] in R^2\n"
        "cost f[i] = x[i] @ D @ x[i] / 2 + x[i] @ U[i] @ fixed(sum(x, axis = 1))\nconstraint all: sum(x) <= 1"
    )
    for _ in range(40):
        spread = 10 ** rng.uniform(-2.5, -0.5)
        effects = 0.1 * rng.standard_normal((2, 2)) + 0.1 * np.eye(2) + spread * rng.standard_normal((20, 2, 2))
        model = game.with_params(U=effects).model
        problems = [Problem(model, model.roles[0], Ranges(model))]
        if reason_by_aggregates(problems, is_box=False):
            claims, jacobian = claims + 1, np.eye(40) + np.tile(effects.reshape(40, 2), 20)
            assert np.linalg.eigvalsh(jacobian + jacobian.T)[0] > 0
    assert 5 <= claims < 40
