"""An equilibrium as a function of the params, which `jax.grad`, `jax.vmap` and `jax.jit` accept.

Its value comes from the solver, verdict included. Its derivatives, of any order, come from the implicit function
theorem on the first-order conditions, with the active set held fixed.
"""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gamedsl import progress
from gamedsl.compiler import linear
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import is_dense, linearise
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging.stability import active_sets
from gamedsl.equilibria.sensitivity import is_regular, placed, quantities
from gamedsl.equilibria.solve import solve, system_of
from gamedsl.errors import GameError, listing, suggestion
from gamedsl.language.check import Checked
from gamedsl.language.context import described


class Equilibrium(NamedTuple):
    """All NaN where no equilibrium is found."""

    actions: dict[str, Array]
    objectives: dict[str, Array]
    reports: dict[str, Array]


def equilibrium(game: Checked, *, point: int | None = None, seed: int = 0) -> Callable[..., Equilibrium]:
    """A function of params, given as keywords or as one mapping; the others keep the game's values.

    Where there are several equilibria it gives the one nearest to a point of `solve`: the first, or number `point`.
    """
    points, system = solve(game, seed=seed).points, system_of(game.model)
    if point is not None and not (isinstance(point, Integral) and 1 <= point <= len(points)):
        raise GameError(f"there is no point {point!r}: `solve` finds {len(points)}, counted from 1")
    near = points[(point or 1) - 1].z if points else np.zeros(game.model.size)

    def at(params: Mapping[str, Any] | None = None, /, **named: Any) -> Equilibrium:
        if not isinstance(params, Mapping | None):
            raise GameError("an equilibrium takes its params by name", remedy="Write `equilibrium(c=1.5)`.")
        changes = _checked(game, {**(params or {}), **named})
        shapes = 2 * (jax.ShapeDtypeStruct((system.size,), jnp.result_type(float)),)
        on_host = partial(_solved, game, near, seed, shapes[0])
        w, sides = jax.pure_callback(on_host, shapes, lax.stop_gradient(changes), vmap_method="sequential")
        merged = system.merged(changes, jax.tree.map(jnp.asarray, system.params))
        w = _differentiable(system, w, sides, merged)
        return Equilibrium(**quantities(system, w, merged))

    return at


def _checked(game: Checked, given: Mapping[str, Any]) -> dict[str, Array]:
    model, changes = game.model, {}
    for name, value in given.items():
        if name not in model.params:
            remedy = suggestion(str(name), model.params, f"Its params are {listing(model.params)}.")
            raise GameError(f"the game has no param `{name}`", remedy=remedy)
        if name in model.structural:
            raise GameError(f"`{name}` shapes the game, so it has no derivative", remedy="Set it with `with_params`.")
        try:
            changes[name] = jnp.broadcast_to(jnp.asarray(value, float), model.params[name].shape)
        except (TypeError, ValueError):
            raise GameError(f"`{name}` must be {described(model.params[name].shape)}") from None
    return changes


def _solved(game: Checked, near: np.ndarray, seed: int, like: Any, changes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The unknowns of the nearest equilibrium, and the sides of those that a force holds on a bound.

    The sides are NaN where there is no derivative.
    """
    nothing = np.full(like.shape, np.nan, like.dtype), np.zeros(like.shape, like.dtype)
    try:
        moved = game.with_params({name: np.asarray(value) for name, value in changes.items()})
    except GameError:
        return nothing
    with progress.listening(None):
        found, system = solve(moved, seed=seed).equilibria, system_of(moved.model)
    if not found or system.size != like.size:
        return nothing
    lengths = reach(system, near[None])[0]
    point = min(found, key=lambda point: np.linalg.norm((point.z - near) / lengths))
    side, held = active_sets(linearise(system, point.w[None]))
    return point.w.astype(like.dtype), np.where(is_regular(point), side * held, np.nan)[0].astype(like.dtype)


def _differentiable(system: System, w: Array, sides: Array, params: Any) -> Array:
    def conditions(w: Array) -> Array:
        on_bounds = placed(system, w, sides, params)
        return jnp.where(jnp.abs(sides) == 1, w - on_bounds, system.residual(on_bounds, params)) * (1 + 0 * sides)

    def solve_linear(times: Callable[[Array], Array], right: Array) -> Array:
        if is_dense(system):
            return linear.solve(jax.jacfwd(times)(jnp.zeros_like(right)), right)

        def krylov(operator: Callable[[Array], Array], vector: Array) -> Array:
            tolerance = 100 * float(jnp.finfo(right.dtype).eps)
            return jax.scipy.sparse.linalg.gmres(operator, vector, tol=tolerance, restart=60, maxiter=50)[0]

        return lax.custom_linear_solve(times, right, krylov, krylov)

    return lax.custom_root(conditions, w, lambda _, root: root, solve_linear)
