"""Rolls up what was written out many times over, so that it compiles as quickly as a family does.

Each scalar operation of a program takes milliseconds to compile, and one array operation can stand for hundreds.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from gamedsl.model.game import Model, Role
from gamedsl.model.sums import LARGE_FAMILY
from gamedsl.model.terms import (
    Index,
    Term,
    data,
    deep_recursion,
    leaf,
    make,
    number,
    reshape,
    rewrite,
    substitute,
    table,
    take,
    total,
    unnamed,
    variable,
)

MOST_FORMS = 8
JOINT_ACTION = "~all"


class Unlike(Exception):
    """The terms have too many different forms."""


def as_family(model: Model) -> Model | None:
    """Many players with one number each, as one family with the same z and the same costs. It has no constraints."""
    count = len(model.roles)
    if (
        count <= LARGE_FAMILY
        or not np.array_equal(model.owners, np.arange(count))
        or any(a.shape for a in model.actions)
    ):
        return None
    index, joint = Index.fresh(count), leaf("action", JOINT_ACTION, (count,))
    entries = {leaf("action", action.name): take(joint, number(k + 1)) for k, action in enumerate(model.actions)}
    lower, upper, costs = (
        make("concat", *(reshape(term, (1,)) for term in terms))
        for terms in ([a.lower for a in model.actions], [a.upper for a in model.actions], model.objectives)
    )
    if (cost := rolled([entry.args[0] for entry in rewrite(costs, entries.get).args], index)) is None:
        return None
    action = replace(model.actions[0], name=JOINT_ACTION, shape=(count,), owners=model.owners, lower=lower, upper=upper)
    changes = {"roles": (Role(JOINT_ACTION, 0, index),), "actions": (action,), "objectives": (cost,)}
    return replace(model, **changes, constraints=(), conjectures=(), reports={})  # type: ignore[arg-type]


def rolled(terms: Sequence[Term], index: Index, new_index: Callable[[int], Index] = Index.fresh) -> Term | None:
    """One term that equals the k-th of these at the k-th value of the index; None if they are not alike.

    `new_index` gives the index of each long sum. Fresh ones differ from call to call, and so does the term's digest.
    """
    try:
        with deep_recursion():
            return _Roller(index).of(tuple(map(_Sums(new_index).rolled, terms)))
    except Unlike:
        return None


class _Roller:
    def __init__(self, index: Index) -> None:
        self.index, self.done = index, dict[tuple[Term, ...], Term]()
        self.position = variable(index) if index.first == 1 else variable(index) - number(index.first - 1)

    def of(self, terms: tuple[Term, ...]) -> Term:
        terms = tuple(map(unnamed, terms))
        if terms not in self.done:
            self.done[terms] = terms[0] if len(set(terms)) == 1 else self._by_forms(terms)
        return self.done[terms]

    def _by_forms(self, terms: tuple[Term, ...]) -> Term:
        """A choice between the forms. Where a form does not apply, its first term stands in."""
        forms = [_form(term) for term in terms]
        if len(kinds := list(dict.fromkeys(forms))) > MOST_FORMS or len({term.shape for term in terms}) > 1:
            raise Unlike
        result = None
        for kind in kinds:
            applies, first = [form == kind for form in forms], terms[forms.index(kind)]
            alike = self._alike([term if is_it else first for term, is_it in zip(terms, applies, strict=True)])
            result = (
                alike if result is None else make("where", make("eq", self._picked(applies), number(1)), alike, result)
            )
        assert result is not None
        return result

    def _alike(self, terms: list[Term]) -> Term:
        first = terms[0]
        if len(set(terms)) == 1:
            return first
        if first.op in ("number", "data"):
            return self._picked([term.detail for term in terms])
        if first.op == "table":
            bodies = (substitute(term.args[0], term.detail, variable(first.detail)) for term in terms)
            return table(self.of(tuple(bodies)), first.detail)
        return first.with_args(map(self.of, zip(*(term.args for term in terms), strict=True)))

    def _picked(self, values: Sequence) -> Term:
        array = np.array(values, float)
        is_position = np.array_equal(array, np.arange(1, len(array) + 1))
        return self.position if is_position else take(data(array), self.position)


def _form(term: Term) -> tuple:
    """Terms of one form differ in their numbers, or in their arguments."""
    if term.op in ("number", "data"):
        return "data", term.shape
    if not term.args or term.op in ("scan", "grad"):
        return (term,)
    detail = (term.detail.first, term.detail.size) if term.op == "table" else term.detail
    exponent = unnamed(term.args[1]) if term.op == "pow" and unnamed(term.args[1]).op == "number" else None
    return term.op, detail, exponent, tuple(arg.shape for arg in term.args)


class _Sums:
    """Turns long chains of additions into sums over an index."""

    def __init__(self, new_index: Callable[[int], Index]) -> None:
        self.new_index = new_index
        self.done: dict[Term, Term] = {}

    def rolled(self, term: Term) -> Term:
        if term not in self.done:
            self.done[term] = self._chain(term) or term.with_args(map(self.rolled, term.args))
        return self.done[term]

    def _chain(self, term: Term) -> Term | None:
        by_form: dict[tuple, list[Term]] = {}
        parts = list(_summands(term)) if term.op in ("add", "sub") and not term.shape and not term.free else []
        if len(parts) <= LARGE_FAMILY:
            return None
        for is_negated, part in parts:
            by_form.setdefault((is_negated, _form(unnamed(part))), []).append(self.rolled(part))
        sums = [(is_negated, self._summed(group)) for (is_negated, _), group in by_form.items()]
        return reduce(Term.__add__, (-part if is_negated else part for is_negated, part in sums))

    def _summed(self, terms: list[Term]) -> Term:
        if len(terms) <= LARGE_FAMILY:
            return reduce(Term.__add__, terms)
        index = self.new_index(len(terms))
        return total(table(_Roller(index).of(tuple(terms)), index))


def _summands(term: Term) -> list[tuple[bool, Term]]:
    """Whether each is subtracted, from left to right."""
    parts = []
    while term.op in ("add", "sub"):
        parts.append((term.op == "sub", term.args[1]))
        term = term.args[0]
    return [(False, term), *reversed(parts)]
