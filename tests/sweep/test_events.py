"""Events against their closed forms."""

import numpy as np
import pytest

import gamedsl
from gamedsl.sweep.family import GameFamily

FOLD = 2 / 27**0.5
PAIR = "param c = 0\nplayer p1: x\nplayer p2: y\n"
DUOPOLY = """
param c = 10
player first: x >= 0
player second: y >= 0
payoff first = (100 - x - y - 10)*x
payoff second = (100 - x - y - c)*y
"""
COORDINATION = """
param c = 0
player row: p in simplex(2)
player column: q in simplex(2)
payoff row = p @ [[c, 0], [0, 1]] @ q
payoff column = p @ [[1, 0], [0, 2]] @ q
"""
FAMILY = """
param c = 100
player firm[i in 1..12]: q[i] >= 0
payoff firm[i] = (c - sum(q) - i)*q[i]
"""
OPPOSITE_SPIRALS = """
param c = 0
player first[i in 1..2]: x[i]
player second[i in 1..2]: y[i]
cost first[i] = (3 - 2*i)*(c - 0.3)*x[i]^2/2 + x[i]*y[i]
cost second[i] = -x[i]*y[i]
"""
# The crowd's mean is its most damped direction, except within 0.01 of c = 0.71, where it repels.
BRIEF_SPIRAL = """
param c = 0
player first[i in 1..16]: x[i]
player second[i in 1..16]: y[i]
let damping = 1e4*((c - 0.71)^2 - 1e-4)
cost first[i] = x[i]^2/2 + 8*(damping - 1)*mean(x)^2 + 5*x[i]*y[i]
cost second[i] = y[i]^2/2 + 8*(damping - 1)*mean(y)^2 - 5*x[i]*y[i]
"""


def spiral(trace, coupling=1):
    return PAIR + f"cost p1 = ({trace})*x^2/2 + {coupling}*x*y\ncost p2 = -{coupling}*x*y"


def followed(cost, domain=""):
    return f"param c = 0\nplayer p1: x {domain}\nplayer p2: y\ncost p1 = {cost}\ncost p2 = (y - x)^2\n"


CASES = {
    "transcritical, on a sample": (followed("x^3/3 - c*x^2/2"), (-1, 1), [("branch", 0)]),
    "pitchfork on the range's end": (followed("x^4/4 - c*x^2/2"), (0, 1), [("branch", 0)]),
    "subcritical pitchfork": (followed("x^6/6 - x^4/4 - c*x^2/2"), (-1, 1), [*2 * [("fold", -0.25)], ("branch", 0)]),
    "imperfect pitchfork": (followed("x^4/4 - c*x^2/2 - 2e-6*x"), (-1, 1), [("fold", 3e-4)]),
    "isola between samples": (
        followed("(x - 3)^3/3 + ((c - 0.3)^2 - 1e-6)*x"),
        (-1, 1),
        [("fold", 0.299), ("fold", 0.301)],
    ),
    "a range of a few roundings": (followed("(x - c)^2"), (1, 1 + 1e-15), []),
    "flat fold": (followed("x^5/5 - c*x"), (-1, 1), [("fold", 0)]),
    "a pole is no event": (followed("c*x^2/2 - x"), (-1, 2), []),
    "a neutral saddle is no event": (PAIR + "cost p1 = (c + 2)*x^2/2\ncost p2 = -y^2", (-1, 1), []),
    "double crossing": (PAIR + "cost p1 = x^4/4 - c*x^2/2\ncost p2 = y^4/4 - c*y^2/2", (-1, 2), [("branch", 0)]),
    "two close Hopf points": (
        PAIR + "cost p1 = ((c - 0.3)^2 - 1e-4)*x^2/2 + x*y\ncost p2 = -x*y",
        (-5, 5),
        [("hopf", 0.29), ("hopf", 0.31)],
    ),
    "opposite crossings": (
        PAIR + "cost p1 = (c - 0.3)*x^2/2\ncost p2 = -7*(c - 0.3)*y^2/2",
        (-1, 1),
        [("branch", 0.3)],
    ),
    "opposite Hopf points": (OPPOSITE_SPIRALS, (-0.9, 1), [("hopf", 0.3)]),
    "an eigenvalue that touches 0": (followed("x^4/4 - (c - 0.3)^2*x^2/2"), (-1, 1), [("branch", 0.3)]),
    "one that nearly does": (followed("x^4/4 + ((c - 0.3)^2 + 1e-6)*x^2/2"), (-1, 1), []),
    "a pair that touches the axis": (spiral("(c - 0.3)^2"), (-1, 1), []),
    "a pair that is complex only at the axis": (spiral("c - 0.3", coupling=1e-3), (-1, 1), [("hopf", 0.3)]),
    "a pair that crosses slowly": (spiral("1e-6*(c - 0.3)"), (-1, 1), [("hopf", 0.3)]),
    "a brief stay off a bound": (
        followed("(x + (c - 0.3)^2 - 1e-6)^2", ">= 0"),
        (-1, 1),
        [("bound", 0.299), ("bound", 0.301)],
    ),
    "a brief spiral in a large family": (BRIEF_SPIRAL, (-1, 1), [("hopf", 0.7), ("hopf", 0.72)]),
    "a bound that moves": (followed("(x - 1)^2", "in [0, c + 2]"), (-1.5, 1), [("bound", -1)]),
    "a constraint": (followed("(x - 1)^2") + "constraint all: x + y <= c", (0, 3), [("bound", 2)]),
    "a kink": (followed("abs(x) + (x - c)^2"), (-1, 1), [("bound", -0.5), ("bound", 0.5)]),
    "simplices": (COORDINATION, (-0.5, 0.7), 2 * [("bound", 0)]),
    "firms enter": (FAMILY, (2, 20), [("bound", k * (k + 1) / 2) for k in range(2, 6)]),
    "a conjecture": (DUOPOLY + "conjecture first: implicit", (10, 70), [("bound", 40), ("bound", 55)]),
    "a leader": (DUOPOLY + "leader first", (10, 70), [("bound", 40), ("bound", 55)]),
}


@pytest.mark.parametrize("name", CASES)
def test_events_are_located(name):
    text, span, expected = CASES[name]
    events = gamedsl.parse(text).sweep(c=span, points=3).events
    assert [event.kind for event in events] == [kind for kind, _ in expected]
    assert [event.params["c"] for event in events] == pytest.approx([value for _, value in expected], abs=1e-7)


def test_events_do_not_depend_on_units():
    costs = "let u = x/1e6\nlet v = y*1e6\ncost p1 = 1e8*(u^4/4 - u*v - 1e5*c*u)\ncost p2 = 1e-8*(v - u)^2"
    events = gamedsl.parse(PAIR + costs).sweep(c=(-1e-5, 1e-5), points=2).events
    assert [1e5 * event.params["c"] for event in events] == pytest.approx([-FOLD, FOLD], rel=1e-8)


def test_branches_solve_the_conditions_and_show_stability(case):
    (branch,) = case("fold").sweep(c=(-1, 1), points=2).branches
    x, middles = branch.z[:, 0], (branch.z[1:, 0] + branch.z[:-1, 0]) / 2
    assert (x**3 - x)[1:-1] == pytest.approx(branch.values[1:-1], abs=1e-9)
    assert sorted(branch.values[[0, -1]]) == pytest.approx([-1, 1])
    assert list(branch.stability) == list(np.where(3 * middles**2 > 1, "stable", "unstable"))


def test_many_unknowns_that_move_together_take_no_more_steps():
    text = "param n = 4\nparam c = 0\nplayer a[i in 1..n]: x[i] <= 1 + i\ncost a[i] = (x[i] - c)^2"
    few, many = (gamedsl.parse(text, n=n).sweep(c=(0, 2.5), points=2) for n in (4, 64))
    assert [event.params["c"] for event in many.events] == pytest.approx([2])
    steps = [sum(len(branch.values) for branch in sweep.branches) for sweep in (few, many)]
    assert steps[1] < 1.5 * steps[0]


def test_each_farm_starts_to_draw_water_at_its_own_limit(monkeypatch):
    """Farm i draws gain[i]/price − 1, so it starts at the price gain[i]. The Jacobians are few, the spectra none."""
    gain, jacobians, linearise = np.linspace(2, 1, 120), [], GameFamily.linearise

    def counted(family, y, sides, scale):
        jacobians.append(y)
        return linearise(family, y, sides, scale)

    monkeypatch.setattr(GameFamily, "linearise", counted)
    monkeypatch.delattr(GameFamily, "eigenvalues")
    text = """
        param gain = linspace(2, 1, 120)
        param c = 10
        player farm[i in 1..120]: x[i] >= 0
        payoff farm[i] = gain[i]*log(1 + x[i])
        constraint river for all: sum(x) <= c
    """
    events = gamedsl.parse(text).sweep(c=(10, 40), points=2).events
    drawn = np.maximum(gain / gain[:, None] - 1, 0).sum(axis=1)
    assert [event.params["c"] for event in events] == pytest.approx(drawn[(drawn > 10) & (drawn < 40)], rel=1e-9)
    assert len(jacobians) < 4 * len(events)
