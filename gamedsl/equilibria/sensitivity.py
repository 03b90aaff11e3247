"""How a solution moves with the params, by the implicit function theorem.

With the blocked unknowns on their bounds, the free ones keep F_free(w, p) = 0, so J dw = −(∂F/∂p) dp on them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.lower import JAX, Params
from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import Linear, linearise
from gamedsl.equilibria.finding.steps import solve_free
from gamedsl.equilibria.judging.stability import active_sets
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.errors import listing
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import Evaluator
from gamedsl.model.game import Model

MOST_NUMBERS = 4_000_000  # in the derivatives with respect to one param
MOST_ENTRIES = 1_000
NEGLIGIBLE = 1e-7


def with_sensitivity(game: Checked, solution: Solution) -> Solution:
    """Each point gets {param: {"actions" | "objectives" | "reports": {name: derivative}}}.

    A derivative has the quantity's axes and then the param's. It is NaN where it does not exist.
    """
    from gamedsl.equilibria.solve import system_of

    model, system = game.model, system_of(game.model)
    smooth = {name: value for name, value in model.params.items() if name not in model.structural and value.size}
    most = min(MOST_ENTRIES, MOST_NUMBERS // system.size)
    names = [name for name, value in smooth.items() if value.size <= most]
    notes = [] if smooth else ["The game has no param to differentiate by; sizes and positions do not count."]
    if large := [name for name in smooth if name not in names]:
        notes.append(f"No sensitivity is given to {listing(large)}, with more than {most:,} entries.")
    points = [replace(point, sensitivity=_sensitivity(system, point, names)) for point in solution.points if names]
    if any(np.isnan(leaf).any() for point in points for leaf in jax.tree.leaves(point.sensitivity)):
        notes.append("A sensitivity is left empty where there is none: on a continuum, a bifurcation or a corner.")
    return replace(solution, points=tuple(points) or solution.points, notes=(*solution.notes, *notes))


def placed(system: System, w: Any, sides: Any, params: Params) -> Any:
    """Inside a JAX function: w with its blocked unknowns on their bounds, which may move with the params."""
    lower, upper = system.bounds(params, JAX)
    return jnp.where(sides < 0, lower, jnp.where(sides > 0, upper, w))


def quantities(system: System, w: Any, params: Params) -> dict[str, dict[str, Any]]:
    """Inside a JAX function: the actions, objectives and reports at w."""
    model, z = system.model, w[system.actions]
    return {
        "actions": model.unflatten(z),
        "objectives": model.by_role(system.functions.objectives(z, params)),
        "reports": system.functions.reports(z, params, w[system.prices]),
    }


def _shifted(model: Model, params: Params, shifts: Mapping[str, Any]) -> Params:
    """As `--set` would: params that follow a shifted one move with it."""
    moved = {name: value + shifts[name] if name in shifts else value for name, value in params.items()}
    for name, definition in model.definitions.items():
        if definition.names("param") - model.structural:
            moved[name] = Evaluator(JAX, {"param": moved}).evaluate(definition) + shifts.get(name, 0.0)
    return moved


def _changes(system: System, w: np.ndarray, sides: np.ndarray, moves: np.ndarray, shifts: Mapping[str, Any]) -> Any:
    """For each row, the change in F, in the gaps to the bounds, and in the quantities."""

    def change(w: Any, sides: Any, move: Any, shift: Any, params: Any) -> Any:
        def values(w: Any, shift: Any) -> Any:
            moved = _shifted(system.model, params, shift)
            w, (lower, upper) = placed(system, w, sides, moved), system.bounds(moved, JAX)
            return system.residual(w, moved), (w - lower, upper - w), quantities(system, w, moved)

        return jax.jvp(values, (w, jax.tree.map(jnp.zeros_like, shift)), (move, shift))[1]

    key = (*system.key, "sensitivity", *((name, term.digest) for name, term in system.model.definitions.items()))
    return program(key, change, (None, None, 0, 0, None))(w, sides.astype(float), moves, shifts, system.resident_params)


@np.errstate(all="ignore")
def _sensitivity(system: System, point: Point, names: list[str]) -> dict[str, Any]:
    params, linear = system.model.params, linearise(system, point.w[None])
    side, held = (values[0] for values in active_sets(linear))
    ends = np.cumsum([params[name].size for name in names])
    units = np.split(np.eye(ends[-1]), ends[:-1], axis=1)
    shifts = {name: part.reshape(-1, *params[name].shape) for name, part in zip(names, units, strict=True)}
    pushes = _changes(system, point.w, side * held, np.zeros((ends[-1], system.size)), shifts)[0]
    moves, exists = _moves(linear, ~held, pushes)
    _, gaps, changes = _changes(system, point.w, side * held, moves, shifts)
    # An unknown that rests on a bound without force has a derivative only if it stays there.
    leaves = np.abs(np.where(side < 0, *gaps) / linear.units.lengths)[:, (side != 0) & ~held]
    exists &= (leaves <= NEGLIGIBLE * np.abs(moves / linear.units.lengths).max(axis=1, keepdims=True)).all(axis=1)
    exists &= is_regular(point)

    def by(name: str, end: int, values: np.ndarray) -> np.ndarray:
        own = np.where(exists, np.moveaxis(values, 0, -1), np.nan)[..., end - params[name].size : end]
        return own.reshape(values.shape[1:] + params[name].shape)

    return {
        name: {group: {key: by(name, end, changes[group][key]) for key in getattr(point, group)} for group in changes}
        for name, end in zip(names, ends, strict=True)
    }


def _moves(linear: Linear, free: np.ndarray, pushes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change in w that cancels each push on F, and whether one does."""
    units, right = linear.units, np.where(free, -pushes / linear.units.forces, 0.0)
    finite, right = np.isfinite(right).all(axis=1), np.nan_to_num(right, posinf=0, neginf=0)
    moves = np.vstack([solve_free(linear, units, free[None], row[None])[0] for row in right]) * units.lengths
    missed = np.vstack([linear.times(move[None]) for move in moves]) / units.forces * free - right
    return moves, finite & (np.abs(missed).max(axis=1) <= NEGLIGIBLE * np.abs(right).max(axis=1))


def is_regular(point: Point) -> bool:
    """Not on a continuum, nor on a jump, nor at a fold or a branch point, where only rounding keeps J invertible."""
    if not point.isolated or point.stability != "marginal" or point.slopes:
        return point.isolated
    nearest = sorted(point.eigenvalues, key=lambda value: abs(value.real))[:1]
    return any(abs(value.imag) > 1e3 * abs(value.real) for value in nearest)
