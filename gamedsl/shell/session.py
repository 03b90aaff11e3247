"""What commands share: the game that they work on, and the way their results reach files and the screen."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gamedsl
from gamedsl import records
from gamedsl.errors import GameError, listing
from gamedsl.shell.terminal import FAILED, Terminal

if TYPE_CHECKING:
    from gamedsl.api import Game

PICTURE_FORMATS = (".png", ".svg", ".pdf")


class Session:
    """A single call on the command line. The REPL's session adds a game at hand, and remembers results."""

    prefix = "gamedsl "  # what the user types before a command

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal

    @property
    def sketches(self) -> bool:
        """Whether a table is followed by pictures made of characters."""
        return self.terminal.output.isatty()

    def open(self, file: str | None, settings: list[str] | None = None) -> "Game":
        from gamedsl.language.values import assignments

        params = assignments(settings or (), "--set")
        if file is None:
            return self.game_at_hand().with_params(**params) if params else self.game_at_hand()
        game = gamedsl.load(file, **params)
        self.terminal.complain(game.warnings)
        return game

    def game_at_hand(self) -> "Game":
        raise GameError(
            "the command needs a game",
            remedy="Name a .game file or a bundled game, as in `gamedsl solve cournot`; `gamedsl games` lists them.",
        )

    def compute(self, work: Callable[[], Any]) -> Any:
        with self.terminal.showing_progress():
            return work()

    def present(self, result: Any) -> None:
        from gamedsl.shell import display

        self.terminal.show(result)
        if self.sketches and display.kind(result) != "solution":
            self.terminal.show(*display.sketches(result))

    def remember(self, game: "Game", result: Any) -> None:
        """A single call has no use for an earlier result."""

    def answer(
        self,
        game: "Game",
        work: Callable[[], Any],
        *,
        as_json: bool,
        as_latex: bool = False,
        out: str | None = None,
        plot: str | None = None,
    ) -> int | None:
        """Compute a result, print it, and write the files asked for, which a failure to print must not cost."""
        require_free(game, out, plot)
        require_picture(plot)
        result = self.compute(work)
        self.remember(game, result)
        try:
            if as_json:
                self.print_json(result.to_dict())
            elif as_latex:
                from gamedsl.shell.views import formulas

                self.terminal.write(formulas.as_latex(result))
            else:
                self.present(result)
        finally:
            if out:
                records.write_csv(out, result.records())
            if plot:
                result.plot(plot)
        return FAILED if getattr(result, "interrupted", False) else None

    def print_json(self, value: Any) -> None:
        self.terminal.write(json.dumps(value, allow_nan=False, indent=2 if self.terminal.output.isatty() else None))


def require_picture(file: str | Path | None) -> None:
    if file is not None and Path(file).suffix.lower() not in PICTURE_FORMATS:
        raise GameError(f"`{file}` does not name a picture", remedy=f"End it with one of {listing(PICTURE_FORMATS)}.")


def require_free(game: "Game", *files: str | None) -> None:
    """The files can be written, and writing them destroys no game and none of this game's data."""
    named = [file for file in files if file is not None]
    if len({os.path.realpath(file) for file in named}) < len(named):
        raise GameError(f"two results cannot both go to `{named[0]}`", remedy="Give each its own file.")
    for file in named:
        if file == "-":
            raise GameError("`-` cannot be written to", remedy="Name a file.")
        records.require_writable(file)
        is_game = Path(file).suffix == ".game" and Path(file).exists()
        if is_game or is_among(file, [Path(game.checked.document.source.name), *_data_in_use(game)]):
            raise GameError(f"writing `{file}` would destroy a game or its data", remedy="Name another file.")


def is_among(file: str | Path, others: Iterable[Path]) -> bool:
    return os.path.isfile(file) and any(os.path.isfile(other) and other.samefile(file) for other in others)


def _data_in_use(game: "Game") -> list[Path]:
    from gamedsl.language.parse import parse_expression
    from gamedsl.shell.draft import data_files

    settings = [parse_expression(text, "--set") for text in game.checked.overrides.values() if isinstance(text, str)]
    return data_files(game.checked.document.statements, game.checked.document.folder) + data_files(settings, Path())
