"""`costs(own, z)` against its definition: each player's objective, with only that player's entries replaced."""

import jax
import numpy as np
import pytest

import gamedsl
from gamedsl.compiler.lower import DRAWS, WEIGHTS, Functions
from gamedsl.compiler.program import float64, program
from gamedsl.compiler.sampling import expectation
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.terms import walk

FAMILY = """
param n = 20
param w = linspace(1, 2, n)
param G = rand(min(n, 50), min(n, 50), seed = 1)
player f[i in 1..n]: q[i], h[i] in R^2
player other: y
let share = exp(q)/(1 + sum(exp(q)))
let next = concat(q[2..n], q[1])
let rivals[k in 1..n] = sum(w[j]*q[j] for j in 1..n if j != k)
cost other = y*sum(q)
"""
LINEAR_COSTS = [
    "(y - sum(q))*q[i] + mean(q^2) + norm(q)",
    "share[i] + softmax(w*q)[i] + logsumexp(q)",
    "q[i]*next[i] + (q[i - 1] if i > 1 else q[n])*q[i]",
    "q[i]*rivals[i] + sum(q[i]*q[j]/n for j in 1..n if j != i) + (w @ q)^2",
    "sum((q[i] - q[j])^2 for j in 1..n) + sum((q - mean(q))[i]*h[i])",
    "h[i] @ sum(h, axis = 1) + sum(h[:, 2])*h[i, 1] + sum(h^2) + (w @ h)[1]",
]
NETWORK_COSTS = [
    "q[i]*(1 + G @ q)[i] + q[i]*dot(G[i], log(q))",
    "log(1 + q[i]/sum(G[i, j]*q[j] for j in 1..n if j != i))",
    "sum(G[i, j]*(q[i] - q[j]) for j in 1..n) + sum(q[i]*G[j, i]*q[j] for j in 1..n if G[i, j] > 0.5)",
    "sum((q[i] - q[j])*(1/abs(w[i] - w[j])) for j in 1..n if j != i) + h[i] @ sum(G[i, j]*h[j] for j in 1..n)",
]
OTHER_COSTS = [
    "sum(G[i, j]*(q[i] - q[j])^2 for j in 1..n) + q[i]*sum(G[i, j]*log(q[j]) for j in 1..n if j != i)",
    "sum(1/(2 + q[i] - q[j]) for j in 1..n if j != i) + prod(q) + max(q) + sum(q[j] for j in 1..i)",
    "q[i]*(outer(w, w) @ q)[i] + cumsum(q)[i] + sum((q - mean(q))^2) + sum(h' @ h)",
    "state[3]*q[i]\nlet state[t in 1..3] = 1 if t == 1 else sin(state[t-1]) + sum(h[:, t-1])",
    "q[i]^2 + sum(q)\npayoff f[2] = q[2]*sum(q)",
]


def objectives(model, z):
    evaluator = Evaluator(NUMPY, {"param": model.params, "action": model.unflatten(z)})
    pairs = zip(model.objectives, model.roles, strict=True)
    return np.concatenate([np.ravel(evaluator.evaluate(term, role.indices)) for term, role in pairs])


def run(function, *args):
    return program(None, function, (None,) * len(args))(*args)


def check_deviations(model):
    own, z = np.random.default_rng(0).uniform(0.5, 1.2, (2, model.size))
    players = range(model.player_count)
    expected = [objectives(model, np.where(model.owners == i, own, z))[i] for i in players] * model.signs
    np.testing.assert_allclose(run(Functions(model).costs, own, z, dict(model.params)), expected, rtol=1e-10)


@pytest.mark.parametrize("n", [3, 20])
@pytest.mark.parametrize("cost", LINEAR_COSTS + NETWORK_COSTS + OTHER_COSTS)
def test_each_member_deviates_alone(cost, n):
    check_deviations(gamedsl.parse(f"{FAMILY}cost f[i] = {cost}", n=n).model)


@pytest.mark.parametrize("name", ["merger", "fishery", "ipd", "trio"])
def test_ownership_states_and_solves(case, name):
    check_deviations(case(name).model)


@pytest.mark.parametrize("cost", LINEAR_COSTS)
def test_large_families_form_no_table_of_pairs(cost):
    model = gamedsl.parse(f"{FAMILY}cost f[i] = {cost}", n=10_000).model
    assert max(term.entries for term in walk(*Functions(model).cost_terms)) <= 2 * 10_000


@pytest.mark.parametrize("cost", NETWORK_COSTS)
def test_a_network_moves_no_table_of_pairs(cost):
    model = gamedsl.parse(f"{FAMILY}cost f[i] = {cost}", n=50).model
    with float64():
        z = np.ones(model.size)
        traced = jax.make_jaxpr(lambda z: Functions(model).gradient(z, model.params))(z).jaxpr
    moving = set(traced.invars)
    for equation in traced.eqns:
        if any(not hasattr(var, "val") and var in moving for var in equation.invars):
            moving.update(equation.outvars)
    assert max(var.aval.size for var in moving) < 50 * 50


def test_network_sums_keep_their_values():
    game = gamedsl.parse(f"{FAMILY}cost f[i] = {NETWORK_COSTS[3]} + {NETWORK_COSTS[2]}")
    z, links, w = np.random.default_rng(0).random(game.model.size), game.params["G"], game.params["w"]
    q, h = z[:20], z[20:60].reshape(20, 2)
    weights = links + 1 / (np.abs(w[:, None] - w) + np.eye(20))
    expected = (weights * (q[:, None] - q)).sum(1) + (h * (links @ h)).sum(1) + q * ((links.T * (links > 0.5)) @ q)
    np.testing.assert_allclose(objectives(game.model, z)[:20], expected, rtol=1e-10)


def test_a_network_keeps_its_digits_and_its_slopes():
    text = "param G = ones(17, 17)\nplayer p[i in 1..17]: x[i]\n"
    text += "cost p[i] = x[i] + sum(G[i, j]*{} for j in 1..17 if j != i)"
    far, offsets = gamedsl.parse(text.format("(x[i] - x[j])^2")).model, np.arange(17.0)
    assert (
        objectives(far, 1e9 + offsets).tolist() == (1e9 + offsets + ((offsets[:, None] - offsets) ** 2).sum(1)).tolist()
    )
    rooted = gamedsl.parse(text.format("sqrt(x[j])")).model
    assert run(Functions(rooted).gradient, offsets, dict(rooted.params)).tolist() == [1] * 17


@pytest.mark.parametrize(
    ("cost", "at", "slope"),
    [
        ("sqrt(x) if x > 0 else 3*x", -1.0, 3),
        ("x*log(x) if x > 0 else x", 0.0, 1),
        ("sum(sqrt([x, x]) if [x, -x] > 0 else 0) if x > 0 else 2*x", -1.0, 2),
        ("norm([x, x]) + abs(x)", 0.0, 0),
        ("fixed(x^2)*x", 3.0, 9),
        ("grad(x^4, x) + grad(grad(x^3, x), x)", 2.0, 54),
        ("det([[x, 1], [1, 1]])", 1.0, 1),
        ("det(x*eye(6)) + sum(inv([[0, x], [x, 0]]))", 1.0, 4),
    ],
)
def test_gradient(cost, at, slope):
    model = gamedsl.parse(f"player p: x\ncost p = {cost}").model
    assert run(Functions(model).gradient, np.array([at]), {}) == pytest.approx([slope])


def test_constraint_rows_and_multipliers():
    model = gamedsl.parse(
        "player f[i in 1..2]: q[i]\nplayer g: y\ncost f[i] = 0*q[i]\ncost g = 0*y\n"
        "constraint band for all: -1 <= q + y <= [2, inf]\nconstraint f[i], g: sum(q) + y == 3"
    ).model
    functions, z, prices = Functions(model), np.array([1.0, 2, 4]), np.arange(1.0, 7)
    assert run(functions.constraints, z, {}).tolist() == [-6, -7, 3, 4, 4, 4]
    assert functions.holders.tolist() == [-1, -1, -1, 0, 1, 2]
    named = run(functions.multipliers, prices)
    assert (named["band"].tolist(), named["2"].tolist()) == ([2, -2], [4, 5, 6])
    assert run(jax.grad(lambda own: functions.lagrangians(own, z, prices, {}).sum()), z).tolist() == [6, 3, 6]


@pytest.mark.parametrize(
    ("law", "expression", "mean", "exact", "tolerance"),
    [
        ("normal(1, 2)", "s^4", 73, True, 1e-12),
        ("uniform(0, [1, 2])", "prod(s)^2", 4 / 9, True, 1e-12),
        ("normal(zeros(30), 1)", "sum(s)^2", 30, True, 1e-12),
        ("uniform(-ones(30), 1)", "sum(s^2)^2", 30 / 5 + 30 * 29 / 9, True, 1e-12),
        ("normal(0, 1)", "exp(s)", np.exp(0.5), False, 1e-12),
        ("normal(zeros(6), 1)", "cos(mean(s))", np.exp(-1 / 12), False, 1e-3),
        ("choice(1..3, size = 2)", "prod([1, 2, 6][s])", 9, True, 1e-12),
        ("choice(1..100, size = 8)", "mean(linspace(1, 100, 100)[s]^2)", 3383.5, False, 1e-12),
    ],
)
def test_expectations(law, expression, mean, exact, tolerance):
    model = gamedsl.parse(f"random s ~ {law}\nplayer p: x\ncost p = x*({expression})").model
    rule = expectation(model)
    assert rule.exact == exact
    assert run(Functions(model).objectives, np.ones(1), rule.params) == pytest.approx([mean], rel=tolerance)
    other = expectation(model, check=True).params
    assert (other[DRAWS]["s"].shape, other[WEIGHTS].sum()) == (rule.params[DRAWS]["s"].shape, pytest.approx(1))
