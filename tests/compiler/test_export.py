"""Exported modules take the steps that `run` takes, and hold the user's text only as text."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gamedsl
from gamedsl.compiler.program import float64

CASES = Path(__file__).parents[1] / "cases"
SETS_PRECISION = 'jax.config.update("jax_enable_x64", True)'


def check_steps(game, rule, steps=4):
    """Returns the module's source."""
    source, module = game.compile(rule, rate=0.01), {}
    with float64():
        exec(source.replace(SETS_PRECISION, ""), module)
        found = {name: np.asarray(value) for name, value in module["run"](module["START"], steps).items()}
    expected = game.run(rule, rate=0.01, steps=steps, tol=0).actions
    for name, value in found.items():
        np.testing.assert_allclose(value, expected[name].reshape(value.shape), rtol=1e-9, atol=1e-12)
    return source


@pytest.mark.parametrize(
    "rule", ["altgrad", "exact_lola", "sos(alpha=0.3)", "sga", "cgd", "extragradient", "momentum(0.5, phase=1)", "lss"]
)
def test_a_plain_rule_is_written_from_its_own_source(rule):
    assert f"def {rule.partition('(')[0]}(point, rates" in check_steps(gamedsl.load("polynomial"), rule)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("ipd", "lola"),
        ("rock_paper_scissors", "optimistic"),
        ("fishery", "simgrad"),
        ("large_bilinear", "consensus"),
        ("trio_mixed", "file"),
        ("quadratic_consistent", "file"),
        ("river_basin", "file"),
        ("uncertain", "file"),
        ("duopoly", "best_response"),
    ],
)
def test_the_module_takes_the_same_steps(name, rule):
    check_steps(gamedsl.load(CASES / f"{name}.game"), rule)


def test_large_games_stay_matrix_free():
    source = check_steps(gamedsl.load(CASES / "cournot.game", n=100), "cgd", steps=1)
    assert "while_loop" in source and source.count("(100, 100)") == source.count("PLAYERS = (100, 100)")


def test_names_and_titles_stay_text(tmp_path):
    game = gamedsl.parse(r"""
        game "'''); raise SystemExit(3) # {0} \N"
        param lambda = 2
        param jnp = 3
        param ℌ = 5
        param H = 7
        player class: own
        player None: params
        let t1 = own * params * ℌ
        let TABLE = softplus(t1 / H)
        cost class = lambda * own^2 + TABLE
        cost None = jnp * (params - 1)^2 - t1
    """)
    source = check_steps(game, "lola")
    assert "lambda_2 = params['lambda']" in source
    (tmp_path / "exported.py").write_text(source, encoding="utf-8")
    script = "import runpy, sys; sys.modules['gamedsl'] = None; print(ascii(runpy.run_path('exported.py')['TITLE']))"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert run.stdout.strip() == ascii(str(game.model.title))
