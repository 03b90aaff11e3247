"""`player` statements: who plays, what each chooses, and from which set."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from gamedsl import limits
from gamedsl.language import expressions
from gamedsl.language.context import Abandoned, Definition, Names, Scope, tabulated
from gamedsl.language.definitions import declared_indices
from gamedsl.language.indexing import bind_loops
from gamedsl.language.operators import common_shape, fitted
from gamedsl.language.syntax import Node
from gamedsl.model.game import Action, Role
from gamedsl.model.terms import ONE, ZERO, Index, Shape, Term, broadcast, leaf, make, number, variable

SETS = "Actions are continuous: write R, R^3, R^(4, 2), [0, 1], [0, 1]^5 or simplex(3)."
BELOW, ABOVE = number(-math.inf), number(math.inf)


@dataclass(frozen=True)
class ActionSet:
    lower: Term = BELOW
    upper: Term = ABOVE
    shape: Shape = ()
    simplex: bool = False


class Cast:
    """The players and their actions. Each is checked when first needed, since sizes come from params."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.indices: dict[str, Index | None] = {}
        self.actions: dict[str, tuple[str, Action]] = {}

    def declare(self, statement: Node) -> None:
        name, _, *actions = statement.children
        self.names.define(Definition("player", name, statement))
        for action in actions:
            with self.names.reporting():
                self._declare_action(statement, action)

    def _declare_action(self, statement: Node, action: Node) -> None:
        target = _target(action)
        name = target.children[0] if target.kind == "subscript" else target
        self.names.define(Definition("action", name, statement, lambda: self._action(statement, action, name.text)))

    def _index(self, statement: Node) -> Index | None:
        name, indices = statement.children[:2]
        if name.text not in self.indices:
            if indices and len(indices.children) > 1:
                raise indices.error("a family has one index", "Number its members from 1 to n.")
            self.indices[name.text] = declared_indices(indices, Scope(self.names))[0][0] if indices else None
        return self.indices[name.text]

    def _action(self, statement: Node, node: Node, name: str) -> Term:
        member, target, (_, _, via, loops) = self._index(statement), _target(node), node.children
        scope = Scope(self.names, {member.name: variable(member)} if member else {})
        indices: tuple[Index, ...] = (member,) if member else ()
        conditions: list[Term] = []
        if loops:
            indices, conditions, scope = bind_loops(loops, scope)
        written = [item.text for item in target.children[1:]]
        if written != [index.name for index in indices]:
            wanted = f"{name}[{', '.join(index.name for index in indices)}]" if indices else name
            remedy = f"Write `{wanted}`, and give a vector's length with its set: `{wanted} in R^3`."
            raise target.error("this action's index does not match its declaration", remedy)
        chosen = _action_set(node, scope)
        shape = (*(index.size for index in indices), *chosen.shape)
        if not 0 < math.prod(shape) <= limits.UNKNOWNS:
            raise node.error(f"an action has from 1 to {limits.UNKNOWNS:,} entries, but this has {math.prod(shape):,}")
        lower, upper = (tabulated(broadcast(end, chosen.shape), indices) for end in (chosen.lower, chosen.upper))
        if lower.free or upper.free:
            raise node.error("bounds on an action with a `for` can use that index alone")
        owners = self._owners(node, member, indices, conditions) if loops else np.arange(member.size if member else 1)
        owners = np.broadcast_to(owners.reshape(shape[: len(indices)] + (1,) * len(chosen.shape)), shape)
        self._check_bounds(node, lower, upper, via)
        action = Action(name, shape, 0, owners, lower, upper, chosen.simplex, via is not None)
        self.actions[name] = (statement.children[0].text, action)
        return leaf("action", name, shape)

    def _owners(self, node: Node, member: Index | None, indices: tuple[Index, ...], filters: list[Term]) -> np.ndarray:
        """For each entry, the one member whose filter lets it through."""
        if any(index.first != 1 for index in indices):
            raise node.children[3].error("a declared range must start at 1", "Write 1..n, and shift the index.")
        owns = reduce(lambda a, b: make("and", a, b), filters, make("eq", ONE, ONE))
        owns = tabulated(self.names.frozen(owns, node, "ownership"), (member, *indices) if member else indices)
        table = self.names.value(owns, node, "ownership").reshape(member.size if member else 1, -1)
        if (wrong := table.sum(axis=0) != 1).any():
            entry = wrong.argmax()
            message = f"entry {entry + 1} of this action has {table[:, entry].sum()} owners"
            raise node.children[3].error(message, "Each entry must pass the filter for exactly one member.")
        return table.argmax(axis=0)

    def _check_bounds(self, node: Node, lower: Term, upper: Term, via: Node | None) -> None:
        low, high = (self.names.value(end, node, "a bound").ravel() for end in (lower, upper))
        if (empty := ~(low <= high) | (low == np.inf) | (high == -np.inf)).any():
            entry = empty.argmax()
            message = f"no number lies between the lower bound {low[entry]:g} and the upper bound {high[entry]:g}"
            raise node.error(message, "Write the lower bound first.")
        if via and via.text != "logits":
            raise via.error(f"cannot learn via `{via.text}`", "Write `via logits`.")
        if via and not np.all(np.isfinite(high - low) & (low < high)):
            raise via.error(
                "logits need an interval with two finite ends, or a simplex", "Write `in [0, 1] via logits`."
            )

    def assemble(self) -> tuple[tuple[Role, ...], tuple[Action, ...]]:
        """Numbers the players, and lays the actions end to end, in the order of the file."""
        declared = sum(len(statement.children[2:]) for statement in self.names.document.of_kind("player"))
        if len(self.actions) < declared:
            raise Abandoned
        roles: dict[str, Role] = {}
        actions: list[Action] = []
        players = entries = 0
        for name, definition in self.names.definitions.items():
            if definition.kind == "player":
                roles[name] = Role(name, players, self._index(definition.statement))
                players += roles[name].count
            elif definition.kind == "action":
                player, action = self.actions[name]
                actions.append(replace(action, offset=entries, owners=action.owners + roles[player].first))
                entries += action.size
            if max(players, entries) > limits.UNKNOWNS:
                raise definition.name.error(
                    f"the game has more than {limits.UNKNOWNS:,} unknowns", "Use smaller sizes."
                )
        return tuple(roles.values()), tuple(actions)


def _target(action: Node) -> Node:
    """The `x` or `q[i]` in a declaration. In `0 <= x <= 1` it stands in the middle."""
    head = action.children[0]
    sides = list(head.children[::2]) if head.kind == "comparison" else [head]
    for target in [sides[1]] if len(sides) == 3 else sides:
        name = target.children[0] if target.kind == "subscript" else target
        if name.kind == "NAME" and len(sides) <= 3:
            return target
    raise head.error("an action needs a name", "Write `x`, `x >= 0` or `x in [0, 1]`.")


def _action_set(action: Node, scope: Scope) -> ActionSet:
    head, within = action.children[:2]
    chosen = set_of(within, scope) if within else ActionSet()
    if head.kind != "comparison":
        return chosen
    if within:
        raise action.error("an action takes bounds or a set, not both", "Write a box: `x in [0, inf]^3`.")
    sides, target = head.children[::2], _target(action)
    ends: dict[str, Term] = {}
    for sign, left, right in zip(head.children[1::2], sides, sides[1:], strict=False):
        end = "upper" if (sign.text == "<=") == (left is target) else "lower"
        if sign.text not in ("<=", ">=") or end in ends:
            raise sign.error("bounds are closed, and one on each side", "Write `x >= 0`, `x <= 1` or `0 <= x <= 1`.")
        ends[end] = expressions.value(right if left is target else left, scope)
    return ActionSet(ends.get("lower", BELOW), ends.get("upper", ABOVE), common_shape(head, list(ends.values())))


def set_of(node: Node, scope: Scope) -> ActionSet:
    match node.kind, node.children:
        case "NAME", _ if node.text in ("R", "ℝ"):
            return ActionSet()
        case "array", (low, high):
            lower, upper = expressions.value(low, scope), expressions.value(high, scope)
            return ActionSet(lower, upper, common_shape(node, [lower, upper]))
        case "call", (name, arguments) if name.text == "simplex" and len(arguments.children) == 1:
            return ActionSet(ZERO, ONE, (_length(arguments.children[0], scope),), simplex=True)
        case (("power" | "raised"), (base, exponent)):
            factor = set_of(base, scope)
            shape = tuple(
                _length(size, scope) for size in (exponent.children if exponent.kind == "tuple" else [exponent])
            )
            if factor.simplex:
                return replace(factor, shape=shape + factor.shape)
            for end in (factor.lower, factor.upper):
                fitted(base, end, shape, "a bound of this box")
            return replace(factor, shape=shape)
    raise node.error("this is not a set of actions", SETS)


def _length(node: Node, scope: Scope) -> int:
    if node.kind in ("keyword", "generator"):
        raise node.error("this is not a set of actions", SETS)
    return scope.names.size(expressions.value(node, scope), node, least=1)
