"""`start` and `search` statements: where to begin, and where to look."""

from dataclasses import replace

import numpy as np

from gamedsl.language import expressions
from gamedsl.language.context import Scope, tabulated
from gamedsl.language.definitions import distribution
from gamedsl.language.operators import fitted
from gamedsl.language.players import set_of
from gamedsl.language.roster import Roster
from gamedsl.language.syntax import Node
from gamedsl.model.game import Action, Distribution
from gamedsl.model.terms import Index, Term, broadcast, variable

SIMPLEX_SLACK = 1e-6


def with_hints(roster: Roster, statements: list[Node]) -> tuple[Action, ...]:
    actions = dict(roster.actions_by_name)
    seen: dict[tuple[str, str], Node] = {}
    for statement in statements:
        with roster.names.reporting():
            target, node = statement.children
            action = actions[roster.action(target.children[0] if target.children else target).name]
            word = "search" if statement.kind == "search" else "start"
            if earlier := seen.get((word, action.name)):
                raise target.error(f"`{action.name}` already has a `{word}`, on line {earlier.place.line}", "Keep one.")
            seen[word, action.name] = statement
            actions[action.name] = _hinted(_Target(roster, action, target), statement.kind, node)
    return tuple(actions.values())


class _Target:
    """An action as a whole, or entry by entry as in `start q[i] = 1/i`."""

    def __init__(self, roster: Roster, action: Action, node: Node) -> None:
        self.action, self.scope = action, Scope(roster.names)
        self.indices: tuple[Index, ...] = ()
        if position := node.children[1]:
            if not action.shape or not roster.is_index(position, roster.role_of(action)):
                remedy = f"Write it for `{action.name}`, with an array where the entries differ."
                raise node.error("this statement takes a whole action", remedy)
            self.indices = (roster.names.index(position.text, 1, action.shape[0]),)
            self.scope = self.scope.binding(position.text, variable(self.indices[0]))

    def spread(self, term: Term, node: Node, what: str) -> Term:
        entry = fitted(node, term, self.action.shape[len(self.indices) :], f"{what} for `{self.action.name}`")
        whole = tabulated(entry, self.indices)
        self.scope.names.value(whole, node, what)
        return whole


def _hinted(target: _Target, kind: str, node: Node) -> Action:
    action, names = target.action, target.scope.names
    lower, upper = (names.value(end, node, "") for end in (action.lower, action.upper))
    if kind == "search":
        box = set_of(node, target.scope)
        ends = (target.spread(box.lower, node, "a bound"), target.spread(box.upper, node, "a bound"))
        low, high = (names.value(end, node, "") for end in ends)
        if not np.all(np.maximum(low, lower) <= np.minimum(high, upper)) or np.any((low == np.inf) | (high == -np.inf)):
            raise node.error(f"no value of `{action.name}` lies here", "Write the lower end first, within its bounds.")
        return replace(action, search=ends)
    if kind == "random_start":
        law = distribution(node, target.scope)
        target.spread(broadcast(law.arguments[0], law.shape), node, "a start")
        first, second = (target.spread(argument, node, "a start") for argument in law.arguments)
        return replace(action, start=Distribution(law.kind, (first, second), action.shape))
    start = target.spread(expressions.value(node, target.scope), node, "a start")
    if fault := infeasibility(action, names.value(start, node, ""), lower, upper):
        raise node.error(f"this start for `{action.name}` {fault}")
    return replace(action, start=start)


def infeasibility(action: Action, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> str:
    """Why the action cannot take these values, or nothing if it can. Leading batch axes are allowed."""
    if not np.isfinite(values).all():
        return "is not finite"
    if np.any((values < lower) | (values > upper)):
        return "lies outside its bounds"
    if action.simplex and np.any(np.abs(values.sum(axis=-1) - 1) > SIMPLEX_SLACK):
        return "does not sum to 1"
    return ""
