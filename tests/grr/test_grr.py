import numpy as np
import pytest
from conftest import CASES

import gamedsl
from gamedsl.grr import ridges

WELLS = """
param size = 1
param scale = 1
player a: x
player b: y
cost a = scale*(((x/size)^2 - 1)^2 - x*y/size^2)
cost b = scale*(((y/size)^2 - 1)^2 - x*y/size^2)
"""


def test_a_complex_pair_gives_two_orthogonal_directions_in_its_plane():
    matrix = np.array([[1.0, -5, 2], [2, 0, 1], [0, 1, 7]])
    values, vectors = np.linalg.eig(matrix)
    plane = ridges.real_directions(values, vectors.T)[values.imag != 0]
    assert plane @ plane.T == pytest.approx(np.eye(2))
    assert matrix @ plane.T == pytest.approx(plane.T @ plane @ matrix @ plane.T)


@pytest.mark.parametrize("origin", ["saddle", "lyapunov", "random"])
@pytest.mark.parametrize(("size", "scale"), [(1, 1e-8), (1e3, 1e8)])
def test_all_four_wells_at_any_scale(origin, size, scale):
    tree = gamedsl.parse(WELLS, size=size, scale=scale).grr(origin=origin)
    found = sorted(tuple(np.round(solution.outcome.z / size, 4)) for solution in tree.solutions)
    assert found == [(-1.118, -1.118), (-0.866, 0.866), (0.866, -0.866), (1.118, 1.118)]


def test_folds_lie_where_the_jacobian_is_singular():
    folds = [event.z for ride in gamedsl.parse(WELLS).grr().rides for event in ride.events]
    least = [np.abs(np.linalg.eigvalsh(np.diag(12 * z**2 - 3) - 1)).min() for z in folds]
    assert folds and np.median(least) < 0.05 and max(least) < 0.5


@pytest.mark.parametrize(("discount", "factor"), [(0.9, 1), (0.99, 100)])
def test_both_modes_of_the_prisoners_dilemma_whether_or_not_the_rate_suits_the_losses(discount, factor):
    text = (CASES / "ipd.game").read_text()
    game = gamedsl.parse(text.replace("(1 - discount)", "factor*(1 - discount)") + f"param factor = {factor}")
    losses = {
        round(float(one.objectives["row"]) / factor, 1)
        for one in game.with_params(discount=discount).grr(rides=40).solutions
    }
    assert losses >= {1, 2}


def test_the_softmax_saddle_is_the_mixed_equilibrium_and_leads_to_every_pure_one():
    players = "".join(f"player {a}: {p} in simplex(4) via logits\npayoff {a} = sum(w*p*q)\n" for a, p in ("ap", "bq"))
    tree = gamedsl.parse(players + "param w = [1, 2, 4, 20]").grr()
    assert tree.start.actions["p"] == pytest.approx(np.array([20, 10, 5, 1]) / 36, abs=0.03)
    assert sorted(float(solution.objectives["a"]) for solution in tree.solutions) == [1, 2, 4, 20]
    assert {solution.verdict for solution in tree.solutions} == {"equilibrium"}


def test_a_limit_cycle_is_reported_once_and_is_no_solution():
    game = gamedsl.parse(
        "player a: x\nplayer b: y\ncost a = x*(y + x*(x^2/4 + y^2/2 - 1/2))\ncost b = y*(-x + y*(y^2/4 + x^2/2 - 1/2))"
    )
    tree = game.grr(rides=6, steps=2048)
    assert not tree.solutions and len(tree.cycles) == 1
    assert np.linalg.norm(tree.cycles[0].outcome.z) == pytest.approx(1, abs=0.01)


def test_a_large_game_rides_krylov_eigenvectors(case):
    tree = case("ring", n=60).grr(start={"x": 0}, rides=9)
    assert min(ride.eigenvalue.real for ride in tree.rides[1:]) == pytest.approx(-5, abs=0.02)
    assert len(tree.solutions) > 2 and all(solution.verdict in ("equilibrium", "local") for solution in tree.solutions)


def test_rides_keep_to_constraints():
    tree = gamedsl.parse(WELLS + "constraint all: x^2 + y^2 <= 1").grr(rides=40)
    assert max((ride.ridden**2).sum(axis=1).max() for ride in tree.rides) < 1 + 1e-9
    corners = sorted(tuple(np.round(2**0.5 * solution.outcome.z, 4)) for solution in tree.solutions)
    assert corners == [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def test_a_part_can_be_replaced_and_the_answer_repeats():
    def steepest(terrain, x):
        return ridges.get_ridges(terrain, x)[:1]

    first, second = (gamedsl.parse(WELLS).grr(start={"x": 0, "y": 0}, get_ridges=steepest, depth=1) for _ in range(2))
    assert [ride.eigenvalue for ride in first.branches(0)] == [None, pytest.approx(-5)]
    assert first.to_dict() == second.to_dict()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"origin": "sadle"}, "Did you mean `saddle`"),
        ({"get_ridge": len}, "get_ridges"),
        ({"rides": 0}, "whole number"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(gamedsl.GameError, match=words):
        gamedsl.parse(WELLS).grr(**options)


def test_lola_finds_both_modes_without_calling_its_slow_creep_a_solution():
    tree = gamedsl.load(CASES / "ipd.game").grr(rule="taylor_lola(alpha=25)", rides=64)
    losses = np.array([[*solution.objectives.values()] for solution in tree.solutions])
    assert np.abs(losses - 1).max(axis=1).min() < 0.01 and np.abs(losses - 2).max(axis=1).min() < 0.01
    assert np.all(np.abs(losses[:, None] - losses).max(axis=2) + np.eye(len(losses)) > 0.02)
    assert not tree.cycles
