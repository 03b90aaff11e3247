import itertools

import numpy as np
import pytest
from scipy.optimize import brentq, linprog

import gamedsl
from gamedsl.equilibria.leaders.quadratic import Quadratic

ENTRY = """
param scale = 1
param size = 1
param unit_cost = 0
player a: x >= 0
player b: q >= 0
payoff a = (100*size - x - q)*x / scale
payoff b = (100*size - x - q - unit_cost*size)*q * scale
leader a
"""
FEE = """
param fee = 225
player a: x >= 0
player b: q >= 0
payoff a = (100 - x - q)*x
payoff b = (100 - x - q)*q - (fee if q > 0 else 0)
leader a
"""
LINEAR = """
param a = zeros(3)
param b = zeros(2)
param d = zeros(2)
param A = zeros(4, 3)
param B = zeros(4, 2)
param r = zeros(4)
player top: x in [0, 4]^3
player low: y in [0, inf]^2
cost top = dot(a, x) + dot(b, y)
cost low = dot(d, y)
constraint low: A @ x + B @ y <= r
leader top
"""

# Each game, its statements parted by semicolons, with its one equilibrium.
KNOWN = {
    "Shimizu and Aiyoshi: the leader's constraint involves the follower": (
        "player a: x in [0, 15]; player b: y in [0, 20]; cost a = x^2 + (y - 10)^2; cost b = (x + 2*y - 30)^2;"
        "constraint a: y <= x; constraint b: x + y <= 20; leader a",
        [10, 10],
    ),
    "Candler and Townsley: a linear follower": (
        "player a: x in [0, inf]^2; player b: y in [0, inf]^3; cost a = dot([-8, -4], x) + dot([4, -40, -4], y);"
        "cost b = dot([1, 1, 2], y); leader a;"
        "constraint b: [[-1, 1, 1], [-1, 2, -0.5], [2, -1, -0.5]] @ y + [0, 2*x[1], 2*x[2]] <= 1",
        [0, 0.9, 0, 0.6, 0.4],
    ),
    "commitment to a mixed strategy": (
        "player a: p in simplex(2); player b: q in simplex(2); payoff a = p @ [[2, 4], [1, 3]] @ q;"
        "payoff b = dot(p, q); leader a",
        [0.5, 0.5, 0, 1],
    ),
    "qualities, then prices": (
        "player hi: s1 in [0.8, 1], p1 >= 0; player lo: s2 in [0, 0.75], p2 >= 0; let t = (p1 - p2)/(s1 - s2);"
        "payoff hi = p1*(1 - t); payoff lo = p2*(t - p2/s2); leader s1, s2",
        [1, 1 / 4, 4 / 7, 1 / 14],
    ),
    "Dixit: capacity as a commitment": (
        "player inc: k >= 0, q1 >= 0; player ent: q2 >= 0; payoff inc = (90 - q1 - q2)*q1 - 20*max(k, q1);"
        "payoff ent = (70 - q1 - q2)*q2; leader k",
        [35, 35, 17.5],
    ),
    "a follower with a kink": (
        "player a: k in [0, 10]; player f: w; cost a = (w - 2)^2; cost f = (w - 3)^2/2 + k*abs(w); leader a",
        [1, 2],
    ),
    "a leader with an equality": (
        "player a: x in R^3; player f: y in R^3; cost a = sum((y - [1, 2, 3])^2); cost f = sum((y - 2*x)^2);"
        "constraint a: sum(x) == 1.5; leader a",
        [0, 0.5, 1, 0, 1, 2],
    ),
    "an indifferent follower": (
        "player a: x in [-1, 1]; player b: y in [0, 1]; cost a = x^2 + (y - 0.3)^2; cost b = x*y; leader a",
        [0, 0.3],
    ),
    "De Silva: the follower just reaches its bound, at high stakes": (
        "player a: x in R^2; player b: y in [0.5, 1.5]^2; cost a = sum(x^2 - 2*x + y^2);"
        "cost b = 1e8*sum((x - y)^2); leader a",
        [0.5] * 4,
    ),
    "Hotelling's locations, then prices, at unequal stakes": (
        "player a: s in [-1, 0.4], p >= 0; player b: t in [0.6, 2], r >= 0; let m = (s + t)/2 + (r - p)/(2*(t - s));"
        "payoff a = 1e-8*p*m; payoff b = 1e8*r*(1 - m); leader s, t",
        [-0.25, 1.5, 1.25, 1.5],
    ),
    "a large family of followers": (
        "player a: x >= 0; player f[i in 1..200]: q[i] >= 0; let m = 90 - x - sum(q); payoff a = m*x;"
        "payoff f[i] = m*q[i]; leader a",
        [45, *[45 / 201] * 200],
    ),
}


def solved(text, **params):
    return gamedsl.parse(text.replace(";", "\n"), **params).solve()


def the_equilibrium(text, **params):
    (point,) = solved(text, **params).equilibria
    return point


@pytest.mark.parametrize("name", KNOWN)
def test_known_optima(name):
    text, expected = KNOWN[name]
    assert the_equilibrium(text).z == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("scale", "size"), [(1, 1), (1e8, 1e6), (1e-8, 1e-6)])
def test_a_limit_quantity_lies_on_a_kink_at_any_scale(scale, size):
    point = the_equilibrium(ENTRY, scale=scale, size=size, unit_cost=40)
    assert point.z / size == pytest.approx([60, 0], abs=1e-7)
    assert point.on_kink


@pytest.mark.parametrize(("fee", "expected"), [(225, [70, 0]), (9, [50, 25])])
def test_entry_is_deterred_only_when_that_pays(fee, expected):
    assert the_equilibrium(FEE, fee=fee).z == pytest.approx(expected, abs=1e-6)


def test_mirrlees_optimum_lies_where_the_follower_jumps():
    solution = solved(
        "player a: x; player b: y; cost a = (x - 2)^2 + (y - 1)^2;"
        "cost b = -x*exp(-(y + 1)^2) - exp(-(y - 1)^2); leader a"
    )
    (point,) = solution.equilibria
    assert point.z == pytest.approx([1, brentq(lambda y: y - np.tanh(2 * y), 0.5, 1)], abs=1e-6)
    # The first-order conditions alone would pick a point at which the follower is not at its best.
    assert any(other.deviation.player == "b" for other in solution.points[1:])


def test_a_single_leader_gets_the_best_of_several_answers_and_is_told():
    point = the_equilibrium(
        "player a: x in [0, 2]; player f[i in 1..2]: y[i] in [0, 1]; payoff a = sum(y)*x - x^2;"
        "payoff f[i] = y[i]*(2*y[3 - i] - 0.5) - y[i]^2/2; leader a"
    )
    assert point.z == pytest.approx([1, 1, 1])
    assert "its best" in point.notes[0]


def test_answers_that_suit_the_leader_equally_are_all_given():
    text = "player a: x in [-1, 1]; player b: y in [-1, 1]; cost a = (x - y)^2; payoff b = (x - y)^2; leader a"
    assert np.array([point.z for point in solved(text).equilibria]).round(5).tolist() == [[0, -1], [0, 1]]


def test_a_price_among_hundreds_of_kinks():
    point = the_equilibrium(
        "player m: p >= 0; player u[i in 1..150]: q[i] >= 0; payoff m = (p - 1)*sum(q);"
        "payoff u[i] = (i/15 - p)*q[i] - q[i]^2/2; leader m"
    )
    values = np.arange(1, 151) / 15
    prices = np.array([(1 + values[first:].mean()) / 2 for first in range(150)])  # the best for each set of buyers
    profits = (prices - 1) * np.maximum(values - prices[:, None], 0).sum(axis=1)
    assert point.z[0] == pytest.approx(prices[profits.argmax()])


def test_a_supplier_leads_a_newsvendor():
    point = the_equilibrium(
        "random demand ~ uniform(0, 100); player m: w in [2, 9]; player r: q >= 0; payoff m = (w - 2)*q;"
        "payoff r = 10*min(q, demand) - w*q; leader m"
    )
    assert point.z == pytest.approx([6, 40])  # q = 100·(1 − w/10)


@pytest.mark.parametrize(("unit_cost", "x"), [(0, 50), (40, 60), (70, 50)])
def test_a_quadratic_leader_is_proved_on_whichever_piece_is_best(unit_cost, x):
    point = the_equilibrium(ENTRY, unit_cost=unit_cost)
    assert point.z[0] == pytest.approx(x) and point.proved


@pytest.mark.parametrize("seed", range(12))
def test_the_proof_accepts_the_least_of_a_fine_scan_and_nothing_else(seed):
    H = np.random.default_rng(seed).integers(-4, 5, (3, 4))
    game = gamedsl.parse(
        "param H = zeros(3, 4)\nplayer a: x in [-3, 3]\nplayer b: y in [-1, 1]\nplayer c: u >= 0\nleader a\n"
        "cost a = [x, y, u] @ H @ [x, y, u, 1]\ncost b = (y - x)^2\ncost c = (u - y + x/2)^2",
        H=H,
    )
    x = np.linspace(-3, 3, 6001)
    z = np.column_stack([x, x.clip(-1, 1), np.maximum(x.clip(-1, 1) - x / 2, 0), np.ones_like(x)])
    costs, proof = np.einsum("ki,ij,kj->k", z[:, :3], H, z), Quadratic(game.model)
    for row in (0, 1000, 2000, 3000, 4000, 5000, 6000):  # the ends of the pieces
        assert proof.proves(z[row, :3]) == (costs[row] < costs.min() + 1e-12)


@pytest.mark.parametrize(("weight", "proved"), [(1, True), (-1, False)])
def test_several_leading_actions_are_proved_by_convexity_along_the_reaction(weight, proved):
    text = "param k = 1; player a: x in [0, 1]^2; player b: y in R^2; cost a = k*sum((y - 0.3)^2) + y[1]/10;"
    assert the_equilibrium(text + "cost b = sum((y - x)^2); leader a", k=weight).proved == proved


def test_deviations_are_tested_however_much_work_the_followers_take(monkeypatch):
    monkeypatch.setattr("gamedsl.equilibria.conditions.SEARCH_ALLOWANCE", 1)
    points = solved("player a: x; player b: y; cost a = (y^2 - 1)^2 + x/5; cost b = (y - x)^2; leader a").points
    assert [point.verdict for point in points] == ["equilibrium", "local", "stationary"]


def test_followers_without_an_equilibrium_are_reported():
    solution = solved("player a: x in [0, 1]; player f: y; cost a = x^2 + y^2; cost f = -(y - x)^2; leader a")
    assert not solution.equilibria
    assert "No equilibrium of the followers" in solution.notes[0]


def test_two_leaders_share_a_kink_in_many_ways():
    point = the_equilibrium(
        "player l[i in 1..2]: x[i] >= 0; player f: q >= 0; let m = 100 - sum(x) - q; payoff l[i] = m*x[i];"
        "payoff f = (m - 30)*q; leader l"
    )
    assert (point.z[:2].sum(), point.z[2], point.isolated) == (pytest.approx(70), 0, False)


def test_one_bad_direction_among_twenty_is_found():
    solution = solved(
        "param d = concat([-0.2], ones(19)); player a: x in [-1, 1]^20; player f: y in R^20;"
        "cost a = sum(d*y^2) + y[1]^4; cost f = sum((y - x)^2); leader a"
    )
    verdicts = {round(point.z[0], 6): point.verdict for point in solution.points}
    assert verdicts == {-0.316228: "equilibrium", 0: "stationary", 0.316228: "equilibrium"}


@pytest.mark.parametrize("seed", [2, 8])
def test_linear_bilevel_programs_against_every_piece(seed):
    rng = np.random.default_rng(seed)
    a, b, d, A, B = (rng.normal(size=shape) for shape in (3, 2, 2, (4, 3), (4, 2)))
    b, r, B[0] = 3 * b, rng.uniform(0.5, 3, 4), np.abs(B[0]) + 0.1
    forces, offsets = np.block([[np.zeros((2, 5)), B.T], [-A, -B, np.zeros((4, 4))]]), np.append(d, r)
    pieces = []
    for free in map(np.array, itertools.product([False, True], repeat=6)):
        bounds = [(0, 4)] * 3 + [(0, None if moves else 0) for moves in free]
        pieces.append(linprog(np.r_[a, b, np.zeros(4)], -forces, offsets, forces[free], -offsets[free], bounds))
    best = min(piece.fun for piece in pieces if piece.success)
    assert the_equilibrium(LINEAR, a=a, b=b, d=d, A=A, B=B, r=r).objectives["top"] == pytest.approx(best, abs=1e-6)


def actions_by_verdict(text, **params):
    points = gamedsl.parse(text.replace(";", "\n"), **params).solve().points
    return [(point.verdict, pytest.approx(point.z.tolist(), rel=1e-6, abs=1e-12)) for point in points]


@pytest.mark.parametrize("power", [2, 3])
def test_double_markup_has_no_point_on_the_pole_or_in_the_fading_far_field(power):
    game = "param e = 2;player m: w >= 0;player r: p >= 0;payoff m = (w - 1)*p^-e;payoff r = (p - w)*p^-e;leader m"
    markup = power / (power - 1)
    assert actions_by_verdict(game, e=power) == [("equilibrium", [markup, markup**2])]


@pytest.mark.parametrize(("size", "stake"), [(1e6, 1e-14), (1e-6, 1e8)])
def test_the_followers_stakes_do_not_matter(size, stake):
    game = """param size = 1;param stake = 1;player a: x >= 0;player b: q >= 0;let margin = 1 - (x + q)/size
    payoff a = margin*x;payoff b = stake*margin*q;leader a"""
    best, *others = actions_by_verdict(game, size=size, stake=stake)
    assert best == ("equilibrium", [size / 2, size / 4])
    assert all(other == ("stationary", [size, 0]) for other in others)


def test_a_follower_with_no_curvature_on_its_bound_still_answers():
    game = "player g: t in [0, 1];player h: e in [0, 1];payoff g = t*e;payoff h = (1 - t)*e - e^3/3;leader g"
    assert actions_by_verdict(game) == [("equilibrium", [2 / 3, 3**-0.5]), ("stationary", [1, 0])]


def test_an_optimum_on_a_jump_claims_no_residual():
    (point,) = gamedsl.parse(FEE).solve().equilibria
    assert point.to_dict()["residual"] is None


@pytest.mark.parametrize("far", [1e3, 1e6, 1e8])
def test_a_follower_in_the_millions_hides_no_gain(far):
    game = gamedsl.parse(
        f"player L: x\nplayer F: y in [0, 1]\nplayer H: v\nleader L\ncost F = (y - x + 5)^2\n"
        f"cost H = (v - {far})^2\ncost L = x^2 - 100*y + (v - {far})^2"
    )
    assert [Quadratic(game.model).proves(np.array([x, y, far])) for x, y in [(0, 0), (5, 0), (6, 1)]] == [0, 0, 1]
    assert [point.z[0] for point in game.solve().equilibria] == pytest.approx([6])
