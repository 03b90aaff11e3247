"""Finds what is legal but probably unmeant, and the faults that a function has whatever it is called with."""

from collections import defaultdict
from collections.abc import Iterator

from gamedsl.errors import Diagnostic
from gamedsl.language import calls, expressions
from gamedsl.language.context import Names, Scope
from gamedsl.language.library import CONSTANTS, LIBRARY
from gamedsl.language.syntax import Node
from gamedsl.model.deviate import deviated
from gamedsl.model.game import Model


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
    # A param may serve only in the definition of another that has been overridden.
    in_params = {
        node.text for statement in names.document.of_kind("param") for node in statement.children[1].descendants()
    }
    for name, definition in names.definitions.items():
        if not definition.used and definition.kind not in ("player", "action") and name not in in_params:
            yield definition.name.warning(f"the {definition.kind} `{name}` is never used", "Use it, or remove it.")
    chosen_by = defaultdict(list)
    for action in model.actions:
        chosen_by[names.definitions[action.name].statement.children[0].text].append(action)
    for role, objective in zip(model.roles, model.objectives, strict=True):
        felt = deviated(objective, role, chosen_by[role.name]).names("own")
        kind = "cost" if model.signs[role.first] > 0 else "payoff"
        for action in chosen_by[role.name]:
            if not (action.name in felt or model.leads[action.part].any() or model.is_conjectural):
                message = f"the {kind} of `{role.name}` does not depend on its action `{action.name}`"
                yield names.definitions[action.name].name.warning(
                    message, f"Every value of `{action.name}` is then as good as any other."
                )
