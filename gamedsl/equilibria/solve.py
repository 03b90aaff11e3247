"""The entry points: every equilibrium that can be found, and verdicts for given points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.found import Found
from gamedsl.equilibria.finding.search import search
from gamedsl.equilibria.finding.starts import first_start
from gamedsl.equilibria.nash import judge_nash, solve_nash
from gamedsl.equilibria.nonsmooth.kinks import nash_system
from gamedsl.equilibria.nonsmooth.soften import as_written, refitted, softened
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.errors import GameError
from gamedsl.language.check import Checked
from gamedsl.model.game import Model


@dataclass(frozen=True)
class Concept:
    solve: Callable[[Model, int, float | None], Solution]
    judge: Callable[[Model, np.ndarray], list[Point | None]]
    system: Callable[[Model], System]


def _concept(model: Model) -> Concept:
    """Each concept's code is imported only by the games that need it."""
    if model.concept == "conjectural":
        from gamedsl.equilibria.conjectures import conjectural

        return Concept(conjectural.solve_conjectural, conjectural.judge_conjectural, conjectural.Conjecturing)
    if model.concept == "stackelberg":
        from gamedsl.equilibria.leaders import stackelberg
        from gamedsl.equilibria.leaders.anticipation import Anticipating

        return Concept(stackelberg.solve_leaders, stackelberg.judge_leaders, Anticipating)
    return Concept(solve_nash, judge_nash, nash_system)


def solve(
    game: Checked, *, exact: bool = False, time_limit: float | None = None, seed: int = 0, sensitivity: bool = False
) -> Solution:
    """`time_limit` raises the budget of the proofs and of the closed forms, in seconds."""
    check_options(time_limit, seed, exact=exact, sensitivity=sensitivity)
    solution = _solved(game.model, seed, time_limit)
    if exact:
        from gamedsl.equilibria.exact import with_closed_forms

        solution = with_closed_forms(system_of(game.model), solution, time_limit)
    if sensitivity:
        from gamedsl.equilibria.sensitivity import with_sensitivity

        solution = with_sensitivity(game, solution)
    return solution


def _solved(model: Model, seed: int, time_limit: float | None) -> Solution:
    """A game whose kinks move with a draw is solved in its softened form."""
    concept = _concept(model)
    if not (model.randoms and (soft := softened(model, first_start(model, model.search_region())))):
        return concept.solve(model, seed, time_limit)
    solution = concept.solve(soft, seed, time_limit)
    if better := refitted(model, solution):
        solution = concept.solve(better, seed, time_limit)
    return as_written(concept.system(model), solution)


def system_of(model: Model) -> System:
    """The first-order conditions of the game's own solution concept."""
    return _concept(model).system(model)


def stationary_points(game: Checked, seed: int = 0) -> Found:
    """The points that the search finds, without verdicts or proofs."""
    return search(system_of(game.model), seed)


def judge(game: Checked, z: np.ndarray) -> list[Point | None]:
    """For each row of actions, the judged point that Newton reaches from it, or None if it reaches none nearby."""
    return _concept(game.model).judge(game.model, np.asarray(z, float))


def check_options(time_limit: Any, seed: Any, **switches: Any) -> None:
    is_number = isinstance(time_limit, int | float | np.number) and not isinstance(time_limit, bool)
    if time_limit is not None and not (is_number and 0 < time_limit < np.inf):
        raise GameError(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    if not isinstance(seed, int | np.integer) or isinstance(seed, bool) or seed < 0:
        raise GameError(f"the seed must be a whole number from 0 up, not {seed!r}")
    for name, value in switches.items():
        if not isinstance(value, bool | np.bool_):
            raise GameError(f"`{name}` must be True or False, not {value!r}")
