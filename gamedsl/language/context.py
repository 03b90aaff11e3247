"""What the parts of the checker share: the names a file defines, and the place in an expression being checked."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gamedsl import limits
from gamedsl.errors import Diagnostic, GameError, counted, listing
from gamedsl.language.syntax import Document, Node
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.terms import Index, Shape, Term, data, rewrite, table

MOST_REMEMBERED = 10_000_000  # numbers in the values of constant terms, kept in case they are needed again
LONGEST_CIRCLE = 8  # names that a message about a circular definition lists
LARGEST_WHOLE = 1e15  # beyond it, floats skip whole numbers
ROLE_OF_SYMBOL = {
    "action": "the action `{}`",
    "draw": "the random variable `{}`",
    "multiplier": "a multiplier",
    "input": "`{}`",
    "past": "its own earlier entries",
}


class Abandoned(Exception):
    """Ends the check of a statement that rests on another, whose error has been reported."""


class TooManyErrors(Exception):
    """Ends the whole check, since no more errors would be shown."""


@dataclass(eq=False)
class Definition:
    """A name of the file. It is checked when it is first needed, so that the order of statements does not matter."""

    kind: str
    name: Node
    statement: Node
    build: Callable[[], Term] | None = None  # players and functions have no value
    term: Term | None = None
    failed: bool = False
    used: bool = False


class Names:
    """The state of one check."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.definitions: dict[str, Definition] = {}
        self.reports: dict[str, Definition] = {}
        self.multipliers: dict[str, Definition] = {}
        self.params: dict[str, np.ndarray] = {}
        self.structural: set[str] = set()
        self.diagnostics: list[Diagnostic] = list(document.errors)
        self.calls: dict[tuple[str, tuple[Term, ...]], Term] = {}
        self.underway: list[Definition] = []
        self.draws: Counter[str] = Counter()
        self.serials = itertools.count()
        self.operations = self.depth = self.stored_entries = self.remembered = 0
        self.evaluator = Evaluator(NUMPY, {"param": self.params})

    def define(self, definition: Definition, among: dict[str, Definition] | None = None) -> None:
        among, name = self.definitions if among is None else among, definition.name
        if earlier := among.get(name.text):
            first = f"as {article(earlier.kind)} on line {earlier.name.place.line}"
            raise name.error(f"`{name.text}` is already defined, {first}", "Rename one of them, or remove it.")
        among[name.text] = definition

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Notes an error inside the block, and lets the check go on after it."""
        try:
            yield
        except GameError as error:
            self.diagnostics += [found for found in error.diagnostics if found not in self.diagnostics]
            if len(self.diagnostics) > limits.ERRORS_SHOWN:
                raise TooManyErrors from None
        except Abandoned:
            pass

    @contextmanager
    def entering(self, definition: Definition, use: Node) -> Iterator[None]:
        if definition in self.underway:
            circle = [other.name.text for other in self.underway[self.underway.index(definition) :]]
            shown = circle if len(circle) <= LONGEST_CIRCLE else [*circle[:LONGEST_CIRCLE], "…"]
            path = " → ".join([*shown, circle[0]])
            remedy = f"Break the circle {path}." if len(circle) > 1 else "Give the new value a name of its own."
            raise use.error(f"`{circle[0]}` is defined in terms of itself", remedy)
        self.underway.append(definition)
        try:
            yield
        finally:
            self.underway.pop()

    def resolve(self, definition: Definition, use: Node) -> Term:
        if definition.term is None and not definition.failed:
            assert definition.build
            with self.entering(definition, use), self.reporting():
                definition.term = definition.build()
            definition.failed = definition.term is None
        if definition.term is None:
            raise Abandoned
        return definition.term

    def abandon_if_unread(self, name: Node) -> None:
        """A name that seems unknown may be defined by a statement that could not be parsed."""
        if name.text in self.document.unread_names:
            raise Abandoned

    def index(self, name: str, first: int, size: int) -> Index:
        return Index(next(self.serials), name, first, size)

    def value(self, term: Term, node: Node, what: str) -> np.ndarray:
        """The value of a term that must be known before anyone moves."""
        require_only(term, node, what, "param")
        require_room(term.room, node)
        known = self.evaluator.known
        before = len(known)
        try:
            found = np.asarray(self.evaluator.evaluate(term))
        except np.linalg.LinAlgError:
            raise node.error("this matrix is singular", "It has no inverse; check its entries.") from None
        self.remembered += sum(part.entries for part in itertools.islice(reversed(known), len(known) - before))
        if self.remembered > MOST_REMEMBERED:
            known.clear()
            self.remembered = 0
        return found

    def count_operation(self, node: Node) -> None:
        """Only the first one past the limit is reported."""
        self.operations += 1
        if self.operations == limits.OPERATIONS + 1:
            raise node.error(f"the game has more than {limits.OPERATIONS:,} operations", "Use arrays and families.")
        if self.operations > limits.OPERATIONS:
            raise Abandoned

    def reserve(self, entries: int, node: Node) -> None:
        """Counts numbers that the model will hold."""
        require_room(entries, node)
        self.stored_entries += entries
        if self.stored_entries > limits.TOTAL_ENTRIES:
            raise node.error(f"the game's arrays hold more than {limits.TOTAL_ENTRIES:,} numbers", "Use smaller sizes.")

    def frozen(self, term: Term, node: Node, what: str) -> Term:
        """The term with its params replaced by their values, for where they shape the game."""
        require_only(term, node, what, "param")
        self.structural |= term.names("param")

        def valued(part: Term) -> Term | None:
            if not part.symbols:
                return part
            return None if part.free else data(self.value(part, node, what))

        return rewrite(term, valued)

    def whole_numbers(self, term: Term, node: Node, what: str) -> np.ndarray:
        values = self.value(self.frozen(term, node, what), node, what)
        wrong = ~is_whole(values) | (np.abs(values) > LARGEST_WHOLE)
        if wrong.any():
            raise node.error(f"{what} must be a whole number, but this is {values[wrong].flat[0]:g}")
        return np.rint(values).astype(int)

    def size(self, term: Term, node: Node, what: str = "a size", least: float = 0) -> int:
        if term.shape or term.free:
            raise node.error(f"{what} must be one number, the same for every member or entry")
        size = int(self.whole_numbers(term, node, what))
        if size < least:
            raise node.error(f"{what} must be at least {least}, but this is {size}")
        return size


@dataclass(frozen=True)
class Scope:
    """Where an expression stands."""

    names: Names
    local: Mapping[str, Term] = field(default_factory=dict)
    conditions: tuple[Term, ...] = ()  # under which it counts
    folder: Path | None = None  # of its data files; None outside a param
    param: str = ""
    past: Callable[[Node, Term, "Scope"], Term] | None = None  # reads an earlier entry of the array being defined
    state: str = ""
    in_rule: bool = False

    def binding(self, name: str, term: Term) -> "Scope":
        return replace(self, local={**self.local, name: term})

    def given(self, condition: Term) -> "Scope":
        return replace(self, conditions=(*self.conditions, condition))

    def counts(self, flagged: np.ndarray, term: Term) -> np.ndarray:
        """Which flagged entries of a term's value can matter, given the conditions that are known beforehand."""
        known = [part for part in self.conditions if part.is_known and not part.shape]
        free = tuple(sorted({index for part in (term, *known) for index in part.free}))
        if not flagged.any() or not known or math.prod(index.size for index in free) > limits.TOTAL_ENTRIES:
            return flagged
        holds = np.ones((1,) * len(free), bool)
        for condition in known:
            holds = holds & self.names.evaluator.aligned(condition, free)
        holds = np.asarray(holds.any(axis=tuple(axis for axis, index in enumerate(free) if index not in term.free)))
        return flagged & holds.reshape(holds.shape + (1,) * len(term.shape))


def is_whole(values: np.ndarray) -> np.ndarray:
    """Up to rounding, so that `n * 0.1 * 10` can be an index."""
    return np.abs(values - np.rint(values)) <= 1e-9


def require_only(term: Term, node: Node, what: str, *kinds: str) -> None:
    for kind in sorted(term.kinds):
        if kind not in kinds and kind in ROLE_OF_SYMBOL:
            remedy = "Use numbers and params here." if kinds == ("param",) else ""
            if kind == "multiplier":
                remedy = "Multipliers can only be reported."
            raise node.error(f"{what} cannot depend on {ROLE_OF_SYMBOL[kind].format(min(term.names(kind)))}", remedy)


def require_room(entries: int, node: Node) -> None:
    if entries > limits.ARRAY_ENTRIES:
        message = f"this needs an array of {entries:,} numbers, past the limit of {limits.ARRAY_ENTRIES:,}"
        raise node.error(message, "Use a smaller size.")


def tabulated(term: Term, indices: tuple[Index, ...]) -> Term:
    for index in reversed(indices):
        term = table(term, index)
    return term


def article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def described(shape: Shape) -> str:
    if not shape:
        return "a scalar"
    lengths = "×".join(map(str, shape))
    return {1: f"a vector of length {lengths}", 2: f"a {lengths} matrix"}.get(len(shape), f"a {lengths} array")


def bind_arguments(call: Node, positional: list[Node], keywords: dict[str, Node], names: list[str]) -> dict[str, Node]:
    """Parameter name → the argument given for it."""
    function = call.children[0].text
    if len(positional) > len(names):
        takes = counted(len(names), "argument")
        raise call.error(f"`{function}` takes {takes}, but is given {len(positional)}")
    bound = dict(zip(names, positional, strict=False))
    for name, value in keywords.items():
        if name in bound:
            raise value.error(f"`{name}` is given twice")
        if name not in names:
            raise value.error(f"`{function}` has no argument `{name}`", f"It takes {listing(names) or 'none'}.")
    return bound | keywords


def split_arguments(arguments: Node) -> tuple[list[Node], dict[str, Node]]:
    positional, keywords = [], {}
    for argument in arguments.children:
        if argument.kind != "keyword":
            positional.append(argument)
        elif argument.children[0].text in keywords:
            raise argument.error(f"`{argument.children[0].text}` is given twice")
        else:
            keywords[argument.children[0].text] = argument.children[1]
    return positional, keywords
