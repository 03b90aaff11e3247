"""Maps of where learning converges."""

import numpy as np
import pytest

import gamedsl

GAME = """
param a = 1
param b = 2*a
param step = 0.1
player p1: x
player p2: y
cost p1 = a*x^2/2 + b*x*y - x
cost p2 = a*y^2/2 - b*x*y
rate all = step
report gap = b*x
"""


def test_the_map_shows_the_largest_stable_rate():
    """The eigenvalues are a(1 ± 2i), so steps converge while rate·a < 0.4."""
    rates, sizes = [0.05, 0.15, 0.3, 0.5], [0.5, 1, 2]
    result = gamedsl.parse(GAME).run(vary={"rate": rates, "a": sizes}, starts=2)
    assert (result.share()[0] == (np.outer(rates, sizes) < 0.4)).all()


@pytest.mark.parametrize("name", ["a", "step", "alpha"])
def test_each_cell_is_the_run_with_its_values(name):
    game, options = gamedsl.parse(GAME), {"steps": 20, "tol": 0, "starts": 2}
    result = game.run("lola", vary={name: [0.05, 0.2]}, **options)
    for cell, value in enumerate([0.05, 0.2]):
        alone = game.with_params(**{name: value}) if name in game.params else game
        expected = alone.run("lola" if name in game.params else f"lola(alpha={value})", **options)
        for run, other in zip(result.runs(cell), expected, strict=True):
            for part in ("actions", "objectives", "reports"):
                assert getattr(run, part) == pytest.approx(getattr(other, part))
