"""Players written one by one have the same costs as the family that they are rolled into."""

import numpy as np
import pytest

import gamedsl
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.roll import as_family
from gamedsl.model.terms import walk

COUNT = 40
TOTAL = " + ".join(f"q{k}" for k in range(COUNT))


def written(cost):
    lines = [f"player f{k}: q{k} in [0, {k + 50}]\n{cost(k)}" for k in range(COUNT)]
    return gamedsl.parse("\n".join([*lines, f"param w = linspace(1, 2, 9)\nlet total = {TOTAL} + 0*sum(w)"]))


def others(k):
    return " - ".join(f"{(k * j) % 7}*q{j}" for j in range(COUNT) if j != k)


def objectives(model, z):
    evaluator = Evaluator(NUMPY, {"param": model.params, "action": model.unflatten(z)})
    pairs = zip(model.objectives, model.roles, strict=True)
    return np.hstack([evaluator.evaluate(term, role.indices) for term, role in pairs])


@pytest.mark.parametrize(
    "cost",
    [
        lambda k: f"payoff f{k} = (100 - total - {k})*q{k}",
        lambda k: f"cost f{k} = (q{k} - 0.3*q{(k + 1) % COUNT})^{2 + 2 * (k % 2)} + w[{1 + k % 9}]",
        lambda k: f"cost f{k} = q{k}*({others(k)})",
        lambda k: f"cost f{k} = sum(w[j]*(q{k} - {k})^2 for j in 1..9)" if k % 3 else f"payoff f{k} = log(q{k})",
    ],
)
def test_the_family_has_the_same_objectives_in_few_operations(cost):
    model, z = written(cost).model, np.random.default_rng(0).random(COUNT)
    family = as_family(model)
    np.testing.assert_allclose(objectives(family, z), objectives(model, z), rtol=1e-12)
    assert len(list(walk(*family.objectives))) < len(list(walk(*model.objectives))) / 4


def test_players_who_are_all_unlike_stay_as_they_are():
    assert as_family(written(lambda k: f"cost f{k} = (q{k} - 1)^{2 * k + 2}").model) is None


def test_a_written_out_cournot_game_is_solved_and_proved():
    solution = written(lambda k: f"payoff f{k} = (100 - total - {k / 100})*q{k}").solve()
    costs = np.arange(COUNT) / 100
    assert solution.points[0].z == pytest.approx((100 + costs.sum()) / (COUNT + 1) - costs)
    assert solution.points[0].proved and solution.coverage.complete


@pytest.mark.parametrize("written", [range(1, 41), range(3, 40, 2)])
def test_many_members_with_costs_of_their_own(written):
    total = " + ".join(f"x[{k}]" for k in range(1, 41))
    costs = "".join(f"cost p[{k}] = (x[{k}] - {k})^2 + x[{k}]*({total})/100\n" for k in written)
    game = gamedsl.parse(f"player p[i in 1..40]: x[i]\ncost p[i] = (x[i] + 1)^2\n{costs}")
    is_written = np.isin(np.arange(1, 41), written)
    jacobian = 2 * np.eye(40) + is_written[:, None] * (1 + np.eye(40)) / 100
    expected = np.linalg.solve(jacobian, np.where(is_written, 2 * np.arange(1, 41), -2))
    assert game.solve().points[0].actions["x"] == pytest.approx(expected)
    assert game.model.objectives[0].depth < 16
    assert game.with_params().model.digest == game.model.digest
