import pytest

import gamedsl
from gamedsl.notation.describe import as_latex, describe
from gamedsl.storage import bundled_games


def lines(game):
    return [line.text for section in describe(game.checked) for line in section.lines]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("quadratic", "g[x2] = 2*x1 + 4*x2 = 0"),
        ("quadratic", "J[x1, x2] = -5.1"),
        ("cournot", "J[q[i], q[j]] = δ(i, j) + 1"),
        ("large_bilinear", "J[y[i], x[j]] = -A[j, i]"),
        ("research", "J[x[i], q[j]] = -δ(i, j)"),
        ("fringe", "J[y, y] = 2"),
        ("ipd", "J[p[i], q[j]] has no short formula"),
    ],
)
def test_derivatives(case, name, expected):
    assert expected in lines(case(name))


def test_an_override_is_shown_in_place_of_the_definition(case):
    assert "param n = 10000" in lines(case("cournot", n=10_000))


def test_titles_and_names_stay_text():
    game = gamedsl.parse(
        'game "50% of $x_1 \\input{a}"\nplayer the_firm: unit_cost, θ1\ncost the_firm = unit_cost^2/θ1'
    )
    written = as_latex(describe(game.checked), game.title)
    assert r"\text{50\% of \$x\_1 \textbackslash{}input\{a\}}" in written
    assert r"\text{the\_firm} \text{ minimises } \frac{{\mathit{unit\_cost}}^{2}}{{\theta}_{1}}" in written


@pytest.mark.parametrize("name", bundled_games())
def test_every_bundled_game_is_clean_and_can_be_typeset(name):
    game = gamedsl.load(name)
    written = as_latex(describe(game.checked), game.title)
    assert not game.warnings and game.model.title
    assert written.count("{") == written.count("}") and written.count(r"\left") == written.count(r"\right")


def test_formulas_are_short_enough_to_read():
    shown = lines(gamedsl.load("merger"))
    assert not any("owner[" in line for line in shown if line.startswith("g["))
    assert "J[p[1], :] has no short formula" in shown
