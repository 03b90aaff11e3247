"""Calls: of the user's functions, of the library, and of the built-ins that look at more than values."""

import inspect
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from gamedsl.errors import listing, suggestion
from gamedsl.language import expressions, indexing
from gamedsl.language.context import Abandoned, Definition, Scope, article, bind_arguments, split_arguments
from gamedsl.language.data_files import load
from gamedsl.language.library import LIBRARY, REDUCERS, Call
from gamedsl.language.syntax import Node
from gamedsl.model.terms import ZERO, Term, broadcast, data, leaf, make, rewrite, take, unnamed

PRODUCTS = ("J", "Jt", "Jo")
signature = cache(inspect.signature)


def call(node: Node, scope: Scope) -> Term:
    name = node.children[0].text
    positional, keywords = split_arguments(node.children[1])
    definition = scope.names.definitions.get(name)
    if scope.in_rule and name in PRODUCTS and name not in scope.local:
        return _product(node, positional, keywords, scope)
    if name in scope.local or (definition and definition.kind != "function"):
        kind = article(definition.kind) if definition and name not in scope.local else "a variable"
        remedy = f"Write `*` to multiply: `{name}*(…)`. Indices go in [ ]."
        if name in LIBRARY:
            remedy += f" To use the built-in `{name}`, rename yours."
        raise node.error(f"`{name}` is {kind}, not a function", remedy)
    if definition:
        return _user_function(node, definition, positional, keywords, scope)
    if name in SPECIAL:
        return SPECIAL[name](node, positional, keywords, scope)
    if name not in LIBRARY:
        raise expressions.unknown_name(node.children[0], scope)
    return _library_function(Call(scope.names, node), positional, keywords, scope)


def _library_function(call: Call, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    if call.name in REDUCERS and len(positional) == 1 and not keywords:
        if positional[0].kind == "generator":
            return indexing.reduce_generator(call, positional[0], scope)
        if (reduced := indexing.reduce_ragged_slice(call, positional[0], scope)) is not None:
            return reduced
    function = LIBRARY[call.name]
    try:
        signature(function).bind(call, *positional, **keywords)
    except TypeError:
        _, *parameters = signature(function).parameters.values()
        usage = ", ".join("…" if each.kind == each.VAR_POSITIONAL else each.name for each in parameters)
        raise call.node.error(f"`{call.name}` cannot take these arguments", f"Write {call.name}({usage}).") from None
    values = [expressions.value(argument, scope) for argument in _spread(positional, call.name)]
    return function(call, *values, **{key: expressions.value(given, scope) for key, given in keywords.items()})


def _spread(arguments: list[Node], function: str) -> list[Node]:
    """`zeros((2, 3))` as NumPy users write it."""
    takes_shape = function in ("zeros", "ones", "reshape") and arguments and arguments[-1].kind == "tuple"
    return [*arguments[:-1], *arguments[-1].children] if takes_shape else arguments


def _all_bound(node: Node, positional: list[Node], keywords: dict[str, Node], names: list[str]) -> list[Node]:
    bound = bind_arguments(node, positional, keywords, names)
    if missing := [name for name in names if name not in bound]:
        function = node.children[0].text
        raise node.error(f"`{function}` also needs {listing(missing)}", f"Write {function}({', '.join(names)}).")
    return [bound[name] for name in names]


def _user_function(
    node: Node, definition: Definition, positional: list[Node], keywords: dict[str, Node], scope: Scope
) -> Term:
    definition.used = True
    if definition.failed:
        raise Abandoned
    name, parameters, body = definition.statement.children
    names = [parameter.text for parameter in parameters.children]
    values = [expressions.anything(argument, scope) for argument in _all_bound(node, positional, keywords, names)]
    key = (name.text, (*values, *scope.conditions))
    if key not in scope.names.calls:
        with scope.names.entering(definition, node):
            inner = replace(scope, local=dict(zip(names, values, strict=True)), in_rule=False)
            scope.names.calls[key] = expressions.anything(body, inner)
    return scope.names.calls[key]


def _product(node: Node, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    (argument,) = _all_bound(node, positional, keywords, ["u"])
    vector = expressions.value(argument, scope)
    if vector.shape != scope.local["g"].shape or vector.free:
        raise argument.error(f"`{node.children[0].text}` needs a joint vector, shaped like `g`")
    return make("product", vector, detail=node.children[0].text)


def _grad(node: Node, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    body, target = [
        expressions.value(part, scope) for part in _all_bound(node, positional, keywords, ["expression", "action"])
    ]
    return _derivative(body, unnamed(target), node, scope)


def _derivative(body: Term, target: Term, node: Node, scope: Scope) -> Term:
    if target.op == "take":
        whole = _derivative(body, target.args[0], node, scope)
        return take(whole, target.args[1], len(body.shape) + target.detail)
    if target.op != "action":
        raise node.error("`grad` differentiates with respect to an action", "Write grad(EXPRESSION, ACTION).")
    name = f"{target.detail}{next(scope.names.serials)}"
    moved = target + leaf("shift", name, target.shape)
    shifted = rewrite(body, lambda part: moved if part == target else part if part.op == "fixed" else None)
    if shifted == body:
        return broadcast(ZERO, body.shape + target.shape)
    return make("grad", shifted, broadcast(ZERO, target.shape), detail=name)


def _multiplier(node: Node, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    (name,) = _all_bound(node, positional, keywords, ["constraint"])
    known = scope.names.multipliers
    if name.text not in known:
        remedy = suggestion(name.text, known, "Name a constraint like this: `constraint cap for all: …`.")
        raise name.error(f"no constraint is named `{name.place.text}`", remedy, lack="name")
    return scope.names.resolve(known[name.text], name)


def _data_folder(node: Node, scope: Scope) -> Path:
    if scope.folder is None:
        function = node.children[0].text
        raise node.error(
            f"`{function}` can be used only in a param", f"Write `param NAME = {function}(…)`, and use NAME here."
        )
    return scope.folder


def _load(node: Node, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    folder = _data_folder(node, scope)
    bound = bind_arguments(node, positional, keywords, ["file", "column"])
    if "file" not in bound or any(argument.kind != "STRING" for argument in bound.values()):
        raise node.error("`load` takes text in double quotes", 'Write load("A.csv") or load("firms.csv", "cost").')
    values = load(folder, bound["file"], bound.get("column"))
    scope.names.reserve(values.size, node)
    return data(values)


def _random_data(node: Node, positional: list[Node], keywords: dict[str, Node], scope: Scope) -> Term:
    _data_folder(node, scope)
    names, function = scope.names, node.children[0].text
    names.draws[scope.param] += 1
    seed = zlib.crc32(f"{scope.param} {names.draws[scope.param]}".encode())  # without a seed, no two calls agree
    if given := bind_arguments(node, [], keywords, ["seed"]).get("seed"):
        seed = names.size(expressions.value(given, scope), given, "a seed") % 2**32
    shape = Call(names, node).shape(tuple(expressions.value(size, scope) for size in positional))
    # Unlike NumPy's newer generators, RandomState promises the same stream in every release.
    generator = np.random.RandomState(seed)
    return data(generator.standard_normal(shape) if function == "randn" else generator.random_sample(shape))


SPECIAL: dict[str, Callable[[Node, list[Node], dict[str, Node], Scope], Term]] = {
    "grad": _grad,
    "multiplier": _multiplier,
    "load": _load,
    "randn": _random_data,
    "rand": _random_data,
}
