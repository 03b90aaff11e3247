"""A game at the cells of a grid: checked anew at one cell, or evaluated at many in one batch."""

import itertools
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System, Varied
from gamedsl.equilibria.sensitivity import quantities
from gamedsl.errors import Diagnostic, GameError
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import constant
from gamedsl.model.game import Model
from gamedsl.results import Outcome
from gamedsl.sweep.axes import Grid

Values = dict[str, dict[str, np.ndarray]]  # the objectives, the reports and the multipliers, each by name

CHECKED_AHEAD = 64


def game_at(game: Checked, grid: Grid, values: np.ndarray) -> Checked:
    """The game checked again with one value an axis, so that a value which spoils it is refused."""
    whole = {axis.name: value for axis, value in zip(grid.axes, values, strict=True) if not axis.at}
    try:
        if 0 < len(whole) < len(values):
            game = game.with_params(whole)  # the array whose entry is varied may follow the other axis
        grid.require_entries(game.model.params)
        return game.with_params(grid.changes(game.model.params, values))
    except GameError as error:
        cause = Diagnostic(f"the game is not valid at {grid.text(values)}", remedy="Vary it over other values.")
        raise GameError.gather([*error.diagnostics, cause]) from None


def central_game(game: Checked, grid: Grid) -> Checked:
    """The game at the middle cell, once the corners are known to be valid games. Sizes have no middle."""
    if grid.reshapes(game.model):
        if grid.size > limits.SWEEP_REBUILDS:
            message = f"a sweep over sizes can have {limits.SWEEP_REBUILDS:,} samples, not {grid.size:,}"
            raise GameError(message, remedy="Use fewer `--points`.")
        for cell in range(min(grid.size, CHECKED_AHEAD)):
            game_at(game, grid, grid.values(cell))
        return game
    for corner in itertools.product(*({axis.values.min(), axis.values.max()} for axis in grid.axes)):
        game_at(game, grid, np.array(corner))
    return game_at(game, grid, np.array([axis.values[len(axis.values) // 2] for axis in grid.axes]))


def varied_params(model: Model, grid: Grid, values: np.ndarray) -> dict[str, np.ndarray]:
    """The params that the grid changes, with one row for each row of values."""
    varied: dict[str, np.ndarray] = {}
    for axis, column in zip(grid.axes, values.T, strict=True):
        if axis.name not in varied:
            varied[axis.name] = np.repeat(model.params[axis.name][None], len(values), axis=0)
        np.moveaxis(varied[axis.name], 0, -1)[axis.at] = column
    return varied


def values_at(system: System, w: np.ndarray, varied: Varied) -> Values:
    def evaluate(w: Any, varied: Any, params: Any) -> Any:
        values = quantities(system, w, system.merged(varied, params))
        del values["actions"]
        return values | {"multipliers": system.functions.multipliers(w[system.prices])}

    return program((*system.key, "values"), evaluate, (0, 0, None))(w, dict(varied), system.resident_params)


def outcome_of(model: Model, z: np.ndarray, values: Values) -> Outcome:
    """With the names in the game's order, which a program does not keep."""
    objectives = {role.name: values["objectives"][role.name] for role in model.roles}
    return Outcome(z, model.unflatten(z), objectives, {name: values["reports"][name] for name in model.reports})


def in_search(model: Model, z: np.ndarray, room: np.ndarray | float = 0.0) -> np.ndarray:
    """Which rows obey the `search` statements. The bounds are left out, since they may move with the grid."""
    inside, room = np.ones(len(z), bool), room + 1e-9 * np.abs(z)
    for action in model.actions:
        if action.search:
            low, high = (constant(end, model.params).ravel() for end in action.search)
            inside &= (((z + room)[:, action.part] >= low) & ((z - room)[:, action.part] <= high)).all(axis=1)
    return inside
