"""Games themselves: their text, their params, their mathematics, and the list of bundled ones."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted, printable
from gamedsl.shell.lexer import GameLexer
from gamedsl.shell.terminal import Terminal
from gamedsl.shell.views import text

if TYPE_CHECKING:
    from gamedsl.api import Game
    from gamedsl.model.game import Model
    from gamedsl.notation.describe import Section

CONCEPTS = {
    "nash": "Nash",
    "generalized": "generalized Nash",
    "stackelberg": "Stackelberg",
    "conjectural": "conjectural",
}


def summary(game: "Game") -> str:
    model = game.model
    sizes = [counted(model.player_count, "player"), counted(model.size, "unknown")]
    if model.constraints:
        sizes.append(counted(len(model.constraints), "constraint"))
    return f"{game.title}: a {CONCEPTS[model.concept]} game with {text.joined(sizes)}."


def params(model: "Model") -> RenderableType:
    rows = [(name, text.brief(value, 10)) for name, value in model.params.items()]
    return text.pairs(rows) if rows else Text("The game has no params.")


def catalogue(files: Mapping[str, Path]) -> dict[str, str]:
    """Each game's title, read without parsing the rest."""
    lines = {name: file.read_text("utf-8").splitlines() for name, file in files.items()}
    return {name: next((line.split('"')[1] for line in lines[name] if line.startswith('game "')), "") for name in files}


def _highlighted(code: str, language: str) -> Text:
    from rich.syntax import Syntax

    highlighted = Syntax("", GameLexer() if language == "game" else language, theme="ansi_light").highlight(code)
    highlighted.rstrip()
    return highlighted


def print_source(terminal: Terminal, code: str, language: str) -> None:
    """In colour on a terminal, and otherwise letter for letter."""
    if terminal.output.isatty():
        terminal.show(_highlighted("\n".join(map(printable, code.splitlines())), language), wrap=False)
    else:
        terminal.write(code)


def mathematics(title: str, sections: Sequence["Section"], width: int) -> Iterator[RenderableType]:
    """A long formula goes on further in, so that the eye finds where the next begins."""
    wrapper = textwrap.TextWrapper(width, "  ", " " * 6, break_on_hyphens=False)
    yield text.words(title, "bold underline")
    for section in sections:
        yield Text()
        yield text.words(section.title, "bold")
        yield Text("\n".join(wrapper.fill(printable(line.text)) for line in section.lines))
