"""What `show` prints: the game's statements, its first-order conditions and their Jacobian."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy

from gamedsl.errors import printable
from gamedsl.language.check import Checked
from gamedsl.language.context import described
from gamedsl.language.syntax import Node
from gamedsl.model.game import Action, Model, Role
from gamedsl.model.terms import deep_recursion
from gamedsl.notation.entries import Entries, NoFormula, derivative, element, fixed, index_symbol
from gamedsl.notation.names import symbol, words
from gamedsl.notation.sympy_printing import latex, text
from gamedsl.notation.typeset import Typesetter

STATEMENTS = {
    "Params": ("param",),
    "Random variables": ("random",),
    "Players": ("player", "leader"),
    "Definitions": ("let", "function"),
    "Objectives": ("cost", "payoff"),
    "Constraints": ("constraint",),
    "Conjectures": ("conjecture",),
}
LISTED_UNKNOWNS = 8
LONGEST_PARAM = 200
SHORT_ROW = 80
MOST_CONDITIONS = 50
MOST_JACOBIAN_ENTRIES = 100
MOST_JACOBIAN_OPERATIONS = 100  # in one entry; nobody reads more


@dataclass(frozen=True)
class Line:
    text: str
    latex: str

    @classmethod
    def saying(cls, sentence: str) -> "Line":
        return cls(sentence, words(sentence))


@dataclass(frozen=True)
class Section:
    title: str
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Unknown:
    """One entry of an action, or a typical one with free indices."""

    action: Action
    at: tuple[sympy.Expr, ...]

    @property
    def entry(self) -> sympy.Expr:
        return element(self.action.name, self.at)

    @property
    def lengths(self) -> dict[sympy.Expr, int]:
        return dict(zip(self.at, self.action.shape, strict=True))


def describe(game: Checked, derivatives: bool = True) -> list[Section]:
    typesetter = Typesetter(game.names.definitions)
    with deep_recursion():
        sections = [
            Section(title, tuple(_statement(game, node, typesetter) for node in game.document.of_kind(*kinds)))
            for title, kinds in STATEMENTS.items()
        ]
        sections += _Calculus(game).sections() if derivatives else []
    return [section for section in sections if section.lines]


def as_latex(sections: list[Section], title: str = "") -> str:
    """One `aligned` block, for any maths environment with amsmath and amssymb."""
    rows = [words(printable(title))] if title else []
    for section in sections:
        rows += [words(section.title + ":"), *(rf"\quad {line.latex}" for line in section.lines)]
    return "\\begin{aligned}\n" + " \\\\\n".join(f"& {row}" for row in rows) + "\n\\end{aligned}"


def _statement(game: Checked, node: Node, typesetter: Typesetter) -> Line:
    name = node.children[0].text if node.kind == "param" else ""
    if name and (name in game.overrides or len(node.place.text) > LONGEST_PARAM):
        values = game.model.params[name]
        shown = np.array2string(values, separator=", ", formatter={"float": "{:.15g}".format}).replace("\n", "")
        if values.size > LISTED_UNKNOWNS:
            return Line(
                f"param {name} = {described(values.shape)}", f"{symbol(name)} = {words(described(values.shape))}"
            )
        return Line(f"param {name} = {shown}", f"{symbol(name)} = {words(shown)}")
    lines = node.place.text.splitlines()
    return Line(printable(" ".join(line.strip() for line in lines)), typesetter.of(node))


class _Calculus:
    """Small games are written entry by entry; families and large actions by one typical entry."""

    def __init__(self, game: Checked) -> None:
        self.model: Model = game.model
        self.bounds = self.model.bounds()
        params = self.model.params
        self.tables = {name: params[name] for name in self.model.structural if params[name].ndim}  # such as owners
        self.taken = set(game.names.definitions)
        self.foresees = self.model.is_conjectural or bool(self.model.leads.any())
        has_families = any(role.index for role in self.model.roles)
        owned_by_data = any(
            action.children[3] for player in game.document.of_kind("player") for action in player.children[2:]
        )
        self.listed = self.model.size <= LISTED_UNKNOWNS and (owned_by_data or not has_families)

    def sections(self) -> list[Section]:
        everything, columns = self._unknowns("iab"), self._unknowns("jcd")[:MOST_CONDITIONS]
        rows = everything[:MOST_CONDITIONS]
        gradients = [self._gradient(unknown) for unknown in rows]
        conditions = [self._condition(unknown, gradient) for unknown, gradient in zip(rows, gradients, strict=True)]
        shown = list(zip(rows, gradients, strict=True))[: max(1, MOST_JACOBIAN_ENTRIES // len(columns))]
        jacobian = [line for row, gradient in shown for line in self._jacobian_row(row, gradient, columns)]
        if left_out := len(everything) - len(rows):
            conditions.append(Line.saying(f"and {left_out:,} more"))
        if left_out := len(everything) ** 2 - len(shown) * len(columns):
            jacobian.append(Line.saying(f"and {left_out:,} more entries"))
        return [
            Section("First-order conditions", (*map(Line.saying, self._notes()), *conditions)),
            Section("Jacobian", tuple(jacobian)),
        ]

    def _unknowns(self, letters: str) -> list[Unknown]:
        if self.listed:
            return [
                Unknown(action, tuple(sympy.Integer(k + 1) for k in at))
                for action in self.model.actions
                for at in np.ndindex(action.shape)
            ]
        names = itertools.chain(letters, (f"{letters[0]}{number}" for number in itertools.count(1)))
        free = [index_symbol(name) for name in itertools.islice((name for name in names if name not in self.taken), 12)]
        self.taken |= {index.name for index in free}
        return [Unknown(action, tuple(free[: len(action.shape)])) for action in self.model.actions]

    def _member(self, unknown: Unknown, role: Role) -> sympy.Expr:
        owners = unknown.action.owners - role.first + 1
        if self.listed:
            return sympy.Integer(int(owners[tuple(int(k) - 1 for k in unknown.at)]))
        if not np.array_equal(owners.reshape(len(owners), -1)[:, 0], np.arange(1, role.count + 1)):
            raise NoFormula
        return unknown.at[0]

    def _gradient(self, unknown: Unknown) -> sympy.Expr | None:
        model = self.model
        role = next(role for role in model.roles if unknown.action.owners.flat[0] < role.part.stop)
        try:
            if len(signs := np.unique(model.signs[role.part])) > 1:
                raise NoFormula
            bound = {role.index: self._member(unknown, role)} if role.index else {}
            entries = Entries(self.taken, LISTED_UNKNOWNS if self.listed else 0, self.tables)
            cost = int(signs[0]) * entries.of(model.objectives[model.roles.index(role)], (), bound)
            return derivative(cost, unknown.entry, unknown.lengths).replace(fixed, lambda inner: inner)
        except (NoFormula, TypeError):  # SymPy refuses to compare what may not be real
            return None

    def _notes(self) -> Iterator[str]:
        model = self.model
        negated = " (a payoff is negated)" if np.any(model.signs < 0) else ""
        yield f"g[x] is the slope in x of its owner's cost{negated}."
        if model.randoms:
            yield "Each formula holds in expectation."
        if model.constraints:
            yield "c[x] is the sum of its owner's constraints' slopes in x, each times its multiplier."
        if self.foresees:
            yield "r[x] is the effect on that cost of the reactions to x that its owner expects."

    def _condition(self, unknown: Unknown, gradient: sympy.Expr | None) -> Line:
        parts = {"g": True, "c": bool(self.model.constraints), "r": self.foresees}
        letters = [letter for letter, is_present in parts.items() if is_present]
        plain = [f"{letter}[{text(unknown.entry)}]" for letter in letters]
        typeset = [f"{letter}_{{{latex(unknown.entry)}}}" for letter in letters]
        line = Line(" + ".join(plain), " + ".join(typeset))
        if gradient is not None:
            formula = Line(f"{plain[0]} = {text(gradient)}", f"{typeset[0]} = {latex(gradient)}")
            both = Line(f"{formula.text},   {line.text}", rf"{formula.latex}, \qquad {line.latex}")
            line = both if len(letters) > 1 else formula
        demand = self._demand(unknown.action)
        if demand == "is 0":
            return Line(f"{line.text} = 0", f"{line.latex} = 0")
        return Line(f"{line.text}   {demand}", rf"{line.latex} \quad {words(demand)}")

    def _demand(self, action: Action) -> str:
        """What the first-order condition asks of the slope."""
        if action.simplex:
            return "is least, and equal, on the entries above 0"
        ends = zip(self.bounds, ("more at a lower bound", "less at an upper bound"), strict=True)
        return ", or ".join(["is 0", *(said for bound, said in ends if np.isfinite(bound[action.part]).any())])

    def _jacobian_row(self, row: Unknown, gradient: sympy.Expr | None, columns: list[Unknown]) -> Iterator[Line]:
        entries = [self._jacobian_entry(row, gradient, column) for column in columns]
        name, name_latex = text(row.entry), latex(row.entry)
        if len(columns) > 2 and entries.count(None) == len(entries):
            yield Line(
                f"J[{name}, :] has no short formula", rf"\nabla g_{{{name_latex}}}{words(' has no short formula')}"
            )
            return
        if self.listed and len(columns) > 2 and None not in entries and len(text(entries)) < SHORT_ROW:
            yield Line(f"J[{name}, :] = {text(entries)}", rf"\nabla g_{{{name_latex}}} = {latex(entries)}")
            return
        for column, entry in zip(columns, entries, strict=True):
            plain, typeset = (" has no short formula", words(" has no short formula"))
            if entry is not None:
                plain, typeset = f" = {text(entry)}", f" = {latex(entry)}"
            quotient = rf"\frac{{\partial g_{{{name_latex}}}}}{{\partial {latex(column.entry)}}}"
            yield Line(f"J[{name}, {text(column.entry)}]{plain}", quotient + typeset)

    def _jacobian_entry(self, row: Unknown, gradient: sympy.Expr | None, column: Unknown) -> sympy.Expr | None:
        if gradient is None:
            return None
        try:
            return derivative(gradient, column.entry, row.lengths | column.lengths, MOST_JACOBIAN_OPERATIONS)
        except NoFormula:
            return None
