"""How players who keep their first-order conditions move when the others do: the implicit function theorem.

It is applied on the active set. An entry held at a bound stays there, a simplex keeps its sum, and a binding constraint
stays binding while its multiplier gives way.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.dynamics.calculus import Point, by_label, indicator, transposed
from gamedsl.dynamics.systems import Operator, generic_vector, inverse
from gamedsl.model.evaluate import Array
from gamedsl.model.game import SHARED

# Lets more constraints bind than a player has directions, at a relative error of this size.
SOFTNESS = 1e-12

# From changes of the actions and the multipliers to those of the first-order conditions and the constraints.
Conditions = Callable[[Array, Array], tuple[Array, Array]]


class ActiveSet(NamedTuple):
    held: Array  # entries at a bound
    binding: Array  # rows of the constraints


def active_set(point: Point) -> ActiveSet:
    held = point.landscape.coordinates.held(point.x, point.params)
    return ActiveSet(held, point.landscape.functions.equalities | (point.multipliers > 0))


def restoring(
    point: Point, conditions: Conditions, free: Array, binding: Array, eta: Array, groups: np.ndarray | None = None
) -> Callable[[Array, Array], Array]:
    """From a disturbance of the conditions and constraints to the move of the free entries that undoes it."""
    size, rows = point.model.size, len(binding)

    def tangent(u: Array) -> Array:
        return point.landscape.coordinates.tangent(u, free)

    slack: Array = np.zeros(0)
    if rows:
        probed, reach = jax.lax.stop_gradient(conditions(tangent(generic_vector(size)), jnp.zeros(rows)))
        curvature = jnp.abs(tangent(probed)).max()
        binding = binding & (reach != 0)
        slack = jnp.where(binding, SOFTNESS * reach**2 / jnp.where(curvature > 0, curvature, 1), 1)

    # Along a simplex's blocked direction, a stiffness unlike the others' would drown them in rounding.
    stiffness: Array = 1.0
    if point.model.simplices:
        probed = jnp.abs(tangent(conditions(tangent(generic_vector(size)), jnp.zeros(rows))[0])).max()
        stiffness = jax.lax.stop_gradient(jnp.where(probed > 0, probed, 1))

    def system(unknowns: Array) -> Array:
        move, prices = tangent(unknowns[:size]), unknowns[size:]
        first_order, gaps = conditions(move, jnp.where(binding, prices, 0))
        first_order = tangent(first_order + eta * move) + stiffness * (unknowns[:size] - move)
        return jnp.concatenate([first_order, jnp.where(binding, gaps, 0) - slack * prices])

    solve = inverse(system, size + rows, groups)
    return lambda first_order, gaps: (
        -tangent(solve(jnp.concatenate([tangent(first_order), jnp.where(binding, gaps, 0)]))[:size])
    )


def best_replies(point: Point, active: ActiveSet, reacting: Array, eta: Array) -> Callable[[Array, Array], Array]:
    """`restoring` for each of some players on its own: −(D_jj f_j + ηI)⁻¹ where nothing blocks it."""
    functions, owners, own_blocks = point.landscape.functions, point.model.owners, point.own_blocks
    binding, groups = np.zeros(0, bool), np.concatenate([owners, functions.faced_players])
    if functions.rows:
        binding = jnp.asarray(active.binding)[functions.faced_rows] & reacting[functions.faced_players]
    normals = jax.linearize(lambda own: faced(point, own, point.x), point.x)[1]

    def conditions(move: Array, prices: Array) -> tuple[Array, Array]:
        return own_blocks(move) + (transposed(normals, point.x)(prices) if functions.rows else 0), normals(move)

    return restoring(point, conditions, reacting[owners] & ~active.held, binding, eta, groups)


def faced(point: Point, own: Array, others: Array) -> Array:
    functions = point.landscape.functions
    return functions.faced(point.actions(own), point.actions(others), point.params) if functions.rows else jnp.zeros(0)


def linearised(point: Point, field: Callable[[Point], Array]) -> Conditions:
    """The derivative of a field and of the constraints."""

    def conditions(x: Array, multipliers: Array) -> tuple[Array, Array]:
        return field(point.landscape.at(x, point.params, multipliers)), point.constraints(x)

    return jax.linearize(conditions, point.x, jnp.asarray(point.multipliers))[1]


def joint_reaction(point: Point, conditions: Conditions, active: ActiveSet, reacting: Array, eta: Array) -> Operator:
    """From a move of the other entries to the move that keeps all the reacting entries in equilibrium together."""
    functions = point.landscape.functions
    holders, binding = functions.holders, np.zeros(0, bool)
    if functions.rows:
        reacts = jax.ops.segment_sum(indicator(reacting), point.model.owners, point.model.player_count) > 0
        binding = active.binding & ((holders == SHARED) | reacts[holders])
    restore = restoring(point, conditions, reacting & ~active.held, binding, eta)
    return lambda move: restore(*conditions(move, jnp.zeros(functions.rows)))


def leading_field(point: Point, leads: np.ndarray, eta: Array = 0.0) -> Array:
    """g, with the total derivative through the followers' joint equilibrium on the entries that lead."""
    owners, players = point.model.owners, np.arange(point.model.player_count)
    reaction = joint_reaction(point, linearised(point, lambda at: at.g), active_set(point), ~leads, eta)
    pull, effects, g = jax.vjp(reaction, jnp.zeros_like(point.x))[1], point.effects, point.g

    def foreseen(leader: Array) -> Array:
        return pull(jnp.where(owners == leader, g, effects(indicator(players == leader))))[0]

    return g + jnp.where(leads, by_label(owners, foreseen, np.unique(owners[leads])), 0)
