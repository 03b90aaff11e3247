"""Games whose equilibria are known in closed form, one to a row."""

from math import log, sqrt

import numpy as np
import pytest

import gamedsl

XY = "player a: x; player b: y; "
POSITIVE = "player a: x >= 0; player b: y >= 0; "
UNIT = "player a: x in [0, 1]; player b: y in [0, 1]; "
FOLLOWS = "; cost b = (y - x)^2"
SHARE = "(1 if {0} < {1} else 0.5 if {0} == {1} else 0)"
BERTRAND = f"payoff a = (x - 2)*(10 - x)*{SHARE.format(*'xy')}; payoff b = (y - 2)*(10 - y)*{SHARE.format(*'yx')}"
LASSO = np.linspace(-3, 3, 400)


def solve(text):
    return gamedsl.parse(text.replace("; ", "\n")).solve()


EQUILIBRIA = {
    "a triple root": (XY + "cost a = x^4; cost b = (y - 1)^4", [[0, 1]]),
    "millions beside millionths": (
        XY + "cost a = (x - 3e6 - 1e12*y)^2; cost b = (y - 2e-6 + 1e-13*x)^2",
        [[5e6 / 1.1, 2e-6 - 5e-7 / 1.1]],
    ),
    "a well far from every usual start": (XY + "cost a = -exp(-(x - 500)^2)" + FOLLOWS, [[500, 500]]),
    "a root of the slope outside the domain": (XY + "cost a = (x - y)^2; cost b = 1.5*y^2 - 2*y - log(y)", [[1, 1]]),
    "Bertrand": (POSITIVE + BERTRAND, [[2, 2]]),
    "entry costs": (
        POSITIVE + "let p = 12 - x - y; payoff a = p*x - (10 if x > 0 else 0); payoff b = p*y - (10 if y > 0 else 0)",
        [[4, 4], [6, 0], [0, 6]],
    ),
    "a bonus at a threshold": (POSITIVE + "payoff a = (5 if x >= 2/3 else 0) - x" + FOLLOWS, [[2 / 3, 2 / 3]]),
    "the all-pay auction": (UNIT + f"payoff a = {SHARE.format(*'yx')} - x; payoff b = {SHARE.format(*'xy')} - y", []),
    "kinks alone": (XY + "cost a = abs(x - y/2 - 1); cost b = abs(y - x/2)", [[4 / 3, 2 / 3]]),
    "the tip of a norm": (
        "player a: x in R^2; player b: y; cost a = 3*norm(x - [1, 2]) + sum((x - y)^2)/2; cost b = (y - 1)^2",
        [[1, 2, 1]],
    ),
    "the largest of three planes": (
        "player a: x in R^2; player b: y; cost a = max([x[1] + x[2], y - x[1], -x[2]]); cost b = (y - 3)^2",
        [[2, -1, 3]],
    ),
    "a family of kinks": (
        "param c = linspace(-3, 3, 400); player f[i in 1..400]: x[i]; "
        "cost f[i] = (x[i] - c[i] - 0.1*mean(x))^2/2 + abs(x[i])",
        [np.sign(LASSO) * np.maximum(np.abs(LASSO) - 1 / (1 - 0.1 / 400), 0)],
    ),
    "a team, and its failure to start": (
        POSITIVE + "payoff a = sqrt(x*y) - x^2; payoff b = sqrt(x*y) - y^2",
        [[0.25, 0.25], [0, 0]],
    ),
    "the edge of a root's domain": (XY + "cost a = sqrt(x - 1) + x" + FOLLOWS, [[1, 1]]),
    "infinite curvature on a bound": (
        "param c = [1, 12]; player f[i in 1..2]: q[i] >= 0; payoff f[i] = (10 - sum(q) - c[i])*q[i] - q[i]^1.5*2/3",
        [[((sqrt(73) - 1) / 4) ** 2, 0]],
    ),
    "a kink in a constraint": (
        XY + "cost a = (x - 3)^2; cost b = (y - 2)^2; constraint all: abs(x) + abs(y) <= 0.5",
        [[0.5, 0]],
    ),
    "a reservoir that spills": (
        "player a: h in [0, 5]^3; player b: y; let k[t in 1..3] = 4 if t == 1 else min(4, k[t-1] - h[t-1] + 1); "
        "payoff a = sum(2*k + h - h^2/10); cost b = (y - 1)^2",
        [[1, 1, 5, 1]],
    ),
    "linear programs": (
        "player a: x in [0, inf]^2; player b: y >= 0; payoff a = 3*x[1] + 2*x[2]; payoff b = y; "
        "constraint a: x[1] + x[2] <= 4; constraint a: x[1] + 3*x[2] >= 6; constraint b: y <= x[1]",
        [[3, 1, 3]],
    ),
    "one constraint written twice": (
        XY + "cost a = (x - 1)^2; cost b = (y - 0.5)^2; constraint all: x + y <= 1; constraint all: 2*x + 2*y <= 2",
        [[0.75, 0.25]],
    ),
    "a contest of 500": (
        "player r[i in 1..500]: x[i] >= 0; payoff r[i] = 1e6*x[i]/sum(x) - x[i]",
        [[1e6 * 499 / 500**2] * 500],
    ),
}


@pytest.mark.parametrize("name", EQUILIBRIA)
def test_the_equilibria_are_exactly_these(name):
    text, known = EQUILIBRIA[name]
    found = solve(text).equilibria
    assert len(found) == len(known)
    for z in known:
        assert any(point.isolated and np.allclose(point.z, z, rtol=1e-7, atol=1e-12) for point in found)


VERDICTS = {
    "an inflection": (XY + "cost a = x^3" + FOLLOWS, ["stationary"]),
    "a very flat maximum": (XY + "cost a = -x^6" + FOLLOWS, ["stationary"]),
    "a minimum blurred by rounding": (XY + "cost a = x^4 - 4*x^3 + 6*x^2 - 4*x + 1" + FOLLOWS, ["equilibrium"]),
    "two roots close together": (XY + "cost a = (x - 1)^3/3 - 1e-8*x" + FOLLOWS, ["local", "stationary"]),
    "a slope that nearly vanishes": (XY + "cost a = (x - 1)^3/3 + 1e-10*x" + FOLLOWS, []),
    "slopes that fade away": (XY + "cost a = sigmoid(x); cost b = tanh(y)", []),
    "a bound held without force": (UNIT + "cost a = -x^2" + FOLLOWS, ["equilibrium", "stationary"]),
    "a feasible set in two parts": (
        XY + "cost a = (x - 0.2)^2; constraint a: x^2 >= 1" + FOLLOWS,
        ["equilibrium", "local"],
    ),
    "on a circle": (
        "player a: u in R^2; player b: y; cost a = -u[1]^2 - 0.01*u[1]; cost b = (y - u[1])^2; "
        "constraint a: sum(u^2) == 1",
        ["equilibrium", "local", "stationary", "stationary"],
    ),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_the_verdicts_are_exactly_these(name):
    text, known = VERDICTS[name]
    points = solve(text).points
    assert [point.verdict for point in points] == known
    assert all((point.verdict == "equilibrium") == (point.deviation is None) for point in points)


CONTINUA = {
    "a public good": (
        "player c[i in 1..3]: g[i] in [0, 10]; payoff c[i] = 4*log(1 + sum(g)) - g[i]",
        lambda z: z.sum() - 3,
    ),
    "a circle": (XY + "cost a = (x^2 + y^2 - 1)^2; cost b = (x^2 + y^2 - 1)^2", lambda z: z @ z - 1),
    "minimum effort": ("player w[i in 1..3]: e[i] in [1, 7]; payoff w[i] = 2*min(e) - e[i]", np.ptp),
}


@pytest.mark.parametrize("name", CONTINUA)
def test_a_continuum_is_a_few_points(name):
    text, miss = CONTINUA[name]
    solution = solve(text)
    assert 2 <= len(solution.equilibria) <= 5
    assert all(abs(miss(point.z)) < 1e-7 and not point.isolated for point in solution.equilibria)
    assert not solution.coverage.complete


def test_harkers_game_has_a_point_and_a_segment():
    found = solve(
        "player a: x in [0, 10]; player b: y in [0, 10]; cost a = x^2 + 8/3*x*y - 34*x; "
        "cost b = y^2 + 5/4*x*y - 24.25*y; constraint a: x + y <= 15; constraint b: x + y <= 15"
    ).equilibria
    assert np.allclose([point.z for point in found if point.isolated], [[5, 9]])
    segment = np.array([point.z for point in found if not point.isolated])
    assert len(segment) > 1 and np.allclose(segment.sum(axis=1), 15) and segment[:, 0].min() > 9 - 1e-7


def test_an_unbounded_gain_is_shown_by_a_modest_move():
    point = solve(XY + "cost a = x^2 - x^3/30" + FOLLOWS).points[0]
    x = float(point.deviation.actions["x"])
    assert point.verdict == "local" and point.deviation.unbounded
    assert point.deviation.gain == pytest.approx(x**3 / 30 - x**2)


def test_an_infeasible_game_names_the_constraints_that_conflict():
    solution = solve(
        POSITIVE + "cost a = x^2; cost b = y^2; "
        "constraint all: x + y <= 1; constraint a: x <= 7; constraint all: x + 2*y >= 5"
    )
    assert not solution.points and solution.conflict == ("x + y <= 1", "x + 2*y >= 5")


def test_an_estimated_expectation_proves_nothing():
    solution = solve("random e ~ normal(0, 0.5); " + XY + "cost a = exp(x + e) - 2*x" + FOLLOWS)
    (point,) = solution.points
    assert point.z == pytest.approx([log(2) - 0.125] * 2)
    assert point.expectation_error["actions"]["x"] < 1e-8
    assert not point.proved and not solution.coverage.complete


def test_a_jump_that_moves_with_a_draw_has_the_slope_of_its_density():
    won = "(1 if x + e > y else 0)"
    solution = solve(f"random e ~ normal(0, 1); {POSITIVE}payoff a = {won} - x^2/2; payoff b = 1 - {won} - y^2/2")
    assert [point.z for point in solution.equilibria] == [pytest.approx([1 / sqrt(2 * np.pi)] * 2, rel=1e-3)]


@pytest.mark.parametrize("option", [{"seed": -1}, {"seed": 0.5}, {"time_limit": 0}, {"time_limit": "1"}, {"exact": 1}])
def test_bad_options_are_refused(case, option):
    with pytest.raises(gamedsl.GameError):
        case("duopoly").solve(**option)


def test_ties_in_a_price_war_are_not_listed_one_by_one():
    game = """player firm[i in 1..2]: p[i] in [0, 10]
    payoff firm[i] = (p[i] - 2)*(1 if 2*p[i] < sum(p) else 0.5 if 2*p[i] == sum(p) else 0)"""
    (point,) = gamedsl.parse(game).solve().points
    assert point.verdict == "equilibrium"
    assert point.z == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("cost", "verdict"),
    [
        ("x^4/4 + x^2/2 - x*y", "equilibrium"),
        ("1e8*(x^6/6 + x^2/2 - x*y)", "equilibrium"),
        ("cos(x) + x^2/2", "equilibrium"),
        ("exp(x) - x - x^2/2", "stationary"),
    ],
)
def test_a_multiple_root_at_zero_is_one_point_and_no_continuum(cost, verdict):
    (point,) = gamedsl.parse(f"player a: x\nplayer b: y\ncost a = {cost}\ncost b = (y - x)^2").solve().points
    assert (point.verdict, point.isolated) == (verdict, True)
    assert point.z == pytest.approx([0, 0], abs=1e-12)


def test_a_well_narrower_than_any_nudge_holds_an_isolated_point():
    game = """player a: x\nplayer b: y\nsearch x in [-5000, 5000]
    cost a = (x - y/2)^2 - 2e8*exp(-1e8*(x - 3217)^2)\ncost b = (y - x/2)^2"""
    solution = gamedsl.parse(game).solve()
    (point,) = solution.equilibria
    assert point.z == pytest.approx([3217, 1608.5])
    assert (point.isolated, solution.coverage.complete) == (True, True)


def test_convexity_proves_a_point_on_many_kinks():
    game = "player f[i in 1..30]: x[i]\ncost f[i] = 2*abs(x[i] - i) + 0.01*(x[i] - mean(x))^2"
    (point,) = gamedsl.parse(game).solve().points
    assert point.z == pytest.approx(range(1, 31))
    assert point.proved
