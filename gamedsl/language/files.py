"""Finds a game's text: a path, standard input, or a bundled game."""

import io
import sys
from pathlib import Path
from typing import BinaryIO

from gamedsl import limits
from gamedsl.errors import GameError, suggestion
from gamedsl.language.parse import parse_document
from gamedsl.language.syntax import Document
from gamedsl.storage import bundled_games


def read_document(file: str | Path) -> Document:
    try:
        if file == "-":
            return parse_document(_text(sys.stdin.buffer if sys.stdin else io.BytesIO()), "<stdin>")
        path = _locate(str(file))
        return parse_document(_text(path.open("rb")), str(file), path.parent.absolute())
    except OSError as error:
        raise GameError(f"cannot read `{file}`: {error.strerror}") from None


def _text(stream: BinaryIO) -> str:
    """Bytes that are not UTF-8 do no harm in a comment, and the parser refuses them anywhere else."""
    with io.TextIOWrapper(stream, "utf-8-sig", errors="replace") as text:
        return text.read(limits.FILE_LENGTH + 1)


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
