"""A game and a rule as a JAX module that runs without gamedsl and takes the same steps.

Where a rule needs only plain derivatives of the costs, the module holds the costs, under the user's own names, and the
rule's own source. Otherwise (conjectures, leaders, constraints, schedules, draws) it holds the traced step.
"""

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gamedsl.compiler.source import spelling
from gamedsl.compiler.source.verbatim import WRITTEN, Text, written_costs
from gamedsl.compiler.source.writer import Writer, tidy
from gamedsl.dynamics import rules, skeleton
from gamedsl.dynamics.calls import learner_for
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.dynamics.rates import with_default_rate
from gamedsl.dynamics.starts import starting_actions
from gamedsl.dynamics.systems import LARGEST_DENSE_BLOCK
from gamedsl.language.check import Checked
from gamedsl.model.evaluate import NUMPY
from gamedsl.model.sums import LARGE_FAMILY
from gamedsl.model.terms import walk

# What the rules' source calls things, and what the module does.
_RENAMED = {
    "point.landscape.coordinates.project": "projected",
    "point.model.owners": "OWNERS",
    "point.model.size": "SIZE",
    "point.model.player_count": "PLAYERS",
    "point.foreseen_costs": "point.costs",
    "PLAYERS_WRITTEN_OUT": str(rules.PLAYERS_WRITTEN_OUT),
}
_MODULE_HAS = {"jax", "jnp", "inverse"}
_POINT_HAS = {"x", "params", "moved", "costs", "g", *skeleton.POINT_METHODS}


def export_module(game: Checked, rule: str = "file", rate: Any = None, seed: int = 0) -> str:
    """The module's source. With no rate, it has the one that `run` would choose from its default start."""
    learner, setting = learner_for(game, rule, rate, seed=seed, draws=True)
    model, coordinates = game.model, learner.coordinates
    start = starting_actions(game, None, None, seed)
    x = coordinates.of(start, model.params, NUMPY)
    setting = with_default_rate(learner, setting, x)
    state, params = _parts(learner.init(x[0])), dict(setting.params)
    arguments = {name: Text("RATES") if np.isnan(value) else value for name, value in setting.arguments.items()}

    writer = Writer()
    rule_source = _rule_source(learner)
    body = _by_rule(writer, learner, rule_source, params) if rule_source else _by_trace(writer, learner, setting, state)
    maps = [
        writer.function("actions_at", "The flat actions at x, the coordinates in which players learn.",
                        lambda x, params: coordinates.actions(x, params, WRITTEN), x=x[0], params=params),
        writer.function("coordinates_of", "The inverse of `actions_at`.", coordinates.of, z=x[0], params=params),
    ]  # fmt: skip
    numbers = {
        "TITLE": str(model.title),
        "RULE": rule,
        "PARAMS": params,
        "RATES": setting.rate,
        "ARGUMENTS": arguments if rule_source else dict(setting.arguments),
        "START": model.unflatten(start[0]),
        "INITIAL": {name: part for name, part in state.items() if name != "x"},
        "SHAPES": Text(repr({str(action.name): tuple(map(int, action.shape)) for action in model.actions})),
        "OWNERS": model.owners,
        "SIZE, PLAYERS": (model.size, model.player_count),
    }
    lines = [_assignment(name, value) for name, value in numbers.items()]
    tail = "\n".join([*lines, *(f"{name} = {tidy(text)}" for text, name in writer.constants.items())])
    functions = [*body, *writer.helpers, *maps, skeleton.LAYOUT, skeleton.INTERFACE]
    called = [text for name, text in spelling.HELPERS.items() if any(f"{name}(" in one for one in (*functions, tail))]
    return "\n\n\n".join([skeleton.HEAD, *functions, *called, tail, skeleton.MAIN]) + "\n"


def _parts(state: State) -> dict[str, Any]:
    return {name: part for name, part in state._asdict().items() if part is not None}


def _assignment(name: str, value: Any) -> str:
    def written(part: Any) -> Any:
        return part if isinstance(part, str) else Text(tidy(spelling.array(part)))

    if isinstance(value, dict) and value:
        entries = [f"    {str(key)!r}: {jax.tree.map(written, part)!r}," for key, part in value.items()]
        return "\n".join([f"{name} = {{", *entries, "}"])
    return f"{name} = {jax.tree.map(written, value)!r}"


def _rule_source(learner: Learner) -> str | None:
    """The source of the rule and of the functions that it calls, if the module's `Point` gives all that they need."""
    model = learner.model
    if not _steps_plainly(learner) or (source := _with_callees(learner.rule.direction)) is None:
        return None
    has_many_players = "shaping" in source and model.player_count > LARGE_FAMILY
    has_large_system = "inverse(" in source and model.size > LARGEST_DENSE_BLOCK
    needs_more = set(re.findall(r"point\.(\w+)", source)) - _POINT_HAS
    return None if has_many_players or has_large_system or needs_more else source


def _steps_plainly(learner: Learner) -> bool:
    """Whether a step is the skeleton's: the projection of x − Γv, for costs that need no derivative of their own."""
    terms = *learner.landscape.functions.cost_terms, *learner.model.objectives
    has_calculus = any(part.op in ("grad", "fixed") for part in walk(*terms))
    is_blocked = learner.rule.mixes and learner.coordinates.is_limited
    has_more_state = learner.rows or learner.scheduled or learner.is_random
    return not (has_calculus or is_blocked or has_more_state or learner.rule.jumps)


def _with_callees(direction: Callable) -> str | None:
    """The source of a function and of all that it calls, unless one of them is not defined at the top of rules.py."""
    functions, sources = [direction], []
    for function in functions:
        if getattr(function, "__module__", None) != rules.__name__ or function.__name__ not in vars(rules):
            return None
        sources.append(source := _bare_source(function))
        names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        callees = [vars(rules)[name] for name in sorted(names & vars(rules).keys() - _MODULE_HAS)]
        functions += [callee for callee in callees if callee not in functions]
    return "\n\n\n".join(sources)


def _bare_source(function: Callable) -> str:
    """Without annotations, and in the module's words."""
    tree = ast.parse(inspect.getsource(function))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    source = ast.unparse(tree)
    for old, new in _RENAMED.items():
        source = source.replace(old, new)
    return source


def _by_rule(writer: Writer, learner: Learner, source: str, params: dict) -> list[str]:
    def costs(own: dict, others: dict, params: dict) -> Any:
        return written_costs(learner.landscape.functions, own, others, params)

    x = np.zeros(learner.model.size)
    actions, remembers = learner.model.unflatten(x), learner.rule.memory is not None
    methods = [text for name, text in skeleton.POINT_METHODS.items() if re.search(rf"point\.{name}\b", source)]
    advance = skeleton.ADVANCE.format(
        rule=learner.rule.direction.__name__,
        result="v, memory" if remembers else "v",
        memory='state["memory"], ' * remembers,
        remembered=', "memory": memory' * remembers,
    )
    summary = "What each player minimises, when it plays its part of `own` and the rest play theirs of `others`."
    return [
        writer.function("costs", summary, costs, own=actions, others=actions, params=params),
        source,
        advance,
        "\n".join([skeleton.POINT, *methods]),
        *[skeleton.INVERSE] * ("inverse(" in source),
        writer.function("projected", "The nearest feasible point.", learner.coordinates.project, x=x, params=params),
    ]


def _by_trace(writer: Writer, learner: Learner, setting: Setting, state: dict) -> list[str]:
    def advance(state: dict, params: dict, rates: Any, arguments: dict) -> dict:
        return _parts(learner.step(State(**state), setting._replace(params=params, rate=rates, arguments=arguments)))

    examples = {"params": dict(setting.params), "rates": setting.rate, "arguments": dict(setting.arguments)}
    summary = "One step of the rule, with its derivatives written out. An `alpha` that is NaN stands for the rate."
    return [writer.function("advance", summary, advance, state=state, **examples)]
