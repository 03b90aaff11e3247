"""Subscripts, ranges, and the loops of comprehensions and generators."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from gamedsl.errors import shortened
from gamedsl.language import expressions
from gamedsl.language.context import Scope, described, is_whole, require_only, require_room, tabulated
from gamedsl.language.library import Call, reduction
from gamedsl.language.syntax import Node
from gamedsl.model.sums import LARGE_FAMILY, separated_sum
from gamedsl.model.terms import ONE, ZERO, Index, Term, broadcast, data, make, number, reshape, rewrite, take, variable

NEUTRAL = {"sum": ZERO, "mean": ZERO, "prod": ONE, "min": number(math.inf), "max": number(-math.inf)}


@dataclass(frozen=True)
class Ends:
    """The ends of a range, which may move with the indices around it."""

    first: Term
    last: Term
    lengths: np.ndarray
    least: int
    most: int

    @classmethod
    def of(cls, node: Node, scope: Scope) -> "Ends":
        names, what = scope.names, "the end of a range"
        first, last = [names.frozen(expressions.value(end, scope), end, what) for end in node.children]
        if first.shape or last.shape:
            raise node.error(f"{what} must be a scalar, but this is {described(first.shape or last.shape)}")
        lows, highs = names.whole_numbers(first, node, what), names.whole_numbers(last, node, what)
        lengths = np.maximum(names.whole_numbers(last - first, node, what) + 1, 0)
        least, most = (int(lows.min()), int(highs.max())) if lengths.size else (1, 0)
        require_room(most - least + 1, node)
        return cls(first, last, lengths, least, max(most, least - 1))

    @property
    def is_ragged(self) -> bool:
        return len(np.unique(self.lengths)) > 1

    def loop(self, name: str, scope: Scope) -> tuple[Index, list[Term]]:
        """An index over every value that the range can take, and the conditions under which it takes one."""
        index = scope.names.index(name, self.least, self.most - self.least + 1)
        conditions = []
        if self.first.free:
            conditions.append(make("le", self.first, variable(index)))
        if self.last.free:
            conditions.append(make("le", variable(index), self.last))
        return index, conditions


def span(node: Node, scope: Scope) -> Term:
    ends = Ends.of(node, scope)
    if ends.is_ragged:
        remedy = "Reduce it with a generator, as in sum(x[j] for j in 1..i)."
        raise node.error("the length of this range changes with an index, but an array has one length", remedy)
    scope.names.reserve(ends.most - ends.least + 1, node)
    steps = np.arange(ends.lengths.max(initial=0))
    return ends.first + data(steps) if ends.first.free else data(ends.least + steps)


def subscript(node: Node, scope: Scope) -> Term:
    base, *items = node.children
    if scope.past and base.kind == "NAME" and base.text == scope.state and base.text not in scope.local:
        if items[0].kind == "whole":
            raise node.error(f"`{base.text}` can use only its earlier entries")
        times = expressions.value(items[0], scope)
        return _taken(scope.past(items[0], times, scope), node, items[1:], scope, len(times.shape))
    return _taken(expressions.value(base, scope), node, items, scope)


def _taken(array: Term, node: Node, items: list[Node], scope: Scope, axis: int = 0) -> Term:
    name = shortened(node.children[0].place.text)
    if items and not array.shape:
        raise node.error(f"`{name}` is a scalar, so it takes no index", "Write `*` to multiply.")
    if axis + len(items) > len(array.shape):
        raise node.error(f"`{name}` is {described(array.shape)}, so it takes at most {len(array.shape)}")
    for item in items:
        if item.kind == "whole":
            axis += 1
            continue
        chosen = _positions(expressions.value(item, scope), item, scope, name, array.shape[axis])
        array, axis = take(array, chosen, axis), axis + len(chosen.shape)
    return array


def _positions(term: Term, node: Node, scope: Scope, name: str, length: int) -> Term:
    require_only(term, node, "an index", "param", "draw")
    if term.names("draw"):
        extremes = _extremes(term, node, scope)
    else:
        term = extremes = scope.names.frozen(term, node, "an index")
    values = scope.names.value(extremes, node, "an index")
    wrong = scope.counts(~is_whole(values), extremes)
    if wrong.any():
        raise node.error(f"an index must be a whole number, but this is {values[wrong][0]:g}")
    outside = scope.counts((values < 0.5) | (values > length + 0.5), extremes)
    if outside.any() or (length == 0 and values.size):
        first = tuple(map(int, np.argwhere(outside)[0])) if outside.any() else (0,) * values.ndim
        when = ", ".join(f"{index.name} = {index.first + at}" for index, at in zip(extremes.free, first, strict=False))
        remedy = f"Indices start at 1, and `{name}` has {length} along this axis."
        message = f"index {values[first]:g} is out of range"
        raise node.error(f"{message} when {when}" if when else message, remedy)
    return term


def _extremes(positions: Term, node: Node, scope: Scope) -> Term:
    """Random positions at the lowest and the highest draw."""

    def at(draw: float) -> Term:
        fixed = rewrite(positions, lambda part: broadcast(number(draw), part.shape) if part.op == "draw" else None)
        return reshape(scope.names.frozen(fixed, node, "an index"), (positions.size,))

    return make("concat", at(0.0), at(1 - 1e-12))


def bind_loops(loops: Node, scope: Scope) -> tuple[tuple[Index, ...], list[Term], Scope]:
    """The indices of some `for` clauses, the conditions of their filters, and the scope inside them."""
    indices: list[Index] = []
    conditions: list[Term] = []
    for clause in loops.children:
        if clause.kind == "filter":
            added = [expressions.condition(clause.children[0], scope)]
            if added[0].shape:
                raise clause.error(f"a filter must be one condition, but this is {described(added[0].shape)}")
        else:
            name, values = clause.children
            while values.kind == "group":
                values = values.children[0]
            if values.kind == "range":
                index, added = Ends.of(values, scope).loop(name.text, scope)
                scope = scope.binding(name.text, variable(index))
            else:
                array, added = expressions.value(values, scope), []
                if not array.shape:
                    raise values.error("a loop needs a range or an array, but this is a scalar", "Write 1..n.")
                index = scope.names.index(name.text, 1, array.shape[0])
                scope = scope.binding(name.text, take(array, variable(index)))
            indices.append(index)
        conditions += added
        scope = reduce(Scope.given, added, scope)
    return tuple(indices), conditions, scope


def comprehension(node: Node, scope: Scope) -> Term:
    indices, conditions, inner = bind_loops(node.children[1], scope)
    body = expressions.value(node.children[0], inner)
    entries = reshape(tabulated(body, indices), (math.prod(index.size for index in indices), *body.shape))
    if not conditions:
        return entries
    keep = tabulated(scope.names.frozen(_all_of(conditions), node, "the length of an array"), indices)
    if keep.free:
        remedy = "Reduce it at once, as in sum(x[j] for j in 1..n if j != i)."
        raise node.error("which entries this array has changes with an index", remedy)
    return take(entries, data(1 + np.flatnonzero(scope.names.value(keep, node, ""))))


def reduce_generator(call: Call, generator: Node, scope: Scope) -> Term:
    indices, conditions, inner = bind_loops(generator.children[1], scope)
    return _reduced(call, expressions.value(generator.children[0], inner), indices, conditions)


def reduce_ragged_slice(call: Call, argument: Node, scope: Scope) -> Term | None:
    """`sum(x[1..i])`, whose argument alone would be no array. None if the argument is not of this kind."""
    for at, item in enumerate(argument.children if argument.kind == "subscript" else ()):
        if at and item.kind == "range" and (ends := Ends.of(item, scope)).is_ragged:
            index, conditions = ends.loop("s", scope)
            inner = reduce(Scope.given, conditions, scope.binding("", variable(index)))
            children = (*argument.children[:at], Node("NAME", item.place), *argument.children[at + 1 :])
            entry = subscript(Node("subscript", argument.place, children), inner)
            return _reduced(call, reduction(call, entry), (index,), conditions)
    return None


def _reduced(call: Call, body: Term, indices: tuple[Index, ...], conditions: list[Term]) -> Term:
    count = number(math.prod(index.size for index in indices))
    if conditions:
        body = make("where", _all_of(conditions), body, NEUTRAL[call.name])
        count = _summed(make("where", _all_of(conditions), ONE, ZERO), indices)
    if call.name not in ("sum", "prod") and not all(index.size for index in indices):
        raise call.node.error(f"`{call.name}` of nothing has no value", "The range is empty.")
    if call.name in ("sum", "mean"):
        return _summed(body, indices) if call.name == "sum" else _summed(body, indices) / count
    return make(call.name, tabulated(body, indices), detail=tuple(range(len(indices))))


def _summed(body: Term, indices: tuple[Index, ...]) -> Term:
    for index in reversed(indices):
        has_pairs = index.size > LARGE_FAMILY and any(
            other.size > LARGE_FAMILY for other in body.free if other != index
        )
        body = separated_sum(body, index) if has_pairs else make("sum", tabulated(body, (index,)), detail=(0,))
    return body


def _all_of(conditions: list[Term]) -> Term:
    return reduce(lambda a, b: make("and", a, b), conditions)
