"""The entry points: every equilibrium that can be found, and verdicts for given points."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gamedsl.equilibria import certify
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.judge import judged
from gamedsl.equilibria.kinks import nash_system
from gamedsl.equilibria.nash import solve_nash
from gamedsl.equilibria.search import Found, polished, search
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.errors import GameError
from gamedsl.language.check import Checked
from gamedsl.model.game import Model

# Each other concept's module, and its functions that solve, judge and state the conditions.
CONCEPTS = {
    "conjectural": ("conjectural", "solve_conjectural", "judge_conjectural", "conjectural_system"),
    "stackelberg": ("leaders", "solve_leaders", "judge_leaders", "leader_system"),
}


def _other_concept(model: Model, function: int) -> Callable[..., Any] | None:
    if model.concept not in CONCEPTS:
        return None
    names = CONCEPTS[model.concept]
    return getattr(importlib.import_module(f"gamedsl.equilibria.{names[0]}"), names[function])


def solve(
    game: Checked, *, exact: bool = False, time_limit: float | None = None, seed: int = 0, sensitivity: bool = False
) -> Solution:
    """`time_limit` raises the budget of the proofs and of the closed forms, in seconds."""
    check_options(time_limit, seed, exact=exact, sensitivity=sensitivity)
    other = _other_concept(game.model, 1)
    solution = other(game, seed) if other else solve_nash(game.model, seed, time_limit)
    if exact:
        from gamedsl.equilibria.exact import with_closed_forms

        solution = with_closed_forms(system_of(game.model), solution, time_limit)
    if sensitivity:
        from gamedsl.equilibria.sensitivity import with_sensitivity

        solution = with_sensitivity(game, solution)
    return solution


def system_of(model: Model) -> System:
    """The first-order conditions of the game's own solution concept."""
    return (_other_concept(model, 3) or nash_system)(model)


def stationary_points(game: Checked, seed: int = 0) -> Found:
    """The points that the search finds, without verdicts or proofs."""
    return search(system_of(game.model), seed)


def judge(game: Checked, z: np.ndarray) -> list[Point | None]:
    """For each row of actions, the judged point that Newton reaches from it, or None if it reaches none nearby."""
    if other := _other_concept(game.model, 2):
        return other(game, z)
    system = nash_system(game.model)
    structure = certify.structure(system)
    found, rows = polished(system, np.asarray(z, float))
    points = certify.prove(system, judged(system, found, structure.convex), structure, None)
    by_row = dict(zip(rows.tolist(), points, strict=True))
    return [by_row.get(row) for row in range(len(z))]


def check_options(time_limit: Any, seed: Any, **switches: Any) -> None:
    is_number = isinstance(time_limit, int | float | np.number) and not isinstance(time_limit, bool)
    if time_limit is not None and not (is_number and 0 < time_limit < np.inf):
        raise GameError(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    if not isinstance(seed, int | np.integer) or isinstance(seed, bool) or seed < 0:
        raise GameError(f"the seed must be a whole number from 0 up, not {seed!r}")
    for name, value in switches.items():
        if not isinstance(value, bool | np.bool_):
            raise GameError(f"`{name}` must be True or False, not {value!r}")
