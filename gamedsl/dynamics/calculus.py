"""The derivatives from which rules and conjectures are made, as products with vectors at one point.

f_i is player i's cost in learning coordinates, plus its constraints at their prices. g = (D_i f_i)_i, J = Dg, and J_o
is J without its diagonal blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.lower import Functions, Params
from gamedsl.dynamics.coordinates import Coordinates
from gamedsl.dynamics.coupling import Aggregated, Given, colours, has_fixed
from gamedsl.dynamics.systems import Operator
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model
from gamedsl.model.sums import LARGE_FAMILY

ENTRIES_AT_ONCE = 2**18


class Landscape:
    """A game in learning coordinates, or with `logits=False` in its actions."""

    def __init__(self, model: Model, logits: bool = True) -> None:
        self.model, self.functions, self.coordinates = model, Functions(model), Coordinates(model, logits)

    def at(self, x: Array, params: Params, multipliers: Array | None = None) -> "Point":
        return Point(self, x, params, np.zeros(self.functions.rows) if multipliers is None else multipliers)

    @cached_property
    def given(self) -> Given | None:
        return Given(self.model) if has_fixed(self.model) else None

    @cached_property
    def aggregated(self) -> Aggregated | None:
        if self.model.player_count <= LARGE_FAMILY or self.given:
            return None
        aggregated = Aggregated(self.model)
        return aggregated if aggregated.is_complete else None

    @cached_property
    def colours(self) -> np.ndarray:
        """Players of one colour can have their shaping terms from one pass."""
        count = self.model.player_count
        if self.given or 2 < count <= LARGE_FAMILY:
            return np.arange(count)
        return np.zeros(count, int) if count <= 2 else colours(self.functions)


@dataclass(frozen=True, eq=False)
class Point:
    """Each derivative is traced on first use, and then shared."""

    landscape: Landscape
    x: Array
    params: Params
    multipliers: Array

    @property
    def model(self) -> Model:
        return self.landscape.model

    def moved(self, x: Array) -> "Point":
        return Point(self.landscape, x, self.params, self.multipliers)

    def actions(self, x: Array) -> Array:
        return self.landscape.coordinates.actions(x, self.params)

    def costs(self, own: Array, others: Array) -> Array:
        """Each f_i, when i alone deviates from `others` to `own`."""
        return self._costs(self.landscape.functions, own, others, self.params)

    def own_gradient(self, own: Array, others: Array) -> Array:
        return jax.grad(lambda own: self.costs(own, others).sum())(own)

    def constraints(self, x: Array) -> Array:
        return self.landscape.functions.constraints(self.actions(x), self.params)

    def foreseen_costs(self, own: Array, others: Array) -> Array:
        """As `costs`, with whatever is `fixed` staying as it is at this point."""
        if not (given := self.landscape.given):
            return self.costs(own, others)
        return self._costs(given, own, others, given.params_at(self.actions(self.x), self.params))

    @cached_property
    def g(self) -> Array:
        return self.own_gradient(self.x, self.x)

    @cached_property
    def J(self) -> Operator:
        return jax.linearize(lambda x: self.own_gradient(x, x), self.x)[1]

    @cached_property
    def Jt(self) -> Operator:
        return transposed(self.J, self.x)

    @cached_property
    def cross(self) -> Operator:
        """J_o, but for the diagonal blocks that come from `fixed`."""
        return jax.linearize(lambda others: self.own_gradient(self.x, others), self.x)[1]

    @cached_property
    def Jo(self) -> Operator:
        cross, owners = self.cross, self.model.owners
        if not self.landscape.given:
            return cross
        return lambda u: by_label(owners, lambda player: cross(jnp.where(owners == player, 0, u)))

    @cached_property
    def own_blocks(self) -> Operator:
        """The diagonal blocks of J."""
        if self.landscape.given:
            J, Jo = self.J, self.Jo
            return lambda u: J(u) - Jo(u)
        return jax.linearize(lambda own: self.own_gradient(own, self.x), self.x)[1]

    @cached_property
    def effects(self) -> Operator:
        """From a weight for each player i to Σ_i weight_i D_j f_i, where j is any other player."""
        return self._effects(self.x)

    @cached_property
    def chi(self) -> Array:
        return self.shaping(lambda effect: effect)

    def shaping(self, step: Operator, ahead: Array | None = None) -> Array:
        """Σ_{j≠i} (D_ji f_j)ᵀ B_j D_j f_i for each i, where `step` applies the blocks B_j.

        With `ahead`, D_j f_i is taken where the others have moved there.
        """
        if self.landscape.aggregated:
            return self._shaping_through(self.landscape.aggregated, step, ahead)
        effects, pull = self.effects if ahead is None else self._effects(ahead), transposed(self.cross, self.x)
        colour_of = self.landscape.colours
        return by_label(colour_of[self.model.owners], lambda one: pull(step(effects(indicator(colour_of == one)))))

    def _shaping_through(self, game: Aggregated, step: Operator, ahead: Array | None) -> Array:
        """With aggregates a, D_j f_i = U_i W_j and D_ji f_j = V_j W_i, where U = ∂f/∂a, V = ∂g/∂a and W = ∂a/∂x."""
        owners, none = self.model.owners, jnp.zeros(game.size)
        others = self.x if ahead is None else ahead

        def costs(shift: Array, own: Array, others: Array) -> Array:
            return self._costs(game, own, others, game.shifted(self.params, shift))

        weights = jax.jacrev(lambda x: game.aggregates(self.actions(x), self.params))
        W = weights(self.x).T
        U = jax.jacfwd(costs)(none, self.x, others)
        V = jax.jacfwd(jax.grad(lambda *args: costs(*args).sum(), 1))(none, self.x, self.x)
        stepped = jax.vmap(step, out_axes=1)(W.T if ahead is None else weights(ahead))
        if np.array_equal(owners, np.arange(len(owners))):
            through_itself = V * (stepped * U).sum(1, keepdims=True)
            return (W * (U @ (stepped.T @ V) - through_itself)).sum(1)
        through_itself = jax.ops.segment_sum(V * (stepped * U[owners]).sum(1, keepdims=True), owners, len(U))
        return (W * (U @ (stepped.T @ V) - through_itself)[owners]).sum(1)

    def _costs(self, functions: Functions, own: Array, others: Array, params: Params) -> Array:
        return functions.lagrangians(self.actions(own), self.actions(others), self.multipliers, params)

    def _effects(self, others: Array) -> Operator:
        pull = jax.vjp(lambda others: self.foreseen_costs(self.x, others), others)[1]
        return lambda weights: pull(weights)[0]


class Unblocked(Point):
    """A point whose g leaves out what bounds and simplices absorb, and so is 0 at every equilibrium."""

    @cached_property
    def whole_g(self) -> Array:
        return self.own_gradient(self.x, self.x)

    @cached_property
    def g(self) -> Array:
        return self.landscape.coordinates.unblocked(self.whole_g, self.x, self.params)


def indicator(mask: Array) -> Array:
    return jnp.asarray(mask, float)


def transposed(operator: Operator, like: Array) -> Operator:
    transpose = jax.linear_transpose(operator, like)
    return lambda u: transpose(u)[0]


def by_label(labels: np.ndarray, function: Callable[[Array], Array], only: np.ndarray | None = None) -> Array:
    """Each entry from `function` of that entry's label, a bounded number at once. Labels not in `only` give 0."""
    wanted = np.unique(labels) if only is None else only

    def own_part(label: Array) -> Array:
        return jnp.where(labels == label, function(label), 0)

    if len(wanted) <= 2:
        return sum(map(own_part, wanted[1:]), own_part(wanted[0]))
    width = max(1, ENTRIES_AT_ONCE // len(labels))
    if len(wanted) <= width:
        return jax.vmap(own_part)(wanted).sum(0)

    def add(total: Array, chunk: Array) -> tuple[Array, None]:
        return total + jax.vmap(own_part)(chunk).sum(0), None

    # The first chunk goes outside the loop, and with it whatever `function` traces on first use.
    first = len(wanted) % width or width
    return jax.lax.scan(add, jax.vmap(own_part)(wanted[:first]).sum(0), wanted[first:].reshape(-1, width))[0]
