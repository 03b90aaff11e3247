"""Every player's best reply to the others, by spectral projected gradients (Birgin, Martínez and Raydan 2000).

All players search at once, each with its own step length, from its present action and from points spread over its set.
Constraints are met by an augmented Lagrangian around that search.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gamedsl.compiler.lower import Functions, Params
from gamedsl.dynamics.coordinates import Coordinates
from gamedsl.dynamics.systems import generic_vector
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model

MOST_ITERATIONS = 1000
MOST_ORIGINS = 16
ORIGIN_ENTRIES = 4096
PRICE_ROUNDS = 12
ROUNDING = 1e-14
UNBOUNDED = 1e100


class _Search(NamedTuple):
    own: Array
    costs: Array
    gradient: Array
    length: Array
    allowance: Array  # a step may cost up to this; it follows the costs down, but lags, as long steps need
    moving: Array
    iteration: Array


def best_reply(functions: Functions, z: Array, params: Params) -> Array:
    """Infinite for a player whose cost has no lower bound."""
    model = functions.model
    replies, costs = jax.vmap(lambda origin: _reply_from(functions, origin, z, params))(_origins(model, z, params))
    costs = jnp.where(jnp.isnan(costs), jnp.inf, costs)
    # Among replies that are as good, a player keeps the one that it reaches from where it is.
    best = jnp.where(costs.min(0) < costs[0] - 1e-10 * jnp.abs(costs[0]), costs.argmin(0), 0)
    best = jnp.where(jnp.isfinite(costs[0]), best, costs.argmin(0))
    reply = jnp.take_along_axis(replies, best[model.owners][None], 0)[0]
    return jnp.where(jnp.abs(reply) < UNBOUNDED, reply, reply * jnp.inf)


def _origins(model: Model, z: Array, params: Params) -> Array:
    count = int(np.clip(ORIGIN_ENTRIES // model.size, 2, MOST_ORIGINS))
    shares = np.random.default_rng(0).permuted(np.tile(np.linspace(0, 1, count)[:, None], model.size), axis=0)
    coordinates = Coordinates(model, logits=False)
    lower, upper = coordinates.bounds(params)
    reach = 4 * jnp.maximum(jnp.abs(z), 1)
    low, high = jnp.where(jnp.isfinite(lower), lower, -reach), jnp.where(jnp.isfinite(upper), upper, reach)
    return jnp.concatenate([z[None], jax.vmap(coordinates.project, (0, None))(low + shares * (high - low), params)])


def _reply_from(functions: Functions, origin: Array, z: Array, params: Params) -> tuple[Array, Array]:
    model = functions.model

    def costs(own: Array) -> Array:
        return functions.costs(own, z, params)

    if not functions.rows:
        return _descend(model, costs, origin, params)
    players, equalities = functions.faced_players, functions.equalities[functions.faced_rows]

    def gaps(own: Array) -> Array:
        return functions.faced(own, z, params)

    def priced(prices: Array, penalty: Array, own: Array) -> Array:
        raised = prices + penalty * gaps(own)
        return jnp.where(equalities, raised, jnp.maximum(raised, 0))

    def improve(round: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        own, prices = carry
        penalty = base * 2.0**round

        def augmented(own: Array) -> Array:
            return costs(own).at[players].add((priced(prices, penalty, own) ** 2 - prices**2) / (2 * penalty))

        own, _ = _descend(model, augmented, own, params)
        return own, priced(prices, penalty, own)

    probe = generic_vector(model.size)
    slope, curvature = jax.jvp(lambda own: functions.own_gradient(own, z, params), (origin,), (probe,))
    reach = jnp.abs(jax.jvp(gaps, (origin,), (probe,))[1])
    stiffness = jax.ops.segment_max(
        jnp.abs(curvature) + jnp.abs(slope) / (1 + jnp.abs(origin)), model.owners, model.player_count
    )
    base = jnp.where(stiffness > 0, stiffness, 1)[players] / jnp.where(reach > 0, reach, 1) ** 2
    own, _ = lax.fori_loop(0, PRICE_ROUNDS, improve, (origin, jnp.zeros(len(players))))
    excess = jnp.where(equalities, jnp.abs(gaps(own)), gaps(own)) > 1e-6 * reach * (1 + jnp.abs(own).max())
    return own, costs(own).at[players].add(jnp.where(excess, jnp.inf, 0))


def _descend(model: Model, costs: Callable[[Array], Array], origin: Array, params: Params) -> tuple[Array, Array]:
    owners, project = model.owners, Coordinates(model, logits=False).project

    def dot(left: Array, right: Array) -> Array:
        return jax.ops.segment_sum(left * right, owners, model.player_count)

    def evaluated(own: Array) -> tuple[Array, Array]:
        values, pull = jax.vjp(costs, own)
        return values, pull(jnp.ones_like(values))[0]

    def iterate(old: _Search) -> _Search:
        own = project(old.own - old.length[owners] * old.gradient, params)
        values, gradient = evaluated(own)
        move = own - old.own
        squared, bend = dot(move, move), dot(move, gradient - old.gradient)
        enough = old.allowance + 1e-4 * dot(move, old.gradient) + ROUNDING * jnp.abs(old.costs)
        taken = old.moving & (values <= enough) & jnp.isfinite(bend)
        far = dot(old.own, old.own)
        return _Search(
            jnp.where(taken[owners], own, old.own),
            jnp.where(taken, values, old.costs),
            jnp.where(taken[owners], gradient, old.gradient),
            jnp.where(taken, jnp.where(bend > 0, squared / bend, 16 * old.length), old.length / 4),
            jnp.where(taken, (old.allowance + values) / 2, old.allowance),
            old.moving & (squared > ROUNDING**2 * far + 1e-60) & (far < UNBOUNDED**2) & ~(values < -UNBOUNDED),
            old.iteration + 1,
        )

    values, gradient = evaluated(origin)
    steepness = dot(gradient, gradient)
    length = 0.1 * jnp.sqrt((1 + dot(origin, origin)) / jnp.where(steepness > 0, steepness, 1))
    start = _Search(origin, values, gradient, length, values, jnp.isfinite(values), jnp.zeros((), int))
    found = lax.while_loop(lambda now: now.moving.any() & (now.iteration < MOST_ITERATIONS), iterate, start)
    # A search that is still running off to infinity when the numbers overflow has found no lower bound.
    return jnp.where(found.costs[owners] < -UNBOUNDED, found.own * jnp.inf, found.own), found.costs
