"""A game's text while it is being edited. Each edit touches only its own statement, so comments and layout survive."""

import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gamedsl.api import Game
from gamedsl.errors import GameError, listing, shortened, suggestion
from gamedsl.language.check import check
from gamedsl.language.parse import parse_document, parse_expression
from gamedsl.language.syntax import STATEMENT_WORDS, Document, Node

# Statements of one group, about one subject, are namesakes.
GROUPS = dict.fromkeys(("param", "let", "function", "random", "player"), "name") | {
    "payoff": "cost",
    "random_start": "start",
    "title": "game",
}
Subject = tuple[str, ...]


@dataclass(frozen=True)
class Draft:
    text: str = ""
    name: str = "<repl>"
    folder: Path = Path()  # where its data files are
    file: Path | None = None  # where `save` writes unless told otherwise

    @cached_property
    def document(self) -> Document:
        return parse_document(self.text, self.name, self.folder)

    @cached_property
    def game(self) -> Game:
        """Raises GameError while the game is unfinished."""
        return Game(check(self.document))

    def named(self, *kinds: str) -> list[str]:
        """The names that statements of these kinds define. They are known even while the game is unfinished."""
        return [statement.children[0].text for statement in self.document.of_kind(*kinds)]

    @property
    def action_names(self) -> list[str]:
        actions = [action for player in self.document.of_kind("player") for action in player.children[2:]]
        return [next((part.text for part in action.descendants() if part.kind == "NAME"), "") for action in actions]

    @cached_property
    def names(self) -> list[str]:
        return self.named("param", "let", "function", "random", "player", "report") + self.action_names

    def with_statements(self, typed: Document) -> tuple["Draft", list[str]]:
        """The draft with each statement in its namesake's place, or else at the end; and the texts that gave way."""
        draft, replaced, read = self, [], 0
        for statement in typed.statements:
            remark = typed.source.text[statement.place.end :].partition("\n")[0]
            with_comments = typed.source.text[read : statement.place.end] + remark
            read += len(with_comments) + 1
            if namesakes := draft._namesakes(statement):
                replaced += [old.place.text for old in namesakes]
                first, *others = (old.place for old in namesakes)
                end = draft._line_of(first.start, first.end)[1] - 1 if remark.strip() else first.end
                edits = [(first.start, end, statement.place.text + remark.rstrip())]
                draft = draft._edited(edits + [draft._line_of(old.start, old.end) for old in others])
            else:
                draft = replace(draft, text=draft.text + with_comments.rstrip() + "\n")
        return draft, replaced

    def with_params(self, params: dict[str, str]) -> "Draft":
        """New expressions for params that exist."""
        known = {
            statement.children[0].text: statement.children[1].place for statement in self.document.of_kind("param")
        }
        edits = []
        for name, text in params.items():
            if name not in known:
                remedy = suggestion(name, known, f"Write `param {name} = {shortened(text)}` to add it.")
                raise GameError(f"the game has no param `{name}`", remedy=remedy)
            value = parse_expression(text, name)
            edits.append((known[name].start, known[name].end, value.place.text))
        return self._edited(edits)

    def without(self, what: str) -> tuple["Draft", list[str]]:
        """The draft less the statements that `conjecture p1`, `constraint 2`, `leader` or a bare name describes."""
        word, _, rest = what.strip().partition(" ")
        if word not in STATEMENT_WORDS or (not rest and word in self.names):
            word, rest = "", what
        kin = [node for node in self.document.statements if not word or _group(node.kind) == _group(word)]
        if _group(word) == "name":
            kin = [node for node in kin if node.place.text.startswith(word)]
        wanted = tuple(self._plain(part) for part in re.split(r"\s+about\s+", rest.strip()) if part)
        if word == "constraint" and rest.strip().isdecimal():
            chosen = [node for number, node in enumerate(kin, 1) if str(number) == rest.strip()]
        else:
            chosen = [node for node in kin if any(label[: len(wanted)] == wanted for label in self._labels(node))]
        if not word:
            chosen = [node for node in chosen if _group(node.kind) == "name"] or chosen
        if not chosen:
            present = listing(shortened(" ".join(node.place.text.split())) for node in kin)
            remedy = (
                f"It has {present}." if word and kin else "Write, say, `drop conjecture p1` or `drop constraint 2`."
            )
            raise GameError(f"the game has no `{shortened(what.strip())}`", remedy=remedy)
        edits = [self._line_of(node.place.start, node.place.end) for node in chosen]
        return self._edited(edits), [node.place.text for node in chosen]

    def moved_to(self, file: Path) -> "Draft":
        """The same game in another file, from where the paths of its data still lead to it."""
        folder = file.absolute().parent
        return Draft(rebased(self.text, self.document.statements, self.folder, folder), str(file), folder, file)

    def _namesakes(self, new: Node) -> list[Node]:
        subjects = self._subjects(new)
        kin = (old for old in self.document.statements if _group(old.kind) == _group(new.kind))
        return [old for old in kin if self._subjects(old) <= subjects]

    def _subjects(self, statement: Node) -> set[Subject]:
        """What a statement settles. Constraints accumulate, so one without a name settles only itself."""
        first = statement.children[0]
        match statement.kind:
            case "title" | "leader":
                return {()}
            case "constraint":
                return {(first.text if first else "".join(statement.place.text.split()),)}
            case "conjecture":
                opponents = self._mentioned(statement.children[1]) or ["all"]
                return set(itertools.product(self._mentioned(first), opponents))
        return {(name,) for name in self._mentioned(first)}

    def _labels(self, statement: Node) -> set[Subject]:
        """All by which `drop` may call a statement."""
        players = {"constraint": 1, "leader": 0}.get(statement.kind)
        mentioned = [] if players is None else self._mentioned(statement.children[players])
        return self._subjects(statement) | {(name,) for name in mentioned}

    def _mentioned(self, node: Node | None) -> list[str]:
        parts = [] if node is None else node.children if node.kind == "players" else [node]
        return [self._plain(part.text or part.place.text) for part in parts]

    def _plain(self, who: str) -> str:
        """`firm`, `firm[i]` and `firm[ j ]` are one subject; `firm[2]` and `firm[n]` are others."""
        name, _, index = "".join(who.split()).removesuffix("]").partition("[")
        is_whole = not index or (index.isidentifier() and index not in self.names)
        return name if is_whole else f"{name}[{index}]"

    def _line_of(self, start: int, end: int) -> tuple[int, int, str]:
        """The edit that removes a statement with the rest of its lines."""
        text = self.document.source.text + "\n"
        return text.rfind("\n", 0, start) + 1, text.index("\n", end) + 1, ""

    def _edited(self, edits: Iterable[tuple[int, int, str]]) -> "Draft":
        return replace(self, text=_spliced(self.document.source.text + "\n", edits))


def differences(before: Document, after: Document) -> tuple[list[str], list[str]]:
    """The statements that only the first has, and those that only the second has."""
    old, new = ([" ".join(node.place.text.split()) for node in each.statements] for each in (before, after))
    shared = set(old) & set(new)
    return [text for text in old if text not in shared], [text for text in new if text not in shared]


def data_files(trees: Iterable[Node], folder: Path) -> list[Path]:
    return [folder / _path(name) for name in _loaded_names(trees)]


def _path(name: Node) -> Path:
    return Path(name.text.replace("\\", "/"))


def _loaded_names(trees: Iterable[Node]) -> list[Node]:
    """The file names in all calls of `load`."""
    calls = (node for tree in trees for node in tree.descendants() if node.kind == "call")
    names = []
    for call in calls:
        if call.children[0].text == "load":
            given = [argument for argument in call.children[1].children[:1] if argument.kind == "STRING"]
            keywords = (argument.children for argument in call.children[1].children if argument.kind == "keyword")
            names += given or [value for name, value in keywords if name.text == "file"]
    return names


def rebased(text: str, trees: Iterable[Node], old: Path, new: Path) -> str:
    """The text with the paths that it loads, relative to one folder, made relative to another."""
    if old.resolve() == new.resolve():
        return text
    edits = []
    for name in _loaded_names(trees):
        path = _path(name)
        if not path.is_absolute() and (old / path).exists():
            target = (old / path).resolve()
            is_near = target.parts[:2] == new.resolve().parts[:2]
            moved = Path(os.path.relpath(target, new.resolve())) if is_near else target
            edits.append((name.place.start, name.place.end, f'"{moved.as_posix()}"'))
    return _spliced(text, edits)


def _group(kind: str) -> str:
    return GROUPS.get(kind, kind)


def _spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text
