import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from pygments.lexers import get_lexer_for_filename
from pygments.token import Error, Keyword, Name

import gamedsl
from gamedsl.storage import bundled_games


@pytest.fixture
def ipython(tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "gamedsl")
    yield shell
    InteractiveShell.clear_instance()


def test_a_cell_becomes_a_game_that_shows_as_mathematics(ipython):
    game = ipython.run_cell_magic("game", "lone", "player p: x\ncost p = (x - 2)^2\n")
    assert ipython.user_ns["lone"] is game
    assert ipython.display_formatter.format(game)[0]["text/latex"].startswith("$$")
    with pytest.raises(UsageError, match="game:3:10"):
        ipython.run_cell_magic("game", "", "player p: x\ncost p = y\n")


def test_results_show_as_tables_and_figures_as_pictures(ipython):
    solution = gamedsl.load("duopoly").solve()
    shown = ipython.display_formatter.format(solution)[0]
    assert "Nash equilibrium" in shown["text/html"]
    assert "Nash equilibrium" in shown["text/plain"]
    assert "image/png" in ipython.display_formatter.format(solution.plot())[0]


def test_pygments_finds_the_lexer_and_it_reads_every_bundled_game():
    lexer = get_lexer_for_filename("any.game")
    for path in bundled_games().values():
        tokens = list(lexer.get_tokens(source := path.read_text("utf-8")))
        assert "".join(text for _, text in tokens) == source
        assert Error not in dict(tokens)
    kinds = [kind for kind, text in lexer.get_tokens("cost p = rate*cost\n") if text.isalpha()]
    assert kinds == [Keyword, Name, Name, Name]
