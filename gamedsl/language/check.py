"""A parsed document to a model, with every error that one run can find, and warnings of what looks unmeant."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from gamedsl import limits
from gamedsl.errors import Diagnostic, GameError, Place, listing, suggestion
from gamedsl.language import beliefs, definitions, expressions, roster
from gamedsl.language.constraints import constraint
from gamedsl.language.context import Abandoned, Definition, Names, Scope, TooManyErrors, require_only, require_room
from gamedsl.language.hints import with_hints
from gamedsl.language.players import Cast
from gamedsl.language.suspects import check_functions, suspects
from gamedsl.language.syntax import Document, Node
from gamedsl.model.deviate import deviated
from gamedsl.model.game import Constraint, Distribution, Model, Role, UserRule
from gamedsl.model.terms import Term, deep_recursion, leaf


@dataclass(frozen=True, eq=False)
class Checked:
    """A model, with what is needed to read more expressions in its names or to check it again with other params."""

    model: Model
    names: Names
    document: Document
    overrides: Mapping[str, Any]

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return _first(suspects(self.names, self.model), "warning")

    def with_params(self, params: Mapping[str, Any]) -> "Checked":
        return check(self.document, {**self.overrides, **params})


def check(document: Document, overrides: Mapping[str, Any] | None = None) -> Checked:
    """`overrides` replace params: a string is an expression, and anything else a number or an array."""
    checker = _Checker(document, overrides or {})
    model = None
    with deep_recursion(), np.errstate(all="ignore"), suppress(TooManyErrors), checker.names.reporting():
        model = checker.model()
    if errors := checker.names.diagnostics:
        in_order = sorted(errors, key=lambda error: error.place.start if error.place else -1)
        raise GameError.gather(_first(in_order, "error"))
    assert model
    return Checked(model, checker.names, document, checker.overrides)


def _first(diagnostics: Iterable[Diagnostic], severity: Literal["error", "warning"]) -> tuple[Diagnostic, ...]:
    """As many as anyone will read, and a note if there are more."""
    most = limits.ERRORS_SHOWN
    found = list(islice(diagnostics, most + 1))
    if len(found) > most:
        found[most] = Diagnostic(f"there are more {severity}s than these {most}", severity=severity)
    return tuple(found)


class _Checker:
    def __init__(self, document: Document, overrides: Mapping[str, Any]) -> None:
        self.document, self.overrides = document, overrides
        self.names = Names(document)
        self.cast = Cast(self.names)
        self.followers: dict[str, Term] = {}
        self.laws: dict[str, Distribution] = {}
        self.constraints: dict[Node, Constraint] = {}
        self.constraint_numbers = {node: number for number, node in enumerate(document.of_kind("constraint"), 1)}
        self.roster: roster.Roster | None = None

    def model(self) -> Model:
        names, of_kind = self.names, self.document.of_kind
        self._declare()
        check_functions(names)
        self._resolve("param", "action")
        with names.reporting():
            self.roster = roster.Roster(names, *self.cast.assemble())
        self._resolve("random variable", "let")
        if self.roster is None:
            raise Abandoned
        if not self.roster.roles:
            raise self._no_players()
        objectives, signs = self._objectives(self.roster)
        return Model(
            title=self._title(),
            constraints=self._constraints(),
            reports=self._reports(),
            rates=self.roster.per_player(of_kind("rate"), "a rate", roster.rate)[0],
            actions=with_hints(self.roster, of_kind("start", "random_start", "search")),
            **self._beliefs(self.roster),
            params={name: names.params[name] for name in names.definitions if name in names.params},
            definitions=self.followers,
            structural=self._structural(),
            roles=self.roster.roles,
            objectives=objectives,
            signs=signs,
            randoms=self.laws,
        )

    def _declare(self) -> None:
        names = self.names
        builders = {
            "param": ("param", partial(definitions.param, names, overrides=self.overrides, followers=self.followers)),
            "let": ("let", partial(definitions.let, names)),
            "random": ("random variable", partial(definitions.random_variable, names, laws=self.laws)),
        }
        for statement in self.document.statements:
            name = statement.children[0]
            with names.reporting():
                if statement.kind in builders:
                    kind, build = builders[statement.kind]
                    names.define(Definition(kind, name, statement, partial(build, statement)))
                elif statement.kind == "function":
                    names.define(Definition("function", name, statement))
                elif statement.kind == "player":
                    self.cast.declare(statement)
                elif statement.kind == "report":
                    names.define(Definition("report", name, statement, partial(self._report, statement)), names.reports)
                elif statement.kind == "constraint" and name:
                    build_multiplier = partial(self._multiplier, statement)
                    names.define(Definition("constraint", name, statement, build_multiplier), names.multipliers)
        params = [name for name, definition in names.definitions.items() if definition.kind == "param"]
        for name in self.overrides:
            if name not in params and not self.document.errors:
                known = f"Its params are {listing(params)}." if params else "It has no params."
                raise GameError(f"the game has no param `{name}`", remedy=suggestion(name, params, known))

    def _resolve(self, *kinds: str) -> None:
        for definition in self.names.definitions.values():
            if definition.kind in kinds:
                with self.names.reporting():
                    self.names.resolve(definition, definition.name)

    def _no_players(self) -> Exception:
        if self.document.errors:
            return Abandoned()
        remedy = "Declare one with its action, as in `player p1: x`, and give it a cost."
        return GameError("the game has no player", Place(self.document.source, 0, 0), remedy, lack="player")

    def _title(self) -> str:
        titles = self.document.of_kind("title")
        with self.names.reporting():
            if len(titles) > 1:
                raise titles[1].error("the game already has a title", "Keep one.")
        return titles[0].children[0].text if titles else ""

    def _objectives(self, players: roster.Roster) -> tuple[tuple[Term, ...], np.ndarray]:
        statements = self.document.of_kind("cost", "payoff")
        terms, claims = players.per_player(statements, "a cost or payoff", roster.objective)
        signs = np.zeros(players.roles[-1].part.stop)
        for mention, statement in claims:
            signs[mention.who.players] = 1 if statement.kind == "cost" else -1
        places = {mention.who.role: statement for mention, statement in reversed(claims)}
        is_known = {statement for _, statement in claims} == set(statements)
        for role, term in zip(players.roles, terms, strict=True):
            with self.names.reporting():
                if is_known and role.name not in self.document.unread_names:
                    _require_objective(role, signs[role.part], self.names.definitions[role.name].name)
                if not self.names.diagnostics:
                    require_room((deviated(term, role, players.actions) if role.index else term).room, places[role])
        return terms, signs

    def _constraint(self, statement: Node) -> Constraint:
        if self.roster is None:
            raise statement.error("a multiplier can only be reported")
        if statement not in self.constraints:
            self.constraints[statement] = constraint(self.roster, statement, self.constraint_numbers[statement])
        return self.constraints[statement]

    def _multiplier(self, statement: Node) -> Term:
        found = self._constraint(statement)
        return leaf("multiplier", found.name, found.shape)

    def _constraints(self) -> tuple[Constraint, ...]:
        found = []
        for statement in self.document.of_kind("constraint"):
            with self.names.reporting():
                found.append(self._constraint(statement))
                for inequality in found[-1].inequalities:
                    require_room(inequality.gap.room, statement)
        return tuple(found)

    def _report(self, statement: Node) -> Term:
        name, node = statement.children
        clash = self.names.definitions.get(name.text)
        if node and clash and clash.kind in ("action", "player"):
            raise name.error(f"results already have a column `{name.text}`", "Give the report another name.")
        if node is None and clash is None:
            raise expressions.unknown_name(name, Scope(self.names))
        term = expressions.value(node or name, Scope(self.names))
        require_only(term, statement, "a report", "param", "action", "draw", "multiplier")
        require_room(term.room, statement)
        return term

    def _reports(self) -> dict[str, Term]:
        reports = {}
        for name, definition in self.names.reports.items():
            with self.names.reporting():
                reports[name] = self.names.resolve(definition, definition.name)
        return reports

    def _beliefs(self, players: roster.Roster) -> dict[str, Any]:
        of_kind = self.document.of_kind
        conjectures = beliefs.conjectures(players, of_kind("conjecture"))
        rules: dict[str, UserRule] = {}
        named: dict[str, Definition] = {}
        for statement in of_kind("rule"):
            with self.names.reporting():
                self.names.define(Definition("rule", statement.children[0], statement), named)
                rules[statement.children[0].text] = beliefs.user_rule(players, statement)
        if of_kind("leader") and any(conjecture.kind != "static" for conjecture in conjectures):
            remedy = "A leader already foresees the others' reaction. Keep the leaders or the conjectures."
            raise of_kind("leader")[0].error("a game cannot have both leaders and conjectures", remedy)
        return {
            "conjectures": conjectures,
            "rules": rules,
            "leads": beliefs.leading_entries(players, of_kind("leader")),
        }

    def _structural(self) -> frozenset[str]:
        structural = set(self.names.structural)
        for name, definition in reversed(self.followers.items()):
            if name in structural:
                structural |= definition.names("param")
        return frozenset(structural)


def _require_objective(role: Role, signs: np.ndarray, name: Node) -> None:
    """A member's sign is 0 if no statement gives it a cost or a payoff."""
    if signs.all():
        return
    who = f"{role.name}[{np.argmax(signs == 0) + 1}]" if signs.any() else role.name
    wanted = f"{who}[{role.index.name}]" if role.index and not signs.any() else who
    remedy = f"Add `cost {wanted} = …` or `payoff {wanted} = …`."
    raise name.error(f"`{who}` has no cost or payoff", remedy, lack="cost")
