"""Writes a sweep's chunks to its CSV file as they finish, and keeps them beside it until the sweep is done.

FILE.resume holds lines of JSON: one that identifies the sweep, and one for each chunk. On resuming, the CSV file is
rebuilt from those, so a row that an interruption tore does no harm. Chunks that cannot be read are solved again, and
the CSV file is left as it is until they have been.
"""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from gamedsl.errors import GameError
from gamedsl.records import Record, atomically, require_writable, write_rows, writing
from gamedsl.sweep import stored
from gamedsl.sweep.chunks import Chunk

LONGEST_HEADING = 4096  # bytes that are read of a file's first line


class Journal:
    def __init__(self, out: str | Path, identity: str, records: Callable[[Chunk], Iterable[Record]]) -> None:
        require_writable(out)
        self.out, self.records = Path(out), records
        self.path = Path(f"{os.path.realpath(out)}.resume")
        self.format = b'{"format": "gamedsl sweep", "version": %d, ' % stored.VERSION
        self.heading = self.format + b'"sweep": %b}\n' % json.dumps(identity).encode()
        self.is_stream = self.out.exists() and not self.out.is_file()
        self.chunks: list[Chunk] = []
        self.columns: list[str] = []  # none until the CSV file is this run's
        self.rows_owed = 0  # that the CSV file has, and the chunks have not
        if not self.is_stream:
            with writing(out):
                self._require_replaceable()
            with writing(self.path):
                self._resume()

    def add(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        if self.is_stream:
            return
        with writing(self.out):
            self._keep(chunk)
            records = list(self.records(chunk))
            self.rows_owed -= len(records)
            if self.rows_owed > 0:
                return
            if _columns(records, self.columns) != self.columns:
                self._rewrite()
                return
            with self.out.open("a", encoding="utf-8", newline="") as stream:
                write_rows(stream, self.columns, records)

    def finish(self) -> None:
        if not self.columns:
            self._rewrite()
        if not self.is_stream:
            self.path.unlink(missing_ok=True)

    def _keep(self, chunk: Chunk) -> None:
        if not self.path.exists():
            with atomically(self.path, binary=True) as journal:
                journal.write(self.heading)
        with self.path.open("ab") as journal:
            journal.write(stored.line_of(chunk))

    def _rewrite(self) -> None:
        """At the start, and whenever a larger size brings new columns."""
        for chunk in self.chunks:
            self.columns = _columns(self.records(chunk), self.columns)
        with atomically(self.out) as stream:
            write_rows(stream, self.columns, (row for chunk in self.chunks for row in self.records(chunk)), header=True)

    def _require_replaceable(self) -> None:
        """Rows arrive before the sweep is whole, so they may only replace another table of points."""
        if self.out.exists():
            with self.out.open("rb") as stream:
                header = stream.readline(LONGEST_HEADING)
            if header and b"verdict" not in header.strip().split(b","):
                remedy = "Name another file, or remove this one."
                raise GameError(f"`{self.out}` holds something other than a sweep", remedy=remedy)

    def _resume(self) -> None:
        if not self.path.exists():
            return
        with self.path.open("r+b") as journal:
            self._require_own(journal.readline(LONGEST_HEADING))
            sound, done = journal.tell(), 0
            while (chunk := stored.chunk_in(journal.readline())) and chunk.start == done:
                self.chunks.append(chunk)
                sound, done = journal.tell(), chunk.stop
            journal.truncate(sound)
        if self.out.exists():
            with self.out.open("rb") as stream:
                written = sum(1 for _ in stream) - 1
            self.rows_owed = written - sum(chunk.rows for chunk in self.chunks)

    def _require_own(self, heading: bytes) -> None:
        afresh = f"remove `{self.path}` to start afresh."
        if not heading.startswith(self.format):
            message = f"`{self.path}` is damaged, or is not from this version of gamedsl"
            raise GameError(message, remedy=f"`{self.out}` is unchanged. Name another file, or {afresh}")
        if heading != self.heading:
            message = f"`{self.out}` holds an unfinished sweep of another game, grid, seed or release"
            raise GameError(message, remedy=f"Finish that sweep, name another file, or {afresh}")


def _columns(records: Iterable[Record], known: list[str]) -> list[str]:
    layouts = dict.fromkeys(tuple(row) for row in records)
    return list(dict.fromkeys([*known, *(name for layout in layouts for name in layout)]))
