"""A game's first-order conditions, as one complementarity problem over a box.

The unknowns are w = (actions z, simplex multipliers, constraint multipliers, extras). At a solution each F_k(w) is 0,
or is positive with w_k on its lower bound, or negative with w_k on its upper bound (Facchinei and Pang's mixed
complementarity problem).
"""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import DRAWS, JAX, WEIGHTS, Functions, Params
from gamedsl.compiler.program import program, resident
from gamedsl.compiler.sampling import expectation
from gamedsl.equilibria.groups import Groups
from gamedsl.model.evaluate import NUMPY, Backend
from gamedsl.model.game import SHARED, Model
from gamedsl.model.terms import Term, walk

Varied = Mapping[str, np.ndarray]  # params with one value for each row of a batch
Box = tuple[np.ndarray, np.ndarray]

SAMPLED_WORK = 600_000  # a costlier estimate of an expectation is made from fewer draws
FEWEST_DRAWS = 32
SEARCH_ALLOWANCE = 1e9
PRODUCT_SPEED, COLUMNS_SPEED = 8, 64  # how much faster than other operations the multiplications of matrices are
WIDEST_BLOCK = 128


class System:
    """The conditions of a Nash game. Another solution concept overrides `name`, `field` and what concerns extras."""

    name = "nash"  # with the model's digest, it must determine `residual`
    extra_count = 0

    def __init__(self, model: Model, params: Params | None = None) -> None:
        self.model, self.functions = model, Functions(model)
        self.expectation = expectation(model)
        self.params = self.expectation.params if params is None else params
        self.simplex_count = sum(len(sets) for sets in model.simplices)
        self.actions = slice(0, model.size)
        self.sums = slice(model.size, model.size + self.simplex_count)
        self.prices = slice(self.sums.stop, self.sums.stop + self.functions.rows)
        self.duals = slice(self.sums.start, self.prices.stop)
        self.allowance = np.inf  # the work that Newton and the flow may still do
        self.usual_sizes = np.zeros(model.size)  # of each action at the points found, for where it is 0; or 0
        if params is None and self.expectation.method == "quasi-random samples":
            halvings = max(int(np.ceil(np.log2(self._costs_work() / SAMPLED_WORK))), 0)
            self.params = first_draws(self.params, max(len(self.params[WEIGHTS]) >> halvings, FEWEST_DRAWS))

    @property
    def extras(self) -> slice:
        return slice(self.prices.stop, self.size)

    @property
    def size(self) -> int:
        return self.prices.stop + self.extra_count

    @property
    def key(self) -> tuple[str, str]:
        return self.model.digest, self.name

    @cached_property
    def resident_params(self) -> Params:
        return resident(self.params)

    def under(self, params: Params) -> Self:
        """The same conditions under another rule for the expectations."""
        other = copy.copy(self)
        other.params, other.resident_params, other.allowance = params, resident(params), SEARCH_ALLOWANCE / 4
        return other

    @cached_property
    def terms(self) -> list[Term]:
        """Every distinct part of the objectives and constraints."""
        return list(walk(*self.model.objectives, *(row.gap for row in self.functions.inequalities)))

    @cached_property
    def work(self) -> int:
        """Roughly how many operations one evaluation takes. Budgets count these, so that answers repeat."""
        return self._costs_work()

    @cached_property
    def column_work(self) -> int:
        """The same for each of many columns of the Jacobian, whose products of matrices are faster again."""
        return self.work * self._costs_work(COLUMNS_SPEED) // self._costs_work()

    @cached_property
    def largest_array(self) -> int:
        return max(self.size, *(term.entries * draws for term, draws in self._moving_terms()))

    def _costs_work(self, speed: int = PRODUCT_SPEED) -> int:
        return sum(_operations(term, speed) * draws for term, draws in self._moving_terms()) + self.model.size

    def _moving_terms(self) -> list[tuple[Term, int]]:
        """The terms that depend on actions, and for how many draws each is evaluated."""
        draws = len(self.params.get(WEIGHTS, [1]))
        moving = (term for term in self.terms if term.names("action") and term.op != "named")
        return [(term, draws if term.names("draw") else 1) for term in moving]

    @cached_property
    def holders(self) -> np.ndarray:
        """For each unknown, the player who holds it, or SHARED."""
        owners = self.model.owners
        sums = [owners[sets[:, 0]] for sets in self.model.simplices]
        return np.concatenate([owners, *sums, self.functions.holders, np.full(self.extra_count, SHARED)])

    @cached_property
    def own_unknowns(self) -> np.ndarray:
        """A row for each player who holds several unknowns but not very many: their positions, padded with −1."""
        held = np.flatnonzero(self.holders != SHARED)
        counts = np.bincount(self.holders[held])[self.holders[held]]
        held = held[(counts > 1) & (counts <= WIDEST_BLOCK)]
        held = held[np.argsort(self.holders[held], kind="stable")]
        _, firsts, rows = np.unique(self.holders[held], return_index=True, return_inverse=True)
        places = np.arange(len(held)) - firsts[rows]
        table = np.full((len(firsts), places.max(initial=-1) + 1), -1)
        table[rows, places] = held
        return table

    @cached_property
    def by_player(self) -> Groups:
        return Groups(self.model.owners, self.model.player_count)

    @cached_property
    def by_action(self) -> Groups:
        sizes = [action.size for action in self.model.actions]
        return Groups(np.repeat(np.arange(len(sizes)), sizes), len(sizes))

    def field(self, z: Array, prices: Array, extras: Array, params: Params) -> tuple[Array, Array]:
        """Each player's gradient of its Lagrangian, without the simplex terms, and the extras' own conditions."""
        return jax.grad(lambda own: self.functions.lagrangians(own, z, prices, params).sum())(z), jnp.zeros(0)

    def extra_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.extra_count, -np.inf), np.full(self.extra_count, np.inf)

    def extra_starts(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Where the extras start, for each row of actions."""
        return np.clip(np.zeros((len(z), self.extra_count)), *self.extra_bounds())

    def extra_lengths(self, w: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The size against which each extra's changes count, given the actions' `lengths`."""
        sizes, width = np.abs(w[:, self.extras]), (self.box[1] - self.box[0])[self.extras]
        largest = sizes.max(axis=1, keepdims=True, initial=0.0)
        return np.where(np.isfinite(width) & (width > 0), width, sizes + np.where(largest > 0, 1e-3 * largest, 1.0))

    def resting(self, w: np.ndarray) -> np.ndarray:
        """The unknowns whose size says nothing of the size of the conditions in which they appear."""
        return np.zeros(w.shape, bool)

    def admits(self, w: np.ndarray) -> np.ndarray:
        """Which solutions of F are solutions of the game, and not of rounding alone."""
        return np.ones(len(w), bool)

    @property
    def extras_identify(self) -> bool:
        """Whether two solutions with equal actions and different extras are two points."""
        return False

    @property
    def extras_block(self) -> bool:
        """Whether an extra between its bounds holds the actions on a surface, as a multiplier does."""
        return False

    def residual(self, w: Array, params: Params) -> Array:
        """F(w), a pure JAX function."""
        z = w[self.actions]
        field, more = self.field(z, w[self.prices], w[self.extras], params)
        parts = self._on_simplices(field, w)
        if self.functions.rows:
            parts.append(-self.functions.constraints(z, params))
        return jnp.concatenate([*parts, more] if self.extra_count else parts)

    def own_residual(self, w: Array, params: Params) -> Array:
        """A Nash game's F without the extras, whose derivatives leave out every effect of one player on another."""
        functions, own, z = self.functions, w[self.actions], jax.lax.stop_gradient(w[self.actions])
        field = jax.grad(lambda own: functions.lagrangians(own, z, w[self.prices], params).sum())(own)
        gaps = jnp.zeros(functions.rows).at[functions.faced_rows].set(functions.faced(own, z, params))
        return jnp.concatenate([*self._on_simplices(field, w), -gaps])

    def _on_simplices(self, field: Array, w: Array) -> list[Array]:
        """The field with the simplices' multipliers added, and then by how much their sums fall short of 1."""
        if not self.simplex_count:
            return [field]
        shares = self.model.unflatten(w[self.actions])
        shortfalls = [1 - shares[action.name].sum(axis=-1).ravel() for action in self.model.actions if action.simplex]
        return [field + jnp.append(w[self.sums], 0.0)[self.simplex_of], *shortfalls]

    def objectives(self, w: Array, params: Params) -> Array:
        """What must be finite at a solution."""
        return self.functions.objectives(w[self.actions], params)

    @cached_property
    def simplex_of(self) -> np.ndarray:
        """For each entry of z, the number of its simplex, or `simplex_count` if it is in none."""
        numbers, first = np.full(self.model.size, self.simplex_count), 0
        for sets in self.model.simplices:
            numbers[sets] = first + np.arange(len(sets))[:, None]
            first += len(sets)
        return numbers

    def bounds(self, params: Params | None = None, backend: Backend = NUMPY) -> tuple[Any, Any]:
        """The box of w. A simplex's entries have no upper bound here, since their sum implies it."""
        lower, upper = self.model.bounds(params, backend)
        xp, (extra_lower, extra_upper) = backend.xp, self.extra_bounds()
        free, prices = np.full(self.simplex_count, np.inf), np.full(self.functions.rows, np.inf)
        if self.simplex_count:
            upper = xp.where(self.simplex_of < self.simplex_count, np.inf, upper)
        return (
            xp.concatenate([lower, -free, np.where(self.functions.equalities, -prices, 0.0), extra_lower]),
            xp.concatenate([upper, free, prices, extra_upper]),
        )

    @cached_property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        return self.bounds()

    @cached_property
    def region(self) -> Box:
        """Where to look, for z alone."""
        if any(action.search or action.simplex for action in self.model.actions):
            return self.model.search_region()
        return self.box[0][self.actions], self.box[1][self.actions]

    def row_bounds(self, varied: Varied | None, rows: int) -> Box:
        """The box for each row of a batch."""
        ends = [end for action in self.model.actions for end in (action.lower, action.upper)]
        if varied and any(end.symbols for end in ends):
            bounds = program((*self.key, "bounds"), lambda *given: self.bounds(self.merged(*given), JAX), (0, None))
            return bounds(dict(varied), self.resident_params)
        return np.tile(self.box[0], (rows, 1)), np.tile(self.box[1], (rows, 1))

    def merged(self, varied: Params, params: Params) -> Params:
        """Inside a JAX function: the params with some changed, and those that follow them recomputed."""
        return replace(self.model, params=params).params_with(varied, JAX) if varied else params

    def lifted(self, z: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Rows of w that start from these rows of actions."""
        prices = np.zeros((len(z), self.prices.stop - self.sums.start))
        return np.hstack([z, prices, self.extra_starts(z, rng or np.random.default_rng(0))])


def first_draws(params: Params, count: int) -> Params:
    """The first 2^k points of a Sobol' sequence are a rule of their own."""
    if count >= len(params[WEIGHTS]):
        return params
    draws = {name: values[:count] for name, values in params[DRAWS].items()}
    return {**params, DRAWS: draws, WEIGHTS: np.full(count, 1 / count)}


def rows_of(varied: Varied | None, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[rows] for name, values in (varied or {}).items()}


def _operations(term: Term, speed: int) -> int:
    if term.op in ("matmul", "solve", "inv", "det"):
        return term.entries * (1 + term.args[0].shape[-1] // speed)
    return term.entries
