"""What went wrong, where, and what to do about it: one record and one renderer for every message."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

EXCERPT_WIDTH = 100
UNDECODED = "\ufffd"  # stands for bytes that are not UTF-8, and for characters that cannot be shown
# Control characters, overrides of the direction of writing, and halves of surrogate pairs.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
Lack = Literal["player", "cost", "name"]


@dataclass(frozen=True)
class Source:
    """A text with newline endings, and the name by which messages call it."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Place:
    """A stretch of a source, by character offsets."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> tuple[str, str]:
        """The place's first line, cut to a readable width, and the marks that go under it."""
        column = self.column - 1
        line = self.source.text[self.start - column :].partition("\n")[0]
        before, marked, after = line[:column], line[column:][: self.end - self.start], line[column + len(self.text) :]
        if len(before) > EXCERPT_WIDTH:
            before = "…" + before[-EXCERPT_WIDTH // 2 :]
        if len(marked) > EXCERPT_WIDTH:
            marked, after = marked[:EXCERPT_WIDTH], "…"
        shown = before + marked + shortened(after, EXCERPT_WIDTH)
        return printable(shown).rstrip(), " " * _width(before) + "^" * max(1, _width(marked))


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Place | None = None
    remedy: str = ""
    severity: Literal["error", "warning"] = "error"
    lack: Lack | None = None  # set where one more statement could mend it

    def parts(self) -> list[tuple[str, str]]:
        """The text in order, each piece with its role, so that a terminal can colour it."""
        parts = [(f"{printable(str(self.place))}: ", "place")] if self.place else []
        parts += [(f"{self.severity}: ", self.severity), (printable(self.message), "message")]
        if self.place:
            line, marks = self.place.excerpt()
            number = str(self.place.line)
            parts += [(f"\n  {number} | ", "gutter"), (line, "source")]
            parts += [(f"\n  {' ' * len(number)} | ", "gutter"), (marks, self.severity)]
        if self.remedy:
            parts.append((f"\n  {printable(self.remedy)}", "remedy"))
        return parts

    def __str__(self) -> str:
        return "".join(text for text, _ in self.parts())


class GameError(Exception):
    """A fault in a game, its data or a call. It holds one diagnostic or several."""

    def __init__(self, message: str, place: Place | None = None, remedy: str = "", lack: Lack | None = None) -> None:
        super().__init__(message)
        self.diagnostics: tuple[Diagnostic, ...] = (Diagnostic(message, place, remedy, lack=lack),)

    @classmethod
    def gather(cls, diagnostics: Iterable[Diagnostic]) -> "GameError":
        found = tuple(dict.fromkeys(diagnostics))
        error = cls(found[0].message)
        error.diagnostics = found
        return error

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class DiskError(GameError):
    """The call was right, but the disk is full or has failed."""


def require_types(given: Mapping[str, object], types: Mapping[str, tuple[Any, str]]) -> None:
    """For the arguments of a Python call. `types` has, for some of their names, a type and the words for it."""
    for name, (kind, wanted) in types.items():
        if name in given and not isinstance(given[name], kind):
            raise GameError(f"`{name}` is {wanted}, not {type(given[name]).__name__}")


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy that offers the known name nearest to a misspelt one."""
    by_folded = {_folded(candidate): candidate for candidate in reversed(list(known))}
    near = difflib.get_close_matches(_folded(name), by_folded, n=1, cutoff=0.65)
    return f"Did you mean `{by_folded[near[0]]}`?" if near else otherwise


def _folded(name: str) -> str:
    """Alike for names that differ only in case or in typeface."""
    return unicodedata.normalize("NFKC", name).casefold()


def listing(names: Iterable[str], most: int = 12) -> str:
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shortened(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return UNPRINTABLE.sub(UNDECODED, text.replace("\t", " ").replace("\n", " "))


def _width(text: str) -> int:
    """In a terminal's cells."""
    spacing = [letter for letter in text if not unicodedata.combining(letter)]
    return len(spacing) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in spacing)
