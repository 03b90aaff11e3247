"""What the REPL remembers: the game at hand and its earlier forms, the last results, and the current point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gamedsl.api import Game
from gamedsl.errors import Diagnostic, GameError
from gamedsl.language import values
from gamedsl.language.files import read_document
from gamedsl.language.parse import parse_expression
from gamedsl.results import Outcome, outcomes
from gamedsl.shell import display, probes
from gamedsl.shell.draft import Draft, rebased
from gamedsl.shell.session import Session
from gamedsl.shell.terminal import Terminal
from gamedsl.storage import bundled_games

# What a game that is typed one statement at a time lacks on the way. A name that is unknown to a game which was whole
# a moment ago is rather a slip, so only a game that was unfinished already may lack names.
NOT_YET_GIVEN = frozenset({"player", "cost"})
CONDITIONS = ("comparison", "conjunction", "disjunction", "inverted")


@dataclass(frozen=True)
class Answer:
    game: Game
    result: Any


@dataclass(frozen=True)
class Position:
    """The current point, and the game in which it was found."""

    game: Game
    z: np.ndarray
    name: str
    found: Any = None  # the result's own outcome or judged point, unless the game has changed since


class Workbench(Session):
    prefix = ""

    def __init__(self, terminal: Terminal, confirm: Callable[[str], bool], prepare: Callable[[], None]) -> None:
        super().__init__(terminal)
        self.confirm, self.prepare = confirm, prepare
        self.draft = Draft()
        self.earlier: list[Draft] = []
        self.saved: set[Draft] = {self.draft}
        self.last: Answer | None = None
        self.solves: list[Answer] = []
        self.position: Position | None = None
        self.has_left = False

    @property
    def is_whole(self) -> bool:
        return not _faults(self.draft)

    @property
    def is_unsaved(self) -> bool:
        return self.draft not in self.saved

    @property
    def sketches(self) -> bool:
        return True

    def game_at_hand(self) -> Game:
        if not self.draft.document.statements:
            remedy = "Load one, as in `load cournot`, or type its statements, starting with `player p1: x`."
            raise GameError("there is no game yet", remedy=remedy)
        return self.draft.game

    def open(self, file: str | None, settings: list[str] | None = None) -> Game:
        _refuse_standard_input(file)
        return super().open(file, settings)

    def compute(self, work: Callable[[], Any]) -> Any:
        self.prepare()
        return super().compute(work)

    def remember(self, game: Game, result: Any) -> None:
        self.last = Answer(game, result)
        if display.kind(result) == "solution":
            self.solves = [*self.solves[-1:], self.last]
        points = display.points(result)
        stays = self.position and any(np.array_equal(point.z, self.position.z) for point in points[:200])
        if points and not (stays and display.kind(result) == "spectrum"):
            self.position = Position(game, points[0].z, "point 1", points[0])

    def current(self) -> Position:
        """The current point, provided that the game at hand still has its actions."""
        layout = [(action.name, action.shape) for action in self.game_at_hand().model.actions]
        if not self.position or layout != [(action.name, action.shape) for action in self.position.game.model.actions]:
            remedy = f"Find one with `solve`, or give one, as in `point {layout[0][0]} = 1`."
            raise GameError("there is no current point", remedy=remedy)
        if self.position.game.model is self.draft.game.model:
            return self.position
        self.terminal.note(f"The game has changed since {self.position.name} was found; `solve` finds the new ones.")
        return replace(self.position, found=None)

    def evaluate(self, expression: str) -> np.ndarray:
        """At the current point, if it takes one. A report's or a player's name alone stands for its value."""
        game = self.game_at_hand()
        model = game.model
        if parse_expression(expression, "<input>").kind in CONDITIONS:
            return self.evaluate(f"1 if {expression} else 0") > 0
        if expression in (role.name for role in model.roles):
            return self.outcome(self.current()).objectives[expression]
        term = model.reports[expression] if expression in model.reports else values.expression(game.checked, expression)
        z, prices = np.zeros(model.size), {}
        if term.names("action") or term.names("multiplier"):
            position = self.current()
            names = (constraint.name for constraint in model.constraints)
            z, prices = position.z, dict(zip(names, getattr(position.found, "multipliers", ()), strict=False))
        if term.names("multiplier") and not prices:
            raise GameError("the current point has no multipliers", remedy="`solve` finds points that have them.")
        if probes.needs_jax(term):
            self.prepare()
        return probes.value(model, term, z, prices)

    def outcome(self, position: Position) -> Outcome:
        return position.found or self.compute(lambda: outcomes(self.game_at_hand().model, position.z[None]).row(0))

    def load(self, file: str, params: dict[str, str]) -> None:
        _refuse_standard_input(file)
        document = read_document(file)
        is_bundled = file in bundled_games() and not Path(file).is_file()
        text = document.source.text + "\n"
        as_read = Draft(text, document.source.name, document.folder, None if is_bundled else Path(file))
        draft = as_read.with_params(self.from_here(params, as_read)) if params else as_read
        was_unsaved = self.is_unsaved
        self.adopt(draft, excused=NOT_YET_GIVEN, warned=False)
        self.saved |= {as_read, draft}
        self.position = None
        if was_unsaved:
            self.terminal.note("The last game had unsaved edits; `undo` brings it back.")

    def from_here(self, params: dict[str, str], draft: Draft) -> dict[str, str]:
        """Expressions whose data files are named from the working folder, as the draft must name them."""
        trees = {name: parse_expression(text, name) for name, text in params.items()}
        return {name: rebased(params[name], [tree], Path(), draft.folder) for name, tree in trees.items()}

    def edit(self, draft: Draft) -> None:
        """Take the edit if the game is right, or merely unfinished. Otherwise raise, and keep the game as it was."""
        was_whole = self.is_whole
        self.adopt(draft, NOT_YET_GIVEN if was_whole else NOT_YET_GIVEN | {"name"}, warned=was_whole)

    def adopt(self, draft: Draft, excused: frozenset[str], warned: bool) -> None:
        faults = _faults(draft)
        if wrong := [fault for fault in faults if fault.lack not in excused]:
            raise GameError.gather(wrong)
        known = {warning.message for warning in self.draft.game.warnings} if warned else set()
        if draft != self.draft:
            self.earlier.append(replace(self.draft))  # a copy without its checked game, whose data may be large
            self.draft = draft
        if not faults:
            self.terminal.complain(warning for warning in draft.game.warnings if warning.message not in known)
        elif draft.document.statements:
            self.terminal.note(f"Unfinished: {'; '.join(dict.fromkeys(fault.message for fault in faults[:3]))}.")


def _refuse_standard_input(file: str | None) -> None:
    if file == "-":
        raise GameError("the REPL's input cannot also be a game file", remedy="Type or pipe the game's statements.")


def _faults(draft: Draft) -> tuple[Diagnostic, ...]:
    try:
        draft.game  # noqa: B018
    except GameError as error:
        return error.diagnostics
    return ()
