"""A model as pure JAX functions of one point.

Every function takes flat vectors and a dict of params. In a game with random variables that dict also holds their
draws (see sampling.py), and every value is the weighted mean over them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gamedsl.compiler import linear
from gamedsl.model.deviate import deviated
from gamedsl.model.evaluate import NUMPY, Backend, Evaluator, Inputs, unshared
from gamedsl.model.game import SHARED, Inequality, Model, Role
from gamedsl.model.guard import guarded
from gamedsl.model.roll import as_family
from gamedsl.model.terms import Index, Term

Params = Mapping[str, Any]
DRAWS, WEIGHTS = "~draws", "~weights"


def _norm(vectors: Array) -> Array:
    """With the subgradient 0 at the origin, where JAX's own has NaN."""
    squares = jnp.sum(vectors * vectors, axis=-1)
    return jnp.where(squares == 0, 0.0, jnp.sqrt(jnp.where(squares == 0, 1.0, squares)))


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    return jax.nn.softplus(x)


# JAX's own slope takes a logarithm and two exponentials.
_softplus.defjvps(lambda change, _, x: change * lax.logistic(x))


def _over_leading_axes(function: Callable[..., Array]) -> Callable[..., Array]:
    def batched(*matrices: Array) -> Array:
        return jax.vmap(batched)(*matrices) if matrices[0].ndim > 2 else function(*matrices)

    return batched


JAX = Backend(
    jnp,
    {
        "number": NUMPY["number"],
        "pi": NUMPY["pi"],
        "abs": lambda x: jnp.maximum(x, -x),  # so that the slope at the kink is 0
        "erf": lax.erf,
        "sigmoid": lax.logistic,
        "softplus": _softplus,
        "gate": lambda taken, x: jnp.where(taken, x, lax.stop_gradient(x)),
        "integer_power": lax.integer_pow,
        "norm": _norm,
        "logsumexp": lambda x: jax.nn.logsumexp(x, axis=-1),
        "softmax": jax.nn.softmax,
        "solve": _over_leading_axes(linear.solve),
        "inv": _over_leading_axes(linear.inv),
        "det": _over_leading_axes(linear.det),
        "scan": lax.scan,
        "jacobian": jax.jacrev,
    },
)


class Functions:
    """The one primitive is `costs(own, z)`: entry i is player i's cost when it plays its part of `own` and all the
    others play their parts of z. Derivatives in `own` are each player's own; those in z are the others' effects.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.inequalities = [row for constraint in model.constraints for row in constraint.inequalities]

    def values(
        self, terms: Sequence[tuple[Term, Sequence[Index]]], z: Array, params: Params, **inputs: Mapping[str, Any]
    ) -> list[Array]:
        """Each term's expected value at z, with a leading axis for each index given beside it.

        `inputs` supplies the other kinds of symbol by name: own, multiplier, input and product.
        """
        known: Inputs = {"param": params, "action": self.model.unflatten(z), **inputs}

        def drawn(draws: Mapping[str, Array]) -> list[Array]:
            evaluator = Evaluator(JAX, {**known, "draw": draws})
            return [jnp.asarray(evaluator.evaluate(term, over), float) for term, over in terms]

        if not any(term.names("draw") for term, _ in terms):
            return drawn({})
        return [jnp.tensordot(params[WEIGHTS], value, 1) for value in jax.vmap(drawn)(params[DRAWS])]

    def value(self, term: Term, z: Array, params: Params, over: Sequence[Index] = (), **inputs: Any) -> Array:
        """The expected value of one of the model's terms."""
        return self.values([(guarded(term), over)], z, params, **inputs)[0]

    @cached_property
    def cost_terms(self) -> list[Term]:
        """Each role's objective in terms of `own` and the actions."""
        pairs = zip(self.model.roles, self.model.objectives, strict=True)
        return [self._seen_by(role, objective) for role, objective in pairs]

    @cached_property
    def _family(self) -> "Functions | None":
        """Quicker to compile, where many players were written one by one. A subclass has its own view of each."""
        family = as_family(self.model) if type(self) is Functions else None
        return Functions(family) if family else None

    def _seen_by(self, role: Role, term: Term) -> Term:
        return guarded(deviated(term, role, self.model.actions))

    def _by_player(self, terms: Sequence[Term], z: Array, params: Params, **inputs: Any) -> Array:
        indices = [role.indices for role in self.model.roles]
        return _joined(self.values(list(zip(terms, indices, strict=True)), z, params, **inputs))

    def costs(self, own: Array, z: Array, params: Params) -> Array:
        """What each player minimises, when it alone deviates from z to `own`."""
        if self._family:
            return self._family.costs(own, z, params)
        return unshared(self.model.signs) * self._by_player(self.cost_terms, z, params, own=self.model.unflatten(own))

    def gradient(self, z: Array, params: Params) -> Array:
        """g: each player's gradient of its own cost."""
        return self.own_gradient(z, z, params)

    def own_gradient(self, own: Array, z: Array, params: Params) -> Array:
        """Each player's gradient at its own deviation. Its derivative in `own` gives J's own blocks, in z the rest."""
        return jax.grad(lambda own: self.costs(own, z, params).sum())(own)

    def objectives(self, z: Array, params: Params) -> Array:
        """Each player's cost or payoff, with the user's sign."""
        if self._family:
            return self._family.objectives(z, params)
        return self._by_player([guarded(objective) for objective in self.model.objectives], z, params)

    def rates(self, step: Array, params: Params) -> Array:
        """Each player's rate at a step, counted from 1; NaN where the file gives none."""
        return self._by_player(self.model.rates, jnp.zeros(self.model.size), params, input={"step": step})

    def reports(self, z: Array, params: Params, multipliers: Array | None = None) -> dict[str, Array]:
        by_name = self.multipliers(jnp.full(self.rows, jnp.nan) if multipliers is None else multipliers)
        terms = [(guarded(term), ()) for term in self.model.reports.values()]
        return dict(zip(self.model.reports, self.values(terms, z, params, multiplier=by_name), strict=True))

    def bounds(self, params: Params) -> tuple[Array, Array]:
        return self.model.bounds(params, JAX)

    # Constraints are rows c(z) <= 0, or == 0, with one multiplier each.

    @property
    def rows(self) -> int:
        return sum(inequality.rows for inequality in self.inequalities)

    @cached_property
    def equalities(self) -> np.ndarray:
        return np.repeat([row.equality for row in self.inequalities], self._row_counts).astype(bool)

    @cached_property
    def row_statements(self) -> np.ndarray:
        """For each row, the number of its statement in `model.constraints`."""
        numbers = [k for k, constraint in enumerate(self.model.constraints) for _ in constraint.inequalities]
        return np.repeat(numbers, self._row_counts).astype(int)

    @cached_property
    def holders(self) -> np.ndarray:
        """For each row, the player who holds its multiplier, or SHARED."""
        held = [
            row.holder.players[row.kept // row.gap.size] if row.holder else np.full(row.rows, SHARED)
            for row in self.inequalities
        ]
        return np.concatenate([np.zeros(0, int), *held])

    @property
    def _row_counts(self) -> np.ndarray:
        return np.array([inequality.rows for inequality in self.inequalities], int)

    def constraints(self, z: Array, params: Params) -> Array:
        terms = [(guarded(row.gap), _indices(row)) for row in self.inequalities]
        gaps = self.values(terms, z, params)
        return _joined([_kept(gap, row.kept) for gap, row in zip(gaps, self.inequalities, strict=True)])

    @cached_property
    def faced_terms(self) -> list[tuple[Term, Role, np.ndarray, np.ndarray]]:
        """Each gap as each role that must respect it sees it, the entries of it that count, and their rows."""
        faced = []
        for row, first in zip(self.inequalities, np.cumsum([0, *self._row_counts]), strict=False):
            rows = first + np.arange(row.rows)
            for role in [row.holder.role] if row.holder else self.model.roles:
                members = [row.holder.member or 0] if row.holder else np.arange(role.count)
                entries = (np.multiply(members, row.gap.size)[:, None] + row.kept).ravel()
                faced.append((self._seen_by(role, row.gap), role, entries, np.tile(rows, len(members))))
        return faced

    @cached_property
    def faced_players(self) -> np.ndarray:
        players = [role.first + entries // gap.size for gap, role, entries, _ in self.faced_terms]
        return np.concatenate([np.zeros(0, int), *players])

    @cached_property
    def faced_rows(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(rows for *_, rows in self.faced_terms)])

    def faced(self, own: Array, z: Array, params: Params) -> Array:
        """Entry k is row `faced_rows[k]` when player `faced_players[k]` alone deviates. All face a shared row."""
        terms = [(gap, role.indices) for gap, role, *_ in self.faced_terms]
        gaps = self.values(terms, z, params, own=self.model.unflatten(own))
        return _joined([_kept(gap, entries) for gap, (_, _, entries, _) in zip(gaps, self.faced_terms, strict=True)])

    def lagrangians(self, own: Array, z: Array, multipliers: Array, params: Params) -> Array:
        """Each player's cost plus its constraints at their prices, when it alone deviates."""
        costs = self.costs(own, z, params)
        if not self.rows:
            return costs
        return costs.at[self.faced_players].add(multipliers[self.faced_rows] * self.faced(own, z, params))

    def multipliers(self, rows: Array) -> dict[str, Array]:
        """Constraint name → its multipliers as the user sees them: for a chain, the upper end's minus the lower's."""
        by_name, first = {}, 0
        for constraint in self.model.constraints:
            flat = jnp.zeros(int(np.prod(constraint.shape)))
            for row in constraint.inequalities:
                flat = flat.at[row.slot + row.kept].add(row.sign * rows[first : first + row.rows])
                first += row.rows
            by_name[constraint.name] = flat.reshape(constraint.shape)
        return by_name


def _indices(inequality: Inequality) -> tuple[Index, ...]:
    holder = inequality.holder
    return holder.role.indices if holder and holder.member is None else ()


def _kept(values: Array, entries: np.ndarray) -> Array:
    return values if len(entries) == values.size else values.reshape(-1)[entries]


def _joined(arrays: Sequence[Array]) -> Array:
    return jnp.concatenate([array.reshape(-1) for array in arrays]) if arrays else jnp.zeros(0)
