"""The bundled larger models, each against a closed form or another solver."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar

import gamedsl


def the_equilibrium(name, **params):
    game = gamedsl.load(name, **params)
    (point,) = game.solve().equilibria
    return point, game.params


def test_stackelberg():
    assert the_equilibrium("stackelberg")[0].z == pytest.approx([45, 15, 15])


def test_research_with_three_firms():
    n, spillover = 3, 0.25
    ratio = (n - (n - 1) * spillover) / (n + 1)  # of research to output
    q = 50 / (n + 1 - ratio * (1 + (n - 1) * spillover))
    assert the_equilibrium("research", n=n)[0].z == pytest.approx([ratio * q] * n + [q] * n)


def test_bayesian_cournot():
    point, p = the_equilibrium("bayesian_cournot")
    mean = (100 - p["c"] @ p["odds"]) / 3
    assert point.actions["q"] == pytest.approx(np.tile((100 - mean - p["c"]) / 2, (2, 1)))


def test_merger_markups_and_prices():
    (before, p), (after, merged) = the_equilibrium("merger"), the_equilibrium("merger", owner=[1, 1, 1, 1, 2, 3])
    for point, owner in ((before, p["owner"]), (after, merged["owner"])):
        firm_share = (owner[:, None] == owner) @ point.reports["share"]
        assert point.z - p["unit_cost"] == pytest.approx(1 / (1.5 * (1 - firm_share)))
    assert (after.z > before.z).all()


def test_electricity_meets_its_conditions():
    point, p = the_equilibrium("electricity")
    sales, toll, flow = point.actions["sales"], point.reports["toll"], point.reports["flow"]
    assert (sales > 0).all()
    assert (np.abs(flow) <= p["limit"] + 1e-9).all()
    assert toll.any()
    assert toll * (np.sign(toll) * p["limit"] - flow) == pytest.approx(0, abs=1e-7)
    assert point.multipliers[0] * (p["capacity"] - sales.sum(axis=1)) == pytest.approx(0, abs=1e-7)
    fees = toll @ p["shift"]
    for firm, belief in enumerate(p["belief"]):
        wheeling = fees[firm] - fees + belief * (np.delete(fees, firm).sum() - 2 * fees)
        margin = point.reports["price"] - p["steepness"] * (1 + 2 * belief) * sales[firm] - p["fuel"][firm]
        assert margin == pytest.approx(wheeling + point.multipliers[0][firm])


def test_fishery_efforts_are_best_replies():
    (mine, theirs), p = (found := the_equilibrium("fishery"))[0].actions["effort"], found[1]

    def loss(effort):
        stock, total = 6, 0
        for t, (own, other) in enumerate(zip(effort, theirs, strict=True)):
            total += p["discount"] ** t * (stock * own - p["wage"] * own**2)
            left = stock * (1 - own - other)
            stock = left + p["growth"] * left * (1 - left / p["room"])
        return -total

    reply = minimize(loss, np.full(len(mine), 0.1), bounds=[(0, 0.4)] * len(mine), tol=1e-14)
    assert mine == pytest.approx(reply.x, abs=1e-5)


def test_hyperparameters_against_ridge_regression():
    point, p = the_equilibrium("hyperparameters")

    def held_out(log_penalty):
        w = np.linalg.solve(p["X"].T @ p["X"] + 20 * np.exp(log_penalty) * np.eye(8), p["X"].T @ p["y"])
        return np.mean((p["X_held"] @ w - p["y_held"]) ** 2)

    best = minimize_scalar(held_out, bounds=(-8, 4), options={"xatol": 1e-9})
    assert point.actions["log_penalty"] == pytest.approx(best.x, abs=1e-5)


def test_gan_learns_both_modes():
    G = gamedsl.load("gan").run(optimizer="adam", steps=4000).actions["G"][0]
    samples = np.tanh(np.outer(np.random.default_rng(0).normal(size=4000), G[0]) + G[1]) @ G[2]
    assert np.mean(samples > 0) == pytest.approx(0.5, abs=0.08)
    assert np.mean(np.abs(np.abs(samples) - 2) < 1) > 0.75  # 0.95 in the data, and 0.31 for the noise


@pytest.mark.parametrize("seed", [0, 4, 8, 2, 6])
def test_random_monotone_games_agree_with_other_solvers(seed):
    agreement = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "agreement.py"))
    distances = agreement["distances"](seed)
    assert "SciPy" in distances
    assert max(distances.values()) < agreement["AGREE"]


def test_a_fish_war_whose_stock_grows_by_a_root():
    game = """player fleet[i in 1..2]: c[i] in [0, 10]^2
    let stock[t in 1..3] = 10 if t == 1 else (stock[t-1] - sum(c[:, t-1]))^0.5
    payoff fleet[i] = sum(log(c[i])) + log(stock[3])"""
    (point,) = gamedsl.parse(game).solve().equilibria
    # With s the fish left, the last catch is 2·s₂, so stock₂ = 5·s₂; and 1/c₁ = stock₂/(4·s₁·s₂) gives c₁ = 0.8·s₁.
    left = 10 / 2.6
    assert point.z == pytest.approx([0.8 * left, 0.4 * left**0.5] * 2)
