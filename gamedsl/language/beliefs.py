"""The statements about how players reason: conjectures, leaders, and the user's own learning rules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.errors import counted, listing, suggestion
from gamedsl.language import expressions
from gamedsl.language.context import Abandoned, Scope, bind_arguments, described, require_only, split_arguments
from gamedsl.language.operators import fitted
from gamedsl.language.roster import INDIVIDUAL, Mention, Roster
from gamedsl.language.syntax import Node
from gamedsl.model.game import Conjecture, UserRule
from gamedsl.model.terms import Term, broadcast, leaf, reshape

KINDS: dict[Any, list[str]] = {
    "static": [],
    "implicit": ["eta"],
    "gradient": ["alpha"],
    "fast": ["alpha", "direction"],
    "slope": ["slope"],
    "response": ["response"],
    "consistent": [],
}


def conjectures(roster: Roster, statements: list[Node]) -> tuple[Conjecture, ...]:
    """One for each pair of a believing and an opposing role or member, the most specific last."""
    pairs: dict[tuple[Any, ...], tuple[Mention, Mention, Node]] = {}
    for statement in statements:
        with roster.names.reporting():
            for believer, opponent in _pairs(roster, statement):
                if earlier := pairs.get((believer.target, opponent.target)):
                    line = earlier[2].place.line
                    message = f"`{believer.label}` already has an equally specific conjecture, on line {line}"
                    raise believer.node.error(message, "Keep one, or narrow one with `about`.")
                pairs[believer.target, opponent.target] = believer, opponent, statement
                if len(pairs) > limits.CONJECTURE_PAIRS:
                    message = f"the conjectures concern more than {limits.CONJECTURE_PAIRS:,} pairs of named players"
                    raise statement.error(message, "Write alike players as a family, which counts as one.")
        if len(pairs) > limits.CONJECTURE_PAIRS:
            raise Abandoned
    found = []
    ordered = sorted(pairs.values(), key=lambda pair: (pair[0].rank, pair[1].rank))
    last = {(_scopes(believer)[0], _scopes(opponent)[0]): at for at, (believer, opponent, _) in enumerate(ordered)}
    for at, (believer, opponent, statement) in enumerate(ordered):
        if all(last.get(covering, at) <= at for covering in product(_scopes(believer), _scopes(opponent))):
            with roster.names.reporting():
                found.append(_conjecture(roster, believer, opponent, statement.children[2]))
    return tuple(found)


def _scopes(mention: Mention) -> list[tuple[str, int | None]]:
    """Whom a later statement must name to override this mention: the same players, or their whole family."""
    return [(mention.who.role.name, member) for member in (mention.who.member, None)]


def _pairs(roster: Roster, statement: Node) -> Iterator[tuple[Mention, Mention]]:
    believers, opponents, kind = statement.children
    _kind(kind)
    for believer in roster.mentions(believers):
        for opponent in roster.mentions(opponents) if opponents else roster.everyone(statement):
            if len(believer.who.players) == 1 and np.array_equal(believer.who.players, opponent.who.players):
                if believer.rank == opponent.rank == INDIVIDUAL:
                    raise opponent.node.error("a player holds no conjecture about itself", "Name an opponent.")
                continue
            if believer.index_name and believer.index_name == opponent.index_name:
                raise opponent.node.error(
                    f"`{opponent.index_name}` already stands for the believer", "Use another index."
                )
            if opponent.who.index:
                index = roster.names.index(opponent.index_name or "j", 1, opponent.who.role.count)
                opponent = replace(opponent, who=replace(opponent.who, index=index))
            yield believer, opponent


def _kind(node: Node) -> Any:
    name = node.children[0] if node.kind == "call" else node
    if name.text not in KINDS:
        raise name.error("this is not a kind of conjecture", suggestion(name.text, KINDS, f"Use {listing(KINDS)}."))
    return name.text


def _conjecture(roster: Roster, believer: Mention, opponent: Mention, node: Node) -> Conjecture:
    kind = _kind(node)
    given = bind_arguments(node, *split_arguments(node.children[1]), KINDS[kind]) if node.kind == "call" else {}
    if kind in ("slope", "response") and not given:
        raise node.error(f"`{kind}` needs an expression", f"Write {kind}(EXPRESSION).")
    if len(given) > 1:
        raise node.error("`fast` takes a step size or a direction, not both")
    scope = opponent.bind(believer.bind(Scope(roster.names)))
    arguments = {}
    for name, argument in given.items():
        term = expressions.value(argument, scope)
        require_only(term, argument, f"`{name}`", "param", *(() if name in ("alpha", "eta") else ("action", "draw")))
        arguments[name] = _shaped(roster, believer, opponent, name, term, argument)
    return Conjecture(believer.who, opponent.who, kind, arguments)


def _shaped(roster: Roster, believer: Mention, opponent: Mention, name: str, term: Term, node: Node) -> Term:
    if name in ("alpha", "eta"):
        return fitted(node, term, (), f"`{name}`")
    own, theirs = (np.unique(roster.sizes[mention.who.players]).tolist() for mention in (believer, opponent))
    if len(theirs) > 1 or (name == "slope" and len(own) > 1):
        remedy = "State it member by member, as in `conjecture firm[1] about firm[2]: …`."
        raise node.error(f"one {name} cannot fit members whose actions differ in size", remedy)
    if name == "slope":
        wanted = (theirs[0], own[0])
        if not term.shape and own == theirs:
            return term
        if term.shape == wanted or (1 in wanted and term.shape == (max(wanted),)):
            return reshape(term, wanted)
        message = f"the slope of `{opponent.label}` against `{believer.label}` must be {described(wanted)}"
        raise node.error(f"{message}, but this is {described(term.shape)}", "Its rows are the opponent's entries.")
    if name == "direction" and not term.shape:
        return broadcast(term, (theirs[0],))
    if term.size != theirs[0]:
        count = counted(theirs[0], "number")
        message = f"`{opponent.label}` chooses {count}, but this is {described(term.shape)}"
        raise node.error(message, "Name the opponent with `about`, and give one entry for each of its numbers.")
    return reshape(term, (term.size,))


def leading_entries(roster: Roster, statements: list[Node]) -> np.ndarray:
    leads = np.zeros(len(roster.owners), bool)
    for node in (node for statement in statements for node in statement.children[0].children):
        with roster.names.reporting():
            definition = node.children and roster.names.definitions.get(node.children[0].text)
            if definition and definition.kind == "action":
                _mark_action(roster, node, leads)
            else:
                for mention in roster.mention(node):
                    leads |= np.isin(roster.owners, mention.who.players)
    if statements and leads.all():
        raise statements[-1].error("every action moves first, so nothing is left to follow", "Remove a leader.")
    return leads


def _mark_action(roster: Roster, node: Node, leads: np.ndarray) -> None:
    name, position = node.children
    action = roster.action(name)
    entries = np.arange(action.offset, action.offset + action.size).reshape(action.shape)
    if position and not roster.is_index(position, roster.role_of(action)):
        subscript = expressions.value(Node("subscript", node.place, (name, position)), Scope(roster.names))
        entries = entries[roster.names.whole_numbers(subscript.args[1], position, "an index") - 1]
    leads[entries] = True


def user_rule(roster: Roster, statement: Node) -> UserRule:
    _, parameters, body = statement.children
    positional, keywords = split_arguments(parameters) if parameters else ([], {})
    for parameter in positional:
        if parameter.kind != "NAME":
            raise parameter.error("a rule's arguments are names", "Write `rule mine(alpha, k = 1) = …`.")
    size = len(roster.owners)
    defaults: dict[str, Term | None] = {parameter.text: None for parameter in positional}
    for name, node in keywords.items():
        default = defaults[name] = fitted(node, expressions.value(node, Scope(roster.names)), (), "a default")
        require_only(default, node, "a default", "param")
    if {"g", "chi"} & set(defaults):
        raise parameters.error("`g` and `chi` are given to every rule", "Name the arguments otherwise.")
    local = {name: leaf("input", name) for name in defaults} | {
        name: leaf("input", name, (size,)) for name in ("g", "chi")
    }
    term = expressions.value(body, Scope(roster.names, local, in_rule=True))
    require_only(term, body, "a rule", "param", "input", "action")
    if term.shape != (size,):
        raise body.error(f"a rule must give a joint vector like `g`, but this is {described(term.shape)}")
    return UserRule(defaults, term)
