"""The Python interface. The command line and the REPL make these same calls.

JAX is imported by the first call that computes, so that loading and checking a game stay quick.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gamedsl.errors import Diagnostic, GameError
from gamedsl.language.check import Checked, check
from gamedsl.language.files import read_document
from gamedsl.language.parse import parse_document

if TYPE_CHECKING:
    import numpy as np


class Game:
    """A checked game. It never changes: `with_params` gives another."""

    def __init__(self, checked: Checked) -> None:
        self.checked = checked
        self.model = checked.model

    @property
    def title(self) -> str:
        return self.model.title or Path(self.checked.document.source.name).stem

    @property
    def params(self) -> dict[str, "np.ndarray"]:
        return dict(self.model.params)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return self.checked.warnings

    def with_params(self, /, **params: Any) -> "Game":
        """The game with other params: numbers, arrays, or expressions as text. Only a new size compiles anew."""
        return Game(self.checked.with_params(params))

    def solve(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.equilibria.solve import solve

        return solve(self.checked, *args, **options)

    def run(self, /, *args: Any, vary: Any = None, scheduler: Any = None, **options: Any) -> Any:
        if vary or scheduler:
            from gamedsl.sweep.runs import run_many

            return run_many(self.checked, *args, vary=vary, scheduler=scheduler, **options)
        from gamedsl.dynamics.run import run

        return run(self.checked, *args, **options)

    def compile(self, /, *args: Any, **options: Any) -> str:
        from gamedsl.dynamics.export import export_module

        return export_module(self.checked, *args, **options)

    def rule(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.dynamics.stepper import rule

        return rule(self.checked, *args, **options)

    def spectrum(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.spectra.spectrum import spectrum

        return spectrum(self.checked, *args, **options)

    def grr(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.grr.search import grr

        return grr(self.checked, *args, **options)

    def sweep(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.sweep.sweep import sweep

        return sweep(self.checked, *args, **options)

    def equilibrium(self, /, *args: Any, **options: Any) -> Any:
        from gamedsl.sweep.implicit import equilibrium

        return equilibrium(self.checked, *args, **options)

    def __repr__(self) -> str:
        return f"<Game {self.title!r}: {self.model.player_count} players, {self.model.size} unknowns>"

    def _repr_latex_(self) -> str:
        return importlib.import_module("gamedsl.shell.display").game_as_latex(self)


def load(file: str | Path, /, **params: Any) -> Game:
    """The game in a file, or the bundled game of that name. Keywords set params."""
    if not isinstance(file, str | Path):
        raise GameError(f"`load` takes a path or a name, not {type(file).__name__}")
    return Game(check(read_document(file), params))


def parse(text: str, /, **params: Any) -> Game:
    """The game in a text. Keywords set params."""
    if not isinstance(text, str):
        raise GameError(f"`parse` takes text, not {type(text).__name__}", remedy="Use `load` for a file.")
    return Game(check(parse_document(text), params))
