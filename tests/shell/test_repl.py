"""The REPL through a pipe. In the duopoly q1 = (a - 2 c1 + c2) / 3b, with a = 100, b = 2, c1 = 10 and c2 = 16."""

from pathlib import Path

import pytest

import gamedsl
from gamedsl import limits
from gamedsl.compiler.program import compile_count
from gamedsl.shell.verbs import split_words

COMMENTED = """# A header.
param a = 1   # the first
player p: x
player f[i in 1..2]: y[i]

# The costs.
cost p = (x - a)^2 +
    x*sum(y)
cost f[i] = y[i]^2
conjecture p about f: implicit
constraint cap for p: x <= 5
constraint f: y[1] <= 7
"""


def last_number(done):
    return float(done.out.splitlines()[-1])


@pytest.fixture
def commented():
    Path("g.game").write_text(COMMENTED)
    return "g.game"


def test_an_expression_is_evaluated_at_the_point_found(converse):
    assert last_number(converse("solve", "price - c1")) == pytest.approx(32)
    assert last_number(converse("solve", "set c1 = 4", "solve", "q1")) == pytest.approx(18)


def test_a_player_a_derivative_and_an_expectation_have_values(converse):
    done = converse("random e ~ normal(1, 2)", "point q1 = 10, q2 = 20", "firm1", "grad(price*q1, q1)", "e^4 + q2")
    assert [float(line) for line in done.out.splitlines()[-3:]] == pytest.approx([300, 20, 73 + 20])


def test_a_condition_is_true_or_false(converse):
    assert converse("c1 < c2", "[c1, c2] > 12").out == "true\n[false, true]\n"


def test_set_and_solve_compile_nothing(converse):
    converse("solve")
    before = compile_count()
    converse("set c1 = 7, c2 = 2*c1", "solve")
    assert compile_count() == before


def test_a_point_of_an_earlier_game_is_said_to_be_one(converse):
    done = converse("solve", "set c1 = 4", "q1")
    assert last_number(done) == pytest.approx(16)
    assert "has changed since point 1" in done.err


def test_a_game_can_be_typed_from_nothing_in_any_order(converse):
    lines = ["cost a = (x -", "  y)^2", "player a: x", "player b: y", "# the target", "cost b = y^2", "  - 6*y"]
    done = converse(*lines, "solve", "x", "save typed.game", game="")
    assert "error" not in done.err
    assert last_number(done) == pytest.approx(3)
    assert Path("typed.game").read_text() == "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("payoff firm1 = pirce*q1", "Did you mean `price`?"),
        ("cost firm1 = (q1", "never closed"),
        ("player firm1: q1 in [2, 1]", "error"),
        ("set c3 = 1", "no param `c3`"),
        ("set c1 = q1", "error"),
        ("drop param a", "`a` is not defined"),
        ("drop conjecture firm1", "has no `conjecture firm1`"),
        ("sovle", "Did you mean `solve`?"),
        ("solve --exactt", "`solve --help`"),
        ("solve -", "input"),
        ("c1 = 3", "`set c1 = 3`"),
        ("q1", "no current point"),
        ("point 1", "no points"),
        ("point q1 = -1, q2 = 1", "error"),
        ("plot", "no result"),
        ("compare", "two solves"),
        ("undo\nundo\nload duopoly", "nothing to undo"),
        ("load absent", "no file"),
        ("save", "no file yet"),
        ("repl", "already"),
    ],
)
def test_an_error_keeps_the_game(converse, line, said):
    done = converse(line, "list")
    assert said in done.err
    assert done.out == converse("list").out


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("set a = 2*pi", "param a = 1 ", "param a = 2*pi "),
        ("let a = 3", "param a = 1 ", "let a = 3 "),
        ("param a = 4  # new", "param a = 1   # the first", "param a = 4  # new"),
        ("payoff p = -x^2", "cost p = (x - a)^2 +\n    x*sum(y)", "payoff p = -x^2"),
        ("cost f[k] = y[k]^4", "cost f[i] = y[i]^2", "cost f[k] = y[k]^4"),
        ("cost f[2] = y[2]^4", "y[1] <= 7\n", "y[1] <= 7\ncost f[2] = y[2]^4\n"),
        ("conjecture p about f[j]: static", "about f: implicit", "about f[j]: static"),
        ("constraint cap for all: x <= 6", "for p: x <= 5", "for all: x <= 6"),
        ("constraint p: x >= 0", "y[1] <= 7\n", "y[1] <= 7\nconstraint p: x >= 0\n"),
        ("drop conjecture p", "conjecture p about f: implicit\n", ""),
        ("drop constraint 2", "constraint f: y[1] <= 7\n", ""),
        ("drop cap", "constraint cap for p: x <= 5\n", ""),
    ],
)
def test_an_edit_touches_only_its_namesake_and_can_be_undone(converse, commented, line, old, new):
    converse(line, "save edited.game", "undo", "save undone.game", game=commented)
    assert Path("edited.game").read_text() == COMMENTED.replace(old, new)
    assert Path("undone.game").read_text() == COMMENTED


def test_the_users_names_may_be_commands(converse):
    done = converse("param point = 5", "param rate = 2", "point - rate", "rate", "solve([[2]], [8])")
    assert done.out.split() == ["3", "2", "[4]"]


@pytest.mark.parametrize(("answer", "is_replaced"), [("y", True), ("n", False), ("a", False)])
def test_save_asks_before_it_overwrites_another_file(converse, answer, is_replaced):
    Path("other.game").write_text("precious")
    done = converse("save other.game", answer)
    assert (Path("other.game").read_text() != "precious") == is_replaced
    assert (done.out == "100\n") == (answer == "a")


def test_save_writes_the_games_own_file_unasked_and_leaving_mentions_edits(converse, commented):
    assert "unsaved" in converse("set a = 2", game=commented).err
    assert "unsaved" not in converse("set a = 2", "undo", game=commented).err
    assert "unsaved" in converse("set a = 3", "save", "undo", game=commented).err
    assert "unsaved" not in converse("set a = 2", "save", "quit", "set a = 9", game=commented).err
    assert gamedsl.load(commented).params["a"] == 2


def test_a_game_saved_elsewhere_still_finds_its_data(converse):
    for folder in ("here", "there"):
        Path(folder).mkdir()
    Path("here/c.csv").write_text("1\n2\n")
    Path("here/g.game").write_text('param c = load("c.csv")\nplayer p: x\ncost p = (x - sum(c))^2\n')
    done = converse("save there/g.game", "save here/c.csv", "y", game="here/g.game")
    assert gamedsl.load("there/g.game").params["c"].tolist() == [1, 2]
    assert "destroy" in done.err


def test_compare_shows_the_edit_and_what_it_changed(converse):
    table = converse("solve", "set c1 = 4", "solve", "compare").out.partition("Before")[2]
    assert "param c1 = 4" in table
    assert ["q1", "16", "18", "+2"] in [line.split() for line in table.splitlines()]


def test_plot_says_whether_the_point_is_a_best_reply(converse):
    assert "No other q1 shown is better" in converse("solve", "plot firm1 against q1").out
    # Against q2 = 20 the best reply is 12.5, which pays 312.5 where 10 pays 300.
    done = converse("point q1 = 10, q2 = 20", "plot firm1 against q1 cut.svg")
    assert "firm1 gains 12.5 at q1 = 12.5" in " ".join(done.out.split())
    assert Path("cut.svg").stat().st_size


def test_plot_respects_constraints(converse):
    done = converse("constraint firm1: q1 <= 10", "point q1 = 10, q2 = 20", "plot firm1 against q1")
    assert "No other q1 shown is better" in " ".join(done.out.split())


def test_point_picks_from_the_last_result(converse):
    second = gamedsl.load("double_well").solve().points[1]
    done = converse("solve", "point 2", "x", "point 99", game="double_well")
    assert last_number(done) == pytest.approx(second.actions["x"])
    assert "no point `99`" in done.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--rule lola(alpha = 0.3) --rule 'sos(a=1, b=2)'", ["--rule", "lola(alpha = 0.3)", "--rule", "sos(a=1, b=2)"]),
        ('--set A=load("a b.csv")\' # why', ["--set", 'A=load("a b.csv")\'']),
        (r'"my games\a.game" --start x=[1, 2]', [r"my games\a.game", "--start", "x=[1, 2]"]),
    ],
)
def test_brackets_need_no_quotes(line, words):
    assert split_words(line) == words


def test_undo_refuses_a_count_rather_than_ignore_it(converse):
    done = converse("set c1 = 1", "set c1 = 2", "undo 2", "c1")
    assert "takes nothing after it" in done.err
    assert done.out == "2\n"


def test_help_shows_how_a_statement_is_written(converse):
    assert "leader p1" in converse("help leader").out
    assert converse("?").out == converse("help").out


def test_a_script_as_notepad_saves_it_may_hold_a_matrix_of_many_lines(call):
    rows = "".join(f"  [{row}, 1],\r\n" for row in range(1, 2001))
    done = call("repl duopoly", f"\ufeffparam A = [\r\n{rows}]\r\nsum(A)\r\n")
    assert (done.status, done.out) == (0, f"{2000 * 2001 // 2 + 2000}\n")


def test_an_endless_line_ends_a_script(call):
    done = call("repl", "1" * (limits.FILE_LENGTH + 1))
    assert done.status == 2
    assert "longer than the limit" in done.err
