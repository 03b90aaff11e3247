"""Values that come from outside a game's file: options on the command line, arguments in Python, lines in the REPL."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gamedsl.errors import GameError, listing, suggestion
from gamedsl.language import expressions
from gamedsl.language.check import Checked
from gamedsl.language.context import Abandoned, Scope, described, require_room, split_arguments
from gamedsl.language.definitions import numbers_from
from gamedsl.language.hints import infeasibility
from gamedsl.language.parse import parse_expression
from gamedsl.language.syntax import Node
from gamedsl.model.terms import Term, deep_recursion


def assignments(options: Iterable[str], flag: str) -> dict[str, str]:
    """Options of the form NAME=EXPR, by name."""
    found: dict[str, str] = {}
    for option in options:
        name, equals, text = (part.strip() for part in option.partition("="))
        if not (name and equals and text):
            raise GameError(f"`{flag} {option}` is not of the form NAME=VALUE", remedy=f"Write, say, `{flag} x=2`.")
        if name in found:
            raise GameError(f"`{flag}` gives `{name}` twice")
        found[name] = text
    return found


def _term(game: Checked, node: Node) -> Term:
    game.names.operations = 0
    try:
        with deep_recursion(), np.errstate(all="ignore"):
            term = expressions.value(node, Scope(game.names, folder=Path()))
    except Abandoned:
        raise GameError.gather(game.names.diagnostics) from None
    require_room(term.room, node)
    return term


def expression(game: Checked, text: str, label: str = "<input>") -> Term:
    """An expression in the game's names."""
    return _term(game, parse_expression(text, label))


def numbers(game: Checked, given: Any, label: str) -> np.ndarray:
    """A number, an array, or the text of an expression in the params."""
    if not isinstance(given, str):
        return numbers_from(given, label)
    node = parse_expression(given, label)
    return np.array(game.names.value(_term(game, node), node, "this value"), float)


def rule_call(game: Checked, text: str) -> tuple[str, list[float], dict[str, float]]:
    """The name and the arguments in `sos` or `lola(alpha=0.3)`."""
    node = parse_expression(text, "--rule")
    if node.kind == "NAME":
        return node.text, [], {}
    if node.kind != "call":
        raise node.error("a rule is a name or a call", "Write `sos`, or `lola(alpha=0.3)`.")

    def scalar(argument: Node) -> float:
        values = game.names.value(_term(game, argument), argument, "a rule's argument")
        if values.ndim or not np.isfinite(values):
            raise argument.error("a rule's argument must be one finite number")
        return float(values)

    positional, keywords = split_arguments(node.children[1])
    return node.children[0].text, [*map(scalar, positional)], {name: scalar(given) for name, given in keywords.items()}


def action_values(game: Checked, given: Mapping[str, Any], label: str, batched: bool = False) -> dict[str, np.ndarray]:
    """Feasible values for some of the actions. With `batched`, each may have one leading axis more."""
    actions = {action.name: action for action in game.model.actions}
    lower, upper = (game.model.unflatten(bound) for bound in game.model.bounds())
    found = {}
    for name, value in given.items():
        if name not in actions:
            remedy = suggestion(str(name), actions, f"The actions are {listing(actions)}.")
            raise GameError(f"{label} names `{name}`, which is not an action", remedy=remedy)
        values, shape = numbers(game, value, f"{label} {name}"), actions[name].shape
        rows = values.shape[:1] if batched and values.ndim == len(shape) + 1 else ()
        try:
            found[name] = np.broadcast_to(values, rows + shape)
        except ValueError:
            raise GameError(f"`{name}` is {described(shape)}, but {label} gives {described(values.shape)}") from None
        if fault := infeasibility(actions[name], found[name], lower[name], upper[name]):
            raise GameError(f"the value that {label} gives `{name}` {fault}")
    return found
