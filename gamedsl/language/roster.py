"""Statements about some of the players: whom they mean, and the one value that each player gets from them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gamedsl.errors import listing, suggestion
from gamedsl.language import expressions
from gamedsl.language.context import Names, Scope, article, require_only
from gamedsl.language.operators import fitted
from gamedsl.language.syntax import Node
from gamedsl.model.game import Action, Role, Who
from gamedsl.model.roll import rolled
from gamedsl.model.sums import LARGE_FAMILY
from gamedsl.model.terms import ONE, Term, data, leaf, make, number, take, variable

EVERYONE, FAMILY, INDIVIDUAL = range(3)


@dataclass(frozen=True)
class Mention:
    """One role or member as a statement names it."""

    who: Who
    rank: int  # how specific the statement is
    node: Node
    index_name: str = ""

    @property
    def target(self) -> tuple[str, int | None, int]:
        return self.who.role.name, self.who.member, self.rank

    @property
    def label(self) -> str:
        return self.who.role.name if self.who.member is None else f"{self.who.role.name}[{self.who.member + 1}]"

    def bind(self, scope: Scope) -> Scope:
        return scope.binding(self.index_name, variable(self.who.index)) if self.index_name and self.who.index else scope


@dataclass(frozen=True)
class Roster:
    names: Names
    roles: tuple[Role, ...]
    actions: tuple[Action, ...]

    @cached_property
    def by_name(self) -> dict[str, Role]:
        return {role.name: role for role in self.roles}

    @cached_property
    def actions_by_name(self) -> dict[str, Action]:
        return {action.name: action for action in self.actions}

    @cached_property
    def owners(self) -> np.ndarray:
        """For each unknown, the player who chooses it."""
        return np.concatenate([action.owners.ravel() for action in self.actions])

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many numbers each player chooses."""
        return np.bincount(self.owners, minlength=self.roles[-1].part.stop)

    def mentions(self, players: Node) -> list[Mention]:
        return [mention for node in players.children for mention in self.mention(node)]

    def everyone(self, node: Node) -> list[Mention]:
        return [Mention(Who(role, index=role.index), EVERYONE, node) for role in self.roles]

    def mention(self, node: Node) -> list[Mention]:
        if node.kind == "everyone":
            return self.everyone(node)
        name, position = node.children
        role = self._role(name)
        if position is None:
            return [Mention(Who(role, index=role.index), FAMILY if role.index else INDIVIDUAL, node)]
        if role.index is None:
            raise node.error(f"`{role.name}` is one player, not a family", "Remove the index.")
        if self.is_index(position, role):
            return [Mention(Who(role, index=role.index), FAMILY, node, position.text)]
        member = self.names.size(
            expressions.value(position, Scope(self.names)), position, "a member's number", -math.inf
        )
        if not 1 <= member <= role.count:
            raise position.error(
                f"`{role.name}` has no member {member}", f"Indices start at 1, and it has {role.count}."
            )
        return [Mention(Who(role, member - 1), INDIVIDUAL, node)]

    def is_index(self, position: Node, role: Role) -> bool:
        """In `firm[n]` a param picks one member. Any other bare name runs over them all."""
        definition = self.names.definitions.get(position.text)
        is_declared = role.index is not None and position.text == role.index.name
        return position.kind == "NAME" and (is_declared or not definition or definition.kind not in ("param", "let"))

    def _role(self, name: Node) -> Role:
        if name.text in self.by_name:
            return self.by_name[name.text]
        self.names.abandon_if_unread(name)
        remedy = suggestion(name.text, self.by_name, f"The players are {listing(self.by_name)}.")
        if other := self.names.definitions.get(name.text):
            raise name.error(f"`{name.text}` is {article(other.kind)}, not a player", remedy)
        raise name.error(f"no player is named `{name.text}`", remedy, lack="name")

    def action(self, name: Node) -> Action:
        if name.text in self.actions_by_name:
            return self.actions_by_name[name.text]
        self.names.abandon_if_unread(name)
        known = self.actions_by_name
        remedy = suggestion(name.text, known, f"The actions are {listing(known)}.")
        raise name.error(f"no action is named `{name.text or name.place.text}`", remedy, lack="name")

    def role_of(self, action: Action) -> Role:
        return next(role for role in self.roles if action.owners.flat[0] < role.part.stop)

    def per_player(
        self, statements: Sequence[Node], what: str, read: Callable[[Node, Scope], Term]
    ) -> tuple[tuple[Term, ...], list[tuple[Mention, Node]]]:
        """A term for each role, NaN where no statement applies; and the statements, the most specific last."""
        claims = self._claims(statements, what)
        exceptions: dict[str, list[int]] = defaultdict(list)
        for mention, _ in claims:
            if mention.who.member is not None:
                exceptions[mention.who.role.name].append(mention.who.member)
        general = {role.name: number(math.nan) for role in self.roles}
        own: dict[str, dict[int, Term]] = defaultdict(dict)
        for mention, statement in claims:
            role, member, scope = mention.who.role, mention.who.member, mention.bind(Scope(self.names))
            with self.names.reporting():
                if member is not None:
                    own[role.name][member] = read(statement, scope)
                    continue
                if members := exceptions[role.name]:  # for these it does not count, so its indices may be out of range
                    scope = scope.given(make("not", _is_among(role, members)))
                general[role.name] = read(statement, scope)
        return tuple(self._joined(role, general[role.name], own[role.name]) for role in self.roles), claims

    def _claims(self, statements: Sequence[Node], what: str) -> list[tuple[Mention, Node]]:
        claims: dict[tuple[str, int | None, int], tuple[Mention, Node]] = {}
        for statement in statements:
            with self.names.reporting():
                for mention in self.mentions(statement.children[0]):
                    if mention.target in claims:
                        line = claims[mention.target][1].place.line
                        raise mention.node.error(f"`{mention.label}` already has {what}, on line {line}", "Keep one.")
                    claims[mention.target] = mention, statement
        return sorted(claims.values(), key=lambda claim: claim[0].rank)

    def _joined(self, role: Role, general: Term, own: dict[int, Term]) -> Term:
        """One term for a family in which some members have their own. Many alike ones are rolled into one."""
        if role.index and len(own) > LARGE_FAMILY:
            stand_in = next(iter(own.values()))
            terms = [own.get(member, stand_in) for member in range(role.count)]
            if (alike := rolled(terms, role.index, partial(self.names.index, "j", 1))) is not None:
                return alike if len(own) == role.count else make("where", _is_among(role, list(own)), alike, general)
        for member, term in own.items():
            general = make("where", _is_among(role, [member]), term, general)
        return general


def _is_among(role: Role, members: list[int]) -> Term:
    """The condition that a family's index is one of these members, who are counted from 0."""
    assert role.index
    if len(members) == 1:
        return make("eq", variable(role.index), number(members[0] + 1))
    return make("eq", take(data(np.isin(np.arange(role.count), members)), variable(role.index)), ONE)


def objective(statement: Node, scope: Scope) -> Term:
    node = statement.children[1]
    term = expressions.value(node, scope)
    require_only(term, node, article(statement.kind), "param", "action", "draw")
    return fitted(node, term, (), article(statement.kind))


def rate(statement: Node, scope: Scope) -> Term:
    node = statement.children[1]
    term = expressions.value(
        node, scope if "step" in scope.names.definitions else scope.binding("step", leaf("input", "step"))
    )
    require_only(term, node, "a rate", "param", "input")
    if not term.names("input"):
        values = scope.names.value(term, node, "a rate")
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise node.error("a rate must be a finite number, and not negative")
    return fitted(node, term, (), "a rate")
