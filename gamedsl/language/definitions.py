"""The statements that name a value: params, lets, states over time and random variables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gamedsl import limits
from gamedsl.errors import GameError, listing
from gamedsl.language import expressions
from gamedsl.language.context import (
    Names,
    Scope,
    bind_arguments,
    described,
    require_only,
    require_room,
    split_arguments,
    tabulated,
)
from gamedsl.language.indexing import Ends
from gamedsl.language.library import Call
from gamedsl.language.operators import common_shape
from gamedsl.language.parse import parse_expression
from gamedsl.language.syntax import Node
from gamedsl.model.game import Distribution
from gamedsl.model.terms import ONE, Index, Shape, Term, broadcast, data, leaf, make, number, rewrite, take, variable

LAWS = {"normal": ["mean", "sd"], "uniform": ["lo", "hi"], "choice": ["range"]}


def param(names: Names, statement: Node, overrides: Mapping[str, Any], followers: dict[str, Term]) -> Term:
    name, node = statement.children[0].text, statement.children[1]
    given, folder = overrides.get(name), names.document.folder
    if isinstance(given, str):
        node, folder = parse_expression(given, f"--set {name}"), Path()
    if name in overrides and not isinstance(given, str):
        values = numbers_from(given, f"the param `{name}`")
    else:
        term = expressions.value(node, Scope(names, folder=folder, param=name))
        names.reserve(0 if term.op == "data" else term.size, node)
        values = np.asarray(names.value(term, node, "a param"), float)
        if term.symbols:
            followers[name] = term
    if np.isnan(values).any():
        raise node.error(f"the param `{name}` is not a number")
    values.flags.writeable = False
    names.params[name] = values
    return leaf("param", name, values.shape)


def numbers_from(given: Any, what: str) -> np.ndarray:
    try:
        if given is not None and not np.iscomplexobj(given):
            return np.array(given, float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise GameError(f"{what} must be a real number or an array of them, not {type(given).__name__}")


def declared_indices(indices: Node, scope: Scope) -> tuple[tuple[Index, ...], Scope]:
    """The indices in `firm[i in 1..n]`, and the scope in which they are known."""
    declared = []
    for binding in indices.children:
        name, span = binding.children
        if span.kind != "range":
            raise span.error("a range is needed here", f"Write `{name.text} in 1..n`.")
        ends = Ends.of(span, scope)
        if ends.least != 1 or ends.first.free or ends.last.free:
            raise span.error(
                "a declared range must start at 1, and end at one number", "Write 1..n, and shift the index."
            )
        if ends.most < 1:
            raise span.error("this range is empty", "Its end must be at least 1.")
        declared.append(scope.names.index(name.text, 1, ends.most))
        scope = scope.binding(name.text, variable(declared[-1]))
    return tuple(declared), scope


def let(names: Names, statement: Node) -> Term:
    name, indices, body = statement.children
    if indices is None:
        return make("named", expressions.anything(body, Scope(names)), detail=name.text)
    declared, scope = declared_indices(indices, Scope(names))
    return make("named", _State(name, declared, scope).array(body), detail=name.text)


class _State:
    """An array declared entry by entry, which may use its earlier entries along its first index."""

    def __init__(self, name: Node, indices: tuple[Index, ...], scope: Scope) -> None:
        self.name, self.time, self.others = name, indices[0], indices[1:]
        self.scope = replace(scope, state=name.text, past=self._earlier)
        self.shape: Shape | None = None
        self.lags: dict[Term, Term] = {}
        self.memory = 0

    def array(self, body: Node) -> Term:
        """A first reading skips the branches that use the array itself, and so learns the shape of an entry."""
        try:
            entry = self._entry(body)
        except expressions.UnknownShape:
            remedy = f"Give its first entry: `START if {self.time.name} == 1 else …`."
            raise self.name.error(f"`{self.name.text}` has no entry that does not use another", remedy) from None
        if not self.memory:
            return tabulated(entry, (self.time,))
        if self.time.size > limits.HORIZON:
            raise self.name.error(f"a state can have {limits.HORIZON:,} entries, but this has {self.time.size:,}")
        self.shape = entry.shape
        if (entry := self._entry(body)).shape != self.shape:
            self.shape = common_shape(body, [entry, leaf("input", "", self.shape)])
            entry = broadcast(self._entry(body), self.shape)
        if not entry.names("past"):
            return tabulated(entry, (self.time,))
        window = leaf("past", str(self.time), (self.memory, *self.shape))
        reads = {read: take(window, number(self.memory + 1) - lag) for read, lag in self.lags.items()}
        return make("scan", rewrite(entry, reads.get), detail=self.time)

    def _entry(self, body: Node) -> Term:
        self.scope.names.calls.clear()
        return tabulated(expressions.value(body, self.scope), self.others)

    def _earlier(self, node: Node, times: Term, scope: Scope) -> Term:
        names, name = scope.names, self.name.text
        lag = names.frozen(variable(self.time) - times, node, "an index")
        lags = names.whole_numbers(lag, node, "an index")
        if scope.counts(lags < 1, lag).any():
            raise node.error(f"`{name}` can use only its earlier entries", f"Write {name}[{self.time.name} - 1].")
        if scope.counts(names.whole_numbers(times, node, "an index") < 1, times).any():
            remedy = f"Indices start at 1. Give the first entries: `START if {self.time.name} == 1 else …`."
            raise node.error(f"this reaches before the first entry of `{name}`", remedy)
        self.memory = max(self.memory, 1, min(int(lags.max(initial=1)), self.time.size))
        if self.shape is None:
            raise expressions.UnknownShape
        if lags.size and np.ptp(lags, axis=tuple(range(len(lag.free)))).max() == 0:
            lag = data(lags[(0,) * len(lag.free)])
        read = take(leaf("past", str(self.time), (1, *self.shape)), lag)
        self.lags[read] = lag
        return read


def distribution(node: Node, scope: Scope) -> Distribution:
    kind = node.children[0].text if node.kind == "call" else node.text
    if kind not in LAWS or node.kind != "call":
        usage = "Write normal(mean, sd), uniform(lo, hi) or choice(1..N, size = 64)."
        raise node.error("this is not a distribution", f"{usage} Make others from these, as in exp(shock).")
    bound = bind_arguments(node, *split_arguments(node.children[1]), [*LAWS[kind], "size"])
    if missing := [name for name in LAWS[kind] if name not in bound]:
        raise node.error(f"`{kind}` also needs {listing(missing)}")
    names = scope.names
    size = bound.get("size")
    sizes = () if size is None else size.children if size.kind == "tuple" else (size,)
    shape = Call(names, node).shape(tuple(expressions.value(length, scope) for length in sizes))
    if kind == "choice":
        if bound["range"].kind != "range" or (ends := Ends.of(bound["range"], scope)).most < ends.least:
            raise node.error("`choice` draws from a range that is not empty", "Write choice(1..N, size = 64).")
        return Distribution("choice", (number(ends.least), number(ends.most)), shape)
    first, second = [expressions.value(bound[name], scope) for name in LAWS[kind]]
    common_shape(node, [first, second])
    spread = second if kind == "normal" else second - first
    require_only(first, node, "a distribution", "param")
    if not np.all(np.isfinite(names.value(first + spread, node, "a distribution"))):
        raise node.error(f"the arguments of `{kind}` must be finite")
    if np.any(names.value(spread, node, "a distribution") < 0):
        raise node.error("the sd is negative" if kind == "normal" else "`hi` is below `lo`")
    shape = common_shape(node, [first, second, leaf("input", "", shape)])
    require_room(int(np.prod(shape)), node)
    if 0 in shape:
        raise node.error(f"this draws {described(shape)}, which is nothing")
    return Distribution("normal" if kind == "normal" else "uniform", (first, second), shape)


def random_variable(names: Names, statement: Node, laws: dict[str, Distribution]) -> Term:
    """The variable in terms of a standard draw: normal for `normal`, and otherwise uniform on [0, 1)."""
    name = statement.children[0].text
    law = laws[name] = distribution(statement.children[1], Scope(names))
    (first, second), draw = law.arguments, leaf("draw", name, law.shape)
    if law.kind == "choice":
        return make("named", first + make("floor", (second - first + ONE) * draw), detail=name)
    return make("named", first + (second if law.kind == "normal" else second - first) * draw, detail=name)
