"""The syntax tree. Its kinds are the rule and terminal names of grammars/game.lark."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gamedsl.errors import Diagnostic, GameError, Lack, Place, Source

RESERVED = frozenset({"in", "for", "if", "else", "and", "or", "not", "all"})
STATEMENT_WORDS = (
    *("game", "param", "player", "let", "cost", "payoff", "constraint", "conjecture"),
    *("leader", "random", "rate", "start", "search", "report", "rule"),
)


@dataclass(frozen=True, eq=False)
class Node:
    kind: str
    place: Place
    children: tuple[Any, ...] = ()  # nodes, and None for an optional part that is left out
    text: str = ""  # of a terminal, with pasted characters in their plain form

    def error(self, message: str, remedy: str = "", lack: Lack | None = None) -> GameError:
        return GameError(message, self.place, remedy, lack)

    def warning(self, message: str, remedy: str = "") -> Diagnostic:
        return Diagnostic(message, self.place, remedy, "warning")

    def descendants(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(child for child in reversed(node.children) if child)


@dataclass(frozen=True, eq=False)
class Document:
    """A parsed file: the statements that could be read, and the errors of those that could not."""

    source: Source
    folder: Path  # where its data files are
    statements: tuple[Node, ...]
    errors: tuple[Diagnostic, ...]
    unread_names: frozenset[str]  # what the unread statements may have defined

    def of_kind(self, *kinds: str) -> list[Node]:
        return [statement for statement in self.statements if statement.kind in kinds]
