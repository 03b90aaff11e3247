"""Finds a game's text: a path, standard input, or a bundled game."""

import sys
from importlib.resources import files
from pathlib import Path

from gamedsl import limits
from gamedsl.errors import GameError, Place, Source, suggestion
from gamedsl.language.parse import parse_document
from gamedsl.language.syntax import Document


def bundled_games() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("gamedsl.games"))).glob("*.game"))}


def read_document(file: str | Path) -> Document:
    name = "<stdin>" if file == "-" else str(file)
    try:
        if file == "-":
            return _decoded(sys.stdin.buffer.read(limits.FILE_BYTES + 1), name, Path())
        path = _locate(name)
        with path.open("rb") as stream:
            return _decoded(stream.read(limits.FILE_BYTES + 1), name, path.parent.absolute())
    except OSError as error:
        raise GameError(f"cannot read `{name}`: {error.strerror}") from None


def _locate(name: str) -> Path:
    path, bundled = Path(name), bundled_games()
    if path.exists() and not path.is_dir():
        return path
    if name in bundled:
        return bundled[name]
    if path.is_dir():
        raise GameError(f"`{name}` is a folder", remedy="Name a .game file.")
    known = [*map(str, path.parent.glob("*.game")), *bundled]
    remedy = suggestion(name, known, "`gamedsl games` lists the bundled games.")
    raise GameError(f"there is no file or bundled game `{name}`", remedy=remedy)


def _decoded(content: bytes, name: str, folder: Path) -> Document:
    if len(content) > limits.FILE_BYTES:
        content = b" " * len(content)  # cut off, perhaps within a character; the parser refuses it for its length
    try:
        return parse_document(content.decode("utf-8-sig"), name, folder)
    except UnicodeDecodeError as error:
        before = "\n".join((error.object[: error.start].decode() + "�").splitlines())
        place = Place(Source(name, before), len(before) - 1, len(before))
        raise GameError(
            "the file is not UTF-8 text", place, "Save it as plain text, with the encoding UTF-8."
        ) from None
