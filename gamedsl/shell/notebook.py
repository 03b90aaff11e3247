"""The `%%game` cell magic."""

from typing import Any

from gamedsl.api import Game
from gamedsl.errors import GameError
from gamedsl.language.check import check
from gamedsl.language.parse import parse_document
from gamedsl.shell.terminal import Terminal


def register(ipython: Any) -> None:
    def game(line: str, cell: str) -> Game:
        """`%%game [NAME]` reads the cell as a game, stores it as NAME (by default `game`) and shows it."""
        from IPython.core.error import UsageError

        name = line.strip() or "game"
        if not name.isidentifier():
            raise UsageError(f"`{name}` cannot name a variable. Write `%%game` or `%%game NAME`.")
        try:
            # The blank first line stands for the magic's own, so that line numbers are the cell's.
            found = Game(check(parse_document("\n" + cell, name)))
        except GameError as error:
            raise UsageError(f"\n{error}") from None
        Terminal().complain(found.warnings)
        ipython.user_ns[name] = found
        return found

    ipython.register_magic_function(game, "cell")
