"""How the players of a large game reach one another, read from its terms.

A sum over each player's own opponents takes one pass over the game for each player, unless structure says otherwise:
players who meet only through a few aggregates need a pass for each aggregate, and neighbours one for each colour.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.lower import Functions, Params
from gamedsl.model.evaluate import NUMPY, Array, Evaluator
from gamedsl.model.game import Model, Role
from gamedsl.model.terms import Term, deep_recursion, is_condition, leaf, rewrite, variable, walk

MOST_AGGREGATES = 64
MOST_NEIGHBOURS = 16


def has_fixed(model: Model) -> bool:
    gaps = [row.gap for constraint in model.constraints for row in constraint.inequalities]
    return any(term.op == "fixed" for term in walk(*model.objectives, *gaps))


class Given(Functions):
    """The game with the actions inside `fixed` read from the params, so that no player hopes to move them."""

    def params_at(self, z: Array, params: Params) -> Params:
        return {**params, **{f"~given {name}": values for name, values in self.model.unflatten(z).items()}}

    def _seen_by(self, role: Role, term: Term) -> Term:
        def given(part: Term) -> Term | None:
            return leaf("param", f"~given {part.detail}", part.shape) if part.op == "action" else None

        return super()._seen_by(role, rewrite(term, lambda part: rewrite(part, given) if part.op == "fixed" else None))


class Aggregated(Functions):
    """The game with a shift, read from the params, added to each small term that all members of a family share."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.shifts: dict[Term, Term] = {}
        self.direct = False  # whether some player sees another's action outside the aggregates

    @cached_property
    def is_complete(self) -> bool:
        """Whether players meet through a few aggregates and in no other way."""
        _ = self.cost_terms, self.faced_rows  # making the terms finds the aggregates
        return not self.direct and 0 < self.size <= min(MOST_AGGREGATES, self.model.player_count // 2)

    @property
    def size(self) -> int:
        return sum(term.size for term in self.shifts)

    def aggregates(self, z: Array, params: Params) -> Array:
        return jnp.concatenate([part.ravel() for part in self.values([(term, ()) for term in self.shifts], z, params)])

    def shifted(self, params: Params, shift: Array) -> Params:
        ends = np.cumsum([term.size for term in self.shifts])
        pairs = zip(self.shifts.values(), ends, strict=True)
        return {**params, **{term.detail: shift[end - term.size : end].reshape(term.shape) for term, end in pairs}}

    def _seen_by(self, role: Role, term: Term) -> Term:
        def shifted(part: Term) -> Term | None:
            if not part.names("action") or is_condition(part) or self._is_own_row(part, role):
                return part
            inputs = {kind for kind, _ in part.symbols}
            if not part.free and part.size <= MOST_AGGREGATES and inputs <= {"action", "param"}:
                return part + self.shifts.setdefault(part, leaf("param", f"~shift {len(self.shifts)}", part.shape))
            self.direct |= part.op == "action"
            return None

        return rewrite(super()._seen_by(role, term), shifted)

    def _is_own_row(self, term: Term, role: Role) -> bool:
        if not (_is_row(term) and role.index and term.args[1] == variable(role.index)):
            return False
        owners = _row_owners(self.model, term)
        return owners is not None and np.array_equal(owners, np.arange(role.first, role.part.stop))


def colours(functions: Functions) -> np.ndarray:
    """A colour for each player, such that no j both affects one player and reacts to another of the same colour."""
    count = functions.model.player_count
    edges = None if functions.rows else _dependences(functions.model, functions.cost_terms)
    if edges is None:
        return np.arange(count)
    watchers, watched = defaultdict(list), defaultdict(list)
    for player, other in edges.tolist():
        watchers[other].append(player)
        watched[player].append(other)
    if max(map(len, watchers.values()), default=0) > MOST_NEIGHBOURS:
        return np.arange(count)
    chosen = [-1] * count
    for player in range(count):
        taken = {chosen[far] for links in (watchers, watched) for near in links[player] for far in links[near]}
        chosen[player] = next(colour for colour in range(count) if colour not in taken)
    return np.array(chosen)


def _dependences(model: Model, costs: Sequence[Term]) -> np.ndarray | None:
    """The pairs (i, j) for which f_i depends on j's action, if each player has only a few known neighbours."""
    pairs = [np.zeros((0, 2), int)]
    for role, cost in zip(model.roles, costs, strict=True):
        with deep_recursion():
            for term, live in _uses(cost, np.ones(role.count, bool), role, set()):
                owners = _row_owners(model, term) if _is_row(term) else None
                if owners is None or not _is_known(term.args[1], role) or len(pairs) > MOST_NEIGHBOURS * len(costs):
                    return None
                rows = np.clip(np.rint(_by_member(term.args[1], role)).astype(int) - 1, 0, len(owners) - 1)
                pairs.append(np.column_stack([role.first + np.arange(role.count), owners[rows]])[live])
    edges = np.unique(np.concatenate(pairs), axis=0)
    return edges[edges[:, 0] != edges[:, 1]]


def _uses(term: Term, live: np.ndarray, role: Role, seen: set[tuple[Term, bytes]]) -> Iterator[tuple[Term, np.ndarray]]:
    """Each use of an action in a term, with the members for which its branch is taken."""
    if not term.names("action") or is_condition(term) or (term, mark := live.tobytes()) in seen:
        return
    seen.add((term, mark))
    if term.op == "action" or _is_row(term):
        yield term, live
    elif term.op == "where" and _is_known(term.args[0], role):
        taken = _by_member(term.args[0], role).astype(bool)
        yield from _uses(term.args[1], live & taken, role, seen)
        yield from _uses(term.args[2], live & ~taken, role, seen)
    else:
        for arg in term.args:
            yield from _uses(arg, live, role, seen)


def _is_row(term: Term) -> bool:
    return term.op == "take" and term.args[0].op == "action" and term.detail == 0


def _is_known(term: Term, role: Role) -> bool:
    return not term.symbols and not term.shape and set(term.free) <= set(role.indices)


def _by_member(term: Term, role: Role) -> np.ndarray:
    return np.reshape(Evaluator(NUMPY, {}).evaluate(term, role.indices), -1)


def _row_owners(model: Model, row: Term) -> np.ndarray | None:
    """The owner of each row of the action from which a row is taken, unless some row has several."""
    owners = next(action.owners for action in model.actions if action.name == row.args[0].detail)
    rows = owners.reshape(len(owners), -1)
    return rows[:, 0] if np.all(rows == rows[:, :1]) else None
