"""Rewrites a term as one player sees it: its own actions become `own` symbols, and the others' stay as they are.

An `own` symbol is shaped like its action, and each entry is what that entry's owner would play if it deviated alone.
So one evaluation gives every player's cost under its own unilateral deviation, and one gradient gives them all.
"""

from collections.abc import Sequence

import numpy as np

from gamedsl.model.game import Action, Role
from gamedsl.model.sums import LARGE_FAMILY, separated_sum
from gamedsl.model.terms import (
    ELEMENTWISE,
    ONE,
    Index,
    Term,
    broadcast,
    data,
    deep_recursion,
    leaf,
    make,
    number,
    rewrite,
    substitute,
    take,
    total,
    variable,
    walk,
)


def deviated(term: Term, role: Role, actions: Sequence[Action]) -> Term:
    """The term for each member of the role (its index is free) when that member alone plays `own`."""
    mine = {action.name: action for action in actions if role.first <= action.owners.flat[0] < role.part.stop}
    view = _View(role, mine)
    by_rows = all(is_member_first(action, role) for action in mine.values())
    with deep_recursion():
        return (_LargeFamilyView(role, mine) if role.count > LARGE_FAMILY and by_rows else view).of(term)


def is_member_first(action: Action, role: Role) -> bool:
    rows = action.owners.reshape(action.shape[0] if action.shape else 1, -1)
    return len(rows) == role.count and bool(np.all(np.arange(role.first, role.part.stop) == rows.T))


class _View:
    """The plain form: each member has its own copy of the action, with its own entries replaced."""

    def __init__(self, role: Role, mine: dict[str, Action]) -> None:
        self.role, self.mine = role, mine
        self.symbols = {("action", name) for name in mine}
        self.done: dict[Term, Term] = {}

    def moves(self, term: Term) -> bool:
        return term.op != "fixed" and not self.symbols.isdisjoint(term.symbols)

    def of(self, term: Term) -> Term:
        if not self.moves(term):
            return term
        if term not in self.done:
            self.done[term] = self.replaced(term)
        return self.done[term]

    def replaced(self, term: Term) -> Term:
        if term.op != "action":
            return term.with_args([self.of(arg) for arg in term.args])
        own = leaf("own", term.detail, term.shape)
        if self.role.index is None:
            return own
        members = data(self.mine[term.detail].owners - self.role.first + 1)
        return make("where", make("eq", members, variable(self.role.index)), own, term)


class _LargeFamilyView(_View):
    """Makes no copies where it can help it: `sum(q)` becomes `sum(q) + (own[i] - q[i])`, with the sum shared."""

    def __init__(self, role: Role, mine: dict[str, Action]) -> None:
        super().__init__(role, mine)
        assert role.index
        self.member = variable(role.index)
        self.rows: dict[tuple[Term, Term], Term] = {}
        self.pushed: dict[Term, Term] = {}

    def replaced(self, term: Term) -> Term:
        simpler = self._pushed(term)
        if simpler != term:
            return self.of(simpler)
        if self._is_row(term):
            array, position = term.args
            own = take(leaf("own", array.detail, array.shape), position)
            return own if position == self.member else make("where", make("eq", position, self.member), own, term)
        if term.op == "sum" and term.args[0].op == "table" and self._is_rowwise(term.args[0]):
            mine = substitute(term.args[0].args[0], term.args[0].detail, self.member)
            return term + total(self.of(mine) - mine, [axis - 1 for axis in term.detail if axis])
        return super().replaced(term)

    def _is_row(self, term: Term) -> bool:
        return term.op == "take" and term.args[0].op == "action" and term.detail == 0 and not term.args[1].shape

    def _is_rowwise(self, array: Term) -> bool:
        """Whether entry j of a table depends on the family's actions through member j's alone."""
        index = array.detail
        if (index.first, index.size) != (1, self.role.count):
            return False
        rest = rewrite(
            array.args[0],
            lambda part: (
                broadcast(ONE, part.shape)
                if part.op == "fixed" or (self._is_row(part) and part.args[1] == variable(index))
                else None
            ),
        )
        return not any(part.op == "action" and self.moves(part) for part in walk(rest))

    def _pushed(self, term: Term) -> Term:
        """The same value, with indexing pushed down to the actions and sums over members written with an index."""
        if not self.moves(term):
            return term
        if term not in self.pushed:
            # Indexing goes first, so that `(G @ x)[i]` is one row's sum and not an entry of n sums.
            is_indexed = term.op == "take" and term.detail == 0 and not term.args[1].shape
            if is_indexed and (row := self._row(*term.args)) != term:
                result = self._pushed(row)
            else:
                result = self._by_members(term.with_args([self._pushed(arg) for arg in term.args]))
            self.pushed[term] = self.pushed[result] = result
        return self.pushed[term]

    def _by_members(self, term: Term) -> Term:
        if term.op == "take" and term.detail == 0 and not term.args[1].shape:
            return self._row(*term.args)
        if not term.args or not any(self.role.count in arg.shape for arg in term.args):
            return term
        array, index = term.args[0], Index.fresh(self.role.count)
        at = variable(index)
        match term.op:
            case "sum" if 0 in term.detail and array.shape[0] == index.size:
                return separated_sum(total(self._row(array, at), [axis - 1 for axis in term.detail if axis]), index)
            case "matmul" if term.args[1].shape[0] == index.size and 1 in (len(array.shape), len(term.args[1].shape)):
                return separated_sum(self._entry(array, at, len(array.shape) - 1) * self._row(term.args[1], at), index)
            case "norm":
                return make("sqrt", self._by_members(total(array * array)))
            case "softmax" | "logsumexp" if len(array.shape) == 1:
                peak = make("fixed", make("max", array, detail=(0,)))
                weights = make("exp", array - peak)
                whole = self._by_members(total(weights))
                return weights / whole if term.op == "softmax" else peak + make("log", whole)
        return term

    def _entry(self, array: Term, position: Term, axis: int) -> Term:
        return take(array, position, axis) if axis else self._row(array, position)

    def _row(self, array: Term, position: Term) -> Term:
        if (array, position) not in self.rows:
            self.rows[array, position] = self._new_row(array, position)
        return self.rows[array, position]

    def _new_row(self, array: Term, position: Term) -> Term:
        if not self.moves(array):
            return take(array, position)
        if array.op in ELEMENTWISE:
            return make(array.op, *[self._operand_row(arg, array, position) for arg in array.args])
        match array.op, array.args:
            case "named", (body,):
                return self._row(body, position)
            case "table", (body,):
                offset = array.detail.first - 1
                return substitute(body, array.detail, position + number(offset) if offset else position)
            case "take", (source, chosen) if array.detail > 0:
                return self._entry(self._row(source, position), chosen, array.detail - 1)
            case "take", (source, chosen) if len(chosen.shape) == 1:
                return self._row(source, take(chosen, position))
            case "sum", (source,) if 0 not in array.detail:
                return total(self._row(source, position), [axis - 1 for axis in array.detail])
            case "matmul", (left, right) if len(left.shape) == 2:
                return self._by_members(make("matmul", self._row(left, position), right))
            case "concat", (head, *tail) if len(tail) < LARGE_FAMILY and all(piece.size for piece in array.args):
                if not tail:
                    return self._row(head, position)
                length = number(head.shape[0])
                later = self._row(make("concat", *tail), position - length)
                return make("where", make("le", position, length), self._row(head, position), later)
        return take(array, position)

    def _operand_row(self, operand: Term, result: Term, position: Term) -> Term:
        if len(operand.shape) < len(result.shape):
            return operand
        return self._row(operand, position if operand.shape[0] == result.shape[0] else ONE)
