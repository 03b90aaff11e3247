"""Finds what is legal but probably unmeant, and the faults that a function has whatever it is called with."""

from collections.abc import Iterator

from gamedsl.errors import Diagnostic
from gamedsl.language import calls, expressions
from gamedsl.language.context import Names, Scope
from gamedsl.language.library import CONSTANTS, LIBRARY
from gamedsl.language.syntax import Node
from gamedsl.model.game import Model
from gamedsl.model.terms import ZERO, Term, broadcast, walk


def check_functions(names: Names) -> None:
    """A function's shapes depend on its arguments, but its names can be checked at once."""
    everywhere = {*names.definitions, *names.reports, *names.multipliers, *CONSTANTS, *LIBRARY, *calls.SPECIAL}
    for definition in names.definitions.values():
        if definition.kind == "function":
            _, parameters, body = definition.statement.children
            bound = {node.children[0].text for node in body.descendants() if node.kind in ("loop", "keyword")}
            known = everywhere | bound | {parameter.text for parameter in parameters.children}
            definition.failed = True
            with names.reporting():
                _check_parameters(parameters)
                for node in body.descendants():
                    if node.kind == "NAME" and node.text not in known:
                        raise expressions.unknown_name(node, Scope(names))
                definition.failed = False


def _check_parameters(parameters: Node) -> None:
    seen = set()
    for parameter in parameters.children:
        if parameter.kind != "NAME" or parameter.text in seen:
            raise parameter.error("a function's arguments are distinct names", "Write `let u(c, k) = …`.")
        seen.add(parameter.text)


def suspects(names: Names, model: Model) -> Iterator[Diagnostic]:
    yield from _unused_names(names)
    if not model.is_conjectural:
        yield from _idle_actions(names, model)


def _unused_names(names: Names) -> Iterator[Diagnostic]:
    # A param may serve only in the definition of another that has been overridden.
    in_params = {
        node.text for statement in names.document.of_kind("param") for node in statement.children[1].descendants()
    }
    for name, definition in names.definitions.items():
        if not definition.used and definition.kind not in ("player", "action") and name not in in_params:
            yield definition.name.warning(f"the {definition.kind} `{name}` is never used", "Use it, or remove it.")


def _idle_actions(names: Names, model: Model) -> Iterator[Diagnostic]:
    """Those that leave their owner's cost as it is. A leader's action may still move the followers."""
    felt: dict[Term, Term] = {}  # each term without what is `fixed` in it
    for term in walk(*model.objectives):
        is_fixed = term.op == "fixed"
        felt[term] = broadcast(ZERO, term.shape) if is_fixed else term.with_args(felt[arg] for arg in term.args)
    objectives = {role.name: felt[objective] for role, objective in zip(model.roles, model.objectives, strict=True)}
    for action in model.actions:
        definition = names.definitions[action.name]
        owner = definition.statement.children[0].text
        if ("action", action.name) not in objectives[owner].symbols and not model.leads[action.part].any():
            kind = "cost" if model.signs[action.owners.flat[0]] > 0 else "payoff"
            message = f"the {kind} of `{owner}` does not depend on its action `{action.name}`"
            yield definition.name.warning(message, f"Every value of `{action.name}` is then as good as any other.")
