"""Tables and figures: they fit, they say what the result says, and the user's text stays text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gamedsl
from gamedsl.shell import probes
from gamedsl.shell.views import text

TITLE = r"[bold]$x^$[/] :smile: <b>&amp; \frac =1+1"


@pytest.fixture(scope="module")
def duopoly():
    return gamedsl.load("duopoly")


@pytest.fixture(scope="module")
def wells():
    return gamedsl.load("double_well").solve()


def rows(result):
    return [line.split() for line in repr(result).splitlines()]


def lines_of(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


@pytest.mark.parametrize(
    ("value", "written"),
    [(-0.0, "0"), (1 / 3, "0.33333"), (2.5e-7, "2.5e-7"), (1234567.8, "1234568"), (3e12, "3e12"), (np.nan, "–")],
)
def test_numbers(value, written):
    assert text.number(value) == written


def test_only_rounding_noise_is_shown_as_0():
    assert text.numbers([1, 1e-17]) == ["1", "0"]
    assert text.numbers([1e-17, 2e-17]) == ["1e-17", "2e-17"]
    assert text.numbers([1e80, 2]) == ["1e80", "2"]


def test_eigenvalues_come_in_pairs_and_with_counts():
    assert text.eigenvalues(np.array([-1, -1, 1e-20 - 2j, 1e-20 + 2j, 3 - 1j, 3 + 1j])) == "-1 (×2), ±2i, 3 ± 1i"


def test_the_solve_table_names_verdicts_deviations_and_the_region(wells):
    table = " ".join(repr(wells).split())
    assert "2 Nash equilibria, 2 local Nash, 5 other points" in table
    for number, point in enumerate(wells.points[2:], 3):
        assert re.search(rf"At [\d, ]*{number}[\d, ]* {point.deviation.player} gains {point.deviation.gain:.4g}", table)
    assert "Searched: x" in table


def test_nothing_is_called_proved_unless_it_is(wells):
    doubtful = replace(wells, coverage=replace(wells.coverage, complete=False))
    assert "Proved" not in repr(replace(doubtful, points=tuple(replace(p, proved=False) for p in wells.points)))
    assert "no Nash equilibrium found" in repr(replace(doubtful, points=wells.points[2:]))
    certain = replace(wells, points=wells.points[2:], coverage=replace(wells.coverage, complete=True, everywhere=True))
    assert "there is no pure Nash equilibrium" in repr(certain).lower().replace("nash", "Nash")


def test_tables_stay_small_with_many_players_or_many_points(wells):
    crowd, many = gamedsl.load("cournot", n=1000).solve(), replace(wells, points=wells.points * 23)
    for result, most_lines in ((crowd, 35), (many, 70)):
        lines = repr(result).splitlines()
        assert len(lines) <= most_lines
        assert max(map(len, lines)) <= 80
    assert ["mean", text.number(crowd.points[0].actions["q"].mean(), 6)] in [row[:2] for row in rows(crowd)]
    assert "177 more points" in repr(many)


def test_runs_are_grouped_by_where_they_end():
    runs = gamedsl.parse("player a: x\nplayer b: y\ncost a = x^2\ncost b = (y^2 - 1)^2").run(starts=20)
    upper = int(np.sum(runs.start["y"] > 0))
    found = {tuple(row[2:3] + row[4:]) for row in rows(runs) if row[1:2] == ["converged"]}
    assert {row[:3] for row in found} == {(str(upper), "0", "1"), (str(20 - upper), "0", "-1")}


def test_a_title_stays_text(duopoly):
    solution = duopoly.solve()
    titled = replace(solution, model=replace(solution.model, title=TITLE + "\x1b[2J"))
    assert TITLE in repr(titled)
    assert "\x1b" not in repr(titled)
    assert "&lt;b&gt;&amp;amp;" in titled._repr_html_()
    assert titled.plot("titled.svg").get_suptitle().startswith(TITLE)


def test_the_portrait_has_the_true_best_replies(duopoly):
    lines = lines_of(duopoly.solve().plot())
    q1, q2 = lines["best reply of firm1"][np.isfinite(lines["best reply of firm1"]).all(axis=1)].T
    assert q1 == pytest.approx((90 - 2 * q2) / 4, abs=1e-6)
    assert lines["Nash equilibrium"] == pytest.approx(np.array([[16, 13]]))


def test_the_field_is_drawn_in_probabilities():
    """With logits, dp/dt = (p (1 - p))² times the payoff's slope in p."""
    p, q = 0.2, 0.7
    motion = probes.motion(*probes.own_learning(gamedsl.load("matching_pennies").model), np.array([[p, q]]))
    assert motion[0] == pytest.approx([(p * (1 - p)) ** 2 * 2 * (2 * q - 1), -((q * (1 - q)) ** 2) * 2 * (2 * p - 1)])


def test_verdicts_differ_in_shape_as_well_as_colour(wells):
    marks = {line.get_label(): line.get_marker() for line in wells.plot().axes[0].lines if "Nash" in line.get_label()}
    assert len(set(marks.values())) == len(marks) == 3


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_figure_is_saved_in_the_format_of_its_name_and_always_alike(suffix, start):
    solution = gamedsl.load("cournot").solve()
    contents = [solution.plot(f"{name}.{suffix}") and Path(f"{name}.{suffix}").read_bytes() for name in "ab"]
    assert contents[0].startswith(start)
    assert contents[0] == contents[1]


def test_a_wrong_plot_option_is_a_game_error(wells):
    with pytest.raises(gamedsl.GameError, match="window"):
        wells.plot(colour="red")


@pytest.mark.parametrize(
    ("line", "in_table", "in_figure"),
    [
        ("solve duopoly --sensitivity", "q1 0.1667", "best reply of firm1"),
        ("solve duopoly --exact", "q1 = ", "Nash equilibrium"),
        ("run duopoly --rule simgrad --rule sos --path-angle", "sos converged", "path-angle"),
        ("run duopoly --rate 10 --set b=-1", "diverged", "payoff of firm1"),
        ("run double_well --starts 200", "200 starts", "converged"),
        ("run cournot --starts 3", "converged 3", "principal component"),
        ("run cournot --starts 60", "converged 60", "final payoff of firm[1]"),
        ("run duopoly --vary rate=0.1..0.5 --points 3", "converges", "steps to converge"),
        ("run duopoly --vary rate=0.1..0.5 --vary b=1..2 --points 3", "converges", "A: "),
        ("spectrum duopoly --numerical-range", "eigenvalues 2, 6", "quadratic numerical range"),
        ("spectrum double_well", "Point 2", "real part"),
        ("grr double_well", "ridge", "along a ridge"),
        ("sweep duopoly --vary c2=10..70 --points 7", "55 bound", "attracts"),
        ("sweep duopoly --vary c1=0..20 --vary c2=0,10 --points 3", "Everywhere 1 Nash", "price"),
        ("sweep duopoly --vary b=-1,2 --vary c2=0,10", "10 B A", "A: 1 Nash"),
        ("sweep cournot --vary n=2,5", "n = 2 to 5", "price"),
    ],
)
def test_every_kind_of_result_has_a_table_a_sketch_and_a_figure(converse, line, in_table, in_figure):
    done = converse(f"{line} --plot figure.svg", game="")
    assert done.err == ""
    assert in_table in " ".join(done.out.split())
    assert max(map(len, done.out.splitlines())) <= 80
    assert in_figure in Path("figure.svg").read_text("utf-8")


def test_runs_of_an_own_pair_can_be_plotted():
    def halve(actions, state):
        return {name: value / 2 for name, value in actions.items()}, state

    figure = gamedsl.load("double_well").run([(lambda actions: (), halve)], start={"x": 1, "y": 2}).plot()
    assert figure.axes[0].get_xlabel() == "x"


def test_a_grid_shows_the_values_of_its_equilibria(duopoly):
    sweep = duopoly.sweep(c1=(0, 20), c2=[0, 10], points=3)
    assert ["20,", "10", "11.667", "16.667"] in [row[:4] for row in rows(sweep)]
    (panel,) = (axes for axes in sweep.plot().axes if axes.get_title() == "q1")
    c1, c2 = np.meshgrid([0, 10, 20], [0, 10])
    assert np.allclose(panel.collections[0].get_array(), (100 - 2 * c1 + c2) / 6)


def test_a_mean_has_the_digits_that_its_error_leaves():
    assert text.estimates(np.array([1.530612, 250.44]), np.array([0.003, 20.0])) == ["1.531 ±0.003", "250 ±20"]


def test_of_many_constraints_the_table_names_those_that_bind():
    caps = "".join(f"constraint p: x <= {cap}\n" for cap in range(1, 13))
    table = repr(gamedsl.parse(f"player p: x\ncost p = (x - 20)^2\n{caps}").solve())
    assert re.findall(r"(\S+) +for x <= (\d+)", table) == [("38", "1")]
