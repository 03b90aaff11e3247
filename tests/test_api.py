import numpy as np
import pytest

import gamedsl

WRONG = np.ones(3)


@pytest.fixture(scope="module")
def game():
    return gamedsl.load("duopoly")


@pytest.mark.parametrize(
    ("method", "option"),
    [
        *(("solve", option) for option in ("exact", "sensitivity", "time_limit", "seed", "game", "nonsense")),
        *(("run", option) for option in ("rule", "rate", "steps", "tol", "start", "starts", "noise", "optimizer")),
        *(("run", option) for option in ("every", "path_angle", "seed", "vary", "points", "game", "nonsense")),
        *(("spectrum", option) for option in ("at", "rule", "rate", "numerical_range", "seed")),
        *(("grr", option) for option in ("origin", "start", "rule", "rate", "steps", "rides", "depth", "game")),
        *(("rule", option) for option in ("rule", "rate", "optimizer", "noise", "seed")),
    ],
)
def test_an_option_of_the_wrong_type_is_a_game_error(game, method, option):
    with pytest.raises(gamedsl.GameError):
        getattr(game, method)(**{option: WRONG})


@pytest.mark.parametrize("option", ["file", "figure", "title", "legend", "window", "parts", "points", "across"])
def test_so_is_one_of_a_plot(game, option):
    with pytest.raises(gamedsl.GameError, match=option):
        game.run(steps=5).plot(**{option: WRONG})


@pytest.mark.parametrize("make", [gamedsl.load, gamedsl.parse, gamedsl.Game])
def test_so_is_a_game_made_of_anything_but_text(make):
    with pytest.raises(gamedsl.GameError):
        make(WRONG)


def test_a_swept_param_may_have_the_name_of_another_calls_option():
    game = gamedsl.parse("param at = 1\nplayer p: x\ncost p = (x - at)^2")
    assert [sample.points[0].actions["x"] for sample in game.sweep(at=[2, 3]).samples] == pytest.approx([2, 3])
