"""First-order conditions for costs with kinks.

Where max(a, b) has a kink, its slope is any blend t·∇a + (1 − t)·∇b (Clarke's generalised gradient). So the term is
rewritten as that blend, and t becomes an unknown in [0, 1] that is 1 where a > b and 0 where a < b. The same serves
min, abs and conditionals. A norm becomes u·x, with u in the unit ball, and the largest of many entries t·x, with t in
the simplex. Each player has weights of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import DRAWS, JAX, WEIGHTS, Functions, Params
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.model.evaluate import Evaluator
from gamedsl.model.game import Constraint, Inequality, Model, Role
from gamedsl.model.guard import guarded
from gamedsl.model.terms import (
    ELEMENTWISE,
    ONE,
    ZERO,
    Index,
    Term,
    broadcast,
    data,
    deep_recursion,
    leaf,
    make,
    number,
    reshape,
    rewrite,
    take,
    total,
    unnamed,
    variable,
    walk,
)

ROUGH = frozenset({"abs", "maximum", "minimum", "max", "min", "where", "norm", "floor"})
MOST_WEIGHTS = 250
WEIGHTS_PER_ACTION = 4
LONGEST_CHAIN = 3  # up to so many entries are compared in pairs
LARGEST_FAMILY = 1000  # in which each member is compared with all the others
INSIDE = 1 - 1e-9

Kind = Literal["choice", "norm", "extreme"]

# The bounds of each kind's weights. Those of 2 are never reached, since the weights' own conditions keep them within 1.
BOUNDS: dict[Kind, tuple[float, float]] = {"choice": (0.0, 1.0), "norm": (-2.0, 2.0), "extreme": (0.0, 2.0)}


def is_rough(term: Term) -> bool:
    """Whether the term itself can have a kink or a jump as the actions move."""
    return term.op in ROUGH and bool((term.args[0] if term.op == "where" else term).names("action", "past"))


def sides(term: Term) -> tuple[Term, Term, Term] | None:
    """For a choice between two values: a gap, the value where it is negative, and the value where it is positive."""
    match term.op, term.args:
        case "abs", (value,):
            return -value, value, -value
        case (("maximum" | "minimum"), (first, second)):
            return second - first if term.op == "maximum" else first - second, first, second
        case "where", (condition, first, second) if (test := unnamed(condition)).op in ("lt", "le"):
            return test.args[0] - test.args[1], first, second
    return None


def is_smooth(system: System) -> bool:
    return not any(is_rough(term) for term in system.terms)


def nash_system(model: Model) -> System:
    plain = System(model)
    return plain if is_smooth(plain) else Blended(model)


def has_norm_weights(system: System) -> bool:
    """Then a norm's curvature lies in the weights, and not in the actions' block of the Jacobian."""
    return isinstance(system, Blended) and any(kink.kind == "norm" for kink in system.kinks)


def on_kinks(system: System, w: np.ndarray) -> np.ndarray:
    if not isinstance(system, Blended) or not system.extra_count:
        return np.zeros(len(w), bool)
    return np.any(system.between(w[:, system.extras]), axis=1)


@dataclass(frozen=True)
class Kink:
    weight: Term  # a leaf: a param, or a draw where the kink moves with the draws
    condition: Term  # negative where the weight is 1, and positive where it is 0
    over: tuple[Index, ...]
    shape: tuple[int, ...]  # of its weights: the draws if any, the indices, the term's own
    kind: Kind

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def start(self) -> float:
        return {"choice": 0.5, "norm": 0.0, "extreme": 1 / math.prod(self.shape[-1:])}[self.kind]


class Blended(System):
    """Its extras are the weights."""

    name = "blended"

    def __init__(self, model: Model, params: Params | None = None) -> None:
        super().__init__(model, params)
        blender = _Blender(model, len(self.params.get(WEIGHTS, ())))
        with deep_recursion():
            objectives = tuple(
                blender.term(cost, role, role.indices) for role, cost in zip(model.roles, model.objectives, strict=True)
            )
            constraints = tuple(map(blender.constraint, model.constraints))
        self.kinks, self.skipped = blender.kinks, blender.skipped
        self.blends = Functions(replace(model, objectives=objectives, constraints=constraints))
        self.sizes = [kink.size for kink in self.kinks]
        self.extra_count = sum(self.sizes)
        self.of_choices = np.repeat([kink.kind == "choice" for kink in self.kinks], self.sizes).astype(bool)

    @property
    def extras_block(self) -> bool:
        return True

    def extra_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = np.repeat(np.reshape([BOUNDS[kink.kind] for kink in self.kinks], (-1, 2)), self.sizes, axis=0).T
        return lower, upper

    def extra_starts(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.tile(np.repeat([kink.start for kink in self.kinks], self.sizes), (len(z), 1))

    def lifted(self, z: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Even weights draw Newton to the kinks. So every other random start takes the sides on which it lies."""
        w = super().lifted(z, rng)
        if rng and len(w) > 1 and self.of_choices.any():
            sided = w[1::2, self.extras]
            conditions = linearise(self, w[1::2]).values[:, self.extras]
            np.copyto(sided, conditions < 0, where=self.of_choices & (conditions != 0))
        return w

    def between(self, weights: np.ndarray) -> np.ndarray:
        """Which weights show that the point lies on their kink."""
        inside = (weights > 0) & (weights < np.where(self.of_choices, 1, INSIDE))
        for kink, end, size in zip(self.kinks, np.cumsum(self.sizes), self.sizes, strict=True):
            if kink.kind == "norm":
                vectors = weights[:, end - size : end].reshape(len(weights), -1, kink.shape[-1])
                inside[:, end - size : end] = np.repeat((vectors**2).sum(axis=-1) < INSIDE, kink.shape[-1], axis=1)
        return inside

    def weighted(self, extras: Array, params: Params) -> Params:
        """The params of `blends`."""
        params = {**params, DRAWS: dict(params.get(DRAWS, {}))}
        for kink, end, size in zip(self.kinks, np.cumsum(self.sizes), self.sizes, strict=True):
            place = params[DRAWS] if kink.weight.op == "draw" else params
            place[kink.weight.detail] = extras[end - size : end].reshape(kink.shape)
        return params

    def field(self, z: Array, prices: Array, extras: Array, params: Params) -> tuple[Array, Array]:
        params = self.weighted(extras, params)

        def conditions(kinks: list[Kink], draws: Any) -> list[Array]:
            evaluator = Evaluator(JAX, {"param": params, "action": self.model.unflatten(z), "draw": draws})
            return [evaluator.evaluate(guarded(kink.condition), kink.over) for kink in kinks]

        certain, drawn = ([kink for kink in self.kinks if kink.weight.op == op] for op in ("param", "draw"))
        values = conditions(certain, {})
        if drawn:
            values += jax.vmap(lambda draws: conditions(drawn, draws))(params[DRAWS])
        by_kink = dict(zip(certain + drawn, values, strict=True))
        field = jax.grad(lambda own: self.blends.lagrangians(own, z, prices, params).sum())(z)
        return field, jnp.concatenate([jnp.zeros(0), *(jnp.ravel(by_kink[kink]) for kink in self.kinks)])


class _Blender:
    def __init__(self, model: Model, draws: int) -> None:
        self.model, self.draws = model, draws
        self.kinks: list[Kink] = []
        self.room = max(MOST_WEIGHTS, WEIGHTS_PER_ACTION * model.size)
        self.skipped = False

    def constraint(self, constraint: Constraint) -> Constraint:
        def blended(row: Inequality) -> Inequality:
            role = row.holder.role if row.holder else None
            members = role.indices if role and row.holder and row.holder.member is None else ()
            return replace(row, gap=self.term(row.gap, role, members, norms=False))

        return replace(constraint, inequalities=tuple(map(blended, constraint.inequalities)))

    def term(self, root: Term, role: Role | None, members: tuple[Index, ...], norms: bool = True) -> Term:
        """With the kinks blended that the role's own actions can move; with no role, those that any action can."""
        self.role, self.members, self.norms = role, members, norms
        self.times = {str(term.detail): term.detail for term in walk(root) if term.op == "scan"}
        self.mine = {
            action.name
            for action in self.model.actions
            if not role or role.first <= action.owners.flat[0] < role.part.stop
        }
        done: dict[Term, Term] = {}

        def visit(term: Term) -> Term:
            if term not in done:
                settled = term.op in ("fixed", "grad") or not (term.names("action") & self.mine or term.names("past"))
                done[term] = term if settled else self._blended(term.with_args([visit(arg) for arg in term.args]))
            return done[term]

        return visit(rewrite(root, _without_abs))

    def _blended(self, term: Term) -> Term:
        if term.op == "scan":
            self.kinks = [replace(kink, condition=_outside(kink.condition, term)) for kink in self.kinks]
        if term.op not in ROUGH or term.op == "floor":
            return term
        first = term.args[0]
        match term.op:
            case "max" | "min" if not term.shape and first.size <= LONGEST_CHAIN:
                entries = [take(reshape(first, (first.size,)), number(k + 1)) for k in range(first.size)]
                return reduce(lambda a, b: self._blended(make(f"{term.op}imum", a, b)), entries)
            case "max" | "min" if first.shape and first.size <= LARGEST_FAMILY and self._is_one_each(first):
                return self._blended(_own_against_others(term, *self.members))
            case "max" | "min" if not term.shape or term.detail == (len(first.shape) - 1,):
                return self._extreme(term) or term
            case "max" | "min":
                self.skipped = True
            case "where" if not (first.names("action") & self.mine or first.names("past")):
                return term
            case "norm" if self.norms:
                return self._norm(reshape(first, (first.size,))) or term
        if found := sides(term):
            return self._choice(found[0], *(map(finite, found[1:]) if term.op == "where" else found[1:])) or term
        return term

    def _is_one_each(self, vector: Term) -> bool:
        """Whether it has an entry for each member of the family, which no other member moves."""
        if not (self.role and self.members and vector.shape == (self.role.count,)):
            return False
        members = np.arange(self.role.first, self.role.part.stop)
        own = {action.name for action in self.model.actions if np.array_equal(action.owners, members)}
        return all(
            part.detail in own if part.op == "action" else part.op in ELEMENTWISE or part.op == "named"
            for part in walk(vector)
            if part.names("action") & self.mine
        )

    def _choice(self, condition: Term, first: Term, second: Term) -> Term | None:
        weight = self._weight(condition, lambda _: condition, "choice")
        return None if weight is None else weight * first + (ONE - weight) * second

    def _norm(self, vector: Term) -> Term | None:
        def condition(weight: Term) -> Term:
            pushed = weight + vector
            return weight - pushed / make("maximum", ONE, make("norm", pushed))

        weight = self._weight(vector, condition, "norm")
        return None if weight is None else total(weight * vector)

    def _extreme(self, term: Term) -> Term | None:
        """Only entries that reach the extreme may have weight, and only if the weights sum to 1."""
        entries = reshape(term.args[0], (*term.shape, term.args[0].size // term.size))
        last = len(term.shape)
        excess = entries - reshape(term, (*term.shape, 1))

        def condition(weight: Term) -> Term:
            surplus = reshape(total(weight, [last]), (*term.shape, 1)) - ONE
            return surplus - excess if term.op == "max" else surplus + excess

        weight = self._weight(entries, condition, "extreme")
        if weight is None:
            return None
        return total(weight * entries, [last]) + (ONE - total(weight, [last])) * term

    def _weight(self, like: Term, condition: Callable[[Term], Term], kind: Kind) -> Term | None:
        """New unknowns, one for each entry of a term and each member of the role; None where that is too many."""
        needed = {*like.free, *(self.times[name] for name in like.names("past"))}
        over = tuple(sorted({*needed, *self.members}))
        drawn = (self.draws,) if like.names("draw") else ()
        if math.prod((*drawn, *(index.size for index in over), like.size)) > self.room:
            over = tuple(sorted(needed))  # the members then share their weights, which loses some solutions
            self.skipped = True
        shape = (*(index.size for index in over), *like.shape)
        if (like.names("past") and self.draws) or math.prod(drawn + shape) > self.room:
            self.skipped = True
            return None
        self.room -= math.prod(drawn + shape)
        weight = unknown = leaf("draw" if drawn else "param", f"~weight{len(self.kinks)}", shape)
        for index in over:
            weight = take(weight, variable(index) + number(1 - index.first) if index.first != 1 else variable(index))
        self.kinks.append(Kink(unknown, broadcast(condition(weight), like.shape), over, drawn + shape, kind))
        return weight


def _without_abs(term: Term) -> Term | None:
    """max(abs(r)) as the largest of r and −r: one simplex of weights is far easier for Newton than nested ones."""
    if not (term.op == "max" and not term.shape and (sizes := unnamed(term.args[0])).op == "abs"):
        return None
    values = reshape(sizes.args[0], (sizes.size,))
    return make("max", make("concat", values, -values), detail=(0,))


def _own_against_others(extreme: Term, member: Index) -> Term:
    """max(q) as max(q[i], the largest of the others), which takes one weight for each member."""
    (vector,), position = extreme.args, variable(member)
    is_own = make("eq", data(np.arange(1, member.size + 1)), position)
    others = make("where", is_own, number(-math.inf if extreme.op == "max" else math.inf), vector)
    return make(f"{extreme.op}imum", take(vector, position), extreme.with_args([others]))


def _outside(condition: Term, state: Term) -> Term:
    """The condition with a state's window on its own past read from the finished state."""
    symbol = ("past", str(state.detail))

    def replacement(term: Term) -> Term | None:
        if symbol not in term.symbols or term.args:
            return None if symbol in term.symbols else term
        padded = make("concat", broadcast(ONE, term.shape), state)
        return take(padded, variable(state.detail) + data(np.arange(term.shape[0])))

    return rewrite(condition, replacement)


def finite(branch: Term) -> Term:
    """A branch may be undefined where it is not taken, and its weight of 0 would not hide that."""
    risky = any(term.op in ("div", "pow", "log", "sqrt") and term.symbols for term in walk(branch))
    return make("where", make("le", make("abs", branch), number(1e300)), branch, ZERO) if risky else branch
