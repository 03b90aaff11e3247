import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import gamedsl

SETTLES = "player b: y; cost b = (y - 1)^2;"


def equilibria(text):
    return gamedsl.parse(text.replace(";", "\n")).solve().equilibria


def test_the_largest_of_many_entries_is_shaved_to_a_level():
    (point,) = equilibria(SETTLES + "player a: x in R^12; cost a = max(x) + sum((x - y*linspace(0, 1, 12))^2)/2")
    wanted = np.linspace(0, 1, 12)
    level = brentq(lambda level: np.maximum(wanted - level, 0).sum() - 1, 0, 1)
    assert point.actions["x"] == pytest.approx(np.minimum(wanted, level))
    assert point.on_kink


def test_a_largest_entry_without_a_tie_is_no_kink():
    (point,) = equilibria(SETTLES + "player a: x in R^5; cost a = max(x) + sum((x - y*linspace(0, 8, 5))^2)/2")
    assert point.actions["x"] == pytest.approx([0, 2, 4, 6, 7])
    assert not point.on_kink and point.eigenvalues == pytest.approx([1] * 5 + [2])


def test_chebyshevs_line_through_a_parabola():
    (point,) = equilibria(
        SETTLES + "param t = linspace(0, 1, 21); player a: x in R^2; cost a = max(abs(x[1] + x[2]*t - y*t^2))"
    )
    assert point.actions["x"] == pytest.approx([-1 / 8, 1])


def test_a_weakest_link_supports_any_common_effort_up_to_the_best():
    points = equilibria("player f[i in 1..10]: e[i] in [0, 9]; payoff f[i] = 2*min(e) - e[i]^2/2")
    efforts = np.array([point.z for point in points])
    assert np.ptp(efforts, axis=1).max() < 1e-9 and efforts.max() < 2 + 1e-9 and np.ptp(efforts) > 1
    assert not any(point.isolated for point in points)


def test_a_newsvendor_orders_its_quantile():
    (point,) = equilibria(SETTLES + "random D ~ normal(100, 20); player a: x >= 0; payoff a = 10*min(x, D) - x*y")
    quantile = norm.ppf(0.9)
    assert point.actions["x"] == pytest.approx(100 + 20 * quantile)
    assert point.objectives["a"] == pytest.approx(900 - 200 * norm.pdf(quantile))


def test_the_estimated_error_covers_the_smoothing():
    (point,) = equilibria(
        "random e ~ normal([0, 0], [1, 1]); player f[i in 1..2]: x[i] >= 0;"
        "payoff f[i] = (4 if x[i] + e[i] > x[3 - i] + e[3 - i] else 0) - x[i]^2/2"
    )
    error, estimate = np.abs(point.z - 4 * norm.pdf(0, scale=2**0.5)), point.expectation_error["actions"]["x"]
    assert np.all(error <= estimate) and np.all(estimate < 2e-3)
