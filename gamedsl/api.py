"""The Python interface. The command line and the REPL make these same calls.

JAX is imported by the first call that computes, so that loading and checking a game stay quick.
"""

import importlib
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gamedsl.errors import Diagnostic, GameError, listing, require_types, suggestion
from gamedsl.language.check import Checked, check
from gamedsl.language.files import read_document
from gamedsl.language.parse import parse_document

if TYPE_CHECKING:
    from gamedsl.dynamics.runs import Runs
    from gamedsl.dynamics.stepper import Stepper
    from gamedsl.equilibria.solution import Solution
    from gamedsl.grr.result import Tree
    from gamedsl.spectra.result import Spectrum
    from gamedsl.sweep.implicit import Equilibrium
    from gamedsl.sweep.results import RunMap, Sweep

Answer = TypeVar("Answer")
# The types of the options that several calls share, or that would pass for true whatever they were.
OPTION_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("at", "start", "vary"), (Mapping | None, "a dict with names as its keys")),
    **dict.fromkeys(("optimizer", "origin"), (str | None, "text")),
    **dict.fromkeys(("numerical_range", "path_angle"), (bool | np.bool_, "True or False")),
}


class Game:
    """A checked game. It never changes: `with_params` gives another."""

    def __init__(self, checked: Checked) -> None:
        if not isinstance(checked, Checked):
            raise GameError("a Game is not made directly", remedy="Use `gamedsl.load(file)` or `gamedsl.parse(text)`.")
        self.checked = checked
        self.model = checked.model

    @property
    def title(self) -> str:
        return self.model.title or Path(self.checked.document.source.name).stem

    @property
    def params(self) -> dict[str, np.ndarray]:
        return dict(self.model.params)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return self.checked.warnings

    def with_params(self, /, **params: Any) -> "Game":
        """The game with other params: numbers, arrays, or expressions as text. Only a new size compiles anew."""
        return Game(self.checked.with_params(params))

    def solve(self, **options: Any) -> "Solution":
        """Finds the equilibria and judges each. Options: exact, sensitivity, time_limit, seed."""
        from gamedsl.equilibria.solve import solve

        return self._call(solve, **options)

    def run(self, rule: Any = "file", *, vary: Any = None, scheduler: Any = None, **options: Any) -> "Runs | RunMap":
        """Runs a learning rule, or a list of them.

        Options: rate, steps, tol, start, starts, noise, optimizer, every, path_angle, seed; and points, with `vary`.
        """
        require_types({"vary": vary, **options}, OPTION_TYPES)
        if vary or scheduler is not None:
            from gamedsl.sweep.runs import run_many

            return self._call(run_many, rule, vary=vary, scheduler=scheduler, **options)
        from gamedsl.dynamics.run import run

        return self._call(run, rule, **options)

    def rule(self, rule: str = "file", **options: Any) -> "Stepper":
        """A rule as pure `init` and `step` functions, for jit, vmap and grad. Options: rate, optimizer, noise, seed."""
        from gamedsl.dynamics import stepper

        require_types(options, OPTION_TYPES)
        return self._call(stepper.rule, rule, **options)

    def compile(self, rule: str = "file", **options: Any) -> str:
        """The source of a JAX module that takes the rule's steps without gamedsl. Options: rate, seed."""
        from gamedsl.dynamics.export import export_module

        return self._call(export_module, rule, **options)

    def spectrum(self, **options: Any) -> "Spectrum":
        """Eigenvalues and stability, at each point or `at` one. Options: at, rule, rate, numerical_range, seed."""
        from gamedsl.spectra.spectrum import spectrum

        require_types(options, OPTION_TYPES)
        return self._call(spectrum, **options)

    def grr(self, **options: Any) -> "Tree":
        """Game Ridge Rider. Options: origin, start, rule, rate, steps, rides, depth, seed, and parts to replace."""
        from gamedsl.grr.search import grr

        require_types(options, OPTION_TYPES)
        return self._call(grr, **options)

    def sweep(self, vary: Mapping[str, Any] | None = None, /, **options: Any) -> "Sweep":
        """Follows equilibria over ranges, `c=(0, 1)`, or lists, `n=[2, 3]`. Options: points, out, scheduler, seed."""
        from gamedsl.sweep.sweep import sweep

        require_types({"vary": vary}, OPTION_TYPES)
        return self._call(sweep, vary, **options)

    def equilibrium(self, **options: Any) -> "Callable[..., Equilibrium]":
        """An equilibrium as a function of the params, which jax.grad and jax.vmap accept. Options: point, seed."""
        from gamedsl.sweep.implicit import equilibrium

        return self._call(equilibrium, **options)

    def _call(self, function: Callable[..., Answer], /, *args: Any, **options: Any) -> Answer:
        parameters = inspect.signature(function).parameters
        own, *known = parameters
        takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
        for name in options:
            if name == own or not (takes_any or name in known):
                remedy = suggestion(name, known, f"Its options are {listing(known)}.")
                raise GameError(f"`{function.__name__}` has no option `{name}`", remedy=remedy)
        return function(self.checked, *args, **options)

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
